/* Whether a served model's weights and cache fit on the target. */
#include "projection.h"

#include "tpa/cost/footprint.h"
#include "tpa/table/fields.h"

#include <math.h>

static void find_shown_precisions(const tpa_linked *linked, tpa_precision shown[TPA_PART_COUNT])
{
    TPA_EACH (site, linked->selected.sites) {
        const tpa_config_cost *given = tpa_config_cost_at(linked, site->key.cost);
        if (!given)
            continue;
        tpa_precision *known = &shown[site->key.part];
        double bits = given->bits;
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
    if (isnan(weights + cache))
        tpa_put_real(row, "least_bytes", round(held.least / stages));
    double room = tpa_usable_bytes(gpu);
    tpa_put_real(row, "usable_bytes", round(room));
    if (held.least / stages > room || !isnan(room - weights - cache))
        tpa_put(row, "fits", weights + cache <= room);
}

/* The peak grows along the line from the recorded batch to the largest that fits the recorded GPU. Only
 * training has one; a server sizes its cache to its GPU. */
void tpa_put_recorded_memory(tpa_job *job, tpa_row row, const tpa_target *target, const tpa_gpu *gpu)
{
    if (target->batch || target->context || target->dtype || target->cache_dtype || target->tp)
        return;
    const tpa_table *memory = tpa_table_in(job->results->report, MEMORY_TABLE);
    double growth = target->batch_factor ? target->batch_factor : 1, most = NAN, room = NAN;
    for (size_t i = 0; i < tpa_row_count(memory); i++) {
        tpa_row device = tpa_row_at(memory, i);
        if (tpa_equal(tpa_get_text(device, MEMORY_DEVICE), "cpu"))
            continue;
        double peak = tpa_get_real(device, MEMORY_PEAK_ALLOCATED_BYTES);
        room = TPA_USABLE_SHARE * tpa_get_real(device, MEMORY_CAPACITY_BYTES);
        double slope = (room - peak) / (tpa_get_real(device, MEMORY_BATCH_FACTOR) - 1);
        most = fmax(most, peak + slope * (growth - 1));
    }
    if (gpu != job->linked->devices.items[0].gpu || isnan(room))
        room = tpa_usable_bytes(gpu);
    if (!(most > 0 && isfinite(most + room)))
        return;
    tpa_put_real(row, "memory_bytes", round(most));
    tpa_put_real(row, "usable_bytes", round(room));
    tpa_put(row, "fits", most <= room);
}
