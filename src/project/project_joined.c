#include "project_joined.h"

#include "projector.h"
#include "tpa/simulate/joined_replay.h"

#include <inttypes.h>

/* A time as recorded, and with the speedups. */
typedef struct {
    double baseline, projected;
} change;

/* One step, summed over the ranks that have it. */
typedef struct {
    const tpa_rank_step *example;
    change sum;
    double count;
} run_step;

typedef TPA_VEC(run_step) run_steps;

static void put_change(tpa_row row, const char *baseline_key, const char *projected_key, change time)
{
    tpa_put_real(row, baseline_key, time.baseline);
    tpa_put_real(row, projected_key, time.projected);
}

static void put_times(tpa_row row, change time)
{
    put_change(row, "baseline_us", "projected_us", time);
    tpa_put(row, "saving_us", tpa_get(row, "baseline_us") - tpa_get(row, "projected_us"));
}

static void state(const tpa_joined_run *run, tpa_report *report, const char *what, change time)
{
    if (time.baseline > 0)
        TPA_HEADLINE(report, "%s: %s -> %s (%+.1f%%).", what, tpa_format_time(run->arena, time.baseline),
                     tpa_format_time(run->arena, time.projected),
                     100 * (time.projected - time.baseline) / time.baseline);
}

static change mean_of(const run_step *step)
{
    return (change){step->sum.baseline / step->count, step->sum.projected / step->count};
}

static void add_period(run_step *sums, const tpa_rank_step *step, double saving)
{
    sums->sum.baseline += (double)step->period.length;
    sums->sum.projected += (double)step->period.length - saving;
    sums->count++;
}

static run_steps add_steps(const tpa_joined_run *run, const double *savings, tpa_report *report)
{
    tpa_pool *keys = tpa_pool_new(run->arena);
    run_steps steps = {0};
    run_step main_steps = {0};
    for (size_t i = 0; i < run->graphs.steps.count; i++) {
        const tpa_rank_step *step = &run->graphs.steps.items[i];
        if (!step->is_measured)
            continue;
        int64_t key[] = {step->number, step->phase};
        uint32_t index = TPA_GROUP(keys, key);
        if (index >= steps.count)
            TPA_PUSH(run->arena, steps, (run_step){step});
        add_period(&steps.items[index], step, savings[i]);
        if (step->is_main)
            add_period(&main_steps, step, savings[i]);
    }
    TPA_EACH (step, steps) {
        tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_projected_steps_schema));
        tpa_put(row, "step", step->example->number);
        tpa_put_text(row, "name", tpa_phase_name(step->example->phase));
        tpa_put_text(row, "phase", tpa_phase_name(step->example->phase));
        put_times(row, mean_of(step));
        tpa_row_commit(row);
    }
    if (main_steps.count > 0) {
        put_change(tpa_summary(report), "baseline_step_us", "projected_step_us", mean_of(&main_steps));
        state(run, report, "Projected step time", mean_of(&main_steps));
    }
    return steps;
}

/* NAN without such a step. */
static change median_step(const tpa_joined_run *run, run_steps steps, tpa_phase phase)
{
    tpa_integers baselines = {0}, projections = {0};
    TPA_EACH (step, steps) {
        if (step->example->phase != phase)
            continue;
        TPA_PUSH(run->arena, baselines, llround(mean_of(step).baseline));
        TPA_PUSH(run->arena, projections, llround(mean_of(step).projected));
    }
    if (!baselines.count)
        return (change){NAN, NAN};
    return (change){(double)tpa_median(baselines.items, baselines.count),
                    (double)tpa_median(projections.items, projections.count)};
}

static void add_latencies(const tpa_joined_run *run, run_steps steps, int64_t tokens, tpa_report *report)
{
    change ttft = median_step(run, steps, TPA_PREFILL), itl = median_step(run, steps, TPA_DECODE);
    if (isnan(ttft.baseline))
        ttft = median_step(run, steps, TPA_MIXED);
    change whole = ttft;
    if (tokens > 1) {
        whole.baseline += (double)(tokens - 1) * itl.baseline;
        whole.projected += (double)(tokens - 1) * itl.projected;
    }
    tpa_row summary = tpa_summary(report);
    tpa_put(summary, "output_tokens", tokens);
    put_change(summary, "baseline_ttft_us", "projected_ttft_us", ttft);
    put_change(summary, "baseline_itl_us", "projected_itl_us", itl);
    put_change(summary, "baseline_e2e_us", "projected_e2e_us", whole);
    state(run, report, "TTFT", ttft);
    state(run, report, "ITL", itl);
    state(run, report, tpa_format(run->arena, "End to end, for %" PRId64 " tokens", tokens), whole);
    if (isnan(whole.baseline))
        TPA_NOTE(report, "The selection has no warm %s step, so the end-to-end time is unknown.",
                 isnan(ttft.baseline) ? "prefill" : "decode");
}

/* The slowest rank's, which may be another rank after the speedups. */
static change elapsed_of(const tpa_joined_run *run, const double *shifts)
{
    change longest = {0};
    TPA_EACH (rank, run->ranks) {
        change own = {0};
        TPA_EACH_IN(recording, run->graphs.recordings, rank->recordings)
        {
            own.baseline += (double)recording->selection.length;
            own.projected += tpa_replayed_length(recording->selection, shifts);
        }
        longest = (change){fmax(longest.baseline, own.baseline), fmax(longest.projected, own.projected)};
    }
    return longest;
}

void tpa_project_joined(const tpa_joined_run *run, int64_t output_tokens, tpa_report *report)
{
    tpa_run_replay replay = tpa_replay_run(run, (tpa_what_if){0});
    run_steps steps = add_steps(run, replay.step_savings, report);
    if (output_tokens)
        add_latencies(run, steps, output_tokens, report);
    change elapsed = elapsed_of(run, replay.shifts);
    put_times(tpa_summary(report), elapsed);
    state(run, report, "Projected elapsed time", elapsed);
    size_t joined = 0;
    for (uint32_t call = 0; call < run->graphs.calls.count; call++)
        joined += run->waits[tpa_batch_of(run, call)] >= 0;
    TPA_NOTE(report,
             "%zu %s replayed together. A faster collective saves on its transfer, not on its waiting.",
             run->ranks.count, run->ranks.count == 1 ? "rank is" : "ranks are");
    if (joined < run->graphs.calls.count)
        TPA_NOTE(report,
                 "%zu of %zu collective calls have no partner among these ranks, so their waiting counts as "
                 "transfer.",
                 run->graphs.calls.count - joined, run->graphs.calls.count);
}
