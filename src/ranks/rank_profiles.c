#include "rank_profiles.h"

#include "tpa/base/sort.h"

#include <math.h>

/* Sound ranks differ by up to these shares of their peers' time; a host is noisier than a GPU. */
static const double usual_excess[TPA_WORK_SIDES] = {[TPA_ON_HOST] = 0.05, [TPA_ON_GPU] = 0.03};

/* Sums over the steps of one part. */
typedef struct {
    double total, worst, in_last_step, lead_in;
    int64_t steps;
    uint32_t last_step;
} tally;

static void add_load(tally *t, const tpa_load *load, tpa_work_side side, bool has_steps)
{
    if (!t->steps || (has_steps && load->step != t->last_step)) {
        t->steps++;
        t->in_last_step = 0;
    }
    t->last_step = load->step;
    t->total += (double)load->time[side];
    t->in_last_step += (double)load->time[side];
    t->worst = fmax(t->worst, t->in_last_step);
    if (load->is_lead_in && (side == TPA_ON_HOST || !has_steps))
        t->lead_in += (double)load->time[side];
}

/* One bad moment makes no straggler: the worst step is left out, and of a single step, what came before the
 * ranks first met. */
static tpa_work_part part_of(const tally *t)
{
    double usual = t->steps > 1 ? (t->total - t->worst) / (double)(t->steps - 1) : t->total - t->lead_in;
    return (tpa_work_part){
        .usual = llround(fmin(fmax(usual, 0), 0x1p62)), .total = t->total, .steps = t->steps};
}

static tpa_rank_profile profile_of(const tpa_joined_run *run, uint32_t rank)
{
    tpa_rank_profile own = {rank, .path_time = run->ranks.items[rank].path_time};
    tally tallies[TPA_PHASE_COUNT][TPA_WORK_SIDES] = {0};
    TPA_EACH_IN (recording, run->graphs.recordings, run->ranks.items[rank].recordings) {
        own.has_steps |= recording->has_measured_steps;
        TPA_EACH_IN (load, run->graphs.loads, recording->loads)
            for (tpa_work_side side = 0; side < TPA_WORK_SIDES; side++)
                if (tpa_is_step_measured(run, recording, load->step))
                    add_load(&tallies[load->phase][side], load, side, recording->has_measured_steps);
    }
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
        for (tpa_work_side side = 0; side < TPA_WORK_SIDES; side++)
            own.parts[phase][side] = part_of(&tallies[phase][side]);
    return own;
}

static uint32_t root_of(uint32_t *parents, uint32_t rank)
{
    while (parents[rank] != rank)
        rank = parents[rank] = parents[parents[rank]];
    return rank;
}

/* Peers are the ranks of one stage that collectives connect. A rank that is a stage by itself is compared
 * with the stages that ran the same kernels, on the GPU alone: their hosts have different jobs. */
static void find_peers(const tpa_joined_run *run, tpa_rank_profiles all)
{
    uint32_t *parents = TPA_NEW(run->arena, uint32_t, all.count);
    for (uint32_t rank = 0; rank < all.count; rank++)
        parents[rank] = rank;
    TPA_EACH (members, run->collectives) {
        uint32_t first = root_of(parents, tpa_rank_of(run, run->members.items[members->first]));
        TPA_EACH_IN (call, run->members, *members)
            parents[root_of(parents, tpa_rank_of(run, *call))] = first;
    }
    tpa_map counts = {.arena = run->arena};
    TPA_EACH (own, all) {
        own->peer_key = tpa_pair(root_of(parents, own->rank), (uint32_t)run->ranks.items[own->rank].stage);
        tpa_map_put(&counts, own->peer_key, tpa_map_get(&counts, own->peer_key) + 1);
    }
    TPA_EACH (own, all) {
        const tpa_rank_recording *first =
            &run->graphs.recordings.items[run->ranks.items[own->rank].recordings.first];
        if (tpa_map_get(&counts, own->peer_key) > 1)
            continue;
        own->peer_key = tpa_mix(root_of(parents, own->rank), first->workload);
        for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
            own->parts[phase][TPA_ON_HOST] = (tpa_work_part){0};
    }
}

static int by_peers(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(((const tpa_rank_profile *)a)->peer_key, ((const tpa_rank_profile *)b)->peer_key);
}

double tpa_excess_of(const tpa_work_part *own, tpa_work_side side)
{
    double excess = (double)(own->usual - own->peers);
    return excess > usual_excess[side] * (double)own->peers ? fmin(excess * (double)own->steps, own->total)
                                                            : 0;
}

/* By the lower median, so that of two peers the faster sets the pace. */
static void compare_peers(tpa_arena *arena, tpa_rank_profiles peers)
{
    tpa_integers times = {0};
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
        for (tpa_work_side side = 0; side < TPA_WORK_SIDES; side++) {
            times.count = 0;
            TPA_EACH (own, peers)
                TPA_PUSH(arena, times, own->parts[phase][side].usual);
            TPA_SORT(times, tpa_by_leading_integer, NULL);
            TPA_EACH (own, peers) {
                own->parts[phase][side].peers = times.items[(times.count - 1) / 2];
                own->excess += tpa_excess_of(&own->parts[phase][side], side);
            }
        }
    }
    tpa_release(times.items);
}

tpa_rank_profiles tpa_compare_ranks(const tpa_joined_run *run)
{
    tpa_rank_profiles all = {0};
    for (uint32_t rank = 0; rank < run->ranks.count; rank++)
        TPA_PUSH(run->arena, all, profile_of(run, rank));
    find_peers(run, all);
    TPA_SORT(all, by_peers, NULL);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end].peer_key == all.items[first].peer_key)
            end++;
        compare_peers(run->arena, (tpa_rank_profiles){all.items + first, end - first});
    }
    return all;
}
