#include "carrier.h"

#include "tpa/base/text.h"
#include "tpa/link/timing.h"
#include "tpa/schedule/collective_list.h"

#include <math.h>

/* A kernel that no rule names is taken for a memory-bound one while it is this short. */
static const double longest_small_kernel = 20e3;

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
    if (tpa_is_attention_work(c, work))
        return tpa_key_growth(c, work) != 1;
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
    bool reads_cache = (tpa_is_attention_work(c, work) || work->part == TPA_PART_LINEAR_ATTENTION) &&
                       tpa_resizing_of(c, work)->before.is_decode;
    bool may_compute = tpa_is_matrix_family(kernel->family) && !kernel->is_helper;
    bool streams = time < TPA_LONGEST_LATENCY || reads_cache ||
                   (!may_compute && (kernel->family != TPA_FAMILY_OTHER || time < longest_small_kernel));
    tpa_carried streamed = from && streams ? tpa_rate_bytes(c, work, tpa_streamed_bytes(from, time)).carried
                                           : (tpa_carried){.basis = TPA_CARRY_UNKNOWN};
    if (streamed.basis == TPA_CARRY_WORK)
        return (tpa_carried){streamed.factor, TPA_CARRY_STREAMING, streamed.family,
                             hypot(streamed.doubt, tpa_doubt_of_basis(TPA_CARRY_STREAMING))};
    if (streamed.basis == TPA_CARRY_UNTOUCHED)
        return TPA_UNTOUCHED;
    /* Phases may grow differently, or not at all. */
    const tpa_carried_sums *known = &c->by_phase[tpa_phase_of_work(work)];
    known = known->before > 0 ? known : &c->all;
    tpa_carried mean = mean_of(known->before > 0 ? known : &(tpa_carried_sums){1, 1}, TPA_CARRY_UNKNOWN);
    mean.factor *= tpa_key_growth(c, work);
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
    else if ((carried = tpa_rate_known_work(carrier, work).carried).basis == TPA_CARRY_UNKNOWN)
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
        tpa_rated rated = tpa_rate_known_work(c, work);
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
