/* The step with every kernel at its attainable time, its gaps, and no wait for the host. */
#include "tpa/analysis/analysis.h"
#include "tpa/analysis/budget.h"
#include "tpa/analysis/collective_work.h"
#include "tpa/cost/attainable.h"
#include "tpa/link/timing.h"
#include "tpa/schedule/collective_list.h"
#include "tpa/table/fields.h"

#include <math.h>

static const tpa_column summary[] = {
    {"step_attainable_us", TPA_TIME, TPA_MAX, 0,
     "That step with every kernel at its attainable time, its gaps, and no wait for the host. Unknown work "
     "keeps its time"},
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
    TPA_EACH (work, linked->work) {
        if (work->kind != TPA_KERNEL || !tpa_is_work_selected(linked, work) ||
            !steps.is_main[tpa_step_of(linked, work)])
            continue;
        /* The curves of narrow GEMMs include quantising their inputs. */
        double time = work->part == TPA_PART_QUANTIZATION ? 0 : tpa_event_attainable(&collectives, work);
        if (tpa_is_communication(tpa_kernel_of(linked, work))) {
            communication += (double)tpa_work_time(work);
            tuned_communication += isnan(time) ? (double)tpa_work_time(work) : time;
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
    double total = kernels / (double)linked->devices.count;
    for (size_t step = 1; step < linked->steps.count; step++) {
        const int64_t *parts = budgets[step].parts;
        if (steps.is_main[step])
            total += kept * (double)parts[TPA_BUDGET_COMMUNICATION] +
                     (double)(parts[TPA_BUDGET_COPIES] + parts[TPA_BUDGET_KERNEL_GAPS]);
    }
    tpa_put_real(tpa_summary(job->report), "step_attainable_us",
                 fmax(total / (double)steps.main_count, floor));
}

const tpa_analysis tpa_step_attainable_analysis = {run, {NULL}, NULL, TPA_SUMMARY(summary)};
