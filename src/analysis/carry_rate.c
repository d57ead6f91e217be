/* The factor of an event whose work is known: from its attainable times, and its own efficiency. */
#include "carrier.h"

#include "tpa/base/text.h"
#include "tpa/cost/attainable.h"
#include "tpa/cost/floor.h"
#include "tpa/link/timing.h"
#include "tpa/schedule/collective_list.h"

#include <math.h>

static const tpa_rated unknown = {{.basis = TPA_CARRY_UNKNOWN}};

/* More of the same work never takes less time, though a curve's sizes are fitted one by one. */
static void bound_by_growth(tpa_rated *rated, const tpa_call_change *change)
{
    const tpa_cost *before = &change->before, *after = &change->after;
    if (before->dtype != after->dtype || before->has_narrow_cache != after->has_narrow_cache)
        return;
    if (!(after->flop < before->flop || after->bytes < before->bytes))
        rated->least_factor = 1;
    if (!(after->flop > before->flop || after->bytes > before->bytes))
        rated->most_factor = 1;
}

static tpa_rated rate(tpa_carrier *c, const tpa_work *work, tpa_call_change change)
{
    const tpa_gpu *from = tpa_recorded_gpu(c, work), *to = tpa_target_gpu(c, work);
    /* Widening is not what --to-dtype asks for. */
    if (change.after.matrix && to != from && change.after.dtype != c->target.dtype)
        change.after.dtype = tpa_supported_dtype(to, change.after.dtype);
    double before = tpa_attainable_on(from, &change.before), after = tpa_attainable_on(to, &change.after);
    if (before > 0 && isnan(after) && change.after.matrix)
        tpa_note_obstacle(c,
                          tpa_format(c->arena, "the datasheet gives %s no %s peak: choose another --to-dtype",
                                     to->id, tpa_dtype_name(change.after.dtype)));
    if (!(before > 0) || !isfinite(after / before))
        return unknown;
    double doubt = tpa_doubt_of_change(from, to, &change);
    tpa_curve_family family = tpa_family_of_call(&change.after);
    bool borrows = change.after.matrix && tpa_equal(tpa_attainable_basis(to, &change.after), "borrowed");
    tpa_rated rated = {{after / before, doubt > 0 ? TPA_CARRY_WORK : TPA_CARRY_UNTOUCHED, family, doubt,
                        .borrows = doubt > 0 && borrows},
                       before,
                       tpa_floor_on(from, &change.before, change.before.flop, change.before.bytes).ideal /
                           before,
                       tpa_floor_on(to, &change.after, change.after.flop, change.after.bytes).ideal / after,
                       .most_factor = INFINITY};
    if (to == from)
        bound_by_growth(&rated, &change);
    return rated;
}

/* Experts that beat even routing were sent tokens as if there were fewer choices. With many more choices, all
 * experts are still read. Returns their new share of the time for even routing; 0 when unknown. */
static double share_of_uneven_routing(const tpa_carrier *c, const tpa_work *work, double share)
{
    const tpa_config *config = c->linked->options->model.config;
    const tpa_resizing *resizing = tpa_resizing_of(c, work);
    if (work->part != TPA_PART_EXPERTS || !config || !(tpa_token_growth(resizing) > 1))
        return 0;
    double choices_each = resizing->before.tokens * config->active_experts / config->experts;
    double unread = 1 + share * expm1(-choices_each);
    return (1 - pow(unread, tpa_token_growth(resizing))) / -expm1(-choices_each * tpa_token_growth(resizing));
}

/* A kernel that beats its attainable time keeps its place between that and the floor. Its ratio to the
 * attainable time alone could take it below the target's floor. */
static tpa_rated keep_efficiency(const tpa_carrier *c, const tpa_work *work, tpa_rated rated)
{
    if (rated.carried.basis != TPA_CARRY_WORK)
        return rated;
    double share = (double)tpa_exclusive_time(c->linked, work) / tpa_work_attainable(c->linked, work);
    if (share > 0 && share < 1 && tpa_is_timing_reliable(c->linked, work)) {
        double lead = (1 - share) / (1 - rated.floor_before);
        double new_share =
            lead < 1 ? 1 - lead * (1 - rated.floor_after) : share * rated.floor_after / rated.floor_before;
        rated.carried.factor *= fmax(new_share, share_of_uneven_routing(c, work, share)) / share;
    }
    rated.carried.factor = fmin(fmax(rated.carried.factor, rated.least_factor), rated.most_factor);
    return rated;
}

bool tpa_is_attention_work(const tpa_carrier *c, const tpa_work *work)
{
    return tpa_kernel_of(c->linked, work)->family == TPA_FAMILY_ATTENTION || work->part == TPA_PART_ATTENTION;
}

