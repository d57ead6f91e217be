/* One row per step: its period, where that went, and the GPU work that it launched. */
#include "tpa/analysis/budget.h"
#include "tpa/analysis/columns.h"
#include "tpa/analysis/coverage.h"

#include <math.h>

static const tpa_column columns[] = {
    {"step", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The number that --step takes"},
    TPA_RANK_COLUMN,
    {"start_us", TPA_TIME, TPA_KEY, 0, "Its start, from the rank's first event"},
    {"name", TPA_TEXT, TPA_KEY, 0, "The step's marker, or what it was inferred from"},
    {"phase", TPA_TEXT, TPA_SAME, TPA_BRIEF, "For serving: prefill, decode or mixed"},
    {"batch", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "Requests, where marked"},
    {"tokens", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "Tokens, where marked"},
    {"context", TPA_REAL, TPA_SAME, TPA_BRIEF, "Tokens that a request attends to, on average, where marked"},
    {"period_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "From the end of the GPU work before it to the end of its own, whatever the filters; empty if it ran "
     "nothing or the recording cut it short"},
    {"status", TPA_TEXT, TPA_SAME, TPA_BRIEF, "cold, steady or slow; all but cold are warm"},
    TPA_TIME_COLUMN,
    {"cpu_time_us", TPA_TIME, TPA_SUM, 0, "The marker's duration on the host"},
    {"elapsed_us", TPA_TIME, TPA_SUM, 0, "From its start to the end of the GPU work that it launched"},
    {"busy_us", TPA_TIME, TPA_SUM, 0, "Time with any of that work running, summed over devices"},
    {"count", TPA_INTEGER, TPA_SUM, 0, "GPU events"},
    {"cause", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "What a cold or slow step spent its extra time on, against the median step of its kind"},
    {"is_main", TPA_FLAG, TPA_SAME, 0, "It counts towards the summary's step time"},
    {"is_draft", TPA_FLAG, TPA_SAME, 0, "It runs the draft model of speculative decoding"},
    {"is_inferred", TPA_FLAG, TPA_SAME, 0, "No marker shows it"},
    {"is_numbered", TPA_FLAG, TPA_SAME, 0, "Its marker has its number; other steps count from 0"},
    {"ideal_us", TPA_TIME, TPA_SUM, 0,
     "Of its period: what the modelled kernels would take at the datasheet's peaks"},
    {"above_ideal_us", TPA_TIME, TPA_SUM, 0, "The rest of those kernels' time"},
    {"unmodelled_us", TPA_TIME, TPA_SUM, 0, "Compute kernels with no estimate of their ideal time"},
    {"recomputation_us", TPA_TIME, TPA_SUM, 0, "Forward kernels that run again in the backward pass"},
    {"exposed_communication_us", TPA_TIME, TPA_SUM, 0, "Communication with no compute kernel beside it"},
    {"exposed_copies_us", TPA_TIME, TPA_SUM, 0, "Copies and memsets with no kernel beside them"},
    {"data_loading_us", TPA_TIME, TPA_SUM, 0, "Idle while the host waits for a batch"},
    {"between_steps_us", TPA_TIME, TPA_SUM, 0,
     "Idle while the host works between steps: scheduling, preparing inputs, sampling"},
    {"host_us", TPA_TIME, TPA_SUM, 0, "Idle until the host launches the step's next work"},
    {"kernel_gaps_us", TPA_TIME, TPA_SUM, 0, "Short gaps between events that were already queued"},
    {"profiler_us", TPA_TIME, TPA_SUM, 0, "Idle during the profiler's own work"},
    {"start_up_us", TPA_TIME, TPA_SUM, 0, "Idle while code is compiled, tuned or loaded"},
    {"other_wait_us", TPA_TIME, TPA_SUM, 0, "Idle for a reason that the trace does not show"},
};

static const tpa_schema steps = {"steps", "Steps", "One row per step, marked or inferred",
                                 TPA_COLUMNS(columns), TPA_ADDS_UP | TPA_PER_RANK | TPA_ASCENDING};

/* One pass of a server's loop may hold a few serving steps, as speculative decoding does, but hardly more. */
enum { SERVING_STEPS_OF_A_LOOP = 5 };

/* Of the selected work. */
typedef struct {
    int64_t count, time, busy, end;
} step_sums;

static step_sums *sum_steps(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    step_sums *sums = TPA_NEW(job->arena, step_sums, linked->steps.count);
    tpa_union *busy = TPA_NEW(job->arena, tpa_union, linked->steps.count);
    for (size_t i = 0; i < linked->steps.count; i++)
        sums[i].end = linked->steps.items[i].span.end;
    for (uint32_t device = 0; device < linked->devices.count; device++) {
        for (size_t i = 0; i < linked->steps.count; i++)
            busy[i] = TPA_EMPTY_UNION;
        TPA_EACH (work, linked->selected.device_work[device]) {
            uint32_t step = tpa_step_of(linked, *work);
            sums[step].count++;
            sums[step].time += tpa_work_time(*work);
            tpa_union_add(&busy[step], &(*work)->event->span);
        }
        for (size_t i = 0; i < linked->steps.count; i++) {
            sums[i].busy += busy[i].length;
            sums[i].end = tpa_max(sums[i].end, busy[i].reach);
        }
    }
    return sums;
}

static void put_marked(tpa_row row, const char *key, int64_t value)
{
    if (value >= 0)
        tpa_put(row, key, value);
}

static void put_marker(tpa_row row, const tpa_linked *linked, const tpa_step *step, int64_t origin)
{
    tpa_put_text(row, "name", tpa_text_of(linked, step->span.name));
    tpa_put(row, "step", step->number);
    tpa_put(row, "start_us", step->span.start - origin);
    tpa_put_text(row, "phase", tpa_phase_name(step->phase));
    put_marked(row, "batch", step->batch);
    put_marked(row, "tokens", step->tokens);
    if (step->cached_tokens > 0 && step->batch > 0)
        tpa_put_real(row, "context", (double)step->cached_tokens / (double)step->batch);
    if (step->source != TPA_BY_KERNELS)
        tpa_put(row, "cpu_time_us", tpa_duration(&step->span));
    tpa_put(row, "is_draft", step->is_draft);
    tpa_put(row, "is_inferred", step->source != TPA_BY_MARKER);
    tpa_put(row, "is_numbered", step->is_numbered);
}

static void put_period(tpa_row row, const tpa_step *step, const tpa_budget *budget, const char *cause)
{
    if (step->status == TPA_UNTIMED) {
        tpa_put_text(row, "cause", step->event_count ? "cut short by the recording" : NULL);
        return;
    }
    tpa_put(row, "period_us", tpa_period_of(step));
    tpa_put_text(row, "status", tpa_step_status_name(step->status));
    tpa_put_text(row, "cause", cause);
    for (tpa_budget_part part = 0; part < TPA_BUDGET_PART_COUNT; part++)
        tpa_put(row, tpa_budget_labels[part].column, budget->parts[part]);
}

static void commit_with_work(tpa_row row, const step_sums *sums)
{
    tpa_put(row, "time_us", sums->time);
    tpa_put(row, "busy_us", sums->busy);
    tpa_put(row, "count", sums->count);
    tpa_row_commit(row);
}

/* A budget is the mean over a process's GPUs. */
static void add_step_of_rank(tpa_job *job, const step_sums *sums, const tpa_budget *budgets)
{
    const tpa_linked *linked = job->linked;
    double time = 0, busy = 0, compute = 0, communication = 0;
    for (size_t i = 1; i < linked->steps.count; i++) {
        if (!linked->selected.steps.is_main[i])
            continue;
        time += (double)sums[i].time;
        communication += (double)budgets[i].parts[TPA_BUDGET_COMMUNICATION];
        for (tpa_budget_part part = 0; part < TPA_BUDGET_BUSY_END; part++) {
            busy += (double)budgets[i].parts[part];
            compute += part < TPA_BUDGET_COMPUTE_END ? (double)budgets[i].parts[part] : 0;
        }
    }
    double elapsed = (double)linked->selected.steps.main_time;
    tpa_row row = tpa_job_row(job, &tpa_ranks_schema);
    tpa_put_per_step(row, linked, "step_time_us", time);
    tpa_put_per_step(row, linked, "step_busy_us", busy);
    tpa_put_per_step(row, linked, "step_compute_us", compute);
    tpa_put_per_step(row, linked, "step_exposed_comm_us", communication);
    tpa_put_per_step(row, linked, "step_idle_us", elapsed - busy);
    tpa_put_per_step(row, linked, "step_elapsed_us", elapsed);
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    if (linked->steps.count == 1)
        return;
    const step_sums *sums = sum_steps(job);
    const tpa_budget *budgets = job->results->budgets = tpa_budget_steps(job->results_arena, linked);
    const char **causes = tpa_explain_steps(job->arena, linked, budgets);
    const bool *is_selected = linked->selected.steps.is_selected;
    int64_t origin = tpa_time_origin(linked), count = 0;
    for (size_t i = 1; i < linked->steps.count; i++) {
        const tpa_step *step = &linked->steps.items[i];
        if (!is_selected[i])
            continue;
        tpa_row row = tpa_job_row(job, &steps);
        put_marker(row, linked, step, origin);
        put_period(row, step, &budgets[i], causes[i]);
        tpa_put(row, "elapsed_us", sums[i].end - step->span.start);
        commit_with_work(row, &sums[i]);
        /* The profiler often opens one more step just before it stops. Another device may have steps of its
         * own. */
        count += sums[i].count || !linked->work.count ||
                 (step->event_count && !linked->selected.filters.has_device);
    }
    if (sums[0].count) {
        tpa_row row = tpa_job_row(job, &steps);
        tpa_put_text(row, "name", "(no step)");
        commit_with_work(row, &sums[0]);
    }
    tpa_put(tpa_summary(job->report), "step_count", count);
    if (linked->selected.steps.main_count) {
        tpa_put(tpa_summary(job->report), "stepping_rank_count", 1);
        add_step_of_rank(job, sums, budgets);
    }
    if (linked->serving_steps.count > SERVING_STEPS_OF_A_LOOP * linked->steps.count)
        TPA_NOTE(
            job->report,
            "Each step holds many of the server's own. To time those, pass their marker to --step-marker.");
}

static const tpa_column summary[] = {
    {"stepping_rank_count", TPA_INTEGER, TPA_SUM, 0,
     "Ranks with a step time: the tables' step_ columns are sums over these"},
};

const tpa_analysis tpa_steps_analysis = {run, {&steps}, TPA_SUMMARY(summary)};
