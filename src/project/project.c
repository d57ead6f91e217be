#include "projection.h"

#include "tpa/advice/headlines.h"
#include "tpa/table/fields.h"
#include <math.h>

/* A wait with no recorded cause is worth a word from this share of the elapsed time on. */
static const double notable_wait_share = 0.1;

static const tpa_column summary_columns[] = {
    {"baseline_step_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The mean period of the main kind's warm steps"},
    {"projected_step_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The same in the scenario"},
    {"baseline_warm_us", TPA_TIME, TPA_SAME, 0,
     "A rank's warm steps of all kinds, which findings are measured on"},
    {"projected_warm_us", TPA_TIME, TPA_SAME, 0, "The same in the scenario"},
    TPA_PROJECTION_COLUMNS("Elapsed time"),
    {"saving_is_upper_bound", TPA_FLAG, TPA_SAME, 0,
     "Ranks are missing, and the change is to collectives or to single ranks; else empty"},
    {"baseline_gpu_time_us", TPA_TIME, TPA_SAME, 0,
     "With a --to option: the sum of all GPU events' durations"},
    {"projected_gpu_time_us", TPA_TIME, TPA_SAME, 0, "The same in the scenario"},
    {"uncertainty_pct", TPA_PERCENT, TPA_SAME, TPA_BRIEF,
     "Of a prediction: it holds the truth four times in five"},
    {"tokens_per_s_per_gpu", TPA_REAL, TPA_SAME, TPA_BRIEF,
     "The predicted throughput of the main kind of step"},
    {"memory_bytes", TPA_BYTES, TPA_SAME, TPA_BRIEF, "The predicted weights and cache, or peak, on one GPU"},
    {"fits", TPA_FLAG, TPA_SAME, TPA_BRIEF, "They take at most 90% of its memory"},
    {"baseline_ttft_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "Time to first token: the median prefill step, else mixed step"},
    {"projected_ttft_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The same in the scenario"},
    {"baseline_itl_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "Inter-token latency: the median time from one decode step's end to the next's"},
    {"projected_itl_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The same in the scenario"},
    {"baseline_e2e_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "TTFT plus ITL for each further output token"},
    {"projected_e2e_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The same in the scenario"},
    {"output_tokens", TPA_INTEGER, TPA_SAME, 0, "--output-tokens"},
};

static const tpa_column phase_columns[] = {
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The phase"},
    TPA_PROJECTION_COLUMNS("The time by which its GPU work moved the end forward"),
};

static const tpa_schema summary = {"summary", "Summary", "Step time and elapsed time, before and after",
                                   TPA_COLUMNS(summary_columns)};
static const tpa_schema phases = {"phases",
                                  "Phases",
                                  "Elapsed time by phase; adds up to the totals",
                                  TPA_COLUMNS(phase_columns),
                                  TPA_NEEDS_COMPANY,
                                  "baseline_us",
                                  TPA_PHASE_COUNT};

const tpa_schema *const tpa_project_schemas[] = {&summary,
                                                 &tpa_scenarios_schema,
                                                 &tpa_assumptions_schema,
                                                 &tpa_speedups_schema,
                                                 &phases,
                                                 &tpa_projected_steps_schema,
                                                 NULL};

/* Under which each rank saves a target's scenario, or for 0 the one without a target. */
static const char *scenario_name(tpa_arena *arena, size_t number)
{
    return tpa_format(arena, "asked %zu", number);
}

static void save_target(tpa_job *job, const tpa_scenario *common, size_t number)
{
    const tpa_contracted_rank *rank = job->results->contracted;
    tpa_arena *arena = tpa_arena_new();
    tpa_scenario scenario = tpa_scenario_new(arena, rank->schedule);
    tpa_add_scenario(&scenario, common);
    tpa_link_change *links = number ? TPA_NEW(arena, tpa_link_change, rank->graphs.calls.count) : NULL;
    job->failed = number && !tpa_apply_target(job, number, &scenario, links);
    if (!job->failed) {
        tpa_variant variant = tpa_variant_of(arena, rank, &scenario);
        variant.links = links;
        tpa_save_variant(job->report, rank, scenario_name(arena, number), &variant);
    }
    tpa_arena_free(arena);
}

static void save_scenario(tpa_job *job)
{
    const tpa_contracted_rank *rank = job->results->contracted;
    if (!rank)
        return;
    tpa_scenario scenario = tpa_scenario_new(job->arena, rank->schedule);
    if (job->results->fixes)
        tpa_add_scenario(&scenario, job->results->fixes);
    job->failed = !tpa_apply_speedups(job, &scenario);
    size_t count = job->options->question->targets.count;
    for (size_t number = count > 0; number <= count && !job->failed; number++)
        save_target(job, &scenario, number);
}

static void add_elapsed_time(const tpa_projection *p)
{
    tpa_simulated_time elapsed = {0};
    bool has_phases = false;
    TPA_EACH (end, p->run->graphs.phase_ends)
        has_phases |= end->phase != TPA_NO_PHASE;
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
        tpa_simulated_time time = p->outcome.phases[phase];
        elapsed =
            (tpa_simulated_time){elapsed.baseline + round(time.baseline), elapsed.saving + round(time.saving),
                                 elapsed.plain + round(time.plain)};
        if (!has_phases || (time.baseline == 0 && time.saving == 0 && time.plain == 0))
            continue;
        tpa_row row = tpa_row_begin(tpa_report_table(p->report, &phases));
        tpa_put_text(row, "phase", phase ? tpa_phase_name(phase) : "(no phase)");
        tpa_put_projection(row, time);
        tpa_row_commit(row);
    }
    tpa_put_projection(tpa_summary(p->report), elapsed);
    TPA_HEADLINE(p->report, "Projected elapsed time: %s%s.", tpa_change_phrase(p->arena, elapsed),
                 elapsed.plain == 0 ? ""
                                    : tpa_format(p->arena, "; the kernels themselves %s %s",
                                                 elapsed.plain < 0 ? "lose" : "save",
                                                 tpa_format_time(p->arena, fabs(elapsed.plain))));
}

static double on_path(const tpa_projection *p, tpa_path_class path_class)
{
    tpa_row row = tpa_table_lookup(tpa_table_in(p->run->report, CRITICAL_PATH_TABLE), CRITICAL_PATH_CLASS,
                                   tpa_path_class_name(path_class));
    return (double)tpa_get(row, CRITICAL_PATH_RANK_SUM_US) / (double)p->run->ranks.count;
}

static void note_unseen_waits(const tpa_projection *p)
{
    double elapsed = p->outcome.elapsed.baseline, waited = on_path(p, TPA_PATH_UNEXPLAINED_WAIT);
    if (tpa_hides_a_wait(p->run->report))
        TPA_NOTE(p->report,
                 "The GPU is busy, yet no wait for it is recorded, so the real gain may be larger.");
    if (waited > notable_wait_share * elapsed)
        TPA_HEADLINE(p->report,
                     "%s of that is a wait for something that the trace does not show, which stays fixed.",
                     tpa_format_time(p->arena, waited));
}

static void note_ranks(const tpa_projection *p)
{
    const tpa_joined_run *run = p->run;
    size_t partial = 0;
    for (uint32_t call = 0; call < run->graphs.calls.count; call++)
        partial += !run->met_all[call];
    if (run->ranks.count > 1)
        TPA_NOTE(p->report,
                 "%zu ranks are simulated together. A faster collective saves on its transfer, not on its "
                 "waiting.",
                 run->ranks.count);
    if (partial)
        TPA_NOTE(p->report,
                 "%zu of %zu collective calls lack some of their ranks, which are taken to keep up with the "
                 "change.",
                 partial, run->graphs.calls.count);
}

/* A prediction guesses the wait for missing ranks, but a speedup or a fix shortens it with the transfer. */
static bool shortens_waiting(const tpa_joined_run *run, const tpa_variant *variant, const float *fixed)
{
    static const double beyond_rounding = 0.999;
    for (uint32_t call = 0; call < run->graphs.calls.count; call++) {
        const tpa_link_change *link = variant->links ? &variant->links[call] : NULL;
        double predicted = link ? tpa_factor_with_waiting(link->factor, link->waiting) : 1;
        if (!run->met_all[call] &&
            (1 - variant->transfers[call] < beyond_rounding * predicted || (fixed && fixed[call] > 0)))
            return true;
    }
    return false;
}

static void state_bound(const tpa_projection *p, const tpa_run_results *results, const tpa_variant *variant)
{
    bool singles_out_ranks = results->fixes.ranks != NULL;
    TPA_EACH (speedup, results->options->question->speedups)
        singles_out_ranks |= speedup->is_rank && speedup->factor > 1;
    if (!(singles_out_ranks && tpa_has_partial_calls(p->run)) &&
        !shortens_waiting(p->run, variant, results->fixes.transfers))
        return;
    tpa_put(tpa_summary(p->report), "saving_is_upper_bound", true);
    TPA_HEADLINE(
        p->report,
        "The gain is an upper bound: these ranks may still have to wait for those that are missing.");
}

/* Sets the outcome. Fails where the schedule cannot be trusted with it. */
static bool simulate(tpa_projection *p, tpa_run_results *results, size_t number, tpa_variant *variant)
{
    *variant = tpa_load_variant(p->arena, results->report, &p->run->graphs, scenario_name(p->arena, number));
    tpa_run_scenario scenario = results->fixes;
    scenario.variant = variant;
    p->outcome = tpa_simulate(p->arena, p->run, scenario);
    return results->options->fixes.count || tpa_check_explained(p, &results->options->question->error);
}

static bool answer_grid(tpa_projection *p, tpa_run_results *results)
{
    for (size_t number = 1; number <= results->options->question->targets.count; number++) {
        tpa_projection own = {tpa_arena_new(), p->run, .report = p->report};
        tpa_variant variant;
        bool is_simulated = simulate(&own, results, number, &variant);
        if (is_simulated)
            tpa_add_prediction(&own, number, &variant);
        tpa_arena_free(own.arena);
        if (!is_simulated)
            return false;
    }
    tpa_put_real(tpa_summary(p->report), "baseline_step_us",
                 tpa_get_real(tpa_summary(results->report), SUMMARY_STEP_US));
    tpa_state_grid(p);
    return true;
}

static bool answer_one(tpa_projection *p, tpa_run_results *results)
{
    const tpa_question *question = results->options->question;
    tpa_variant variant;
    if (!simulate(p, results, question->targets.count, &variant))
        return false;
    if (question->targets.count) {
        tpa_row row = tpa_add_prediction(p, 1, &variant);
        tpa_put_real(tpa_summary(p->report), "projected_gpu_time_us",
                     tpa_get_real(row, SCENARIOS_GPU_TIME_US));
        tpa_state_prediction(p, row);
    }
    tpa_project_steps(p);
    if (question->output_tokens || question->targets.count)
        tpa_project_latencies(p, question->output_tokens);
    add_elapsed_time(p);
    state_bound(p, results, &variant);
    note_unseen_waits(p);
    if (results->options->fixes.count && results->options->sets_precision)
        TPA_NOTE(p->report, "--to-dtype takes the place of the fixes full_precision and wide_weights.");
    if (results->options->fixes.count && question->targets.count && question->targets.items[0].gpu)
        TPA_NOTE(p->report, "A remedy keeps the speed-up that it has on the recorded GPU. For the other "
                            "GPU's own gain from a narrower type, use --to-dtype.");
    if (results->options->fixes.count && p->outcome.measured.saving == 0 && p->outcome.measured.plain == 0)
        TPA_NOTE(p->report, "The run has nothing that this remedy would change.");
    return true;
}

static void conclude(tpa_run_results *results)
{
    tpa_question *question = results->options->question;
    results->report->notes.count = 0; /* they are about tables that the answer does not have */
    if (!results->joined) {
        tpa_fail(&question->error, "%s",
                 tpa_get(tpa_summary(results->report), SUMMARY_GPU_EVENT_COUNT)
                     ? "the traces' times are too far apart to be simulated"
                     : "the trace has no GPU events to speed up");
        return;
    }
    if (tpa_get(tpa_summary(results->report), SUMMARY_IS_THINNED)) {
        tpa_fail(&question->error,
                 "the slice lacks the GPU events that its filters left out: project its trace");
        return;
    }
    tpa_projection p = {results->arena, results->joined, .report = tpa_report_new("project", &summary)};
    if (!tpa_sum_speedups(results->report, question, p.report, &question->error) ||
        !(question->targets.count > 1 ? answer_grid : answer_one)(&p, results)) {
        tpa_report_free(p.report);
        return;
    }
    if (question->targets.count) {
        tpa_put_real(tpa_summary(p.report), "baseline_gpu_time_us",
                     tpa_get_real(tpa_summary(results->report), SUMMARY_GPU_TIME_US));
        tpa_note_assumptions(&p, question);
    }
    note_ranks(&p);
    tpa_report_finish(p.report, tpa_project_schemas);
    question->answer = p.report;
}

const tpa_analysis tpa_projection_analysis = {save_scenario, {NULL}, conclude};
