#include "carrier.h"

#include "tpa/base/text.h"
#include "tpa/cost/attainable.h"
#include "tpa/cost/floor.h"
#include "tpa/link/timing.h"
#include "tpa/schedule/collective_list.h"

#include <math.h>

/* A kernel that no rule names is taken for a memory-bound one while it is this short. */
static const double longest_small_kernel = 20e3;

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

static bool is_attention(const tpa_carrier *c, const tpa_work *work)
{
    return tpa_kernel_of(c->linked, work)->family == TPA_FAMILY_ATTENTION || work->part == TPA_PART_ATTENTION;
}

/* Linear attention has a state of one size, and helpers read no keys. */
static bool reads_keys(const tpa_carrier *c, const tpa_work *work)
{
    return is_attention(c, work) && !tpa_kernel_of(c->linked, work)->is_helper &&
           work->part != TPA_PART_KV_CACHE && work->part != TPA_PART_LINEAR_ATTENTION;
}

/* How many times the bytes of a sequence's keys grow. */
static double key_growth(const tpa_carrier *c, const tpa_work *work)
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

static tpa_rated rate_bytes(tpa_carrier *c, const tpa_work *work, double bytes)
{
    double growth = tpa_streamed_growth(c, work, tpa_resizing_of(c, work)) * key_growth(c, work);
    return rate(c, work, (tpa_call_change){{.bytes = bytes}, {.bytes = bytes * growth}});
}

