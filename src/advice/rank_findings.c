/* Running the finders on one rank, and saving their words in its report. */
#include "advisor.h"

#include "tpa/trace/profilers.h"

#include <math.h>

static bool is_compiled(const tpa_linked *linked)
{
    return tpa_next_with_trait(linked, TPA_OF_GPU, 0, TPA_IS_COMPILED) ||
           tpa_next_with_trait(linked, TPA_OF_OP, 0, TPA_IS_COMPILED) ||
           tpa_next_with_trait(linked, TPA_OF_ANNOTATION, 0, TPA_IS_COMPILED);
}

static void find_habits(tpa_advisor *a)
{
    tpa_row summary = tpa_summary(a->report);
    a->rank->runs_graphs =
        tpa_get(summary, SUMMARY_REPLAY_TIME_US) > tpa_get(summary, SUMMARY_GPU_TIME_US) / 2;
    a->rank->is_compiled = is_compiled(a->rank->linked);
    a->rank->engine =
        tpa_get_text(tpa_row_at(tpa_advisor_table(a, ENGINE_SUMS_TABLE), 0), ENGINE_SUMS_ENGINE);
    a->is_serving |= a->rank->engine != NULL;
    const char *profiler = tpa_get_text(summary, SUMMARY_PROFILER);
    a->rank->is_pytorch = !profiler || tpa_equal(profiler, TPA_PYTORCH) ||
                          (tpa_get(summary, SUMMARY_CPU_OP_COUNT) && !tpa_equal(profiler, TPA_JAX));
}

/* The host can be on the critical path while the GPU works off a queue. Only the GPU's idle time can be won.
 */
static void find_host_time(tpa_advisor *a)
{
    double idle = tpa_idle_for(a, "host") + tpa_idle_for(a, "launch_delay");

    a->rank->host_left =
        fmax(0, fmin(tpa_on_path(a, TPA_PATH_HOST) + tpa_on_path(a, TPA_PATH_LAUNCH_DELAY), idle));
    a->rank->pauses_left =
        fmin(a->rank->host_left, tpa_measured_sum(a, PAUSES_IDLE_US) / tpa_device_count(a));
}

static void save_words(tpa_job *job, const tpa_finding *found)
{
    tpa_row row = tpa_job_row(job, &tpa_rank_findings_schema);
    tpa_put_text(row, "kind", found->kind);
    tpa_put_real(row, "saving_us", found->saving);
    tpa_put_words(row, found);
    tpa_row_commit(row);
}

void tpa_advise_rank(tpa_job *job)
{
    if (!job->results->contracted || job->linked->trace->recording->is_thinned)
        return;
    tpa_scenario *asked = TPA_NEW(job->results_arena, tpa_scenario, 1);
    *asked = tpa_scenario_new(job->results_arena, job->results->schedule);
    job->results->fixes = asked;
    tpa_rank_advice rank = {job,
                            job->linked,
                            job->results->schedule,
                            .steps = job->linked->selected.steps,
                            .listed = tpa_scenario_new(job->arena, job->results->schedule),
                            .asked = asked};
    if (!tpa_join_alone(job->arena, job->results->report, &rank.alone))
        return;
    tpa_advisor a = tpa_advisor_of(job->arena, job->results->report, job->options, &rank.alone);
    a.rank = &rank;
    find_habits(&a);
    find_host_time(&a);
    for (a.finder = tpa_finders; a.finder->kind; a.finder++)
        if (a.finder->in_rank && !(a.finder->changes_precision && job->options->sets_precision))
            a.finder->in_rank(&a);
    TPA_EACH (found, a.found)
        save_words(job, found);
    tpa_save_fixes(&a);
}
