/* The parts' names and weights. */
#include "tpa/cost/parts.h"

#include "tpa/base/text.h"

#include <assert.h>
#include <math.h>

const char *tpa_part_name(tpa_part part)
{
    static const char *const names[TPA_PART_COUNT] = {
        [TPA_PART_INPUTS] = "inputs",
        [TPA_PART_EMBEDDING] = "embedding",
        [TPA_PART_NORM] = "norm",
        [TPA_PART_QKV_PROJ] = "qkv_proj",
        [TPA_PART_ROPE] = "rope",
        [TPA_PART_KV_CACHE] = "kv_cache",
        [TPA_PART_ATTENTION] = "attention",
        [TPA_PART_LINEAR_ATTENTION] = "linear_attention",
        [TPA_PART_O_PROJ] = "o_proj",
        [TPA_PART_GATE_UP_PROJ] = "gate_up_proj",
        [TPA_PART_ACTIVATION] = "activation",
        [TPA_PART_DOWN_PROJ] = "down_proj",
        [TPA_PART_ROUTER] = "router",
        [TPA_PART_EXPERTS] = "experts",
        [TPA_PART_SHARED_EXPERTS] = "shared_experts",
        [TPA_PART_OTHER_PROJ] = "other_proj",
        [TPA_PART_QUANTIZATION] = "quantization",
        [TPA_PART_ELEMENTWISE] = "elementwise",
        [TPA_PART_COMMUNICATION] = "communication",
        [TPA_PART_LM_HEAD] = "lm_head",
        [TPA_PART_SAMPLING] = "sampling",
        [TPA_PART_LOSS] = "loss",
        [TPA_PART_OPTIMIZER] = "optimizer",
        [TPA_PART_HOST_COPIES] = "host_copies",
    };
    assert(part < TPA_PART_COUNT);
    return names[part];
}

bool tpa_part_has_weights(tpa_part part)
{
    switch (part) {
    case TPA_PART_QKV_PROJ:
    case TPA_PART_O_PROJ:
    case TPA_PART_GATE_UP_PROJ:
    case TPA_PART_DOWN_PROJ:
    case TPA_PART_ROUTER:
    case TPA_PART_EXPERTS:
    case TPA_PART_SHARED_EXPERTS:
    case TPA_PART_OTHER_PROJ:
    case TPA_PART_LM_HEAD:
        return true;
    default:
        return false;
    }
}

const tpa_layer_sizes *tpa_sizes_of(const tpa_config *config, tpa_config_layer layer)
{
    return layer.sizes ? layer.sizes : config->layers.items[0].sizes;
}

/* A compressor makes a value and a gate. Where an indexer follows, neighbouring keys overlap: twice as many.
 */
static double compressor_weights(const tpa_config *c, const tpa_layer_sizes *s, double size)
{
    return s->compression ? 2 * c->hidden * size * (s->has_indexer ? 2 : 1) : 0;
}

/* Every GPU holds the projections down to latent vectors whole, and its heads' share of those back up. */
static double attention_weights(const tpa_config *c, const tpa_layer_sizes *s, tpa_matrix matrix, double tp)
{
    double heads = s->heads / tp, query_inputs = c->q_rank ? c->q_rank : c->hidden;
    switch (matrix) {
    case TPA_MATRIX_QUERY:
        return query_inputs * heads * s->head_size * (c->gates_attention ? 2 : 1);
    case TPA_MATRIX_QUERY_DOWN:
        return c->hidden * c->q_rank;
    case TPA_MATRIX_KEY_VALUE:
        if (c->kv_rank || s->reuses_cache)
            return s->reuses_cache ? 0 : c->hidden * (c->kv_rank + c->rope_size);
        /* With more GPUs than key heads, each holds a copy of one. */
        return c->hidden * fmax(s->kv_heads / tp, 1) *
                   (s->head_size + (s->keys_are_values ? 0 : s->value_size)) +
               compressor_weights(c, s, s->head_size);
    case TPA_MATRIX_KEY_VALUE_UP:
        return c->kv_rank * heads * (s->head_size - c->rope_size + s->value_size);
    case TPA_MATRIX_INDEXER:
        if (!s->has_indexer)
            return 0;
        return (query_inputs * c->index_size + c->hidden) * c->index_heads +
               (s->compression ? compressor_weights(c, s, c->index_size) : c->hidden * c->index_size);
    default:
        if (c->o_rank)
            return c->o_rank * (heads * s->value_size + c->o_groups * c->hidden / tp);
        return heads * s->value_size * c->hidden;
    }
}

