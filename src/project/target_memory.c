/* Whether a served model's weights and cache fit on the target. */
#include "projection.h"

#include <math.h>

/* What servers give to weights and cache by default. The rest is for activations and the runtime. */
static const double usable_share = 0.9;
static const double bytes_per_gb = 1 << 30; /* memory is sold by the binary unit */

static void find_shown_precisions(const tpa_linked *linked, tpa_precision shown[TPA_PART_COUNT])
{
    TPA_EACH (site, linked->selected.sites) {
        if (site->key.cost < linked->tree.first_cost)
            continue;
        tpa_precision *known = &shown[site->key.part];
        double bits = linked->tree.costs.items[site->key.cost - linked->tree.first_cost].bits;
        *known = (tpa_precision){known->bits == 0 || known->bits == bits ? bits : NAN,
                                 linked->costs.items[site->key.cost].cost.dtype};
    }
    if (shown[TPA_PART_ATTENTION].bits > 0)
        shown[TPA_PART_KV_CACHE] = shown[TPA_PART_ATTENTION];
}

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

void tpa_put_memory(tpa_job *job, tpa_row row, const tpa_target *target, const tpa_gpu *gpu,
                    const tpa_workload *load)
{
    const tpa_linked *linked = job->linked;
    const tpa_config *config = linked->options->model.config;
    tpa_precision shown[TPA_PART_COUNT] = {{0}};
    find_shown_precisions(linked, shown);
    double weights = 0, cache = 0;
    tpa_part_works works = tpa_pass_work(job->arena, config, load);
    TPA_EACH (work, works) {
        /* What the part's kernels show, where all its layers agree, beats the config. */
        tpa_precision recorded = shown[work->part].bits > 0 ? shown[work->part] : work->precision;
        double bits = tpa_target_precision(target, work->part, recorded).bits;
        bits = bits > 0 && !tpa_config_doubts(config, work->part) ? bits : NAN;
        if (tpa_part_has_weights(work->part) || work->part == TPA_PART_EMBEDDING)
            weights += weight_count(config, work, load) * bits / 8 / (double)linked->tree.stages;
        else
            cache += cache_bytes(config, work, load, bits) / (double)linked->tree.stages;
    }
    tpa_release(works.items);
    tpa_put_real(row, "weight_bytes", round(weights));
    tpa_put_real(row, "cache_bytes", round(cache));
    tpa_put_real(row, "memory_bytes", round(weights) + round(cache));
    double room = usable_share * gpu->memory_gb * bytes_per_gb;
    tpa_put_real(row, "usable_bytes", round(room));
    if (weights > room || !isnan(room - weights - cache))
        tpa_put(row, "fits", weights + cache <= room);
}
