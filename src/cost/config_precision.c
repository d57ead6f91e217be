/* The precision of each kind of weight, from a config's dtype and quantisation. */
#include "config_fields.h"
#include "tpa/cost/parts.h"

#include <ctype.h>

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
    if (!is_float)
        precision.compute = TPA_DTYPE_INT8;
    else
        precision.compute = number_in(activations, "num_bits", bits) == 4 ? TPA_DTYPE_FP4 : TPA_DTYPE_FP8;
    return precision;
}

static tpa_precision by_method(const tpa_config *config, const cJSON *quantization)
{
    const char *method =
        tpa_format(config->arena, "%s %s", lowered_text_in(config->arena, quantization, "quant_algo"),
                   lowered_text_in(config->arena, quantization, "quant_method"));
    bool has_fp8_inputs = strstr(method, "w4a8") != NULL;
    tpa_dtype unpacked = has_fp8_inputs ? TPA_DTYPE_FP8 : config->plain.compute;
    if (strstr(method, "nvfp4"))
        return (tpa_precision){TPA_NVFP4_BITS, has_fp8_inputs ? TPA_DTYPE_FP8 : TPA_DTYPE_FP4};
    if (strstr(method, "mxfp4"))
        return (tpa_precision){TPA_MXFP4_BITS, unpacked};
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

/* A method that is not known here gives an unknown precision, which only kernels' names can fill in. */
static tpa_precision quantized_precision(const tpa_config *config, const cJSON *quantization)
{
    const cJSON *group = cJSON_GetArrayItem(cJSON_GetObjectItem(quantization, "config_groups"), 0);
    const cJSON *quark = cJSON_GetObjectItem(quantization, "global_quant_config");
    if (cJSON_IsObject(cJSON_GetObjectItem(group, "weights")))
        return by_scheme(config, cJSON_GetObjectItem(group, "weights"),
                         cJSON_GetObjectItem(group, "input_activations"));
    if (cJSON_IsObject(cJSON_GetObjectItem(quark, "weight")))
        return by_scheme(config, cJSON_GetObjectItem(quark, "weight"),
                         cJSON_GetObjectItem(quark, "input_tensors"));
    return by_method(config, quantization);
}

/* Whether the modules that are left unquantised include `module` in most layers, by name or by wildcard. */
static bool is_left_plain(const tpa_config *config, const cJSON *quantization, const char *module)
{
    static const char *const keys[] = {"modules_to_not_convert", "exclude_modules", "ignore",
                                       "ignored_layers", "exclude"};
    size_t layers = 0;
    for (size_t i = 0; i < TPA_COUNT(keys); i++) {
        const cJSON *entry, *entries = cJSON_GetObjectItem(quantization, keys[i]);
        cJSON_ArrayForEach(entry, entries)
        {
            const char *name = tpa_config_text(entry), *found = strstr(name, module);
            if (!found || TPA_CONTAINS(name, "vis", "audio", "mtp"))
                continue;
            /* The whole module or its output projection, and not a norm or a gate inside it. */
            const char *rest = found + strlen(module);
            bool is_whole = strspn(rest, "s.*$") == strlen(rest);
            if (is_whole || TPA_CONTAINS(rest, "o_proj", "down_proj"))
                layers += strpbrk(name, "0123456789") ? 1 : config->layers.count;
        }
    }
    return 2 * layers > config->layers.count;
}

static void read_quantization(tpa_config *config, const cJSON *quantization)
{
    tpa_precision quantized = quantized_precision(config, quantization);
    if (!is_left_plain(config, quantization, "self_attn"))
        config->attention_weights = quantized;
    if (!is_left_plain(config, quantization, "shared_expert"))
        config->shared_weights = quantized;
    if (!is_left_plain(config, quantization, "mlp.down_proj"))
        config->mlp_weights = quantized;
    config->expert_weights = quantized;
    if (cJSON_IsTrue(cJSON_GetObjectItem(quantization, "lm_head")))
        config->head_weights = quantized;
    if (strstr(lowered_text_in(config->arena, quantization, "kv_cache_quant_algo"), "fp8") ||
        number_in(cJSON_GetObjectItem(quantization, "kv_cache_scheme"), "num_bits", 0) == 8)
        config->cache.bits = 8;
}

void tpa_config_read_precisions(tpa_config *config, const tpa_config_fields *fields, const cJSON *modelopt)
{
    const cJSON *dtype = tpa_config_field(fields, "dtype");
    if (!dtype)
        dtype = tpa_config_field(fields, "torch_dtype");
    /* Engines run a float32 checkpoint in 16 bits by default. Where they do not, the kernels' names say so.
     */
    bool is_fp16 = tpa_dtype_parse(tpa_config_text(dtype)) == TPA_DTYPE_FP16;
    config->plain = (tpa_precision){16, is_fp16 ? TPA_DTYPE_FP16 : TPA_DTYPE_BF16};
    config->attention_weights = config->mlp_weights = config->expert_weights = config->plain;
    config->shared_weights = config->head_weights = config->cache = config->plain;
    const char *state = tpa_config_text(tpa_config_field(fields, "mamba_ssm_dtype"));
    config->linear.state_bits = tpa_dtype_parse(state) == TPA_DTYPE_FP32 ? 32 : config->plain.bits;

    const cJSON *quantization = cJSON_GetObjectItem(modelopt, "quantization");
    if (!quantization)
        quantization = tpa_config_field(fields, "quantization_config");
    if (cJSON_IsObject(quantization))
        read_quantization(config, quantization);
}
