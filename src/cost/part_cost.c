/* The least FLOPs and bytes that each part of a layer needs. A multiply-add is two FLOPs. */
#include "tpa/cost/parts.h"

#include <math.h>

static const tpa_part_cost unknown_cost = {.flop = NAN, .weight_bytes = NAN};

static double bytes_of(double values, double bits)
{
    return values * bits / 8;
}

/* Reads and writes this many values for each token, and computes next to nothing. */
static tpa_part_cost streaming_cost(const tpa_config *c, const tpa_workload *load, double values)
{
    return (tpa_part_cost){.activation_bytes = bytes_of(load->tokens * values, c->plain.bits)};
}

/* One side of every matrix is the hidden size, which gives the other. */
static tpa_part_cost projection_cost(const tpa_config *c, double weights, double rows, double bits)
{
    if (!(weights > 0))
        return unknown_cost;
    double weight_bytes = bytes_of(weights, bits);
    return (tpa_part_cost){.flop = 2 * rows * weights,
                           .weight_bytes = weight_bytes,
                           .min_weight_bytes = weight_bytes,
                           .max_weight_bytes = weight_bytes,
                           .activation_bytes =
                               bytes_of(rows * (c->hidden + weights / c->hidden), c->plain.bits),
                           .is_matrix = true};
}

/* Figures are for the average GPU among those that share the experts. */
static tpa_part_cost experts_cost(const tpa_config *c, tpa_config_layer layer, const tpa_workload *load,
                                  double bits)
{
    double weights = tpa_part_weights(c, layer, TPA_PART_EXPERTS, load->expert_ways);
    double tokens = load->tokens * load->expert_ways / load->tp;
    tpa_part_cost cost = projection_cost(c, weights, tokens * c->active_experts, bits);
    double one_expert = cost.weight_bytes;
    double chance_unused = pow(1 - c->active_experts / c->experts, tokens);
    cost.weight_bytes = one_expert * c->experts * (1 - chance_unused);
    cost.min_weight_bytes = one_expert * c->active_experts;
    cost.max_weight_bytes = one_expert * fmin(c->experts, tokens * c->active_experts);
    /* A fused kernel reads each token and writes its result, and keeps the rest on the chip. */
    cost.activation_bytes = bytes_of(load->tokens * 2 * c->hidden, c->plain.bits);
    return cost;
}

/* Latent attention keeps one vector a token, whole on every GPU. */
static double cached_values_per_token(const tpa_config *c, double tp)
{
    if (c->kv_rank)
        return c->kv_rank + c->rope_size;
    return fmax(c->kv_heads / tp, 1) * (c->head_size + c->value_size);
}

static tpa_part_cost attention_cost(const tpa_config *c, tpa_config_layer layer, const tpa_workload *load,
                                    double bits)
{
    if (!load->has_extent)
        return unknown_cost;
    tpa_attention_extent extent =
        layer.has_window ? tpa_attention_extent_within(&load->extent, c->window) : load->extent;
    /* In decode, latent attention works on the cached vectors themselves, which are wider than a head. */
    bool is_absorbed = c->kv_rank && load->is_decode;
    double width = is_absorbed ? 2 * c->kv_rank + c->rope_size : c->head_size + c->value_size;
    double heads = c->heads / load->tp;
    tpa_part_cost cost = streaming_cost(c, load, heads * width);
    cost.flop = 2 * extent.area * heads * width;
    cost.cache_bytes = bytes_of(extent.key_tokens * cached_values_per_token(c, load->tp), bits);
    cost.is_matrix = true;
    return cost;
}

/* Each token updates the state and queries it, and each sequence's state is read and written once. */
static tpa_part_cost linear_attention_cost(const tpa_config *c, const tpa_workload *load, double bits)
{
    double keys = c->linear.key_heads * c->linear.key_size / load->tp;
    double values = c->linear.value_heads * c->linear.value_size / load->tp;
    double state = values * c->linear.key_size;
    if (!(state > 0))
        return unknown_cost;
    tpa_part_cost cost = streaming_cost(c, load, 2 * keys + 2 * values);
    cost.flop = 2 * 2 * load->tokens * state;
    cost.cache_bytes = bytes_of(2 * load->sequences * state, bits);
    cost.is_matrix = !load->is_decode;
    return cost;
}

static tpa_part_cost cache_write_cost(const tpa_config *c, const tpa_workload *load, double bits)
{
    double values = cached_values_per_token(c, load->tp);
    tpa_part_cost cost = streaming_cost(c, load, values);
    cost.cache_bytes = bytes_of(load->tokens * values, bits);
    return cost;
}

tpa_part_cost tpa_part_cost_of(const tpa_config *c, tpa_config_layer layer, tpa_part part,
                               const tpa_workload *load, double bits)
{
    switch (part) {
    case TPA_PART_ATTENTION:
        return attention_cost(c, layer, load, bits);
    case TPA_PART_LINEAR_ATTENTION:
        return linear_attention_cost(c, load, bits);
    case TPA_PART_KV_CACHE:
        return cache_write_cost(c, load, bits);
    case TPA_PART_EXPERTS:
        return experts_cost(c, layer, load, bits);
    case TPA_PART_EMBEDDING:
        return streaming_cost(c, load, 2 * c->hidden);
    case TPA_PART_NORM: /* one before each block of the layer */
        return streaming_cost(c, load, 2 * c->hidden * (layer.has_mlp || layer.has_experts ? 2 : 1));
    case TPA_PART_ACTIVATION:
        if (!layer.has_mlp)
            return unknown_cost;
        return streaming_cost(c, load, (c->gates_mlp ? 3 : 2) * c->mlp_width / load->tp);
    default:
        return projection_cost(c, tpa_part_weights(c, layer, part, load->tp),
                               part == TPA_PART_LM_HEAD ? load->logit_rows : load->tokens, bits);
    }
}
