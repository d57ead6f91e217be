#include "tpa/rules/datasheet.h"

#include "tpa/base/text.h"

#include <strings.h>

/* The first spelling is the one that tpa prints. */
static const char *const spellings[TPA_DTYPE_COUNT][9] = {
    [TPA_DTYPE_FP64] = {"fp64", "float64", "f64", "double"},
    [TPA_DTYPE_FP32] = {"fp32", "float32", "f32", "float"},
    [TPA_DTYPE_TF32] = {"tf32", "tfloat32"},
    [TPA_DTYPE_FP16] = {"fp16", "float16", "f16", "half"},
    [TPA_DTYPE_BF16] = {"bf16", "bfloat16"},
    [TPA_DTYPE_FP8] = {"fp8", "float8", "e4m3", "e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",
                       "float8_e5m2fnuz", "mxfp8"},
    [TPA_DTYPE_INT8] = {"int8", "uint8", "i8"},
    [TPA_DTYPE_FP4] = {"fp4", "float4", "float4_e2m1fn_x2", "mxfp4", "nvfp4"},
};

const char *tpa_dtype_name(tpa_dtype dtype)
{
    return dtype < TPA_DTYPE_COUNT ? spellings[dtype][0] : NULL;
}

tpa_dtype tpa_dtype_parse(const char *name)
{
    if (tpa_starts_with(name, "torch."))
        name += strlen("torch.");
    for (tpa_dtype dtype = 0; dtype < TPA_DTYPE_COUNT; dtype++)
        for (size_t i = 0; i < TPA_COUNT(spellings[dtype]) && spellings[dtype][i]; i++)
            if (strcasecmp(name, spellings[dtype][i]) == 0)
                return dtype;
    return TPA_DTYPE_UNKNOWN;
}
