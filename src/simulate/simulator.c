/* It asks how far each node moves, and so needs no common clock.
 *
 * A short recording lets a queue drain once, which a long run cannot do in every step. So no step gets faster
 * than its host, and where only kernels change, none saves more than its kernels do. */
#include "tpa/simulate/simulator.h"

#include <math.h>

typedef struct {
    tpa_arena *scratch;
    const tpa_joined_run *run;
    const tpa_rank_graphs *graphs;
    tpa_run_scenario scenario;
    double *shifts; /* by node: how much later it comes; negative for earlier */
} simulation;

static const double *shares_of(const simulation *s, uint32_t recording, tpa_phase phase, bool is_measured)
{
    static const double none[TPA_WORK_SIDES];
    return s->scenario.ranks && is_measured ? s->scenario.ranks[s->run->rank_of[recording]].shares[phase]
                                            : none;
}

static double edge_saving(const simulation *s, uint32_t at, const double *shares)
{
    const tpa_way *edge = &s->graphs->edges.items[at];
    double own = s->scenario.variant->edges[at], work = (double)edge->host + edge->gpu;
    double shared = edge->host * shares[TPA_ON_HOST] + edge->gpu * shares[TPA_ON_GPU];
    return shared == 0 || work <= 0 ? own : own + shared * fmax(0, 1 - own / work);
}

/* The share of the call's transfer time that the variant keeps. What the other ranks show of its waiting
 * takes the place of the rank's own guess. */
static double kept_by_variant(const simulation *s, uint32_t call)
{
    const tpa_variant *variant = s->scenario.variant;
    double kept = 1 - variant->transfers[call];
    if (!variant->links || variant->links[call].waiting == 0)
        return kept;
    tpa_link_change link = variant->links[call];
    double moving = (1 - link.waiting) * (double)tpa_call_time(s->graphs, &s->graphs->calls.items[call]);
    double waiting =
        s->run->met_all[call] ? 0 : fmax(0, 1 - moving / (double)tpa_transfer_time(s->run, call));
    return kept * tpa_factor_with_waiting(link.factor, waiting) /
           tpa_factor_with_waiting(link.factor, link.waiting);
}

static double transfer_saving(const simulation *s, uint32_t call)
{
    double kept = kept_by_variant(s, call) * (s->scenario.transfers ? 1 - s->scenario.transfers[call] : 1);
    return kept == 1 ? 0 : (1 - kept) * (double)tpa_transfer_time(s->run, call);
}

/* The order hops from rank to rank at each collective, so nearly every read would miss the caches. GCC would
 * drop a call of this, as it has no effect. */
__attribute__((always_inline)) static inline void prefetch_after(const simulation *s, const uint32_t *index)
{
    enum { SECOND_EDGES_AHEAD = 16, EDGES_AHEAD = 2 * SECOND_EDGES_AHEAD, NODES_AHEAD = 2 * EDGES_AHEAD };
    if (&TPA_LAST(s->run->order) - index < NODES_AHEAD)
        return;
    __builtin_prefetch(&s->graphs->nodes.items[index[NODES_AHEAD]]);
    __builtin_prefetch(&s->run->call_at[index[NODES_AHEAD]]);
    __builtin_prefetch(&s->shifts[index[NODES_AHEAD]]);
    const tpa_way *edges = s->graphs->edges.items;
    uint32_t first = s->graphs->nodes.items[index[EDGES_AHEAD]].first_edge;
    uint32_t second = edges[s->graphs->nodes.items[index[SECOND_EDGES_AHEAD]].first_edge].next;
    __builtin_prefetch(&edges[first]);
    __builtin_prefetch(&edges[second]);
    __builtin_prefetch(&s->scenario.variant->edges[first]);
    __builtin_prefetch(&s->scenario.variant->edges[second]);
}

static void shift_nodes(simulation *s)
{
    const tpa_rank_graphs *graphs = s->graphs;
    TPA_EACH (index, s->run->order) {
        prefetch_after(s, index);

        const tpa_moment *node = &graphs->nodes.items[*index];
        const double *shares = shares_of(s, node->recording, node->phase, node->is_measured);
        double shift = node->first_edge ? -INFINITY : 0;
        for (uint32_t at = node->first_edge; at; at = graphs->edges.items[at].next) {
            const tpa_way *edge = &graphs->edges.items[at];
            if (s->scenario.meetings && edge->from >= s->run->first_join && *index < s->run->first_join)
                continue;
            double moved = edge->from == TPA_CUT_EDGE ? 0 : s->shifts[edge->from];
            double arrival = moved - edge->slack - edge_saving(s, at, shares);
            shift = arrival > shift ? arrival : shift;
        }
        if (s->run->call_at[*index])
            shift -= transfer_saving(s, s->run->call_at[*index] - 1);
        s->shifts[*index] = isfinite(shift) ? shift : 0;
    }
}

