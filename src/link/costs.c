/* Sharing each op's cost out among the events that it owns, so that it is counted once. */
#include "costs_owners.h"
#include "costs_windows.h"
#include "tpa/cost/attainable.h"

#include <math.h>

/* How many times faster than memory the last cache is, at most. */
enum { MOST_CACHE_GAIN = 4 };

/* What an owner has yet to hand to its events. */
typedef struct {
    int64_t time_left;
    double flop_left, bytes_left, attainable_left;
    uint32_t device;
    uint32_t step; /* of paged attention: the serving step whose context lengths it has; else 0 */
    tpa_grade best_grade;
} op_share;

typedef struct {
    const tpa_gpu *gpu;
    double time;
} known_attainable;

typedef struct {
    tpa_linked *linked;
    tpa_arena *scratch;
    TPA_VEC(op_share) shares;
    uint32_t *numbers;            /* by op: its share's index plus one, if it owns events */
    known_attainable *attainable; /* by cost: on the GPU that last had it */
} sharing;

/* Beyond what any cache explains, a guess at the bytes counts a table that is only indexed, and is withheld.
 */
static bool is_refuted(const tpa_cost *cost, const tpa_gpu *gpu, const op_share *share)
{
    double least = cost->least_bytes > 0 ? cost->least_bytes : cost->bytes;
    return cost->approximate && gpu && least > MOST_CACHE_GAIN * gpu->gb_per_s * (double)share->time_left;
}

/* The extra nanosecond gives events of no length a share too. */
static int64_t weight_of(const tpa_work *work)
{
    return tpa_work_time(work) + 1;
}

static op_share *share_of(const sharing *s, uint32_t op)
{
    return &s->shares.items[s->numbers[op] - 1];
}

static double attainable_time(const sharing *s, const tpa_work *work)
{
    const tpa_linked *linked = s->linked;
    const tpa_gpu *gpu = linked->devices.items[linked->tracks[work->track].device].gpu;
    known_attainable *known = &s->attainable[tpa_cost_index_of(linked, work)];
    if (gpu && known->gpu != gpu)
        *known = (known_attainable){
            gpu, ceil(tpa_attainable_on(gpu, tpa_cost_of_op(linked, tpa_claim_of(linked, work).owner)))};
    return gpu ? known->time : NAN;
}

static uint32_t step_of_lengths(const tpa_linked *linked, const tpa_cost *cost, const tpa_work *work)
{
    return cost->is_attention && cost->approximate && work->launch
               ? tpa_step_with_extent(linked, work->launch)
               : 0;
}

static void weigh(sharing *s, const tpa_work *work)
{
    const tpa_linked *linked = s->linked;
    uint32_t owner = tpa_claim_of(linked, work).owner;
    if (!s->numbers[owner]) {
        const tpa_cost *cost = tpa_cost_of_op(linked, owner);
        TPA_PUSH(s->scratch, s->shares,
                 (op_share){.flop_left = cost->flop,
                            .bytes_left = cost->bytes,
                            .attainable_left = attainable_time(s, work),
                            .step = step_of_lengths(linked, cost, work)});
        s->numbers[owner] = (uint32_t)s->shares.count;
    }
    op_share *share = share_of(s, owner);
    tpa_grade own = tpa_grade_of(linked, work);
    share->device = linked->tracks[work->track].device;
    if (own > share->best_grade) {
        share->best_grade = own;
        share->time_left = 0;
    }
    if (own == share->best_grade)
        share->time_left += weight_of(work);
}

/* An op keeps its cost only if it owns events, and the cost fits their time. */
static void check_costs(const sharing *s)
{
    tpa_linked *linked = s->linked;
    tpa_attention_calls attention = {0};
    for (uint32_t i = 0; i < linked->ops.count; i++) {
        op_share *share = s->numbers[i] ? share_of(s, i) : NULL;
        if (share && share->step)
            TPA_PUSH(s->scratch, attention,
                     (tpa_attention_call){i, share->step, share->flop_left, share->time_left});
        if (!share || is_refuted(tpa_cost_of_op(linked, i), linked->devices.items[share->device].gpu, share))
            linked->ops.items[i].cost = 0;
    }
    tpa_withhold_windowed_costs(linked, attention);
}

