/* Stages of a pipeline that wait: while it fills and drains, or for a busier stage. */
#include "tpa/ranks/across_ranks.h"

#include "tpa/advice/findings.h"

#include <inttypes.h>

static bool is_serving(const tpa_advisor *a)
{
    const tpa_table *phases = tpa_advisor_table(a, "phases");
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
        if (tpa_is_serving(phase) && tpa_table_lookup(phases, "phase", tpa_phase_name(phase)).cells)
            return true;
    return false;
}

static void find_bubble(const tpa_advisor *a, const tpa_table *stages)
{
    tpa_row first = tpa_row_at(stages, 0);
    double bubble = tpa_get_real(first, "bubble_us"), step = tpa_get_real(first, "step_us");
    double count = (double)stages->row_count, microbatches = tpa_get_real(first, "microbatches");
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence,
                      "Even the busiest of the %.0f stages waits for the others for %s of every %s.", count,
                      tpa_timed(a, bubble), tpa_timed(a, step));
    if (microbatches > 0 && !is_serving(a))
        tpa_append_format(&evidence,
                          " With %.0f microbatches, equal stages in a 1F1B schedule wait %.0f%% of the time.",
                          microbatches, 100 * (count - 1) / (microbatches + count - 1));
    const char *remedy =
        is_serving(a)
            ? "Keep as many batches in flight as there are stages, or use fewer stages and more tensor "
              "parallelism."
            : "Use more microbatches a step, an interleaved or zero-bubble schedule, or fewer stages.";
    tpa_add_finding(a, (tpa_finding){.kind = "pipeline_bubble",
                                     .title = "Stages idle while the pipeline fills and drains",
                                     .evidence = evidence.data,
                                     .remedy = remedy,
                                     .recoverable = bubble / step * a->elapsed,
                                     .table = tpa_pipeline_stages_schema.name});
}

/* With the work spread evenly, the busiest stage would have the mean. */
static void find_imbalance(const tpa_advisor *a, const tpa_table *stages)
{
    tpa_row busiest = tpa_row_at(stages, 0);
    for (size_t i = 1; i < stages->row_count; i++)
        if (tpa_get(tpa_row_at(stages, i), "working_us") > tpa_get(busiest, "working_us"))
            busiest = tpa_row_at(stages, i);
    double excess = (double)tpa_table_sum(stages, "imbalance_us") / (double)stages->row_count;
    double working = tpa_get_real(busiest, "working_us");
    tpa_add_finding(
        a,
        (tpa_finding){
            .kind = "pipeline_imbalance",
            .title = tpa_format(a->arena, "Stage %" PRId64 " has more work than the others",
                                tpa_get(busiest, "stage")),
            .evidence = tpa_format(a->arena, "It works for %s, and the mean stage for %s.",
                                   tpa_timed(a, working), tpa_timed(a, working - excess)),
            .place = tpa_format(a->arena, "ranks %s", tpa_get_text(busiest, "ranks")),
            .remedy = "Give it fewer layers; the embedding, and the head with its loss, count as layers too.",
            .recoverable = excess / tpa_get_real(busiest, "step_us") * a->elapsed,
            .table = tpa_pipeline_stages_schema.name});
}

static void find(tpa_advisor *a)
{
    const tpa_table *stages = tpa_advisor_table(a, tpa_pipeline_stages_schema.name);
    if (!tpa_row_count(stages) || tpa_get(tpa_row_at(stages, 0), "step_us") <= 0)
        return;
    find_bubble(a, stages);
    if (!tpa_has_finding(a, "straggler"))
        find_imbalance(a, stages);
}

const tpa_finder tpa_pipeline_bubble_finder = {160, find};