/* The limits that a recording's own kernels set to its savings. */
typedef struct {
    bool limits_gain, limits_loss;
} limits;

static bool slows_any_rank(const simulation *s)
{
    bool slows = false;
    for (size_t i = 0; i < s->graphs->recordings.count; i++) {
        const tpa_recording_variant *own = &s->scenario.variant->recordings[i];
        slows |= own->slows_host;
        for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
            const double *shares = shares_of(s, (uint32_t)i, phase, true);
            slows |= own->phases[phase].loss || shares[TPA_ON_HOST] < 0 || shares[TPA_ON_GPU] < 0;
        }
    }
    return slows;
}

/* A rank that waits for others gains and loses by their kernels too, and so does one whose transfers they
 * show to be longer than it guessed. */
static limits limits_of(const simulation *s, const tpa_rank_recording *recording, bool some_rank_slows)
{
    bool waits = false, meets = false;
    for (uint32_t call = recording->calls.first; call < recording->calls.end; call++) {
        waits |=
            s->run->waits[call] > 0 || kept_by_variant(s, call) != 1 - s->scenario.variant->transfers[call];
        meets |= s->run->waits[call] >= 0;
    }
    const tpa_recording_variant *own =
        &s->scenario.variant->recordings[recording - s->graphs->recordings.items];
    bool only_kernels = !own->changes_host && !s->scenario.ranks && !s->scenario.transfers;
    return (limits){only_kernels && !waits, !own->slows_host && !(meets && some_rank_slows)};
}

static double within(limits own, tpa_plain_saving plain, double saving)
{
    saving = own.limits_gain ? fmin(saving, (double)plain.gain) : saving;
    return own.limits_loss ? fmax(saving, -(double)plain.loss) : saving;
}

static double *host_paces(const simulation *s)
{
    const tpa_rank_graphs *graphs = s->graphs;
    double *paces = TPA_NEW(s->scratch, double, graphs->steps.count);
    for (size_t i = 0; i < graphs->steps.count; i++)
        paces[i] = (double)s->scenario.variant->steps[i].host_pace;
    for (uint32_t i = 0; s->scenario.ranks && i < graphs->recordings.count; i++)
        TPA_EACH_IN (load, graphs->loads, graphs->recordings.items[i].loads)
            if (load->step)
                paces[load->step - 1] -=
                    (double)load->time[TPA_ON_HOST] * shares_of(s, i, load->phase, true)[TPA_ON_HOST];
    return paces;
}

/* A period shrinks by what its end gains over the end before it. What a step would lose by that, beyond the
 * limits, is taken from the next of its kind. */
static void simulate_steps(const simulation *s, const tpa_rank_recording *recording, limits own,
                           const double *paces, tpa_simulated_time *times)
{
    double *debts = TPA_NEW(s->scratch, double, recording->steps.end - recording->steps.first);
    for (uint32_t i = recording->steps.first; i < recording->steps.end; i++) {
        const tpa_rank_step *step = &s->graphs->steps.items[i];
        if (step->status == TPA_UNTIMED)
            continue;
        tpa_plain_saving plain = s->scenario.variant->steps[i].plain;
        double period = (double)step->period.length;
        double gained = s->shifts[step->period.begin] - s->shifts[step->period.end] - debts[step->kind];
        /* A recorded pace may be longer than the period, while the GPU catches up. */
        double above_host = fmax(period - fmax(0, paces[i]), fmin(0, (double)step->host_pace - paces[i]));
        times[i] = (tpa_simulated_time){period, within(own, plain, fmin(gained, above_host)),
                                        (double)(plain.gain - plain.loss)};
        debts[step->kind] = step->is_first ? 0 : fmax(0, times[i].saving - gained);
    }
    tpa_release(debts);
}

