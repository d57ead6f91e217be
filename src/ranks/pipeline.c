/* The stages of a pipeline, and the time in which they wait for one another. */
#include "tpa/ranks/across_ranks.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"

#include <math.h>

static const tpa_column columns[] = {
    {"stage", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "Counts from 0, in the order of the forward pass"},
    {"ranks", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its ranks"},
    {"step_us", TPA_TIME, TPA_SAME, 0, "A warm step of the pipeline; without steps, the selection"},
    {"working_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "The part of that in which its ranks wait for no other stage"},
    {"bubble_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "Waiting while the pipeline fills and drains, which even the busiest stage does"},
    {"imbalance_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "Further waiting, because another stage is busier"},
    {"bubble_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_BAR, "The bubble as a share of the step",
     "bubble_us", "step_us"},
    {"microbatches", TPA_REAL, TPA_SAME, 0,
     "Transfers in a step from the stage before it; for stage 0, to the next"},
};

const tpa_schema tpa_pipeline_stages_schema = {
    "pipeline_stages",    "Pipeline stages", "What each stage of the pipeline waits for",
    TPA_COLUMNS(columns), TPA_ASCENDING,     .brief_rows = 8};

/* Beside indices of ranks. */
enum { IS_FIRST = -1, HAS_NO_TRANSFERS = -2 };

/* Whether the call's batch only sends, or only receives. A ring that passes data round does both at once. */
static bool goes_one_way(const tpa_joined_run *run, uint32_t call)
{
    const tpa_rank_graphs *graphs = &run->graphs;
    for (uint32_t other = call;
         other < graphs->calls.count && graphs->calls.items[other].end == graphs->calls.items[call].end;
         other++)
        if (tpa_is_send(run, other) != tpa_is_send(run, call))
            return false;
    return true;
}

static bool may_cross_stages(const tpa_joined_run *run, uint32_t call)
{
    const char *role = tpa_form_of(run, call)->role;
    return tpa_is_transfer(run, call) && (!role || tpa_equal(role, "pipeline"));
}

static bool may_be_of_pipeline(const tpa_joined_run *run, uint32_t call)
{
    return may_cross_stages(run, call) && tpa_peer_of(run, call);
}

/* The first stage begins a step by sending, and every other by receiving from the one before it. The last
 * marked step tells, as the first may also exchange shapes. */
static int64_t rank_before(const tpa_joined_run *run, const tpa_joined_rank *rank)
{
    int64_t before = HAS_NO_TRANSFERS;
    uint32_t told_by = 0;
    TPA_EACH_IN (recording, run->graphs.recordings, rank->recordings) {
        for (uint32_t call = recording->calls.first; call < recording->calls.end; call++) {
            uint32_t step = tpa_step_of_call(run, call).is_loop_step ? run->graphs.calls.items[call].step : 0;
            if ((before != HAS_NO_TRANSFERS && step <= told_by) || tpa_batch_of(run, call) != call ||
                !may_be_of_pipeline(run, call) || !goes_one_way(run, call))
                continue;
            before = tpa_is_send(run, call) ? IS_FIRST : (int64_t)tpa_peer_of(run, call) - 1;
            told_by = step;
        }
    }
    return before;
}

/* Fills `chains` with each rank's first rank. Returns the number of stages; 0 when the ranks form no chains.
 */
static int32_t assign_stages(tpa_joined_run *run, uint32_t *chains)
{
    size_t count = run->ranks.count;
    int64_t *before = TPA_NEW(run->arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        before[i] = rank_before(run, &run->ranks.items[i]);
    tpa_joined_rank *ranks = run->ranks.items;
    tpa_indices pending = {0};
    int32_t stage_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = i;
        for (; ranks[at].stage == TPA_NO_STAGE && before[at] >= 0 && pending.count < count;
             at = (uint32_t)before[at])
            TPA_PUSH(run->arena, pending, at);
        if (before[at] == IS_FIRST) {
            ranks[at].stage = 0;
            chains[at] = at;
        }
        if (pending.count && ranks[at].stage == TPA_NO_STAGE)
            return 0;
        for (; pending.count; at = pending.items[--pending.count]) {
            ranks[TPA_LAST(pending)].stage = ranks[at].stage + 1;
            chains[TPA_LAST(pending)] = chains[at];
        }
        stage_count = (int32_t)tpa_max(stage_count, ranks[i].stage + 1);
    }
    return stage_count;
}

/* Ranks that exchange data with several chains are no pipeline, as a rule; a few transfers may do other jobs.
 */
static bool chains_stay_apart(const tpa_joined_run *run, const uint32_t *chains)
{
    enum { TRANSFERS_PER_STRAY = 4 };
    int64_t count = 0, strays = 0;
    for (uint32_t call = 0; call < run->graphs.calls.count; call++) {
        if (!may_be_of_pipeline(run, call))
            continue;
        count++;
        strays += chains[tpa_rank_of(run, call)] != chains[tpa_peer_of(run, call) - 1];
    }
    return strays * TRANSFERS_PER_STRAY < count;
}

/* By rank. A chain that lacks a rank shows neither its depth nor what its ends wait for. */
static bool *find_ranks_of_cut_chains(const tpa_joined_run *run, const uint32_t *chains)
{
    bool *is_cut = TPA_NEW(run->arena, bool, run->ranks.count);
    for (uint32_t call = 0; call < run->graphs.calls.count; call++)
        if (may_cross_stages(run, call) && run->graphs.calls.items[call].peer != TPA_NO_PEER &&
            !tpa_peer_of(run, call) && run->ranks.items[tpa_rank_of(run, call)].stage != TPA_NO_STAGE)
            is_cut[chains[tpa_rank_of(run, call)]] = true;
    for (size_t i = 0; i < run->ranks.count; i++)
        is_cut[i] = is_cut[chains[i]];
    return is_cut;
}

/* Sums over a stage's ranks, of means over their steps. */
typedef struct {
    tpa_integers ranks;
    double working, microbatches;
} stage_sums;

static bool *find_collectives_across_stages(const tpa_joined_run *run)
{
    bool *crosses = TPA_NEW(run->arena, bool, run->collectives.count + 1);
    for (size_t i = 0; i < run->collectives.count; i++) {
        tpa_index_range members = run->collectives.items[i];
        int32_t stage = run->ranks.items[tpa_rank_of(run, run->members.items[members.first])].stage;
        TPA_EACH_IN (call, run->members, members)
            crosses[i + 1] |= run->ranks.items[tpa_rank_of(run, *call)].stage != stage;
    }
    return crosses;
}

static bool feeds_stage(const tpa_joined_run *run, uint32_t call, int32_t stage)
{
    if (!may_be_of_pipeline(run, call))
        return false;
    int32_t other = run->ranks.items[tpa_peer_of(run, call) - 1].stage;
    return stage ? !tpa_is_send(run, call) && other == stage - 1 : tpa_is_send(run, call) && other == 1;
}

/* Returns the rank's mean step. */
static double add_rank(const tpa_joined_run *run, const tpa_joined_rank *rank, const bool *crosses,
                       stage_sums *sums)
{
    double time = 0, steps = 0, waiting = 0, microbatches = 0;
    TPA_EACH_IN (recording, run->graphs.recordings, rank->recordings) {
        if (!recording->has_measured_steps) {
            time += (double)recording->selection.length;
            steps++;
        }
        TPA_EACH_IN (step, run->graphs.steps, recording->steps) {
            time += step->is_measured ? (double)step->period.length : 0;
            steps += step->is_measured;
        }
        for (uint32_t call = recording->calls.first; call < recording->calls.end; call++) {
            if (!tpa_is_step_measured(run, recording, run->graphs.calls.items[call].step))
                continue;
            waiting += crosses[run->collective_of[call]] ? (double)tpa_exposed_wait(run, call) : 0;
            microbatches += recording->has_measured_steps && feeds_stage(run, call, rank->stage);
        }
    }
    TPA_PUSH(run->arena, sums->ranks, rank->number);
    sums->working += fmax(0, time - waiting) / steps;
    sums->microbatches += microbatches / steps;
    return time / steps;
}

static void add_stages(const tpa_joined_run *run, const bool *is_cut)
{
    int32_t count = 0;
    for (size_t i = 0; i < run->ranks.count; i++)
        count = is_cut[i] ? count : (int32_t)tpa_max(count, run->ranks.items[i].stage + 1);
    if (!count)
        return;
    stage_sums *stages = TPA_NEW(run->arena, stage_sums, (size_t)count);
    const bool *crosses = find_collectives_across_stages(run);
    double step = 0, busiest = 0;
    TPA_EACH (rank, run->ranks)
        if (rank->stage != TPA_NO_STAGE && !is_cut[rank - run->ranks.items])
            step = fmax(step, add_rank(run, rank, crosses, &stages[rank->stage]));
    for (stage_sums *stage = stages; stage < stages + count; stage++) {
        stage->working /= (double)stage->ranks.count;
        stage->microbatches /= (double)stage->ranks.count;
        busiest = fmax(busiest, stage->working);
    }
    for (int32_t i = 0; i < count; i++) {
        tpa_row row = tpa_row_begin(tpa_report_table(run->report, &tpa_pipeline_stages_schema));
        tpa_put(row, "stage", i);
        tpa_put_text(row, "ranks", tpa_rank_list(run->arena, stages[i].ranks));
        tpa_put_real(row, "step_us", step);
        tpa_put_real(row, "working_us", stages[i].working);
        tpa_put_real(row, "bubble_us", step - busiest);
        tpa_put_real(row, "imbalance_us", busiest - stages[i].working);
        tpa_put_real(row, "microbatches", stages[i].microbatches > 0 ? stages[i].microbatches : NAN);
        tpa_row_commit(row);
    }
    tpa_put_real(tpa_summary(run->report), "bubble_pct", 100 * (step - busiest) / step);
}

void tpa_find_pipeline(tpa_joined_run *run)
{
    uint32_t *chains = TPA_NEW(run->arena, uint32_t, run->ranks.count);
    int32_t count = assign_stages(run, chains);
    run->is_pipeline = count > 1 && chains_stay_apart(run, chains) && run->order.count;
    if (run->is_pipeline) {
        add_stages(run, find_ranks_of_cut_chains(run, chains));
        return;
    }
    TPA_EACH (rank, run->ranks)
        rank->stage = TPA_NO_STAGE;
}
