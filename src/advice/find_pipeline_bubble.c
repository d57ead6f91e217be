/* Stages of a pipeline that wait: while it fills and drains, or for a busier stage. */
#include "tpa/ranks/across_ranks.h"

#include "finders.h"

#include <inttypes.h>

/* NULL when the run is no pipeline. */
static const tpa_table *stages_of(const tpa_advisor *a)
{
    const tpa_table *stages = tpa_advisor_table(a, PIPELINE_STAGES_TABLE);
    return tpa_row_count(stages) && tpa_get(tpa_row_at(stages, 0), PIPELINE_STAGES_STEP_US) > 0 ? stages
                                                                                                : NULL;
}

void tpa_find_pipeline_bubble(tpa_advisor *a)
{
    const tpa_table *stages = stages_of(a);
    if (!stages ||
        !tpa_is_worth_saying(a, tpa_price_run_fix(a, (tpa_run_scenario){.meetings = TPA_MEET_ONCE_A_STEP})))
        return;
    tpa_row first = tpa_row_at(stages, 0);
    double bubble = tpa_get_real(first, PIPELINE_STAGES_BUBBLE_US),
           step = tpa_get_real(first, PIPELINE_STAGES_STEP_US);
    double count = (double)stages->row_count,
           microbatches = tpa_get_real(first, PIPELINE_STAGES_MICROBATCHES);
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence,
                      "Even the busiest of the %.0f stages waits for the others for %s of every %s.", count,
                      tpa_timed(a, bubble), tpa_timed(a, step));
    if (microbatches > 0 && !a->is_serving)
        tpa_append_format(&evidence,
                          " With %.0f microbatches, equal stages in a 1F1B schedule wait %.0f%% of the time.",
                          microbatches, 100 * (count - 1) / (microbatches + count - 1));
    const char *remedy =
        a->is_serving
            ? "Keep as many batches in flight as there are stages, or use fewer stages and more tensor "
              "parallelism."
            : "Use more microbatches a step, an interleaved or zero-bubble schedule, or fewer stages.";
    tpa_add_finding(a, (tpa_finding){.title = "Stages idle while the pipeline fills and drains",
                                     .evidence = evidence.data,
                                     .remedy = remedy,
                                     .table = tpa_pipeline_stages_schema.name});
}

/* Every stage gets the mean stage's work. */
static const tpa_rank_savings *even_stages(const tpa_advisor *a, const tpa_table *stages)
{
    const tpa_joined_run *run = a->run->joined;
    tpa_rank_savings *savings = TPA_NEW(a->arena, tpa_rank_savings, run->ranks.count);
    double mean = (double)tpa_table_sum(stages, PIPELINE_STAGES_WORKING_US) / (double)stages->row_count;
    for (size_t i = 0; i < run->ranks.count; i++) {
        int32_t stage = run->ranks.items[i].stage;
        double working = stage == TPA_NO_STAGE
                             ? 0
                             : tpa_get_real(tpa_row_at(stages, (size_t)stage), PIPELINE_STAGES_WORKING_US);
        for (tpa_phase phase = 0; working > 0 && phase < TPA_PHASE_COUNT; phase++)
            savings[i].shares[phase][TPA_ON_HOST] = savings[i].shares[phase][TPA_ON_GPU] = 1 - mean / working;
    }
    return savings;
}

void tpa_find_pipeline_imbalance(tpa_advisor *a)
{
    const tpa_table *stages = stages_of(a);
    if (!stages ||
        !tpa_is_worth_saying(a, tpa_price_run_fix(a, (tpa_run_scenario){.ranks = even_stages(a, stages)})) ||
        tpa_has_finding(a, "straggler"))
        return;
    tpa_row busiest = tpa_row_at(stages, 0);
    for (size_t i = 1; i < stages->row_count; i++)
        if (tpa_get(tpa_row_at(stages, i), PIPELINE_STAGES_WORKING_US) >
            tpa_get(busiest, PIPELINE_STAGES_WORKING_US))
            busiest = tpa_row_at(stages, i);
    double excess = (double)tpa_table_sum(stages, PIPELINE_STAGES_IMBALANCE_US) / (double)stages->row_count;
    double working = tpa_get_real(busiest, PIPELINE_STAGES_WORKING_US);
    tpa_add_finding(
        a,
        (tpa_finding){
            .title = tpa_format(a->arena, "Stage %" PRId64 " has more work than the others",
                                tpa_get(busiest, PIPELINE_STAGES_STAGE)),
            .evidence = tpa_format(a->arena, "It works for %s, and the mean stage for %s.",
                                   tpa_timed(a, working), tpa_timed(a, working - excess)),
            .place = tpa_format(a->arena, "ranks %s", tpa_get_text(busiest, PIPELINE_STAGES_RANKS)),
            .remedy = "Give it fewer layers; the embedding, and the head with its loss, count as layers too.",
            .table = tpa_pipeline_stages_schema.name});
}
