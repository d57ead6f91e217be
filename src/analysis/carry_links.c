/* Carrying what crosses a link: copies over the bus, and collectives, recorded or new. */
#include "carrier.h"

#include "tpa/cost/attainable.h"
#include "tpa/link/timing.h"

#include <math.h>

/* What the GPU idles before one more kernel. */
static const double kernel_gap = 1e3;

static bool changes_workload(const tpa_resizing *resizing)
{
    return resizing->batch != 1 || resizing->context != 1 || resizing->before.tp != resizing->after.tp;
}

static tpa_carried kept(const tpa_carrier *c, const tpa_work *work, double factor, tpa_curve_family family)
{
    if (factor == 1 && tpa_target_gpu(c, work) == tpa_recorded_gpu(c, work))
        return TPA_UNTOUCHED;
    return (tpa_carried){factor, TPA_CARRY_KEPT, family, tpa_doubt_of_basis(TPA_CARRY_KEPT)};
}

/* Inputs grow with the batch, beyond the latency of the bus. */
tpa_carried tpa_carry_bus_copy(tpa_carrier *c, const tpa_work *work)
{
    /* Bytes a nanosecond. Even pageable copies are this fast, so any more time is not spent moving. */
    static const double slowest_bus = 5;
    double time = (double)tpa_work_time(work) + 1, moving = fmax(1 - TPA_LONGEST_LATENCY / time, 0);
    if (tpa_recorded_bytes(c->linked, work) >= 0)
        moving = fmin(moving, (double)tpa_recorded_bytes(c->linked, work) / slowest_bus / time);
    double growth = tpa_streamed_growth(c, work, tpa_resizing_of(c, work));
    return kept(c, work, 1 + moving * (growth - 1), TPA_CURVE_MEMORY_BOUND);
}

tpa_carried tpa_carry_collective(const tpa_carrier *c, const tpa_work *work)
{
    const tpa_collective_work *size = tpa_collective_work_of(&c->collectives, work);
    const tpa_resizing *resizing = tpa_resizing_of(c, work);
    const tpa_gpu *from = tpa_recorded_gpu(c, work), *to = tpa_target_gpu(c, work);
    bool is_training = c->linked->is_training || c->linked->tree.is_training;
    if (resizing->after.tp == 1 && resizing->before.tp > 1 &&
        ((size && size->sums_layer) || (!is_training && resizing->after.expert_ways == 1)))
        return (tpa_carried){0, TPA_CARRY_WORK, TPA_CURVE_ALL_REDUCE};
    if (!size) {
        tpa_carried same = {1, TPA_CARRY_KEPT, TPA_CURVE_ALL_REDUCE, tpa_doubt_of_basis(TPA_CARRY_KEPT)};
        return changes_workload(resizing) || to != from ? same : TPA_UNTOUCHED;
    }
    /* The others move weights or their gradients. */
    bool moves_tokens = size->sums_layer || size->family == TPA_CURVE_ALL_TO_ALL || !is_training;
    double growth = moves_tokens ? tpa_token_growth(resizing) : tpa_split_of(resizing);
    double ranks = size->sums_layer ? resizing->after.tp : size->ranks;
    /* Between machines the network sets the pace, whatever the GPU. */
    bool knows_links = size->ranks <= TPA_GPUS_IN_A_NODE && from && from->interconnect_gb_per_s > 0 &&
                       to->interconnect_gb_per_s > 0;
    double before = tpa_attainable_collective(from, size->family, size->bytes, size->ranks);
    double factor =
        tpa_attainable_collective(knows_links ? to : from, size->family, size->bytes * growth, ranks) /
        before;
    if (!knows_links)
        return kept(c, work, isnan(factor) ? growth : factor, size->family);
    double doubt = hypot(hypot(tpa_doubt_of_gpu(from, to, size->family, 0), tpa_doubt_of_growth(growth)),
                         tpa_doubt_of_growth(ranks / size->ranks));
    /* Of a transfer over its curve, as beside a kernel that takes its SMs. */
    static const double most_slowdown = 2;
    double waiting = fmax(1 - most_slowdown * before / (double)tpa_work_time(work), 0);
    return doubt > 0 ? (tpa_carried){factor, TPA_CARRY_WORK, size->family, doubt, .waiting = waiting}
                     : TPA_UNTOUCHED;
}

/* Where one GPU ran the whole layer, tensor parallelism sums after each block, and gathers the logits. */
double tpa_added_collective(tpa_carrier *c, const tpa_work *work)
{
    const tpa_linked *linked = c->linked;
    const tpa_resizing *resizing = tpa_resizing_of(c, work);
    if (!c->summed_after || !(resizing->after.tokens > 0))
        return 0;
    const tpa_config *config = linked->options->model.config;
    const uint32_t *ends = c->summed_after[tpa_layer_of(linked, work) - linked->tree.layers.items];
    uint32_t number = (uint32_t)(work - linked->work.items) + 1;
    bool gathers =
        work->part == TPA_PART_LM_HEAD && tpa_claim_of(linked, work).share && !linked->tree.is_training;
    if (number != ends[0] && number != ends[1] && !gathers)
        return 0;
    tpa_curve_family family = gathers                    ? TPA_CURVE_ALL_GATHER
                              : linked->tree.is_training ? TPA_CURVE_ALL_REDUCE
                                                         : TPA_CURVE_ENGINE_ALL_REDUCE;
    double values =
        gathers ? resizing->after.logit_rows * config->vocabulary : resizing->after.tokens * config->hidden;
    double time = tpa_attainable_collective(tpa_target_gpu(c, work), family, values * config->plain.bits / 8,
                                            resizing->after.tp);
    return isnan(time) ? 0 : time + kernel_gap;
}

/* The longest kernel of the last part of each of a layer's two blocks. */
void tpa_place_all_reduces(tpa_carrier *c)
{
    const tpa_linked *linked = c->linked;
    c->summed_after = tpa_alloc(c->arena, linked->tree.layers.count, sizeof *c->summed_after);
    TPA_EACH (work, linked->work) {
        bool ends_mlp = work->part == TPA_PART_DOWN_PROJ || work->part == TPA_PART_EXPERTS;
        size_t layer = (size_t)(tpa_layer_of(linked, work) - linked->tree.layers.items);
        if (!layer || (!ends_mlp && work->part != TPA_PART_O_PROJ))
            continue;
        uint32_t *end = &c->summed_after[layer][ends_mlp];
        if (!*end ||
            tpa_exclusive_time(linked, work) > tpa_exclusive_time(linked, &linked->work.items[*end - 1]))
            *end = (uint32_t)(work - linked->work.items) + 1;
    }
}