/* Linear attention has a state of one size, and helpers read no keys. */
static bool reads_keys(const tpa_carrier *c, const tpa_work *work)
{
    return tpa_is_attention_work(c, work) && !tpa_kernel_of(c->linked, work)->is_helper &&
           work->part != TPA_PART_KV_CACHE && work->part != TPA_PART_LINEAR_ATTENTION;
}

double tpa_key_growth(const tpa_carrier *c, const tpa_work *work)
{
    if (!reads_keys(c, work))
        return 1;
    const tpa_resizing *resizing = tpa_resizing_of(c, work);
    const tpa_config *config = c->linked->options->model.config;
    if (!config || !resizing->before.is_decode)
        return resizing->context;
    return resizing->context * tpa_target_precision(&c->target, TPA_PART_ATTENTION, config->cache).bits /
           config->cache.bits;
}

tpa_rated tpa_rate_bytes(tpa_carrier *c, const tpa_work *work, double bytes)
{
    double growth = tpa_streamed_growth(c, work, tpa_resizing_of(c, work)) * tpa_key_growth(c, work);
    return rate(c, work, (tpa_call_change){{.bytes = bytes}, {.bytes = bytes * growth}});
}

/* Once for each cost in each pass. */
static tpa_rated rate_owned(tpa_carrier *c, const tpa_work *work)
{
    const tpa_linked *linked = c->linked;
    const tpa_resizing *resizing = tpa_resizing_of(c, work);
    bool streams = !tpa_shared_cost(linked, work)->matrix;
    uint32_t key[] = {tpa_cost_index_of(linked, work),
                      (uint32_t)(resizing - c->resizings),
                      linked->tracks[work->track].device,
                      work->part,
                      work->part == TPA_PART_ATTENTION ? tpa_layer_of(linked, work)->number : 0,
                      tpa_phase_of_work(work),
                      work->launch && work->launch->backward && !work->launch->recomputed,
                      streams && tpa_streamed_growth(c, work, resizing) == tpa_token_growth(resizing)};
    uint32_t index = TPA_GROUP(c->known_keys, key);
    if (index == c->known.count) {
        tpa_call_change change;
        tpa_rated rated = tpa_change_call(c, work, resizing, &change) ? rate(c, work, change) : unknown;
        TPA_PUSH(c->arena, c->known, rated);
    }
    return c->known.items[index];
}

/* The least that a small kernel of a config's model moves: it reads and writes its tokens, or reads logits.
 */
static double implied_bytes(const tpa_carrier *c, const tpa_work *work)
{
    const tpa_config *config = c->linked->tree.first_cost ? c->linked->options->model.config : NULL;
    const tpa_workload *load = &tpa_resizing_of(c, work)->before;
    if (!config || tpa_is_matrix_family(tpa_kernel_of(c->linked, work)->family))
        return NAN;
    double value = config->plain.bits / 8;
    switch (work->part) {
    case TPA_PART_SAMPLING:
        return load->logit_rows * config->vocabulary * value;
    case TPA_PART_NORM:
    case TPA_PART_ROPE:
    case TPA_PART_ELEMENTWISE:
    case TPA_PART_QUANTIZATION:
        return 2 * load->tokens * config->hidden * value;
    default:
        return NAN;
    }
}

/* Another vendor's library has other kernels, with other strengths. So a GEMM, a convolution or attention
 * moves half way to what such kernels usually take in a real program. */
static tpa_rated change_library(const tpa_carrier *c, const tpa_work *work, tpa_rated rated)
{
    static const double usual_slowdown = 1.2, lost = 0.5;
    double slowdown = (double)tpa_exclusive_time(c->linked, work) / tpa_work_attainable(c->linked, work);
    if (!c->target.changes_libraries || rated.carried.basis != TPA_CARRY_WORK ||
        rated.carried.family == TPA_CURVE_MEMORY_BOUND || !(slowdown > 0 && isfinite(slowdown)) ||
        !tpa_is_timing_reliable(c->linked, work) ||
        tpa_share_vendor(tpa_recorded_gpu(c, work), tpa_target_gpu(c, work)))
        return rated;
    rated.carried.factor *= pow(usual_slowdown / slowdown, lost);
    rated.carried.lost = lost;
    return rated;
}

tpa_rated tpa_rate_known_work(tpa_carrier *c, const tpa_work *work)
{
    const tpa_kernel *kernel = tpa_kernel_of(c->linked, work);
    if (tpa_is_communication(kernel) || kernel->crosses_bus)
        return unknown;
    if (tpa_claim_of(c->linked, work).owner)
        return change_library(c, work, keep_efficiency(c, work, rate_owned(c, work)));
    double bytes = work->kind != TPA_KERNEL && tpa_recorded_bytes(c->linked, work) >= 0
                       ? (double)tpa_recorded_bytes(c->linked, work) * (work->kind == TPA_COPY ? 2 : 1)
                       : implied_bytes(c, work);
    return bytes >= 0 ? tpa_rate_bytes(c, work, bytes) : unknown;
}