static double matrix_weights(const tpa_config *c, tpa_config_layer layer, tpa_matrix matrix, double tp)
{
    const tpa_layer_sizes *s = tpa_sizes_of(c, layer);
    double ups = c->gates_mlp ? 2 : 1, linear_values = c->linear.value_heads * c->linear.value_size;
    double mlp = layer.has_mlp ? c->hidden * s->mlp_width / tp : 0;
    double expert = layer.has_experts ? c->expert_inputs * c->expert_width / tp : 0;
    double shared = layer.has_experts ? c->hidden * c->shared_width / tp : 0;
    /* The ways into and out of narrower experts serve every token, as shared experts do. */
    double latent = layer.has_experts && c->expert_inputs != c->hidden ? c->hidden * c->expert_inputs : 0;
    switch (matrix) {
    case TPA_MATRIX_LINEAR_INPUT: /* queries and keys, values and their gate, and a head's decay and step */
        return layer.is_linear * c->hidden * 2 *
               (c->linear.key_heads * c->linear.key_size + linear_values + c->linear.value_heads) / tp;
    case TPA_MATRIX_LINEAR_OUTPUT:
        return layer.is_linear * linear_values * c->hidden / tp;
    case TPA_MATRIX_MLP_UP:
        return ups * mlp;
    case TPA_MATRIX_MLP_DOWN:
        return mlp;
    case TPA_MATRIX_EXPERT_UP:
        return ups * expert;
    case TPA_MATRIX_EXPERT_DOWN:
        return expert;
    case TPA_MATRIX_SHARED_UP:
        return ups * shared + latent;
    case TPA_MATRIX_SHARED_DOWN:
        return shared + latent;
    case TPA_MATRIX_OTHER:
        return s->other_weights / tp;
    default:
        return layer.is_linear ? 0 : attention_weights(c, s, matrix, tp);
    }
}

static const tpa_part part_of_matrix[TPA_MATRIX_COUNT] = {
    [TPA_MATRIX_QUERY] = TPA_PART_QKV_PROJ,           [TPA_MATRIX_QUERY_DOWN] = TPA_PART_QKV_PROJ,
    [TPA_MATRIX_KEY_VALUE] = TPA_PART_QKV_PROJ,       [TPA_MATRIX_KEY_VALUE_UP] = TPA_PART_QKV_PROJ,
    [TPA_MATRIX_INDEXER] = TPA_PART_QKV_PROJ,         [TPA_MATRIX_OUTPUT] = TPA_PART_O_PROJ,
    [TPA_MATRIX_LINEAR_INPUT] = TPA_PART_QKV_PROJ,    [TPA_MATRIX_LINEAR_OUTPUT] = TPA_PART_O_PROJ,
    [TPA_MATRIX_MLP_UP] = TPA_PART_GATE_UP_PROJ,      [TPA_MATRIX_MLP_DOWN] = TPA_PART_DOWN_PROJ,
    [TPA_MATRIX_EXPERT_UP] = TPA_PART_EXPERTS,        [TPA_MATRIX_EXPERT_DOWN] = TPA_PART_EXPERTS,
    [TPA_MATRIX_SHARED_UP] = TPA_PART_SHARED_EXPERTS, [TPA_MATRIX_SHARED_DOWN] = TPA_PART_SHARED_EXPERTS,
    [TPA_MATRIX_OTHER] = TPA_PART_OTHER_PROJ,
};

