/* The step with every kernel at its attainable time, its gaps, and no wait for the host. */
#include "tpa/analysis/analysis.h"
#include "tpa/analysis/budget.h"
#include "tpa/analysis/collective_work.h"
#include "tpa/cost/attainable.h"
#include "tpa/link/timing.h"
#include "tpa/schedule/collective_list.h"
#include "tpa/simulate/joined.h"
#include "tpa/table/fields.h"

#include <math.h>

static const tpa_column summary[] = {
    {"step_attainable_us", TPA_TIME, TPA_UNMERGED, 0,
     "That step with every kernel at its attainable time, its gaps, and no wait for the host. Unknown work "
     "keeps its time"},
    {"step_attainable_work_us", TPA_TIME, TPA_MAX, 0,
     "All of that but communication, on the rank that has most"},
    {"step_attainable_comm_us", TPA_TIME, TPA_MIN, 0,
     "Its exposed communication, on the rank that waits least"},
    {"step_attainable_kept_comm_us", TPA_TIME, TPA_MIN, 0,
     "The part of that which keeps its recorded time, with any wait for missing ranks"},
};

/* A helper's time is in its op's. Where the recorder misplaced the times, unknown work is one small kernel.
 */
static double time_of_unknown(const tpa_linked *linked, const tpa_work *work)
{
    if (tpa_claim_of(linked, work).owner && !tpa_claim_of(linked, work).share)
        return 0;
    if (tpa_is_timing_reliable(linked, work))
        return (double)tpa_exclusive_time(linked, work);
    const tpa_gpu *gpu = linked->devices.items[linked->tracks[work->track].device].gpu;
    return fmax(tpa_attainable_on(gpu, &(tpa_cost){0}), 0);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    const tpa_budget *budgets = job->results->budgets;
    double floor = tpa_get_real(tpa_summary(job->results->report), SUMMARY_STEP_FLOOR_US);
    if (!budgets || isnan(floor))
        return;
    tpa_measured_steps steps = linked->selected.steps;
    tpa_collective_works collectives = tpa_size_collectives(job->arena, linked);
    double kernels = 0, experts = 0, tuned_experts = 0, communication = 0, tuned_communication = 0;
    double unknown_communication = 0;
    TPA_EACH (work, linked->work) {
        if (work->kind != TPA_KERNEL || !tpa_is_work_selected(linked, work) ||
            !steps.is_main[tpa_step_of(linked, work)])
            continue;
        /* The curves of narrow GEMMs include quantising their inputs. */
        double time = work->part == TPA_PART_QUANTIZATION ? 0 : tpa_event_attainable(&collectives, work);
        if (tpa_is_communication(tpa_kernel_of(linked, work))) {
            communication += (double)tpa_work_time(work);
            tuned_communication += isnan(time) ? (double)tpa_work_time(work) : time;
            unknown_communication += isnan(time) ? (double)tpa_work_time(work) : 0;
        } else if (work->part == TPA_PART_EXPERTS && tpa_is_timing_reliable(linked, work)) {
            experts += (double)tpa_exclusive_time(linked, work);
            tuned_experts += isnan(time) ? time_of_unknown(linked, work) : time;
        } else {
            kernels += isnan(time) ? time_of_unknown(linked, work) : time;
        }
    }
    /* Experts that beat even routing had less to read. */
    kernels += fmin(experts, tuned_experts);
    /* The same share of the communication stays exposed. */
    double kept = communication > 0 ? tuned_communication / communication : 1;
    double total = kernels / (double)linked->devices.count, exposed = 0;
    for (size_t step = 1; step < linked->steps.count; step++) {
        const int64_t *parts = budgets[step].parts;
        if (!steps.is_main[step])
            continue;
        exposed += kept * (double)parts[TPA_BUDGET_COMMUNICATION];
        total += (double)(parts[TPA_BUDGET_COPIES] + parts[TPA_BUDGET_KERNEL_GAPS]);
    }
    tpa_put_real(tpa_summary(job->report), "step_attainable_work_us", total / (double)steps.main_count);
    tpa_put_real(tpa_summary(job->report), "step_attainable_comm_us", exposed / (double)steps.main_count);
    tpa_put_real(tpa_summary(job->report), "step_attainable_kept_comm_us",
                 exposed / (double)steps.main_count * unknown_communication / tuned_communication);
}

static const char *bytes_in(tpa_report *run, const char *key)
{
    return tpa_format_scaled(run->arena, tpa_get_real_by_key(tpa_summary(run), key), "B");
}

static void describe_traffic(tpa_report *run, tpa_text *line)
{
    tpa_row row = tpa_summary(run);
    if (tpa_equal(tpa_get_text(row, SUMMARY_STEP_FLOOR_BOUND), "compute")) {
        tpa_append_string(line, ", set by compute");
        return;
    }
    tpa_append_format(line, " (%s of weights", bytes_in(run, "step_min_weight_bytes"));
    if (tpa_get_real(row, SUMMARY_STEP_MIN_WEIGHT_BYTES) < tpa_get_real(row, SUMMARY_STEP_WEIGHT_BYTES))
        tpa_append_format(line, " at least, %s with even routing", bytes_in(run, "step_weight_bytes"));
    if (tpa_known(row, SUMMARY_STEP_CACHE_BYTES))
        tpa_append_format(line, "; %s of cache)", bytes_in(run, "step_cache_bytes"));
    else
        tpa_append_string(line, "; cache not counted)");
}

static void conclude(tpa_run_results *results)
{
    tpa_report *run = results->report;
    tpa_row row = tpa_summary(run);
    /* The others' communication is longer by their waiting for the last rank. */
    double attainable = tpa_get_real(row, SUMMARY_STEP_ATTAINABLE_WORK_US) +
                        tpa_get_real(row, SUMMARY_STEP_ATTAINABLE_COMM_US);
    if (isnan(attainable))
        return;
    double step = tpa_get_real(row, SUMMARY_STEP_US), floor = tpa_get_real(row, SUMMARY_STEP_FLOOR_US);
    attainable = fmax(attainable, floor);
    tpa_put_real(row, "step_attainable_us", attainable);
    static const double beyond_error = 1.05; /* the curves' own median error is about that */
    double kept = tpa_get_real(row, SUMMARY_STEP_ATTAINABLE_KEPT_COMM_US);
    bool holds_waiting = attainable > beyond_error * (attainable - kept) && results->joined &&
                         tpa_has_partial_calls(results->joined);
    tpa_text line = {.arena = run->arena};
    tpa_append_format(&line, "Step %s; attainable %s%s%s; floor %s", tpa_format_time(run->arena, step),
                      tpa_format_time(run->arena, attainable),
                      holds_waiting ? ", with any wait for missing ranks" : "",
                      attainable > beyond_error * step ? ", an estimate that these kernels beat" : "",
                      tpa_format_time(run->arena, floor));
    if (tpa_known(row, SUMMARY_STEP_WEIGHT_BYTES) && !tpa_known(row, SUMMARY_MFU_PCT))
        describe_traffic(run, &line);
    size_t others = run->headlines.count;
    TPA_HEADLINE(run, "%s.", line.data);
    /* It continues the step's own line. */
    const char **headlines = run->headlines.items;
    if (run->headlines.count > others && others > 1) {
        const char *own = headlines[others];
        memmove(headlines + 2, headlines + 1, (others - 1) * sizeof *headlines);
        headlines[1] = own;
    }
}

const tpa_analysis tpa_step_attainable_analysis = {run, {NULL}, conclude, TPA_SUMMARY(summary)};