/* Once for each cost in each pass. */
static tpa_rated rate_owned(tpa_carrier *c, const tpa_work *work)
{
    const tpa_linked *linked = c->linked;
    const tpa_resizing *resizing = tpa_resizing_of(c, work);
    const tpa_op_call *owner = &linked->ops.items[tpa_claim_of(linked, work).owner];
    bool streams = !linked->costs.items[owner->cost].cost.matrix;
    uint32_t key[] = {owner->cost,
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

static tpa_rated rate_known_work(tpa_carrier *c, const tpa_work *work)
{
    const tpa_kernel *kernel = tpa_kernel_of(c->linked, work);
    if (tpa_is_communication(kernel) || kernel->crosses_bus)
        return unknown;
    if (tpa_claim_of(c->linked, work).owner)
        return change_library(c, work, keep_efficiency(c, work, rate_owned(c, work)));
    double bytes = work->kind != TPA_KERNEL && tpa_recorded_bytes(c->linked, work) >= 0
                       ? (double)tpa_recorded_bytes(c->linked, work) * (work->kind == TPA_COPY ? 2 : 1)
                       : implied_bytes(c, work);
    return bytes >= 0 ? rate_bytes(c, work, bytes) : unknown;
}

static tpa_carried mean_of(const tpa_carried_sums *sums, tpa_carry_basis basis)
{
    double doubt = sums->doubt / sums->before;
    if (doubt == 0 && basis != TPA_CARRY_UNKNOWN)
        return TPA_UNTOUCHED;
    return (tpa_carried){sums->after / sums->before, basis, sums->family,
                         hypot(doubt, tpa_doubt_of_basis(basis)), .borrows = sums->borrows};
}

static tpa_carried_sums *namesakes_of(const tpa_carrier *c, const tpa_work *work)
{
    return &c->namesakes[work->kernel * TPA_PHASE_COUNT + tpa_phase_of_work(work)];
}

/* Whether the target could change a kernel whose work is unknown. */
static bool is_concerned(const tpa_carrier *c, const tpa_work *work)
{
    const tpa_resizing *resizing = tpa_resizing_of(c, work);
    if (tpa_target_gpu(c, work) != tpa_recorded_gpu(c, work) || tpa_token_growth(resizing) != 1 ||
        resizing->before.tp != resizing->after.tp)
        return true;
    if (is_attention(c, work))
        return key_growth(c, work) != 1;
    tpa_family family = tpa_kernel_of(c->linked, work)->family;
    return c->target.dtype && (tpa_is_matrix_family(family) || family == TPA_FAMILY_OTHER);
}

double tpa_streamed_bytes(const tpa_gpu *gpu, double time)
{
    return fmax(time - TPA_LONGEST_LATENCY, 0) * gpu->gb_per_s;
}

static tpa_carried guess(tpa_carrier *c, const tpa_work *work)
{
    const tpa_linked *linked = c->linked;
    const tpa_kernel *kernel = tpa_kernel_of(linked, work);
    if (!is_concerned(c, work))
        return TPA_UNTOUCHED;
    /* What was launched before the recording began has no phase. */
    const tpa_carried_sums *namesakes = namesakes_of(c, work);
    for (tpa_phase phase = 1; !work->launch && !namesakes->before && phase < TPA_PHASE_COUNT; phase++)
        namesakes++;
    if (namesakes->before > 0)
        return mean_of(namesakes, TPA_CARRY_NAMESAKE);
    const tpa_gpu *from = tpa_recorded_gpu(c, work);
    double time = (double)tpa_exclusive_time(linked, work);
    /* In decode, attention only reads each sequence's cache or state. */
    bool reads_cache = (is_attention(c, work) || work->part == TPA_PART_LINEAR_ATTENTION) &&
                       tpa_resizing_of(c, work)->before.is_decode;
    bool may_compute = tpa_is_matrix_family(kernel->family) && !kernel->is_helper;
    bool streams = time < TPA_LONGEST_LATENCY || reads_cache ||
                   (!may_compute && (kernel->family != TPA_FAMILY_OTHER || time < longest_small_kernel));
    tpa_carried streamed =
        from && streams ? rate_bytes(c, work, tpa_streamed_bytes(from, time)).carried : unknown.carried;
    if (streamed.basis == TPA_CARRY_WORK)
        return (tpa_carried){streamed.factor, TPA_CARRY_STREAMING, streamed.family,
                             hypot(streamed.doubt, tpa_doubt_of_basis(TPA_CARRY_STREAMING))};
    if (streamed.basis == TPA_CARRY_UNTOUCHED)
        return TPA_UNTOUCHED;
    /* Phases may grow differently, or not at all. */
    const tpa_carried_sums *known = &c->by_phase[tpa_phase_of_work(work)];
    known = known->before > 0 ? known : &c->all;
    tpa_carried mean = mean_of(known->before > 0 ? known : &(tpa_carried_sums){1, 1}, TPA_CARRY_UNKNOWN);
    mean.factor *= key_growth(c, work);
    return mean;
}

tpa_carried tpa_carry(tpa_carrier *carrier, const tpa_work *work)
{
    const tpa_kernel *kernel = tpa_kernel_of(carrier->linked, work);
    tpa_carried carried;
    if (!tpa_is_timing_reliable(carrier->linked, work) && carrier->misplaced.before > 0)
        carried = mean_of(&carrier->misplaced, TPA_CARRY_WORK);
    else if (tpa_is_communication(kernel))
        carried = tpa_carry_collective(carrier, work);
    else if (kernel->crosses_bus)
        carried = tpa_carry_bus_copy(carrier, work);
    else if ((carried = rate_known_work(carrier, work).carried).basis == TPA_CARRY_UNKNOWN)
        carried = guess(carrier, work);
    carried.added = tpa_added_collective(carrier, work);
    return carried;
}

static void add_to(tpa_carried_sums *sums, double time, const tpa_carried *carried)
{
    sums->before += time;
    sums->after += time * carried->factor;
    sums->doubt += time * carried->doubt;
    sums->borrows |= carried->borrows;
    sums->family = carried->family == TPA_CURVE_MEMORY_BOUND ? sums->family : carried->family;
}

static void sum_known_work(tpa_carrier *c)
{
    const tpa_linked *linked = c->linked;
    uint32_t last_owner = 0;
    TPA_EACH (work, linked->work) {
        tpa_rated rated = rate_known_work(c, work);
        if (rated.carried.basis == TPA_CARRY_UNKNOWN)
            continue;
        uint32_t owner = tpa_claim_of(linked, work).owner;
        if (tpa_is_timing_reliable(linked, work)) {
            double time = (double)tpa_exclusive_time(linked, work);
            add_to(namesakes_of(c, work), time, &rated.carried);
            time = rated.carried.basis == TPA_CARRY_WORK ? time : 0;
            add_to(&c->all, time, &rated.carried);
            add_to(&c->by_phase[tpa_phase_of_work(work)], time, &rated.carried);
        } else if (!owner || owner != last_owner) {
            add_to(&c->misplaced, rated.attainable, &rated.carried);
        }
        last_owner = owner ? owner : last_owner;
    }
}

static void check_gpus(tpa_carrier *c)
{
    TPA_EACH (device, c->linked->devices) {
        const tpa_gpu *to = c->target.gpu ? c->target.gpu : device->gpu;
        if (!device->gpu && device->work.count)
            tpa_note_obstacle(c,
                              "the recorded GPU is not in the datasheet: name it with --gpu-model, or add it "
                              "with --datasheet");
        else if (to && c->target.tp > 1 && !(to->interconnect_gb_per_s > 0))
            tpa_note_obstacle(c, tpa_format(c->arena,
                                            "--to-tp needs the link of %s: give its interconnect_gbs "
                                            "with --datasheet",
                                            to->id));
    }
}

tpa_carrier *tpa_carrier_new(tpa_arena *arena, const tpa_linked *linked, tpa_target target)
{
    tpa_carrier *c = TPA_NEW(arena, tpa_carrier, 1);
    *c =
        (tpa_carrier){arena,
                      linked,
                      target,
                      .collectives = tpa_size_collectives(arena, linked),
                      .known_keys = tpa_pool_new(arena),
                      .namesakes = TPA_NEW(arena, tpa_carried_sums, linked->kernels.count * TPA_PHASE_COUNT)};
    check_gpus(c);
    tpa_find_resizings(c);
    tpa_survey_shapes(c);
    sum_known_work(c);
    if (target.tp > 1 && linked->tree.tp == 1 && linked->tree.first_cost)
        tpa_place_all_reduces(c);
    return c;
}

const char *tpa_carry_obstacle(const tpa_carrier *carrier)
{
    return carrier->obstacle;
}
