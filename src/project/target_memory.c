/* Whether a served model's weights and cache fit on the target. */
#include "projection.h"

#include "tpa/cost/footprint.h"

#include <math.h>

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

void tpa_put_memory(tpa_job *job, tpa_row row, const tpa_target *target, const tpa_gpu *gpu,
                    const tpa_workload *load)
{
    const tpa_linked *linked = job->linked;
    const tpa_config *config = linked->options->model.config;
    tpa_precision shown[TPA_PART_COUNT] = {{0}};
    find_shown_precisions(linked, shown);
    tpa_footprint held = {0};
    tpa_part_works works = tpa_pass_work(job->arena, config, load);
    TPA_EACH (work, works) {
        /* What the part's kernels show, where all its layers agree, beats the config. */
        tpa_precision recorded = shown[work->part].bits > 0 ? shown[work->part] : work->precision;
        double bits = tpa_target_precision(target, work->part, recorded).bits;
        tpa_add_footprint(&held, config, work, load, bits);
    }
    tpa_release(works.items);
    double stages = (double)linked->tree.stages, weights = held.weights / stages, cache = held.cache / stages;
    tpa_put_real(row, "weight_bytes", round(weights));
    tpa_put_real(row, "cache_bytes", round(cache));
    tpa_put_real(row, "memory_bytes", round(weights) + round(cache));
    double room = tpa_usable_bytes(gpu);
    tpa_put_real(row, "usable_bytes", round(room));
    if (weights > room || !isnan(room - weights - cache))
        tpa_put(row, "fits", weights + cache <= room);
}
