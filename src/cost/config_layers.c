/* Which layers of a config have a window, linear attention or experts. */
#include "config_fields.h"

/* Families whose configs may leave the pattern out: one layer in this many attends to everything. */
static const struct {
    const char *type;
    size_t period;
} full_attention_periods[] = {{"gemma2", 2}, {"gemma3", 6}, {"llama4", 4}, {"cohere2", 4}};

static bool lists(const cJSON *numbers, size_t layer)
{
    const cJSON *number;
    cJSON_ArrayForEach(number, numbers)
    {
        if (cJSON_GetNumberValue(number) == (double)layer)
            return true;
    }
    return false;
}

static bool has_window(tpa_config_fields *fields, size_t layer)
{
    const char *type = tpa_config_text(tpa_config_field(fields, "model_type"));
    double period = cJSON_GetNumberValue(tpa_config_field(fields, "sliding_window_pattern"));
    if (period >= 1 && period <= (double)UINT32_MAX)
        return (layer + 1) % (size_t)period != 0;
    for (size_t i = 0; i < TPA_COUNT(full_attention_periods); i++)
        if (tpa_starts_with(type, full_attention_periods[i].type))
            return (layer + 1) % full_attention_periods[i].period != 0;
    return (double)layer >= TPA_CONFIG_SIZE(fields, 0, "max_window_layers");
}

static bool has_experts(tpa_config_fields *fields, size_t layer)
{
    if ((double)layer < TPA_CONFIG_SIZE(fields, 0, "first_k_dense_replace", "num_dense_layers",
                                        "moe_layer_start_index") ||
        lists(tpa_config_field(fields, "mlp_only_layers"), layer))
        return false;
    const cJSON *flags = tpa_config_field(fields, "moe_layer_freq");
    if (cJSON_IsArray(flags))
        return cJSON_GetNumberValue(cJSON_GetArrayItem(flags, (int)layer)) > 0;
    /* DeepSeek counts layers from 0, Qwen and Llama 4 from 1. */
    size_t from_zero = (size_t)TPA_CONFIG_SIZE(fields, 1, "moe_layer_freq");
    size_t from_one = (size_t)TPA_CONFIG_SIZE(fields, 1, "decoder_sparse_step", "interleave_moe_layer_step");
    return layer % from_zero == 0 && (layer + 1) % from_one == 0;
}

/* Nemotron-H lists single blocks: M is Mamba, * attention, - an MLP and E experts. */
static void read_block_pattern(tpa_config *config, const char *pattern, size_t count)
{
    for (size_t i = 0; i < count && pattern[i]; i++) {
        if (pattern[i] == 'M' || pattern[i] == '*') {
            TPA_PUSH(config->arena, config->layers, (tpa_config_layer){.is_linear = pattern[i] == 'M'});
        } else if (config->layers.count) {
            TPA_LAST(config->layers).has_mlp = pattern[i] == '-';
            TPA_LAST(config->layers).has_experts = pattern[i] == 'E';
        }
    }
}

void tpa_config_read_layers(tpa_config *config, tpa_config_fields *fields, size_t count)
{
    read_block_pattern(config, tpa_config_text(tpa_config_field(fields, "hybrid_override_pattern")), count);
    if (config->layers.count)
        return;
    const cJSON *types = tpa_config_field(fields, "layer_types");
    size_t full_period = (size_t)TPA_CONFIG_SIZE(fields, 1, "full_attention_interval");
    for (size_t i = 0; i < count; i++) {
        const char *type = tpa_config_text(cJSON_GetArrayItem(types, (int)i));
        tpa_config_layer layer = {.has_experts = config->experts && has_experts(fields, i)};
        layer.has_mlp = !layer.has_experts;
        if (*type) {
            layer.is_linear = TPA_CONTAINS(type, "linear", "mamba");
            layer.has_window = config->window && TPA_CONTAINS(type, "sliding", "chunked");
        } else {
            layer.is_linear = (i + 1) % full_period != 0;
            layer.has_window = config->window && has_window(fields, i);
        }
        TPA_PUSH(config->arena, config->layers, layer);
    }
}