/* A rank sums what its kernels save over all their time, but a collective saves only on its transfer. */
static void take_waiting_from_plain(const simulation *s, const tpa_rank_recording *recording,
                                    tpa_simulated_time *steps, tpa_simulated_time *phases)
{
    bool has_phases = recording->phase_ends.first < recording->phase_ends.end;
    for (uint32_t i = recording->calls.first; i < recording->calls.end; i++) {
        const tpa_collective_call *call = &s->graphs->calls.items[i];
        if (s->scenario.variant->transfers[i] == 0 || s->run->waits[i] < 0 || tpa_batch_of(s->run, i) != i)
            continue;
        double excess = s->scenario.variant->transfers[i] * (double)tpa_call_time(s->graphs, call) -
                        (1 - kept_by_variant(s, i)) * (double)tpa_transfer_time(s->run, i);
        if (call->step && s->graphs->steps.items[call->step - 1].status != TPA_UNTIMED)
            steps[call->step - 1].plain -= excess;
        phases[has_phases ? tpa_phase_named(tpa_form_of(s->run, i)->phase) : TPA_NO_PHASE].plain -= excess;
    }
}

/* The same step of all ranks takes as long as on the slowest. */
static void wait_for_slowest(const simulation *s, tpa_simulated_time *times)
{
    tpa_pool *keys = tpa_pool_new(s->scratch);
    double *longest = TPA_NEW(s->scratch, double, s->graphs->steps.count);
    for (int is_known = 0; is_known < 2; is_known++) {
        for (size_t i = 0; i < s->graphs->steps.count; i++) {
            int64_t key[] = {s->graphs->steps.items[i].number, s->graphs->steps.items[i].is_inner};
            double *slowest = &longest[TPA_GROUP(keys, key)];
            *slowest = fmax(*slowest, times[i].baseline - times[i].saving);
            if (is_known)
                times[i].saving = fmax(0, times[i].baseline - *slowest);
        }
    }
}

/* Time goes to the phase of the GPU event whose end it leads up to; the host's tail goes to none. */
static void split_by_phase(const simulation *s, const tpa_rank_recording *recording, bool is_changed,
                           double *by_phase)
{
    const tpa_moment *nodes = s->graphs->nodes.items;
    tpa_between whole = recording->selection;
    double start = (double)nodes[whole.begin].time, reach = is_changed * s->shifts[whole.begin];
    TPA_EACH_IN (end, s->graphs->phase_ends, recording->phase_ends) {
        double time = fmax(reach, (double)nodes[end->node].time - start + is_changed * s->shifts[end->node]);
        by_phase[end->phase] += time - reach;
        reach = time;
    }
    by_phase[TPA_NO_PHASE] += fmax(0, (double)whole.length + is_changed * s->shifts[whole.end] - reach);
}

/* One phase's kernels may shorten a wait that falls into another. The saving goes back to those that earned
 * it. */
static void add_phases(const simulation *s, const tpa_rank_recording *recording, limits own,
                       tpa_simulated_time *sums)
{
    double before[TPA_PHASE_COUNT] = {0}, after[TPA_PHASE_COUNT] = {0}, savings[TPA_PHASE_COUNT], left = 0;
    split_by_phase(s, recording, false, before);
    split_by_phase(s, recording, true, after);
    const tpa_recording_variant *variant =
        &s->scenario.variant->recordings[recording - s->graphs->recordings.items];
    tpa_plain_saving plain[TPA_PHASE_COUNT] = {{0}};
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
        tpa_plain_saving *sum =
            &plain[recording->phase_ends.first < recording->phase_ends.end ? phase : TPA_NO_PHASE];
        *sum = (tpa_plain_saving){sum->gain + variant->phases[phase].gain,
                                  sum->loss + variant->phases[phase].loss};
    }
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
        savings[phase] = fmin(before[phase], within(own, plain[phase], before[phase] - after[phase]));
        left += before[phase] - after[phase] - savings[phase];
    }
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
        double credited = fmin(before[phase], within(own, plain[phase], savings[phase] + left));
        left -= credited - savings[phase];
        if (recording->chosen_phase && phase != recording->chosen_phase)
            continue;
        sums[phase].baseline += before[phase];
        sums[phase].saving += credited;
        sums[phase].plain += (double)(plain[phase].gain - plain[phase].loss);
    }
}