double tpa_part_weights(const tpa_config *c, tpa_config_layer layer, tpa_part part, double tp)
{
    if (part == TPA_PART_ROUTER)
        return layer.has_experts ? c->hidden * c->experts : 0;
    if (part == TPA_PART_LM_HEAD)
        return c->hidden * c->vocabulary / tp;
    double weights = 0;
    for (tpa_matrix matrix = 0; matrix < TPA_MATRIX_COUNT; matrix++)
        weights += part_of_matrix[matrix] == part ? matrix_weights(c, layer, matrix, tp) : 0;
    return weights;
}

/* The mean bits of the part's weights, which are taken to multiply as its largest matrix does. */
static tpa_precision weights_precision(const tpa_config *c, tpa_config_layer layer, tpa_part part, double tp)
{
    tpa_precision mean = c->plain;
    double all = 0, most = 0, bits = 0;
    for (tpa_matrix matrix = 0; matrix < TPA_MATRIX_COUNT; matrix++) {
        double weights = part_of_matrix[matrix] == part ? matrix_weights(c, layer, matrix, tp) : 0;
        tpa_precision own = tpa_sizes_of(c, layer)->precisions[matrix];
        if (weights > 0 && !own.bits)
            return own;
        mean.compute = weights > most ? own.compute : mean.compute;
        most = fmax(most, weights);
        all += weights;
        bits += weights * own.bits;
    }
    mean.bits = all > 0 ? bits / all : mean.bits;
    return mean;
}

tpa_precision tpa_part_precision(const tpa_config *config, tpa_config_layer layer, tpa_part part, double tp)
{
    switch (part) {
    case TPA_PART_LM_HEAD:
        return config->head_weights;
    case TPA_PART_KV_CACHE:
        return config->cache;
    case TPA_PART_ATTENTION: /* an indexer scores in fp8, and only the faster peak keeps the floor a bound */
        return tpa_sizes_of(config, layer)->has_indexer ? (tpa_precision){config->cache.bits, TPA_DTYPE_FP8}
                                                        : config->cache;
    case TPA_PART_LINEAR_ATTENTION:
        return (tpa_precision){config->linear.state_bits, config->plain.compute};
    default:
        return weights_precision(config, layer, part, tp);
    }
}

bool tpa_config_doubts(const tpa_config *config, tpa_part part)
{
    return config->doubted_parts >> part & 1;
}

double tpa_config_parameters(const tpa_config *config, bool active_only)
{
    if (config->doubted_parts)
        return NAN;
    double experts = active_only ? config->active_experts : config->experts;
    double total = config->hidden * config->vocabulary * (config->ties_embeddings ? 1 : 2);
    TPA_EACH (layer, config->layers) {
        for (tpa_part part = TPA_PART_QKV_PROJ; part < TPA_PART_LM_HEAD; part++)
            total += tpa_part_weights(config, *layer, part, 1) * (part == TPA_PART_EXPERTS ? experts : 1);
    }
    return total + (active_only ? 0 : config->layer_embeddings);
}

const char *tpa_describe_doubts(tpa_arena *arena, const tpa_config *config)
{
    tpa_text parts = {.arena = arena};
    bool spares_some = false;
    for (tpa_part part = TPA_PART_EMBEDDING; part < TPA_PART_COUNT; part++) {
        if (tpa_config_doubts(config, part))
            tpa_append_item(&parts, ", ", tpa_part_name(part));
        spares_some |= !tpa_config_doubts(config, part);
    }
    return tpa_format(
        arena,
        "%s has what tpa does not understand, and what may change a shape: %s. So there is no floor for %s.",
        config->path, config->doubted_keys, spares_some ? parts.data : "any part");
}
