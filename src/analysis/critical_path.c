/* What the elapsed time consists of. */
#include "critical_path.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/communication.h"
#include "tpa/base/portions.h"
#include "tpa/base/sort.h"
#include "tpa/link/timing.h"
#include "tpa/table/fields.h"

static const tpa_column class_columns[] = {
    {"class", TPA_TEXT, TPA_KEY, TPA_BRIEF,
     "gpu_compute, gpu_communication, gpu_memory, host, data_loading, profiler, start_up, launch_delay, "
     "kernel_gap, sync_delay or unexplained_wait"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE,
     "Elapsed time; with several ranks, on the one path that crosses them"},
    TPA_SHARE_COLUMN,
    {"untraced_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "The part of host time outside any op: Python, mostly; summed over the ranks' own paths"},
    {"rank_sum_us", TPA_TIME, TPA_SUM, 0, "Time on each rank's own path, summed over ranks"},
    {"warm_time_us", TPA_TIME, TPA_SUM, 0, "The part of rank_sum_us in warm steps; empty without steps"},
    TPA_WARM_COLUMN("untraced_us", TPA_TIME),
    {"tail_us", TPA_TIME, TPA_SUM, TPA_COMPARED, "The part of rank_sum_us after the trace's last GPU event"},
};

static const tpa_schema critical_path = {"critical_path", "Critical path",
                                         "The chain of work that set the elapsed time",
                                         TPA_COLUMNS(class_columns), TPA_DIFFED | TPA_BUDGET};

static void add_kernel(const tpa_walked_path *path, const tpa_path_kernel *sums)
{
    const tpa_linked *linked = path->job->linked;
    const tpa_work *work = sums->longest;
    tpa_row row = tpa_job_row(path->job, &tpa_critical_ops_schema);
    tpa_put_text(row, "class", tpa_path_class_name(sums->path_class));
    if (tpa_is_timing_reliable(linked, work)) {
        tpa_put_kernel(row, linked, work->kernel);
        tpa_put_text(row, "op", tpa_text_of(linked, tpa_owner_name_of(linked, work)));
        tpa_put_text(row, "module", tpa_module_path(linked, tpa_place_of(linked, work).module, TPA_BY_TYPE));
        tpa_put_text(row, "source",
                     tpa_source_text(path->job->arena, linked, tpa_place_of(linked, work).source));
    } else {
        tpa_put_text(row, "op", "(misordered replay)");
    }
    TPA_PUT_WARM(row, &path->warm, "count", sums->count);
    TPA_PUT_WARM(row, &path->warm, "path_time_us", sums->time);
    tpa_row_commit(row);
}

/* Returns the path's length. */
static tpa_warm_sum add_classes(const tpa_walked_path *path, tpa_warm_sum in_ops)
{
    tpa_warm_sum elapsed = {0};
    for (tpa_path_class path_class = 0; path_class < TPA_PATH_CLASS_COUNT; path_class++) {
        tpa_warm_sum time = {path->time.all[path_class], path->time.warm[path_class]};
        if (!time.all)
            continue;
        tpa_row row = tpa_job_row(path->job, &critical_path);
        tpa_put_text(row, "class", tpa_path_class_name(path_class));
        tpa_put(row, "rank_sum_us", time.all);
        tpa_put(row, "tail_us", path->time.tail[path_class]);
        TPA_PUT_WARM(row, &path->warm, "time_us", time);
        if (path_class == TPA_PATH_HOST)
            TPA_PUT_WARM(row, &path->warm, "untraced_us",
                         ((tpa_warm_sum){time.all - in_ops.all, time.warm - in_ops.warm}));
        tpa_row_commit(row);
        tpa_warm_merge(&elapsed, time);
    }
    return elapsed;
}

static void add_rest(const tpa_walked_path *path, tpa_warm_sum elapsed)
{
    tpa_row row = tpa_job_row(path->job, &tpa_critical_ops_schema);
    tpa_warm_sum rest = {elapsed.all - tpa_table_sum(row.table, CRITICAL_OPS_PATH_TIME_US),
                         elapsed.warm - tpa_table_sum(row.table, CRITICAL_OPS_WARM_PATH_TIME_US)};
    tpa_put_text(row, "op", "(the rest of the path)");
    TPA_PUT_WARM(row, &path->warm, "path_time_us", rest);
    if (rest.all)
        tpa_row_commit(row);
}

static void widen_by_lane(const tpa_linked *linked, uint32_t track, tpa_lane lane, tpa_span *extent)
{
    const tpa_track *events = &linked->trace->tracks.items[track];
    size_t size = tpa_lane_size(lane);
    for (size_t i = 0; i < events->lanes[lane].count; i++) {
        const tpa_span *span = (const tpa_span *)(events->lanes[lane].items + i * size);
        if (!tpa_is_selected(linked, track, span->start))
            continue;
        extent->start = tpa_min(extent->start, span->start);
        extent->end = tpa_max(extent->end, span->end);
    }
}

/* Without GPU work there is no path to tell apart: elapsed time is what the selected host events cover.
 * Python frames count only where there is nothing else, as they run from before the recording. */
static int64_t host_extent(const tpa_linked *linked)
{
    tpa_span extent = {INT64_MAX, INT64_MIN};
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        for (tpa_lane lane = TPA_LANE_OPS; lane <= TPA_LANE_CALLS; lane++)
            widen_by_lane(linked, track, lane, &extent);
    bool has_only_frames = extent.start > extent.end;
    for (uint32_t track = 0; has_only_frames && track < linked->trace->tracks.count; track++)
        widen_by_lane(linked, track, TPA_LANE_FRAMES, &extent);
    return extent.start > extent.end ? 0 : tpa_duration(&extent);
}

/* Three pairs of stages run side by side. The second of each has a job of its own: the same but for its
 * arena.
 */
typedef struct {
    tpa_walked_path path;
    tpa_job second_job;
} path_stages;

static void build_schedule(void *context)
{
    path_stages *stages = context;
    tpa_job *job = stages->path.job;
    job->results->schedule = stages->path.schedule = tpa_schedule_build(job->results_arena, job->linked);
}

static void index_times(void *context)
{
    path_stages *stages = context;
    tpa_job *job = &stages->second_job;
    stages->path.warm = tpa_warm_periods(job);
    stages->path.busy = TPA_NEW(job->arena, tpa_busy_index, job->linked->devices.count);
    for (size_t device = 0; device < job->linked->devices.count; device++)
        stages->path.busy[device] = tpa_index_busy(job->arena, job->linked->devices.items[device].work);
}

static void walk_path(void *context)
{
    path_stages *stages = context;
    tpa_walk_path(&stages->path);
}

static void contract_graph(void *context)
{
    path_stages *stages = context;
    tpa_job *job = &stages->second_job;
    tpa_collective_list collectives = tpa_list_collectives(job->results_arena, job->linked);
    if (collectives.items.count) {
        tpa_measure_exposure(&collectives);
        tpa_add_communication(job, &collectives);
    }
    tpa_contracted_rank *rank = TPA_NEW(job->results_arena, tpa_contracted_rank, 1);
    *rank = tpa_contract_rank(job->results_arena, stages->path.schedule, job->origin, &collectives,
                              job->options->question != NULL);
    tpa_pack_rank_graph(job->report, &rank->graphs);
    job->results->contracted = rank;
}

static void add_ops_and_classes(void *context)
{
    const tpa_walked_path *path = &((path_stages *)context)->path;
    TPA_EACH (kernel, path->kernels)
        add_kernel(path, kernel);
    tpa_warm_sum elapsed = add_classes(path, tpa_add_critical_host(path));
    add_rest(path, elapsed);
    tpa_put(tpa_summary(path->job->report), "elapsed_us", elapsed.all);
}

static void add_syncs(void *context)
{
    path_stages *stages = context;
    tpa_walked_path path = stages->path;
    path.job = &stages->second_job;
    tpa_add_syncs(&path);
}

static void run(tpa_job *job)
{
    if (!job->linked->work.count) {
        tpa_put(tpa_summary(job->report), "elapsed_us", host_extent(job->linked));
        return;
    }
    path_stages stages = {{job}, *job};
    stages.second_job.arena = tpa_arena_branch(job->arena);
    TPA_SIDE_BY_SIDE(job->options->threads, &stages, build_schedule, index_times);
    TPA_SIDE_BY_SIDE(job->options->threads, &stages, walk_path, contract_graph);

    /* Threads may fill different tables of a report, but not add them. */
    for (tpa_schemas table = tpa_critical_path_analysis.tables; *table; table++)
        tpa_report_table(job->report, *table);
    TPA_SIDE_BY_SIDE(job->options->threads, &stages, add_ops_and_classes, add_syncs);
}

const tpa_analysis tpa_critical_path_analysis = {
    run,
    {&critical_path, &tpa_critical_ops_schema, &tpa_critical_calls_schema, &tpa_syncs_schema},
    .is_slow = true};