/* Whole numbers in proportion to time; the last event takes what is left. */
static double take_share(double *left, int64_t time, int64_t time_left)
{
    double share = time == time_left ? *left : round(*left * (double)time / (double)time_left);
    *left -= share;
    return share;
}

uint32_t tpa_add_share(tpa_linked *linked, tpa_share share)
{
    /* An op with several kernels splits its cost differently each time. Past this many, nearly all are such.
     */
    enum { MOST_REMEMBERED = 1 << 14 };
    uint64_t bits[3], held[3];
    memcpy(bits, &share, sizeof bits);
    uint64_t key = tpa_mix(bits[0] + bits[2], bits[1]);
    uint32_t known = tpa_map_get(&linked->share_numbers, key);
    memcpy(held, &linked->shares.items[known], sizeof held);
    if (memcmp(held, bits, sizeof bits) == 0)
        return known;
    if (linked->share_numbers.count < MOST_REMEMBERED)
        tpa_map_put(&linked->share_numbers, key, (uint32_t)linked->shares.count);
    TPA_PUSH(linked->cost_arena, linked->shares, share);
    return (uint32_t)linked->shares.count - 1;
}

static void give_share(const sharing *s, const tpa_work *work)
{
    tpa_linked *linked = s->linked;
    if (!tpa_cost_index_of(linked, work)) {
        tpa_own_claim(linked, work)->owner = 0;
        return;
    }
    op_share *share = share_of(s, tpa_claim_of(linked, work).owner);
    if (tpa_grade_of(linked, work) != share->best_grade)
        return;
    double flop = take_share(&share->flop_left, weight_of(work), share->time_left);
    double bytes = take_share(&share->bytes_left, weight_of(work), share->time_left);
    double attainable = take_share(&share->attainable_left, weight_of(work), share->time_left);
    share->time_left -= weight_of(work);
    if (tpa_kernel_of(linked, work)->crosses_bus)
        attainable = NAN;
    if (tpa_kernel_of(linked, work)->crosses_bus && tpa_recorded_bytes(linked, work) >= 0)
        bytes = (double)tpa_recorded_bytes(linked, work);
    tpa_own_claim(linked, work)->share =
        tpa_add_share(linked, (tpa_share){work->kind == TPA_KERNEL ? flop : NAN, bytes, attainable});
}

void tpa_share_costs(tpa_linked *linked)
{
    linked->share_numbers.arena = linked->cost_arena;
    TPA_PUSH(linked->cost_arena, linked->shares, (tpa_share){NAN, NAN, NAN});
    TPA_PUSH(linked->cost_arena, linked->costs, (tpa_op_cost){.cost = {.flop = NAN, .bytes = NAN}});
    if (!tpa_may_have_costs(linked))
        return;
    tpa_arena *scratch = tpa_arena_new();
    tpa_indices owned = tpa_choose_owners(scratch, linked);
    sharing s = {linked, scratch, .numbers = TPA_NEW(scratch, uint32_t, linked->ops.count),
                 .attainable = TPA_NEW(scratch, known_attainable, linked->costs.count)};
    TPA_EACH (index, owned)
        weigh(&s, &linked->work.items[*index]);
    check_costs(&s);
    TPA_EACH (index, owned)
        give_share(&s, &linked->work.items[*index]);
    tpa_arena_free(scratch);
}

static const tpa_gpu *limiting_gpu(const tpa_linked *linked, uint32_t kernel, uint32_t device)
{
    return linked->kernels.items[kernel].crosses_bus ? NULL : linked->devices.items[device].gpu;
}

tpa_floor tpa_floor_of(const tpa_linked *linked, const tpa_site_key *site, double flop, double bytes)
{
    return tpa_floor_on(limiting_gpu(linked, site->kernel, site->device),
                        &linked->costs.items[site->cost].cost, flop, bytes);
}

tpa_floor tpa_floor_of_work(const tpa_linked *linked, const tpa_work *work, double flop, double bytes)
{
    return tpa_floor_on(limiting_gpu(linked, work->kernel, linked->tracks[work->track].device),
                        tpa_shared_cost(linked, work), flop, bytes);
}
