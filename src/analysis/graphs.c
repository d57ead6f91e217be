/* CUDA and HIP graphs, and their replays. */
#include "tpa/analysis/columns.h"
#include "tpa/analysis/coverage.h"
#include "tpa/link/timing.h"

#include <math.h>

static const tpa_column graph_columns[] = {
    {"graph", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "Counts from 0 in the order of first replays"},
    {"events_per_replay", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "GPU events in one replay"},
    {"role", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "piece, of a model that is captured piecewise; in speculative decoding target or draft, by the depth"},
    {"phase", TPA_TEXT, TPA_SAME, 0, "The phase of its replays"},
    {"layers", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "Layers inferred from its kernel sequence"},
    {"replays", TPA_INTEGER, TPA_SUM, TPA_BRIEF | TPA_COMPARED, "Replays"},
    TPA_TIME_COLUMN,
    {"mean_us", TPA_TIME, TPA_RATIO, TPA_BRIEF | TPA_COMPARED, "GPU time per replay", "time_us", "replays"},
    {"stddev_us", TPA_TIME, TPA_DEVIATION, TPA_BRIEF, "The sample deviation of that", "time_us", "replays"},
    {"min_us", TPA_TIME, TPA_MIN, 0, "The fastest replay"},
    {"max_us", TPA_TIME, TPA_MAX, 0, "The slowest replay"},
    {"exclusive_us", TPA_TIME, TPA_SUM, 0, "Its time that no earlier event of the stream covers"},
    {"busy_us", TPA_TIME, TPA_SUM, 0, "Time with any of its events running"},
    {"wall_us", TPA_TIME, TPA_SUM, 0, "Each replay's last end minus its first start, summed"},
    {"busy_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF, "Busy time as a share of wall time", "busy_us",
     "wall_us"},
    {"capture_match_pct", TPA_PERCENT, TPA_MIN, TPA_BRIEF,
     "Its events that match the best capture; under 90 the capture is not used"},
    {"category_mix", TPA_TEXT, TPA_HEAVIEST, 0, "Its main categories"},
};

static const tpa_schema graphs = {
    "graphs",   "Graphs",       "One row per distinct replayed graph", TPA_COLUMNS(graph_columns),
    TPA_DIFFED, .brief_rows = 3};

static const tpa_column replay_columns[] = {
    TPA_RANK_COLUMN,
    {"replay", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "Counts from 0 in the order of the launches"},
    {"graph", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "Its row of graphs"},
    {"step", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "The step that launched it"},
    {"start_us", TPA_TIME, TPA_MIN, TPA_BRIEF, "Its first start, from the rank's first event"},
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "GPU events"},
    TPA_TIME_COLUMN,
    {"busy_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time with any of its events running"},
    {"wall_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Its last end minus its first start"},
    {"launch_cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The duration of the launch call"},
};

static const tpa_schema replays = {"replays", "Replays", "One row per graph replay",
                                   TPA_COLUMNS(replay_columns),
                                   TPA_ON_REQUEST | TPA_PER_RANK | TPA_ASCENDING};

typedef struct {
    tpa_moments time;
    int64_t exclusive, busy, wall;
    int64_t *by_category;
    tpa_phase phase;
    bool phases_differ;
} graph_sums;

static void add_replay(tpa_job *job, size_t index, graph_sums *sums, tpa_spans *spans)
{
    const tpa_linked *linked = job->linked;
    const tpa_replay *replay = &linked->replays.items[index];
    if (!sums->by_category)
        sums->by_category = TPA_NEW(job->arena, int64_t, linked->categories.count);
    int64_t time = 0;
    spans->count = 0;
    for (size_t i = 0; i < replay->count; i++) {
        const tpa_work *work = &linked->work.items[linked->replayed.items[replay->first + i]];
        if (!tpa_is_work_selected(linked, work))
            continue;
        TPA_PUSH(job->arena, *spans, work->event->span);
        time += tpa_work_time(work);
        sums->exclusive += tpa_exclusive_time(linked, work);
        sums->by_category[tpa_kernel_of(linked, work)->category] += tpa_work_time(work);
    }
    if (!spans->count)
        return;
    tpa_union busy = TPA_EMPTY_UNION;
    TPA_SORT(*spans, tpa_by_leading_integer, NULL);
    TPA_EACH (span, *spans)
        tpa_union_add(&busy, span);
    sums->phases_differ |= sums->time.count && sums->phase != replay->launch->phase;
    sums->phase = replay->launch->phase;
    tpa_moments_add(&sums->time, time);
    sums->busy += busy.length;
    sums->wall += busy.reach - busy.first;
    if (!tpa_job_wants(job, &replays))
        return;
    tpa_row row = tpa_job_row(job, &replays);
    tpa_put(row, "replay", (int64_t)index - 1);
    tpa_put(row, "graph", replay->graph);
    if (replay->launch->step)
        tpa_put(row, "step", linked->steps.items[replay->launch->step].number);
    tpa_put(row, "start_us", busy.first - tpa_time_origin(linked));
    tpa_put(row, "count", (int64_t)spans->count);
    tpa_put(row, "time_us", time);
    tpa_put(row, "busy_us", busy.length);
    tpa_put(row, "wall_us", busy.reach - busy.first);
    tpa_put(row, "launch_cpu_time_us", tpa_duration(&replay->launch->call->span));
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    static const char *const roles[] = {
        [TPA_GRAPH_TARGET] = "target", [TPA_GRAPH_DRAFT] = "draft", [TPA_GRAPH_PIECE] = "piece"};
    const tpa_linked *linked = job->linked;
    graph_sums *all = TPA_NEW(job->arena, graph_sums, linked->graphs.count);
    tpa_spans spans = {0};
    for (size_t i = 1; i < linked->replays.count; i++)
        add_replay(job, i, &all[linked->replays.items[i].graph], &spans);
    for (size_t i = 0; i < linked->graphs.count; i++) {
        const tpa_graph *graph = &linked->graphs.items[i];
        const graph_sums *sums = &all[i];
        if (!sums->time.count)
            continue;
        tpa_row row = tpa_job_row(job, &graphs);
        tpa_put(row, "graph", (int64_t)i);
        tpa_put(row, "events_per_replay", graph->event_count);
        tpa_put_text(row, "role", roles[graph->role]);
        tpa_put_text(row, "phase", sums->phases_differ ? NULL : tpa_phase_name(sums->phase));
        tpa_put_real(row, "layers", graph->layer_count ? (double)graph->layer_count : NAN);
        tpa_put(row, "replays", sums->time.count);
        tpa_put(row, "time_us", sums->time.sum);
        tpa_put_real(row, "stddev_us", tpa_moments_deviation(&sums->time));
        tpa_put(row, "min_us", sums->time.min);
        tpa_put(row, "max_us", sums->time.max);
        tpa_put(row, "exclusive_us", sums->exclusive);
        tpa_put(row, "busy_us", sums->busy);
        tpa_put(row, "wall_us", sums->wall);
        tpa_put_real(row, "capture_match_pct", 100 * graph->capture_match);
        tpa_put_text(row, "category_mix",
                     tpa_category_mix(job->arena, linked->categories, sums->by_category));
        tpa_row_commit(row);
    }
}

const tpa_analysis tpa_graphs_analysis = {run, {&graphs, &replays}};
