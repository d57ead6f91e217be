#include "tpa/simulate/joined_replay.h"

#include <math.h>

/* With `host_alone`, nothing on a GPU takes any time. */
static double *shift_nodes(const tpa_joined_run *run, tpa_what_if change, bool host_alone)
{
    static const tpa_rank_savings none;
    const tpa_rank_graphs *graphs = &run->graphs;
    double *shifts = TPA_NEW(run->arena, double, graphs->nodes.count);
    TPA_EACH (index, run->order) {
        const tpa_moment *node = &graphs->nodes.items[*index];
        const double *saved = none.shares[0];
        if (change.ranks && node->is_measured)
            saved = change.ranks[run->rank_of[node->recording]].shares[node->phase];
        double shift = node->first_edge ? -INFINITY : 0;
        for (uint32_t at = node->first_edge; at; at = graphs->edges.items[at].next) {
            const tpa_way *edge = &graphs->edges.items[at];
            double moved = edge->from == TPA_CUT_EDGE ? 0 : shifts[edge->from];
            moved -= edge->slack + edge->host * saved[TPA_ON_HOST] +
                     edge->gpu * (host_alone ? 1 : saved[TPA_ON_GPU]);
            shift = moved > shift ? moved : shift;
        }
        if (run->call_at[*index]) {
            uint32_t call = run->call_at[*index] - 1;
            double share = change.transfers ? change.transfers[call] : graphs->calls.items[call].saved_share;
            shift -= (host_alone ? 1 : share) * (double)tpa_transfer_time(run, call);
        }
        shifts[*index] = shift;
    }
    return shifts;
}

/* A short recording lets a queue drain once, which a long run cannot do in every step. So no step gets faster
 * than its host. */
tpa_run_replay tpa_replay_run(const tpa_joined_run *run, tpa_what_if change)
{
    double *savings = TPA_NEW(run->arena, double, run->graphs.steps.count);
    double *shifts = shift_nodes(run, change, true);
    for (size_t i = 0; i < run->graphs.steps.count; i++) {
        const tpa_rank_step *step = &run->graphs.steps.items[i];
        savings[i] = fmax(0, (double)step->period.length - fmax(0, tpa_replayed_length(step->host, shifts)));
    }
    tpa_release(shifts);
    shifts = shift_nodes(run, change, false);
    for (size_t i = 0; i < run->graphs.steps.count; i++) {
        tpa_between period = run->graphs.steps.items[i].period;
        savings[i] = fmin(savings[i], shifts[period.begin] - shifts[period.end]);
    }
    return (tpa_run_replay){shifts, savings};
}

bool tpa_is_step_measured(const tpa_joined_run *run, const tpa_rank_recording *recording, uint32_t step)
{
    return !recording->has_measured_steps || (step && run->graphs.steps.items[step - 1].is_measured);
}

double tpa_measured_time(const tpa_joined_run *run)
{
    double time = 0;
    TPA_EACH (recording, run->graphs.recordings)
        time += recording->has_measured_steps ? 0 : (double)recording->selection.length;
    TPA_EACH (step, run->graphs.steps)
        time += step->is_measured ? (double)step->period.length : 0;
    return time / (double)run->ranks.count;
}

double tpa_replay_saving(const tpa_joined_run *run, tpa_what_if change)
{
    tpa_run_replay replay = tpa_replay_run(run, change);
    double saving = 0;
    TPA_EACH (recording, run->graphs.recordings)
        if (!recording->has_measured_steps)
            saving += replay.shifts[recording->selection.begin] - replay.shifts[recording->selection.end];
    for (size_t i = 0; i < run->graphs.steps.count; i++)
        saving += run->graphs.steps.items[i].is_measured ? replay.step_savings[i] : 0;
    tpa_release(replay.shifts);
    tpa_release(replay.step_savings);
    return saving / (double)run->ranks.count;
}
