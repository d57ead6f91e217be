/* The critical path of the whole run: from the end of the slowest rank back, and at each collective over to
 * the rank that arrived last. */
#include "tpa/ranks/across_ranks.h"

#include "tpa/base/sort.h"
#include "tpa/schedule/schedule.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>

/* A late start of more than this part of the elapsed time gets a note. */
enum { ELAPSED_PER_NOTED_DELAY = 20 };

typedef struct {
    tpa_joined_run *run;
    int64_t left; /* of the elapsed time */
    int64_t times[TPA_PATH_CLASS_COUNT];
} walker;

static void spend(walker *w, uint32_t node, uint32_t path_class, int64_t time)
{
    tpa_joined_run *run = w->run;
    time = tpa_min(time, w->left);
    w->times[path_class < TPA_PATH_CLASS_COUNT ? path_class : TPA_PATH_UNEXPLAINED_WAIT] += time;
    run->ranks.items[run->rank_of[run->graphs.nodes.items[node].recording]].path_time += time;
    w->left -= time;
}

/* TPA_CUT_EDGE where the path ends. */
static uint32_t held_up_by(const tpa_rank_graphs *graphs, uint32_t node)
{
    for (uint32_t at = graphs->nodes.items[node].first_edge; at; at = graphs->edges.items[at].next)
        if (graphs->edges.items[at].slack <= 0 && graphs->edges.items[at].from != TPA_CUT_EDGE)
            return graphs->edges.items[at].from;
    return TPA_CUT_EDGE;
}

/* What is left at the start of a recording is time in which that rank was not yet being recorded. */
static void walk(walker *w, tpa_between selection)
{
    const tpa_joined_run *run = w->run;
    w->left = selection.length;
    uint32_t first = selection.end;
    for (uint32_t node = first; node != TPA_CUT_EDGE && w->left > 0; node = held_up_by(&run->graphs, node)) {
        first = node;
        if (run->call_at[node])
            spend(w, node, TPA_PATH_GPU_COMMUNICATION, tpa_transfer_time(run, run->call_at[node] - 1));
        TPA_EACH_IN (part, run->graphs.class_times, tpa_classes_of(&run->graphs, node))
            spend(w, node, part->path_class, tpa_max(part->time, w->left - selection.length));
    }
    w->times[TPA_PATH_UNEXPLAINED_WAIT] += w->left;
    bool is_late = w->left > selection.length / ELAPSED_PER_NOTED_DELAY;
    int64_t rank = run->graphs.recordings.items[run->graphs.nodes.items[first].recording].rank;
    const tpa_table *ranks = tpa_table_in(run->report, RANKS_TABLE);
    for (size_t i = 0; i < tpa_row_count(ranks); i++) {
        tpa_row row = tpa_row_at(ranks, i);
        tpa_put_real(row, "late_start_us",
                     is_late && tpa_get(row, RANKS_RANK) == rank ? (double)w->left : NAN);
    }
    if (is_late)
        TPA_NOTE(run->report,
                 "Rank %" PRId64 " starts %s late, and the others wait for it once. "
                 "That is unexplained_wait on the critical path, and makes no straggler.",
                 rank, tpa_format_time(run->arena, (double)w->left));
}

static int64_t elapsed_of(const tpa_joined_run *run, const tpa_joined_rank *rank)
{
    int64_t elapsed = 0;
    TPA_EACH_IN (recording, run->graphs.recordings, rank->recordings)
        elapsed += recording->selection.length;
    return elapsed;
}

static bool communicates(const tpa_joined_run *run, const tpa_joined_rank *rank)
{
    const tpa_rank_recording *recordings = run->graphs.recordings.items;
    return recordings[rank->recordings.first].calls.first < recordings[rank->recordings.end - 1].calls.end;
}

static void put_path(tpa_table *table, const int64_t *times)
{
    for (size_t i = 0; i < table->row_count; i++)
        tpa_put(tpa_row_at(table, i), "time_us", 0);
    for (uint32_t i = 0; i < TPA_PATH_CLASS_COUNT; i++) {
        tpa_row row = tpa_row_begin(table);
        tpa_put_text(row, "class", tpa_path_class_name(i));
        tpa_put(row, "time_us", times[i]);
        if (times[i])
            tpa_row_commit(row);
    }
    /* The headlines and notes read its shares and its order. */
    tpa_table_finish(table);
}

void tpa_cross_critical_path(tpa_joined_run *run)
{
    /* The graph of a rank without collectives does not say what its path consists of. */
    const tpa_joined_rank *slowest = &run->ranks.items[tpa_rank_of(run, 0)];
    TPA_EACH (rank, run->ranks)
        if (communicates(run, rank) && elapsed_of(run, rank) > elapsed_of(run, slowest))
            slowest = rank;
    walker w = {run};
    TPA_EACH_IN (recording, run->graphs.recordings, slowest->recordings)
        walk(&w, recording->selection);
    tpa_table *table = tpa_table_in(run->report, CRITICAL_PATH_TABLE);
    bool is_the_runs = !run->graphs.recordings.items[0].is_one_phase &&
                       elapsed_of(run, slowest) == tpa_get(tpa_summary(run->report), SUMMARY_ELAPSED_US);
    if (table && run->ranks.count > 1 && is_the_runs)
        put_path(table, w.times);
}
