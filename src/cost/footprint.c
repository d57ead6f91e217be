#include "tpa/cost/footprint.h"

#include <math.h>

static const double bytes_per_gb = 1 << 30; /* memory is sold by the binary unit */

static double weight_count(const tpa_config *config, const tpa_part_work *work, const tpa_workload *load)
{
    if (work->part == TPA_PART_EMBEDDING)
        return ((config->ties_embeddings ? 0 : config->hidden * config->vocabulary) +
                config->layer_embeddings) /
               load->tp;
    if (work->part == TPA_PART_EXPERTS)
        return config->experts * tpa_part_weights(config, work->layer, work->part, load->expert_ways);
    return tpa_part_weights(config, work->layer, work->part, load->tp);
}

/* Sparse attention reads less than it holds, so this goes by what is written for each token. */
static double cache_bytes(const tpa_config *config, const tpa_part_work *work, const tpa_workload *load,
                          double bits)
{
    double moved = tpa_part_cost_of(config, work->layer, work->part, load, bits).cache_bytes;
    if (work->part == TPA_PART_LINEAR_ATTENTION)
        return moved / 2; /* the state is read and written */
    if (work->part != TPA_PART_KV_CACHE)
        return 0;
    const tpa_layer_sizes *sizes = tpa_sizes_of(config, work->layer);
    double tokens = load->has_extent ? load->extent.key_tokens : NAN;
    if (load->has_extent && sizes->window)
        tokens = tpa_attention_extent_within(&load->extent, sizes->window).key_tokens +
                 (sizes->compression ? tokens / sizes->compression : 0);
    return tokens * moved / load->tokens;
}

void tpa_add_footprint(tpa_footprint *held, const tpa_config *config, const tpa_part_work *work,
                       const tpa_workload *load, double bits)
{
    bits = bits > 0 && !tpa_config_doubts(config, work->part) ? bits : NAN;
    bool is_weights = tpa_part_has_weights(work->part) || work->part == TPA_PART_EMBEDDING;
    double bytes =
        is_weights ? weight_count(config, work, load) * bits / 8 : cache_bytes(config, work, load, bits);
    *(is_weights ? &held->weights : &held->cache) += bytes;
    held->least += fmax(bytes, 0);
}

double tpa_usable_bytes(const tpa_gpu *gpu)
{
    return TPA_USABLE_SHARE * gpu->memory_gb * bytes_per_gb;
}
