/* The kind and the sizes of each layer of a config. */
#include "config_fields.h"

#include <math.h>
#include <stdlib.h>

enum {
    USUAL_MLP_FACTOR = 4,    /* a config that gives no MLP width means this many times the hidden size */
    BLOCK_WIDTH_UNIT = 256,  /* a width that is given as a factor is rounded up to this */
    INDEXED_COMPRESSION = 4, /* keys that are compressed further are few enough to read them all */
};

typedef struct {
    tpa_config *config;
    tpa_config_fields *fields;
    size_t count;
    double pending_weights; /* of blocks without attention, for the next layer */
} reading;

double tpa_config_width(const tpa_config *config, tpa_config_fields *fields)
{
    return tpa_config_size(fields, "width", USUAL_MLP_FACTOR * config->hidden);
}

static const cJSON *item_of(const reading *r, const char *meaning, size_t layer)
{
    const cJSON *list = tpa_config_field(r->fields, meaning);
    return cJSON_IsArray(list) ? cJSON_GetArrayItem(list, (int)layer) : NULL;
}

/* Takes [3, 4] or "3,4". */
static bool lists(const cJSON *numbers, size_t layer)
{
    for (const cJSON *number = numbers ? numbers->child : NULL; number; number = number->next)
        if (cJSON_GetNumberValue(number) == (double)layer)
            return true;
    for (const char *at = tpa_config_text(numbers); *(at += strspn(at, ", ")); at += strcspn(at, ", "))
        if (strtoul(at, NULL, 10) == layer)
            return true;
    return false;
}

static bool has_window(const reading *r, size_t layer)
{
    if (item_of(r, "window_flags", layer))
        return cJSON_GetNumberValue(item_of(r, "window_flags", layer)) > 0;
    const cJSON *pattern = tpa_config_field(r->fields, "window_period");
    const char *letters = tpa_config_text(pattern); /* "LLLG": local and global */
    if (*letters)
        return letters[layer % strlen(letters)] == 'L';
    double period = cJSON_GetNumberValue(pattern);
    if (period >= 1)
        return fmod((double)layer + 1, period) != 0;
    return (double)layer >= tpa_config_size(r->fields, "first_window_layer", 0);
}

static bool has_experts(const reading *r, size_t layer)
{
    tpa_config_fields *fields = r->fields;
    if (item_of(r, "mlp_types", layer))
        return !tpa_equal(tpa_config_text(item_of(r, "mlp_types", layer)), "dense");
    if (tpa_config_field(fields, "expert_layers"))
        return lists(tpa_config_field(fields, "expert_layers"), layer);
    if ((double)layer < tpa_config_size(fields, "dense_layers", 0) ||
        lists(tpa_config_field(fields, "mlp_layers"), layer))
        return false;
    if (cJSON_IsArray(tpa_config_field(fields, "expert_period")))
        return cJSON_GetNumberValue(item_of(r, "expert_period", layer)) > 0;
    /* DeepSeek counts layers from 0, Qwen and Llama 4 from 1. */
    return layer % (size_t)tpa_config_size(fields, "expert_period", 1) == 0 &&
           (layer + 1) % (size_t)tpa_config_size(fields, "expert_period_from_one", 1) == 0;
}

static bool has_own_indexer(const reading *r, size_t layer)
{
    if (item_of(r, "index_types", layer))
        return !tpa_equal(tpa_config_text(item_of(r, "index_types", layer)), "shared");
    const char *letters = tpa_config_text(tpa_config_field(r->fields, "index_pattern"));
    if (strlen(letters) > layer)
        return letters[layer] != 'S';
    /* The first few layers all have one. */
    double since = fmax((double)layer + 1 - tpa_config_size(r->fields, "index_offset", 2), 0);
    return fmod(since, tpa_config_size(r->fields, "index_period", 1)) == 0;
}

static void read_heads(const reading *r, bool is_windowed, tpa_layer_sizes *sizes)
{
    const tpa_config *config = r->config;
    tpa_config_fields *fields = r->fields;
    double size = tpa_config_size(fields, "head_size", floor(config->hidden / config->heads));
    if (config->kv_rank)
        size = tpa_config_size(fields, "nope_size", size) + config->rope_size;
    sizes->heads = is_windowed ? tpa_config_size(fields, "window_heads", config->heads) : config->heads;
    sizes->kv_heads =
        tpa_config_size(fields, is_windowed ? "window_kv_heads" : "full_kv_heads", config->kv_heads);
    sizes->head_size = tpa_config_size(fields, is_windowed ? "window_head_size" : "full_head_size", size);
    sizes->value_size = tpa_config_size(fields, "value_size", sizes->head_size);
    if (is_windowed)
        sizes->value_size = tpa_config_size(fields, "window_value_size", sizes->value_size);
    sizes->keys_are_values =
        config->caches_one_vector || (!is_windowed && tpa_config_flag(fields, "full_keys_are_values", false));
}

