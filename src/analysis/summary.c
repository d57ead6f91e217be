/* The totals of a run, each rank's row beside the others', and the warnings about a trace. */
#include "tpa/analysis/columns.h"
#include "tpa/analysis/trace_warnings.h"

#include <inttypes.h>

static const tpa_column summary_columns[] = {
    {"gpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The sum of all GPU events' durations"},
    {"gpu_event_count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Kernels, copies and memsets"},
    {"kernel_time_us", TPA_TIME, TPA_SUM, 0, "The sum of the kernels' durations"},
    {"kernel_count", TPA_INTEGER, TPA_SUM, 0, "Kernels"},
    {"busy_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time with any event running, summed over devices"},
    {"window_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "A device's last end minus its first start, summed over devices"},
    {"busy_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF, "Busy time as a share of the window", "busy_us",
     "window_us"},
    {"elapsed_us", TPA_TIME, TPA_MAX, TPA_BRIEF,
     "From the selection's start to the end of its last span or launched work, on the slowest rank"},
    {"rank_count", TPA_INTEGER, TPA_SUM, 0, "Ranks"},
    {"step_count", TPA_INTEGER, TPA_MAX, TPA_BRIEF, "Steps, on the rank that has most"},
    {"linked_count", TPA_INTEGER, TPA_SUM, 0, "GPU events that have a launch"},
    {"linked_time_us", TPA_TIME, TPA_SUM, 0, "GPU time that has a launch"},
    {"op_time_us", TPA_TIME, TPA_SUM, 0, "GPU time that has an op"},
    {"module_time_us", TPA_TIME, TPA_SUM, 0, "GPU time that has a recorded or captured module"},
    {"shape_time_us", TPA_TIME, TPA_SUM, 0, "GPU time whose op has recorded shapes"},
    {"replay_time_us", TPA_TIME, TPA_SUM, 0, "GPU time inside graph replays"},
    {"modelled_time_us", TPA_TIME, TPA_SUM, 0, "GPU time with an estimate of its FLOPs or bytes"},
    {"modelled_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF, "Modelled time as a share of GPU time",
     "modelled_time_us", "gpu_time_us"},
    {"flop", TPA_FLOP, TPA_SUM, 0, "Estimated floating-point operations of the modelled work"},
    {"compute_floor_us", TPA_TIME, TPA_SUM, 0,
     "What those FLOPs would take at the peak rates; empty when under half of the matrix kernels' time is "
     "modelled"},
    {"flop_utilization_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF,
     "The share of the peak FLOP rate in a warm step; recomputed and unmodelled work count as none",
     "compute_floor_us", "utilization_time_us"},
    {"cpu_op_count", TPA_INTEGER, TPA_SUM, 0, "Host ops"},
    {"cpu_op_time_us", TPA_TIME, TPA_SUM, 0, "Host time in ops, nested ones counted once"},
    {"python_frame_count", TPA_INTEGER, TPA_SUM, 0, "Python frames in the trace, whatever the selection"},
    {"launch_count", TPA_INTEGER, TPA_SUM, 0, "Calls that launch kernels or graphs, outside captures"},
    {"lost_launch_count", TPA_INTEGER, TPA_SUM, 0, "Such calls whose kernels the trace lacks"},
};

static const tpa_column rank_columns[] = {
    TPA_RANK_COLUMN,
    TPA_TIME_COLUMN,
    {"busy_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time with any event running"},
    {"compute_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_COMPARED,
     "Time with a kernel running that is not communication"},
    {"exposed_comm_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Communication with no compute kernel beside it"},
    {"idle_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time in the GPU's window with nothing running"},
    {"elapsed_us", TPA_TIME, TPA_MAX, TPA_BRIEF, "Elapsed time"},
    {"wait_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time in collectives before the last rank arrived"},
    {"wait_is_lower_bound", TPA_FLAG, TPA_MAX, TPA_BRIEF,
     "It leaves out the wait for missing ranks; else empty"},
    {"last_count", TPA_INTEGER, TPA_SUM, TPA_BRIEF,
     "Collectives at which it arrived last of the ranks at hand"},
    {"caused_wait_us", TPA_TIME, TPA_SUM, 0,
     "At those, how long the other ranks waited on average, summed in its worst group"},
    {"late_start_us", TPA_TIME, TPA_SAME, 0,
     "How much later than the others it started, if they waited for that"},
    {"clock_offset_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "The estimated lead of its clock, which was taken out"},
    {"count", TPA_INTEGER, TPA_SUM, 0, "GPU events"},
    {"world_size", TPA_INTEGER, TPA_SAME, 0, "The number of ranks that its trace names"},
    {"rank_is_known", TPA_FLAG, TPA_SAME, 0,
     "The trace or its file name gave the rank, not the order of the inputs"},
    {"host", TPA_TEXT, TPA_SAME, 0, "The host name"},
    TPA_STEP_COLUMN("time_us", TPA_TIME),
    TPA_STEP_COLUMN("busy_us", TPA_TIME),
    TPA_STEP_COLUMN("compute_us", TPA_TIME),
    TPA_STEP_COLUMN("exposed_comm_us", TPA_TIME),
    TPA_STEP_COLUMN("idle_us", TPA_TIME),
    TPA_STEP_COLUMN("elapsed_us", TPA_TIME),
    TPA_STEP_COLUMN("wait_us", TPA_TIME),
    TPA_STEP_COLUMN("last_count", TPA_REAL),

};

const tpa_schema tpa_ranks_schema = {"ranks",
                                     "Ranks",
                                     "The ranks side by side",
                                     TPA_COLUMNS(rank_columns),
                                     TPA_ADDS_UP | TPA_PER_RANK | TPA_ASCENDING | TPA_DIFFED |
                                         TPA_NEEDS_COMPANY,
                                     .brief_rows = 16};

static void sum_work(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    struct {
        int64_t count, time;
    } all = {0}, kernels = {0}, launched = {0};
    int64_t in_op = 0, in_module = 0, shaped = 0, replayed = 0;
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        int64_t time = tpa_work_time(work);
        tpa_place place = tpa_place_of(linked, work);
        tpa_span op = {.args = linked->ops.items[place.op].args};
        all.count++;
        all.time += time;
        kernels.count += work->kind == TPA_KERNEL;
        kernels.time += work->kind == TPA_KERNEL ? time : 0;
        launched.count += work->launch != NULL;
        launched.time += work->launch ? time : 0;
        in_op += place.op ? time : 0;
        in_module += place.module && linked->modules.items[place.module].origin <= TPA_CAPTURED ? time : 0;
        shaped += tpa_arg_id(linked->trace, &op, TPA_ARG_DIMS) ? time : 0;
        replayed += tpa_replay_of(linked, work) ? time : 0;
    }
    tpa_row row = tpa_summary(job->report);
    tpa_put(row, "rank_count", 1);
    tpa_put(row, "gpu_event_count", all.count);
    tpa_put(row, "gpu_time_us", all.time);
    tpa_put(row, "kernel_count", kernels.count);
    tpa_put(row, "kernel_time_us", kernels.time);
    tpa_put(row, "linked_count", launched.count);
    tpa_put(row, "linked_time_us", launched.time);
    tpa_put(row, "op_time_us", in_op);
    tpa_put(row, "module_time_us", in_module);
    tpa_put(row, "shape_time_us", shaped);
    tpa_put(row, "replay_time_us", replayed);
}

static void run(tpa_job *job)
{
    const tpa_recording *recording = job->linked->trace->recording;
    sum_work(job);
    tpa_warn_of_trace(job->report, job->linked, job->origin);
    tpa_launch_counts launches = tpa_count_launches(job->linked);
    int64_t frames = 0;
    TPA_EACH (track, job->linked->trace->tracks)
        frames += (int64_t)track->frames.count;
    tpa_put(tpa_summary(job->report), "launch_count", launches.all);
    tpa_put(tpa_summary(job->report), "lost_launch_count", launches.lost);
    tpa_put(tpa_summary(job->report), "python_frame_count", frames);
    tpa_row row = tpa_job_row(job, &tpa_ranks_schema);

    tpa_put_text(row, "host", recording->host);
    tpa_put(row, "rank_is_known", job->origin.rank_is_known);
    if (recording->world_size > 0)
        tpa_put(row, "world_size", recording->world_size);
    tpa_row_commit(row);
}

const tpa_analysis tpa_summary_analysis = {run, {&tpa_ranks_schema}, TPA_SUMMARY(summary_columns)};
