/* Collectives that cost their latency and their call, and move next to nothing. */
#include "symptoms.h"

#include "tpa/ranks/across_ranks.h"

#include <math.h>

static const tpa_work *work_of_call(const tpa_advisor *a, size_t call)
{
    return &a->rank->linked->work.items[a->rank->job->results->contracted->call_work.items[call]];
}

/* The outermost collective op around the event's launch, or 0. */
static uint32_t collective_op(const tpa_linked *linked, const tpa_work *work)
{
    uint32_t outermost = 0;
    for (uint32_t op = tpa_place_of(linked, work).op; op; op = linked->ops.items[op].parent)
        if (tpa_has_trait(linked, TPA_OF_OP, linked->ops.items[op].name, TPA_IS_COLLECTIVE))
            outermost = op;
    return outermost;
}

/* The rank's part is the host's time in the calls. The run adds the transfers. */
void tpa_find_small_calls(tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    if (!a->rank->alone.graphs.calls.count)
        return;
    tpa_bucketing bucketing = tpa_bucket_collectives(&a->rank->alone);
    if (!bucketing.is_habit && !tpa_is_asked_for(a))
        return;
    tpa_cover *calls = TPA_NEW(a->arena, tpa_cover, linked->trace->tracks.count);
    double host = 0;
    for (size_t i = 0; i < a->rank->alone.graphs.calls.count; i++)
        if (bucketing.shares[i] > 0)
            host +=
                tpa_add_call_time(a, calls, work_of_call(a, i), collective_op(linked, work_of_call(a, i)));
    tpa_scenario fix = tpa_new_fix(a);
    tpa_remove_calls(a, &fix, calls);
    if (!tpa_price_fix_with(a, &fix, bucketing.shares, bucketing.is_habit))
        return;
    tpa_add_finding(a,
                    (tpa_finding){.evidence = tpa_format(a->arena, " Calling them takes the host %s a step.",
                                                         tpa_timed(a, host / bucketing.steps))});
    tpa_claim_host_time(a, fmin(host, a->priced.saving), false);
}

void tpa_find_small_collectives(tpa_advisor *a)
{
    tpa_bucketing bucketing = tpa_bucket_collectives(a->run->joined);
    if (!bucketing.is_habit && !tpa_is_asked_for(a))
        return;
    if (!tpa_is_worth_saying(a, tpa_price_run_fix(a, (tpa_run_scenario){.transfers = bucketing.shares})) ||
        !bucketing.is_habit)
        return;
    const char *of_host = tpa_get_text(
        tpa_table_lookup(tpa_advisor_table(a, RANK_FINDINGS_TABLE), RANK_FINDINGS_KIND, a->finder->kind),
        RANK_FINDINGS_EVIDENCE);
    const char *size = isnan(bucketing.mean_bytes)
                           ? "short collectives"
                           : tpa_format(a->arena, "collectives of %s on average",
                                        tpa_format_scaled(a->arena, bucketing.mean_bytes, "B"));
    tpa_add_finding(
        a, (tpa_finding){
               .title = "Many small collectives each pay for a call and the link's latency",
               .evidence = tpa_format(a->arena, "A step has %.0f %s that could share a buffer.%s",
                                      bucketing.calls_per_step, size, of_host ? of_host : ""),
               .remedy = "Bucket them: flatten the tensors into one buffer, raise DistributedDataParallel's "
                         "bucket_cap_mb, or give FSDP larger units.",
               .table = "collective_summary"});
}

/* DistributedDataParallel sends rank 0's buffers before each forward pass. Without annotations, the sign is a
 * broadcast in that phase, in a group that does not split the model. */
static bool sends_buffers(const tpa_advisor *a, const tpa_collective_form *form)
{
    if (!tpa_equal(form->kind, "broadcast"))
        return false;
    if (form->annotation)
        return tpa_equal(tpa_match_trait(a->rank->linked->rules_of_traits, TPA_OF_ANNOTATION,
                                         form->annotation, TPA_SYMPTOM)
                             .label,
                         "ddp");
    return tpa_equal(form->phase, tpa_phase_name(TPA_FORWARD)) &&
           (!form->role || tpa_equal(form->role, "data"));
}

void tpa_find_buffer_broadcast(tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    const tpa_rank_graphs *graphs = &a->rank->alone.graphs;
    if (!linked->is_training || !graphs->calls.count)
        return;
    bool *of_buffers = TPA_NEW(a->arena, bool, graphs->forms.count);
    for (size_t i = 0; i < graphs->forms.count; i++)
        of_buffers[i] = sends_buffers(a, &graphs->forms.items[i]);
    tpa_cover *calls = TPA_NEW(a->arena, tpa_cover, linked->trace->tracks.count);
    tpa_treatment broadcasts = tpa_new_treatment(a);
    for (size_t i = 0; i < graphs->calls.count; i++) {
        if (!of_buffers[graphs->calls.items[i].form])
            continue;
        tpa_treat(a, &broadcasts, work_of_call(a, i), 0);
        tpa_add_call_time(a, calls, work_of_call(a, i), collective_op(linked, work_of_call(a, i)));
    }
    tpa_remove_calls(a, &broadcasts.fix, calls);
    if (!tpa_price_fix(a, &broadcasts.fix,
                       broadcasts.worst && broadcasts.count >= (double)a->rank->steps.main_count))
        return;
    tpa_add_treated(
        a, &broadcasts,
        (tpa_finding){"The model's buffers are broadcast at every step",
                      tpa_format(a->arena,
                                 "%s. What they wait for other ranks may move to the next collective.",
                                 tpa_treated_phrase(a, &broadcasts, "broadcast")),
                      .remedy = "Give DistributedDataParallel broadcast_buffers=False, if the buffers are "
                                "constant or each rank may keep its own batch-norm statistics."});
}
