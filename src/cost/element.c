/* The types of tensor elements, by the names that traces give them. */
#include "arguments.h"

#include "tpa/base/text.h"

#include <math.h>

static const tpa_element unknown = {"", "", NAN, TPA_KIND_FLOAT, TPA_DTYPE_UNKNOWN, -1};

static const tpa_element elements[] = {
    {"float", "fp32", 4, TPA_KIND_FLOAT, TPA_DTYPE_FP32, 6},
    {"double", "fp64", 8, TPA_KIND_FLOAT, TPA_DTYPE_FP64, 7},
    {"c10::Half", "fp16", 2, TPA_KIND_FLOAT, TPA_DTYPE_FP16, 5},
    {"c10::BFloat16", "bf16", 2, TPA_KIND_FLOAT, TPA_DTYPE_BF16, 15},
    {"c10::Float8_e4m3fn", "fp8e4m3", 1, TPA_KIND_FLOAT, TPA_DTYPE_FP8, 24},
    {"c10::Float8_e4m3fnuz", "fp8e4m3", 1, TPA_KIND_FLOAT, TPA_DTYPE_FP8, 26},
    {"c10::Float8_e5m2", "fp8e5m2", 1, TPA_KIND_FLOAT, TPA_DTYPE_FP8, 23},
    {"c10::Float8_e5m2fnuz", "fp8e5m2", 1, TPA_KIND_FLOAT, TPA_DTYPE_FP8, 25},
    {"c10::Float8_e8m0fnu", "fp8e8m0", 1, TPA_KIND_FLOAT, TPA_DTYPE_FP8, 44},
    {"c10::Float4_e2m1fn_x2", "fp4x2", 1, TPA_KIND_FLOAT, TPA_DTYPE_FP4, 45},
    {"bool", "bool", 1, TPA_KIND_BOOL, TPA_DTYPE_UNKNOWN, 11},
    {"signed char", "int8", 1, TPA_KIND_INTEGER, TPA_DTYPE_INT8, 1},
    {"unsigned char", "uint8", 1, TPA_KIND_INTEGER, TPA_DTYPE_INT8, 0},
    {"short int", "int16", 2, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 2},
    {"short", "int16", 2, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 2},
    {"short unsigned int", "uint16", 2, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 27},
    {"unsigned short", "uint16", 2, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 27},
    {"int", "int32", 4, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 3},
    {"unsigned int", "uint32", 4, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 28},
    {"long", "int64", 8, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 4},
    {"long int", "int64", 8, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 4},
    {"long long", "int64", 8, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 4},
    {"__int64", "int64", 8, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 4},
    {"long unsigned int", "uint64", 8, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 29},
    {"unsigned long", "uint64", 8, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, 29},
    {"c10::complex<c10::Half>", "complex32", 4, TPA_KIND_COMPLEX, TPA_DTYPE_FP16, 8},
    {"c10::complex<float>", "complex64", 8, TPA_KIND_COMPLEX, TPA_DTYPE_FP32, 9},
    {"c10::complex<double>", "complex128", 16, TPA_KIND_COMPLEX, TPA_DTYPE_FP64, 10},
    /* Kernels that only move data know just the size. */
    {"OpaqueType<1u>", "", 1, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, -1},
    {"OpaqueType<2u>", "", 2, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, -1},
    {"OpaqueType<4u>", "", 4, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, -1},
    {"OpaqueType<8u>", "", 8, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, -1},
    {"OpaqueType<16u>", "", 16, TPA_KIND_INTEGER, TPA_DTYPE_UNKNOWN, -1},
};

const tpa_element *tpa_element_spelled(const char *spelling)
{
    /* MSVC spells out what a type is. */
    if (tpa_starts_with(spelling, "struct "))
        spelling += strlen("struct ");
    for (size_t i = 0; i < TPA_COUNT(elements); i++)
        if (tpa_equal(elements[i].spelling, spelling))
            return &elements[i];
    return &unknown;
}

const tpa_element *tpa_element_coded(double code)
{
    for (size_t i = 0; i < TPA_COUNT(elements) && code >= 0; i++)
        if (elements[i].code == code)
            return &elements[i];
    return &unknown;
}

const tpa_element *tpa_element_of_dtype(tpa_dtype dtype)
{
    for (size_t i = 0; i < TPA_COUNT(elements) && dtype != TPA_DTYPE_UNKNOWN; i++)
        if (elements[i].dtype == (dtype == TPA_DTYPE_TF32 ? TPA_DTYPE_FP32 : dtype))
            return &elements[i];
    return &unknown;
}

/* The type that is the first argument of the template at `at`. */
static const tpa_element *first_template_argument(const char *at)
{
    static const char qualifier[] = "at::native::(anonymous namespace)::";
    at += 1 + (tpa_starts_with(at + 1, qualifier) ? strlen(qualifier) : 0);
    for (size_t i = 0; i < TPA_COUNT(elements); i++) {
        size_t length = strlen(elements[i].spelling);
        if (tpa_starts_with(at, elements[i].spelling) && (at[length] == ',' || at[length] == '>'))
            return &elements[i];
    }
    return &unknown;
}

const tpa_element *tpa_element_in_kernel(const char *kernel, bool of_list)
{
    if (of_list) {
        /* The metadata before the functor names the type of the arithmetic, not of the tensors. */
        const char *owner = strstr(kernel, "CatArray");
        owner = owner ? owner : strstr(kernel, "Functor<");
        const char *arguments = owner ? strchr(owner, '<') : NULL;
        return arguments ? first_template_argument(arguments) : &unknown;
    }
    /* Narrow types first: their kernels also name the float that they accumulate in. */
    if (TPA_CONTAINS(kernel, "BFloat16", "bfloat16", "bf16"))
        return tpa_element_of_dtype(TPA_DTYPE_BF16);
    if (TPA_CONTAINS(kernel, "Half", "half", "fp16", "f16", "hgemm", "hcudnn", "h884", "h1688"))
        return tpa_element_of_dtype(TPA_DTYPE_FP16);
    if (TPA_CONTAINS(kernel, "<float", "sgemm", "scudnn", "f32f32"))
        return tpa_element_of_dtype(TPA_DTYPE_FP32);
    return TPA_CONTAINS(kernel, "<double", "dgemm") ? tpa_element_of_dtype(TPA_DTYPE_FP64) : &unknown;
}

tpa_dtype tpa_narrow_dtype_in_kernel(const char *kernel)
{
    /* cuBLAS's nvjet kernels spell their input types with a letter each: q is e4m3, r e5m2 and o e2m1. */
    if (TPA_CONTAINS(kernel, "e4m3e4m3", "e4m3e5m2", "e5m2e4m3", "e4m3f32", "e4m3bf16", "_qq", "_qr", "_rq",
                     "_F8", "_B8", "fp8", "Fp8"))
        return TPA_DTYPE_FP8;
    return TPA_CONTAINS(kernel, "e2m1", "_oo") ? TPA_DTYPE_FP4 : TPA_DTYPE_UNKNOWN;
}
