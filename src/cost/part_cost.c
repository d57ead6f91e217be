/* The least FLOPs and bytes that each part of a layer needs. A multiply-add is two FLOPs. */
#include "tpa/cost/parts.h"

#include <math.h>

enum { INDEX_BITS = 8 }; /* engines keep an indexer's keys in fp8 */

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
    cost.activation_bytes = bytes_of(load->tokens * 2 * c->expert_inputs, c->plain.bits);
    return cost;
}

/* Latent attention keeps one vector a token, whole on every GPU. */
static double cached_values_per_token(const tpa_config *c, const tpa_layer_sizes *s, double tp)
{
    if (c->kv_rank)
        return c->kv_rank + c->rope_size;
    return fmax(s->kv_heads / tp, 1) * (s->head_size + (c->caches_one_vector ? 0 : s->value_size));
}

/* What the queries attend to: their window, and the keys, compressed or not, that an indexer leaves them. */
static tpa_attention_extent attended_extent(const tpa_layer_sizes *s, const tpa_attention_extent *whole)
{
    double tokens_per_key = fmax(s->compression, 1);
    tpa_attention_extent far =
        s->chosen_keys ? tpa_attention_extent_within(whole, s->chosen_keys * tokens_per_key) : *whole;
    if (!s->window)
        return far;
    tpa_attention_extent near = tpa_attention_extent_within(whole, s->window);
    near.area += s->compression ? far.area / tokens_per_key : 0;
    near.key_tokens += s->compression ? far.key_tokens / tokens_per_key : 0;
    return near;
}

static tpa_part_cost attention_cost(const tpa_config *c, const tpa_layer_sizes *s, const tpa_workload *load,
                                    double bits)
{
    if (!load->has_extent)
        return unknown_cost;
    tpa_attention_extent extent = attended_extent(s, &load->extent);
    /* In decode, and wherever each query has keys of its own, latent attention works on the cached vectors
     * themselves, which are wider than a head. */
    bool is_absorbed = c->kv_rank && (load->is_decode || extent.area < load->extent.area);
    double width = is_absorbed ? 2 * c->kv_rank + c->rope_size : s->head_size + s->value_size;
    double heads = s->heads / load->tp;
    tpa_part_cost cost = streaming_cost(c, load, heads * width);
    cost.flop = 2 * extent.area * heads * width;
    cost.cache_bytes = bytes_of(extent.key_tokens * cached_values_per_token(c, s, load->tp), bits);
    cost.is_matrix = true;
    /* On every GPU, an indexer scores all keys. Where it would keep them all, it need not run. */
    if (s->has_indexer &&
        tpa_attention_extent_within(&load->extent, s->chosen_keys * fmax(s->compression, 1)).area <
            load->extent.area) {
        double values_per_token = c->index_size / fmax(s->compression, 1);
        cost.flop += 2 * load->extent.area * c->index_heads * values_per_token;
        cost.cache_bytes += bytes_of(load->extent.key_tokens * values_per_token, INDEX_BITS);
    }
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

static tpa_part_cost cache_write_cost(const tpa_config *c, const tpa_layer_sizes *s, const tpa_workload *load,
                                      double bits)
{
    double values = s->reuses_cache ? 0 : cached_values_per_token(c, s, load->tp);
    tpa_part_cost cost = streaming_cost(c, load, values);
    cost.cache_bytes = bytes_of(load->tokens * values, bits);
    return cost;
}

void tpa_assume_context(tpa_workload *load, double length)
{
    if (isnan(load->sequences)) {
        load->is_decode = load->tokens < length;
        load->sequences = load->is_decode ? load->tokens : load->tokens / length;
    }
    double new_tokens = load->tokens / load->sequences;
    length = fmax(length, new_tokens);
    tpa_length_sums sums = {load->sequences, load->tokens, load->sequences * length,
                            load->tokens * new_tokens, load->tokens * length};
    tpa_length_sums none = {0};
    load->has_extent = load->is_decode ? tpa_attention_extent_of(none, sums, &load->extent)
                                       : tpa_attention_extent_of(sums, none, &load->extent);
}

tpa_part_cost tpa_part_cost_of(const tpa_config *c, tpa_config_layer layer, tpa_part part,
                               const tpa_workload *load, double bits)
{
    const tpa_layer_sizes *sizes = tpa_sizes_of(c, layer);
    if (tpa_config_doubts(c, part))
        return unknown_cost;
    switch (part) {
    case TPA_PART_ATTENTION:
        return attention_cost(c, sizes, load, bits);
    case TPA_PART_LINEAR_ATTENTION:
        return linear_attention_cost(c, load, bits);
    case TPA_PART_KV_CACHE:
        return cache_write_cost(c, sizes, load, bits);
    case TPA_PART_EXPERTS:
        return experts_cost(c, layer, load, bits);
    case TPA_PART_EMBEDDING:
        return streaming_cost(c, load, 2 * c->hidden);
    case TPA_PART_NORM: /* one before each block of the layer */
        return streaming_cost(c, load, 2 * c->hidden * (layer.has_mlp || layer.has_experts ? 2 : 1));
    case TPA_PART_ACTIVATION:
        if (!layer.has_mlp)
            return unknown_cost;
        return streaming_cost(c, load, (c->gates_mlp ? 3 : 2) * sizes->mlp_width / load->tp);
    default:
        return projection_cost(c, tpa_part_weights(c, layer, part, load->tp),
                               part == TPA_PART_LM_HEAD ? load->logit_rows : load->tokens, bits);
    }
}

static bool has_part(const tpa_config *c, tpa_config_layer layer, tpa_part part)
{
    switch (part) {
    case TPA_PART_NORM:
        return true;
    case TPA_PART_KV_CACHE:
    case TPA_PART_ATTENTION:
        return !layer.is_linear;
    case TPA_PART_LINEAR_ATTENTION:
        return layer.is_linear;
    case TPA_PART_ACTIVATION:
        return layer.has_mlp;
    default:
        return tpa_part_weights(c, layer, part, 1) > 0;
    }
}

static tpa_part_work work_of(const tpa_config *c, tpa_config_layer layer, tpa_part part,
                             const tpa_workload *load)
{
    tpa_precision precision = tpa_part_precision(c, layer, part, load->tp);
    return (tpa_part_work){layer, part, precision,
                           precision.bits ? tpa_part_cost_of(c, layer, part, load, precision.bits)
                                          : unknown_cost};
}

tpa_part_works tpa_pass_work(tpa_arena *arena, const tpa_config *config, const tpa_workload *load)
{
    tpa_part_works works = {0};
    TPA_PUSH(arena, works, work_of(config, (tpa_config_layer){0}, TPA_PART_EMBEDDING, load));
    TPA_EACH (layer, config->layers)
        for (tpa_part part = TPA_PART_NORM; part < TPA_PART_LM_HEAD; part++)
            if (has_part(config, *layer, part))
                TPA_PUSH(arena, works, work_of(config, *layer, part, load));
    TPA_PUSH(arena, works, work_of(config, (tpa_config_layer){0}, TPA_PART_LM_HEAD, load));
    return works;
}