static void read_sparsity(const reading *r, size_t index, tpa_layer_sizes *sizes)
{
    const cJSON *ratio = item_of(r, "compression", index);
    sizes->compression = cJSON_GetNumberValue(ratio) > 1 ? cJSON_GetNumberValue(ratio) : 0;
    if (ratio && sizes->compression != INDEXED_COMPRESSION)
        return;
    if (cJSON_GetNumberValue(item_of(r, "index_flags", index)) == 0)
        return;
    sizes->chosen_keys =
        tpa_config_size(r->fields, "index_keys", 0) * tpa_config_size(r->fields, "index_block", 1);
    sizes->has_indexer = sizes->chosen_keys && has_own_indexer(r, index);
}

/* Adds the layer that begins with the checkpoint's block of this index. */
static tpa_config_layer *add_layer(reading *r, size_t index, tpa_config_layer layer)
{
    tpa_config *config = r->config;
    tpa_config_fields *fields = r->fields;
    tpa_layer_sizes *sizes = layer.sizes = TPA_NEW(config->arena, tpa_layer_sizes, 1);
    double window = tpa_config_flag(fields, "uses_window", true) ? tpa_config_size(fields, "window", 0) : 0;
    layer.has_window &= window > 0;
    sizes->window = layer.has_window ? window : 0;
    read_heads(r, layer.has_window, sizes);
    double own_heads = cJSON_GetNumberValue(item_of(r, "heads_by_layer", index));
    sizes->heads = own_heads >= 1 && own_heads <= (double)UINT32_MAX ? own_heads : sizes->heads;
    read_sparsity(r, index, sizes);
    sizes->reuses_cache = (double)(r->count - index) <= tpa_config_size(fields, "cache_reusing_layers", 0);
    sizes->mlp_width = tpa_config_size(fields, "mlp_width", tpa_config_width(config, fields));
    if (sizes->reuses_cache && tpa_config_flag(fields, "reusing_layers_double_mlp", false))
        sizes->mlp_width *= 2;
    /* A layer's own embedding takes three matrices: one that mixes the token's in, a gate and the way back.
     */
    sizes->other_weights =
        r->pending_weights + 3 * config->hidden * tpa_config_size(fields, "layer_embedding", 0);
    r->pending_weights = 0;
    TPA_PUSH(config->arena, config->layers, layer);
    return &TPA_LAST(config->layers);
}

static void place_block(const reading *r, uint32_t matrices)
{
    size_t layers = r->config->layers.count;
    TPA_PUSH(r->fields->arena, r->fields->blocks, (tpa_config_block){layers ? layers - 1 : 0, matrices});
}

static double mlp_weights(const tpa_config *config, double width)
{
    return (config->gates_mlp ? 3 : 2) * config->hidden * width;
}

/* Nemotron-H lists single blocks, by name or as letters: M is Mamba, * attention, - an MLP and E experts. */
static void read_single_block(reading *r, size_t index)
{
    const cJSON *pattern = tpa_config_field(r->fields, "block_pattern");
    const char *letters = tpa_config_text(pattern), *name = tpa_config_text(item_of(r, "layer_types", index));
    int letter = index < strlen(letters) ? letters[index] : 0;
    bool is_linear = letter == 'M' || TPA_CONTAINS(name, "mamba", "linear");
    if (is_linear || letter == '*' || strstr(name, "attention")) {
        add_layer(r, index, (tpa_config_layer){.is_linear = is_linear});
        place_block(r, TPA_MIXER_MATRICES);
        return;
    }
    tpa_config_layer *last = r->config->layers.count ? &TPA_LAST(r->config->layers) : NULL;
    bool is_free = last && !last->has_mlp && !last->has_experts;
    bool is_mlp = letter == '-' || tpa_equal(name, "mlp");
    if (is_free && is_mlp)
        last->has_mlp = true;
    else if (is_free && r->config->experts && (letter == 'E' || tpa_equal(name, "moe")))
        last->has_experts = true;
    else if (is_mlp)
        r->pending_weights += mlp_weights(r->config, tpa_config_width(r->config, r->fields));
    else
        tpa_config_doubt(r->config, r->fields, pattern ? pattern->string : "layers_block_type");
    place_block(r, is_free ? TPA_FEED_FORWARD_MATRICES : 0);
}

