/* The precision of each kind of weight, from a config's dtype and quantisation. */
#include "config_fields.h"
#include "tpa/cost/parts.h"

#include <ctype.h>

#define MXFP8_BITS 8.25 /* 8 bits of scale for every 32 weights */

enum {
    USUAL_GROUP_SIZE = 128, /* weights per scale in AWQ and GPTQ, where the config leaves it out */
    GROUP_SCALE_BITS = 16,
    BLOCK_SCALE_BITS = 32,
};

static double number_in(const cJSON *object, const char *key, double otherwise)
{
    double number = cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
    return number >= 1 && number <= (double)UINT32_MAX ? number : otherwise;
}

static const char *lowered_text_in(tpa_arena *arena, const cJSON *object, const char *key)
{
    char *text = tpa_format(arena, "%s", tpa_config_text(cJSON_GetObjectItem(object, key)));
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

/* compressed-tensors and Quark describe weights and activations apart. Weights alone multiply in 16 bits. */
static tpa_precision by_scheme(const tpa_config *config, const cJSON *weights, const cJSON *activations)
{
    const char *type = lowered_text_in(config->arena, weights, "type");
    const char *dtype = lowered_text_in(config->arena, weights, "dtype");
    double bits = number_in(weights, "num_bits", strchr(dtype, '4') && !strstr(dtype, "fp8") ? 4 : 8);
    bool is_float = tpa_equal(type, "float") || tpa_starts_with(dtype, "fp");
    double group = number_in(weights, "group_size", 0);
    double scale_bits = is_float && bits == 4 ? 8 : GROUP_SCALE_BITS;
    tpa_precision precision = {group ? bits + scale_bits / group : bits, config->plain.compute};
    if (!cJSON_IsObject(activations))
        return precision;
    const char *input_type = lowered_text_in(config->arena, activations, "type");
    const char *input_dtype = lowered_text_in(config->arena, activations, "dtype");
    if (tpa_equal(input_type, "int") || tpa_starts_with(input_dtype, "int") ||
        (!is_float && !*input_type && !*input_dtype))
        precision.compute = TPA_DTYPE_INT8;
    else
        precision.compute = number_in(activations, "num_bits", strstr(input_dtype, "fp8") ? 8 : bits) == 4
                                ? TPA_DTYPE_FP4
                                : TPA_DTYPE_FP8;
    return precision;
}

static tpa_precision by_method(const tpa_config *config, const cJSON *quantization)
{
    const char *method =
        tpa_format(config->arena, "%s %s", lowered_text_in(config->arena, quantization, "quant_algo"),
                   lowered_text_in(config->arena, quantization, "quant_method"));
    bool has_fp8_inputs = TPA_CONTAINS(method, "w4a8", "w4afp8");
    tpa_dtype unpacked = has_fp8_inputs ? TPA_DTYPE_FP8 : config->plain.compute;
    if (strstr(method, "nvfp4"))
        return (tpa_precision){TPA_NVFP4_BITS,
                               has_fp8_inputs || strstr(method, "w4a16") ? unpacked : TPA_DTYPE_FP4};
    if (strstr(method, "mxfp4"))
        return (tpa_precision){TPA_MXFP4_BITS, unpacked};
    if (strstr(method, "mxfp8"))
        return (tpa_precision){MXFP8_BITS, TPA_DTYPE_FP8};
    if (strstr(method, "w4afp8"))
        return (tpa_precision){TPA_INT4_BITS, unpacked};
    if (TPA_CONTAINS(method, "awq", "gptq", "auto-round", "int4", "w4a16")) {
        double bits = number_in(quantization, "bits", 4);
        double group = number_in(quantization, "group_size", USUAL_GROUP_SIZE);
        /* Each group has a scale and a zero point. */
        return (tpa_precision){bits + (GROUP_SCALE_BITS + bits) / group, unpacked};
    }
    if (strstr(method, "fp8")) {
        const cJSON *block = cJSON_GetObjectItem(quantization, "weight_block_size");
        double per_scale = cJSON_GetNumberValue(cJSON_GetArrayItem(block, 0)) *
                           cJSON_GetNumberValue(cJSON_GetArrayItem(block, 1));
        return (tpa_precision){per_scale >= 1 ? 8 + BLOCK_SCALE_BITS / per_scale : 8, TPA_DTYPE_FP8};
    }
    if (TPA_CONTAINS(method, "int8", "w8a8") ||
        cJSON_IsTrue(cJSON_GetObjectItem(quantization, "load_in_8bit")))
        return (tpa_precision){8, TPA_DTYPE_INT8};
    if (cJSON_IsTrue(cJSON_GetObjectItem(quantization, "load_in_4bit")))
        return (tpa_precision){TPA_INT4_BITS, unpacked};
    return (tpa_precision){0, TPA_DTYPE_UNKNOWN};
}

static void set_each(tpa_config *config, const tpa_config_fields *fields, const cJSON *modules,
                     tpa_precision precision)
{
    for (const cJSON *module = modules ? modules->child : NULL; module; module = module->next)
        tpa_config_set_precision(config, fields, tpa_config_text(module), precision);
}

/* A group that targets every Linear module yields to those that name theirs, wherever it stands. */
static void read_groups(tpa_config *config, const tpa_config_fields *fields, const cJSON *groups,
                        bool general)
{
    for (const cJSON *group = groups->child; group; group = group->next) {
        const cJSON *targets = cJSON_GetObjectItem(group, "targets");
        bool is_general = !targets || tpa_equal(tpa_config_text(targets->child), "Linear");
        tpa_precision precision = by_scheme(config, cJSON_GetObjectItem(group, "weights"),
                                            cJSON_GetObjectItem(group, "input_activations"));
        if (is_general && general)
            tpa_config_set_precision(config, fields, "*", precision);
        else if (!is_general && !general)
            set_each(config, fields, targets, precision);
    }
}

static void read_quark_scheme(tpa_config *config, const tpa_config_fields *fields, const char *modules,
                              const cJSON *scheme)
{
    if (modules && cJSON_IsObject(cJSON_GetObjectItem(scheme, "weight")))
        tpa_config_set_precision(config, fields, modules,
                                 by_scheme(config, cJSON_GetObjectItem(scheme, "weight"),
                                           cJSON_GetObjectItem(scheme, "input_tensors")));
}

static bool lists_its_modules(const cJSON *quantization)
{
    const cJSON *listed = cJSON_GetObjectItem(quantization, "quantized_layers");
    return cJSON_IsObject(listed) && listed->child;
}

/* A method that is not known here gives an unknown precision, which only kernels' names can fill in. */
static void read_quantized_modules(tpa_config *config, const tpa_config_fields *fields,
                                   const cJSON *quantization)
{
    const cJSON *listed = cJSON_GetObjectItem(quantization, "quantized_layers"), *entry;
    const cJSON *groups = cJSON_GetObjectItem(quantization, "config_groups");
    const cJSON *quark = cJSON_GetObjectItem(quantization, "global_quant_config");
    if (lists_its_modules(quantization)) {
        /* A checkpoint that was fp8 stays so where nothing is listed. */
        const cJSON *original = tpa_config_field(fields, "quantization");
        if (tpa_equal(lowered_text_in(config->arena, original, "quant_method"), "fp8"))
            tpa_config_set_precision(config, fields, "*", (tpa_precision){8, TPA_DTYPE_FP8});
        for (entry = listed->child; entry; entry = entry->next)
            tpa_config_set_precision(config, fields, entry->string, by_method(config, entry));
    } else if (groups && cJSON_IsObject(cJSON_GetObjectItem(groups->child, "weights"))) {
        read_groups(config, fields, groups, true);
        read_groups(config, fields, groups, false);
    } else if (cJSON_IsObject(quark)) {
        read_quark_scheme(config, fields, "*", quark);
        listed = cJSON_GetObjectItem(quantization, "layer_quant_config");
        for (entry = listed ? listed->child : NULL; entry; entry = entry->next)
            read_quark_scheme(config, fields, entry->string, entry);
    } else if (tpa_equal(lowered_text_in(config->arena, quantization, "quant_method"), "w4afp8")) {
        /* It narrows only the routed experts of an fp8 checkpoint. */
        tpa_config_set_precision(config, fields, "*", (tpa_precision){8, TPA_DTYPE_FP8});
        tpa_config_set_precision(config, fields, "experts", by_method(config, quantization));
    } else {
        tpa_config_set_precision(config, fields, "*", by_method(config, quantization));
    }
}

static void read_quantization(tpa_config *config, const tpa_config_fields *fields, const cJSON *quantization)
{
    static const char *const exclusions[] = {
        "modules_to_not_convert", "exclude_modules", "ignore",
        "ignored_layers",         "exclude",         "llm_int8_skip_modules"};
    read_quantized_modules(config, fields, quantization);
    if (cJSON_IsTrue(cJSON_GetObjectItem(quantization, "lm_head")))
        config->head_weights = by_method(config, quantization);
    for (size_t i = 0; i < TPA_COUNT(exclusions) && !lists_its_modules(quantization); i++)
        set_each(config, fields, cJSON_GetObjectItem(quantization, exclusions[i]), config->plain);
    if (strstr(lowered_text_in(config->arena, quantization, "kv_cache_quant_algo"), "fp8") ||
        number_in(cJSON_GetObjectItem(quantization, "kv_cache_scheme"), "num_bits", 0) == 8)
        config->cache.bits = 8;
}

void tpa_config_read_precisions(tpa_config *config, const tpa_config_fields *fields, const cJSON *modelopt)
{
    const cJSON *dtype = tpa_config_field(fields, "dtype");
    /* Engines run a float32 checkpoint in 16 bits by default. Where they do not, the kernels' names say so.
     */
    bool is_fp16 = tpa_dtype_parse(tpa_config_text(dtype)) == TPA_DTYPE_FP16;
    config->plain = (tpa_precision){16, is_fp16 ? TPA_DTYPE_FP16 : TPA_DTYPE_BF16};
    config->head_weights = config->cache = config->plain;
    tpa_config_set_precision(config, fields, "*", config->plain);
    const char *state = tpa_config_text(tpa_config_field(fields, "state_dtype"));
    config->linear.state_bits = tpa_dtype_parse(state) == TPA_DTYPE_FP32 ? 32 : config->plain.bits;

    const cJSON *quantization = cJSON_GetObjectItem(modelopt, "quantization");
    if (!quantization)
        quantization = tpa_config_field(fields, "quantization");
    if (cJSON_IsObject(quantization))
        read_quantization(config, fields, quantization);
    /* Such experts are widened to the fp8 of their inputs, unless the checkpoint was quantised anew. */
    if (tpa_dtype_parse(tpa_config_text(tpa_config_field(fields, "expert_dtype"))) == TPA_DTYPE_FP4 &&
        !cJSON_GetObjectItem(quantization, "quant_algo") &&
        !cJSON_GetObjectItem(quantization, "config_groups"))
        tpa_config_set_precision(config, fields, "experts", (tpa_precision){TPA_MXFP4_BITS, TPA_DTYPE_FP8});
}
