/* What tpa record measured, and how far its two passes agree. */
#include "tpa/analysis/analysis.h"
#include "tpa/table/fields.h"
#include "tpa/trace/recorded.h"

#include <math.h>

static const tpa_column summary_columns[] = {
    {"unprofiled_step_us", TPA_TIME, TPA_MAX, 0,
     "From tpa record: the mean time of the steps just before the profiler began, on the slowest rank"},
    {"profiled_step_us", TPA_TIME, TPA_MAX, 0, "The mean time of all recorded steps, by the same clock"},
    {"profiler_overhead_pct", TPA_PERCENT, TPA_SAME, 0,
     "How much longer that is: the profiler's cost, and noise"},
    {"pass_match_pct", TPA_PERCENT, TPA_MIN, 0,
     "The ops and launches that were found again in the detailed pass, on the rank that has least"},
    {"parameters_are_counted", TPA_FLAG, TPA_MAX, 0,
     "No config fits, so model_parameters is what tpa record counted"},
    {"trainable_parameters", TPA_REAL, TPA_MAX, 0, "From tpa record: the parameters that take gradients"},
};

static void run(tpa_job *job)
{
    const tpa_recorded *recorded = job->linked->trace->recording->recorded;
    if (!recorded)
        return;
    tpa_row summary = tpa_summary(job->report);
    if (recorded->trainable_parameters)
        tpa_put_real(summary, "trainable_parameters", (double)recorded->trainable_parameters);
    if (recorded->parameters && (!job->linked->options->model.config || job->linked->tree.mismatch)) {
        tpa_put_real(summary, "model_parameters", (double)recorded->parameters);
        tpa_put(summary, "parameters_are_counted", true);
    }
    if (recorded->is_detailed) {
        TPA_NOTE(job->report,
                 "This is the detailed pass of tpa record, which overstates the host's time. The "
                 "folder above it has the true times.");
        return;
    }
    if (recorded->unprofiled_step && recorded->profiled_step) {
        tpa_put(summary, "unprofiled_step_us", recorded->unprofiled_step);
        tpa_put(summary, "profiled_step_us", recorded->profiled_step);
    }
    if (recorded->event_count)
        tpa_put_real(summary, "pass_match_pct",
                     100 * (double)recorded->matched_count / (double)recorded->event_count);
    if (recorded->steps_are_calls)
        TPA_NOTE(job->report, "No optimizer stepped, so a step is one call of the model.");
    if (recorded->refused_shapes)
        TPA_NOTE(job->report, "Ops whose shapes change from step to step get none from the detailed pass.");
}

static void conclude(tpa_run_results *results)
{
    tpa_report *run = results->report;
    tpa_row summary = tpa_summary(run);
    double before = tpa_get_real(summary, SUMMARY_UNPROFILED_STEP_US),
           during = tpa_get_real(summary, SUMMARY_PROFILED_STEP_US);
    if (before > 0 && during > 0) {
        double overhead = 100 * (during / before - 1);
        tpa_put_real(summary, "profiler_overhead_pct", overhead);
        TPA_HEADLINE(run,
                     "The profiler's cost: steps averaged %s before it began, and %s under it (%+.0f%%%s).",
                     tpa_format_time(run->arena, before), tpa_format_time(run->arena, during), overhead,
                     overhead < 0 ? ", so lost in the noise" : "");
    }
    if (tpa_known(summary, SUMMARY_PASS_MATCH_PCT))
        TPA_NOTE(
            run,
            "Shapes, modules and memory are from a second pass, which matches %.0f%% of the ops. The times "
            "of Python frames are estimates.",
            floor(tpa_get_real(summary, SUMMARY_PASS_MATCH_PCT)));
}

const tpa_analysis tpa_recorder_analysis = {run, {NULL}, conclude, TPA_SUMMARY(summary_columns)};