static tpa_simulated_time sum_of(const tpa_simulated_time *times, size_t count)
{
    tpa_simulated_time sum = {0};
    for (const tpa_simulated_time *time = times; time < times + count; time++)
        sum = (tpa_simulated_time){sum.baseline + time->baseline, sum.saving + time->saving,
                                   sum.plain + time->plain};
    return sum;
}

typedef tpa_simulated_time rank_phases[TPA_PHASE_COUNT];

static void choose_elapsed(const simulation *s, rank_phases *ranks, tpa_outcome *outcome)
{
    size_t count = s->run->ranks.count, slowest_before = 0, slowest_after = 0;
    for (size_t i = 0; i < count; i++) {
        tpa_simulated_time own = sum_of(ranks[i], TPA_PHASE_COUNT),
                           after = sum_of(ranks[slowest_after], TPA_PHASE_COUNT);
        if (own.baseline > sum_of(ranks[slowest_before], TPA_PHASE_COUNT).baseline)
            slowest_before = i;
        if (own.baseline - own.saving > after.baseline - after.saving)
            slowest_after = i;
    }
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
        tpa_simulated_time mean = {0}, after = ranks[slowest_after][phase];
        for (size_t i = 0; i < count; i++) {
            mean.saving += ranks[i][phase].saving / (double)count;
            mean.plain += ranks[i][phase].plain / (double)count;
        }
        double baseline = ranks[slowest_before][phase].baseline;
        bool is_even = s->scenario.meetings == TPA_MEET_ON_TIME;
        outcome->phases[phase] = (tpa_simulated_time){
            baseline, is_even ? mean.saving : baseline - after.baseline + after.saving, mean.plain};
    }
    outcome->elapsed = sum_of(outcome->phases, TPA_PHASE_COUNT);
}

static tpa_simulated_time measured_time(const tpa_joined_run *run, const tpa_outcome *outcome)
{
    tpa_simulated_time sum = {0};
    for (size_t i = 0; i < run->graphs.steps.count; i++)
        if (run->graphs.steps.items[i].is_measured)
            sum = sum_of((tpa_simulated_time[]){sum, outcome->steps[i]}, 2);
    double ranks = (double)run->ranks.count;
    return sum.baseline > 0
               ? (tpa_simulated_time){sum.baseline / ranks, sum.saving / ranks, sum.plain / ranks}
               : outcome->elapsed;
}

tpa_outcome tpa_simulate(tpa_arena *arena, const tpa_joined_run *run, tpa_run_scenario scenario)
{
    simulation s = {tpa_arena_new(), run, &run->graphs, scenario};
    tpa_variant blank;
    if (!scenario.variant) {
        blank = tpa_blank_variant(s.scratch, s.graphs);
        s.scenario.variant = &blank;
    }
    s.shifts = TPA_NEW(s.scratch, double, s.graphs->nodes.count);
    if (scenario.variant || scenario.ranks || scenario.transfers || scenario.meetings)
        shift_nodes(&s);
    tpa_outcome outcome = {TPA_NEW(arena, tpa_simulated_time, s.graphs->steps.count)};
    rank_phases *ranks = TPA_NEW(s.scratch, rank_phases, run->ranks.count);
    const double *paces = host_paces(&s);
    bool some_rank_slows = slows_any_rank(&s);
    TPA_EACH (recording, s.graphs->recordings) {
        limits own = limits_of(&s, recording, some_rank_slows);
        simulate_steps(&s, recording, own, paces, outcome.steps);
        tpa_simulated_time *phases = ranks[run->rank_of[recording - s.graphs->recordings.items]];
        add_phases(&s, recording, own, phases);
        take_waiting_from_plain(&s, recording, outcome.steps, phases);
    }
    if (scenario.meetings == TPA_MEET_ONCE_A_STEP)
        wait_for_slowest(&s, outcome.steps);
    choose_elapsed(&s, ranks, &outcome);
    outcome.measured = measured_time(run, &outcome);
    tpa_arena_free(s.scratch);
    return outcome;
}

tpa_simulated_time tpa_price(const tpa_joined_run *run, tpa_run_scenario scenario)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_simulated_time measured = tpa_simulate(arena, run, scenario).measured;
    tpa_arena_free(arena);
    return measured;
}

bool tpa_is_step_measured(const tpa_joined_run *run, const tpa_rank_recording *recording, uint32_t step)
{
    return !recording->has_measured_steps || (step && run->graphs.steps.items[step - 1].is_measured);
}