static double positive_in(const cJSON *object, const char *key, double otherwise)
{
    double number = cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
    return number > 0 && number <= (double)UINT32_MAX ? number : otherwise;
}

/* A searched architecture may drop either half of a block, or put one square matrix in its place. */
static bool is_kept(reading *r, const cJSON *half)
{
    bool is_matrix = cJSON_IsTrue(cJSON_GetObjectItem(half, "replace_with_linear"));
    r->pending_weights += is_matrix ? r->config->hidden * r->config->hidden : 0;
    return !is_matrix && !cJSON_IsTrue(cJSON_GetObjectItem(half, "no_op"));
}

static void read_searched_block(reading *r, size_t index, const cJSON *attention, const cJSON *mlp)
{
    const tpa_config *config = r->config;
    bool has_attention = is_kept(r, attention), has_mlp = is_kept(r, mlp);
    /* The factor is that of an MLP of two matrices, which a gated one shares among three. */
    double scaled = floor(2 * positive_in(mlp, "ffn_mult", 0) * config->hidden / 3);
    double width = positive_in(mlp, "intermediate_size", BLOCK_WIDTH_UNIT * ceil(scaled / BLOCK_WIDTH_UNIT));
    if (has_mlp && !width)
        tpa_config_doubt(r->config, r->fields, "block_configs.ffn");
    if (has_attention) {
        double window = positive_in(attention, "window_length", 0);
        tpa_config_layer *layer = add_layer(r, index, (tpa_config_layer){.has_mlp = has_mlp});
        layer->has_window = window > 0;
        layer->sizes->window = window;
        layer->sizes->mlp_width = width;
        layer->sizes->kv_heads = positive_in(attention, "num_key_value_heads",
                                             config->heads / positive_in(attention, "n_heads_in_group", 1));
    } else if (has_mlp) {
        r->pending_weights += mlp_weights(config, width);
    }
    place_block(r, has_attention ? TPA_LAYER_MATRICES : 0);
}

static void read_whole_layer(reading *r, size_t index)
{
    const char *type = tpa_config_text(item_of(r, "layer_types", index));
    tpa_config_layer layer = {.has_experts = r->config->experts && has_experts(r, index)};
    layer.has_mlp = !layer.has_experts;
    if (*type) {
        layer.is_linear = TPA_CONTAINS(type, "linear", "mamba");
        layer.has_window = TPA_CONTAINS(type, "sliding", "chunked");
    } else {
        layer.is_linear = (index + 1) % (size_t)tpa_config_size(r->fields, "full_period", 1) != 0;
        layer.has_window = has_window(r, index);
    }
    layer.has_window |= item_of(r, "compression", index) != NULL;
    const tpa_layer_sizes *sizes = add_layer(r, index, layer)->sizes;
    bool is_understood = !*type || layer.is_linear || layer.has_window || sizes->chosen_keys ||
                         tpa_equal(type, "attention") || tpa_equal(type, "full_attention");
    if (!is_understood)
        tpa_config_doubt(r->config, r->fields, tpa_format(r->fields->arena, "layer_types: %s", type));
    place_block(r, TPA_LAYER_MATRICES);
}

void tpa_config_read_layers(tpa_config *config, tpa_config_fields *fields, size_t count)
{
    reading r = {config, fields, count};
    bool lists_single_blocks =
        tpa_config_field(fields, "block_pattern") || tpa_config_flag(fields, "lists_single_blocks", false);
    for (size_t i = 0; i < count; i++) {
        const cJSON *block = item_of(&r, "blocks", i);
        const cJSON *attention = cJSON_GetObjectItem(block, "attention"),
                    *mlp = cJSON_GetObjectItem(block, "ffn");
        if (block && !(attention && mlp))
            tpa_config_doubt(config, fields, "block_configs");
        if (attention && mlp)
            read_searched_block(&r, i, attention, mlp);
        else if (lists_single_blocks)
            read_single_block(&r, i);
        else
            read_whole_layer(&r, i);
    }
    if (config->layers.count)
        TPA_LAST(config->layers).sizes->other_weights += r.pending_weights;
}
