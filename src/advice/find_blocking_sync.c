/* Calls that keep the host from running ahead of the GPU. */
#include "symptoms.h"

#include <math.h>

/* Freeing memory blocks too, and so does a pageable copy; but those have findings of their own. */
static bool has_other_finding(const tpa_advisor *a, bool is_copy, bool frees)
{
    return is_copy ? tpa_has_finding(a, "pageable_copy") != NULL
                   : frees && tpa_has_finding(a, "allocator_calls");
}

static void unblock_calls(const tpa_advisor *a, tpa_scenario *fix)
{
    const tpa_linked *linked = a->rank->linked;
    TPA_EACH (wait, a->rank->schedule->waits) {
        bool frees = tpa_has_trait(linked, TPA_OF_CALL, wait->call->call->span.name, TPA_FREES);
        if (!wait->queue_was_full && !has_other_finding(a, wait->call->kind == TPA_CALL_COPY, frees))
            tpa_unblock(fix, wait);
    }
}

static bool op_has(const tpa_advisor *a, tpa_row sync, tpa_trait trait)
{
    return tpa_name_has(a, TPA_OF_OP, tpa_get_text(sync, SYNCS_OP), trait) ||
           tpa_name_has(a, TPA_OF_OP, tpa_get_text(sync, SYNCS_OUTER_OP), trait);
}

/* Whether those calls mostly wait for a copy to the host: their own, or that of the call before. */
static bool waits_for_result(const tpa_advisor *a, tpa_row sync)
{
    const tpa_linked *linked = a->rank->linked;
    const bool *reads = tpa_kernels_with(a, "read");
    if (!reads)
        return false;
    tpa_map reading_calls = {.arena = a->arena};
    TPA_EACH (work, linked->work)
        if (reads[work->kernel] && work->launch)
            tpa_map_put(&reading_calls, (uint64_t)(work->launch - linked->calls.items) + 1, 1);
    int64_t balance = 0;
    TPA_EACH (wait, a->rank->schedule->waits) {
        const tpa_linked_call *call = wait->call;
        const char *op = tpa_place_of_call(linked, call).op
                             ? tpa_text_of(linked, linked->ops.items[tpa_place_of_call(linked, call).op].name)
                             : NULL;
        if (!tpa_equal(tpa_text_of(linked, call->call->span.name), tpa_get_text(sync, SYNCS_NAME)) ||
            (op && !tpa_equal(op, tpa_get_text(sync, SYNCS_OP))))
            continue;
        uint64_t copy = (uint64_t)(call - linked->calls.items) + (call->kind == TPA_CALL_COPY);
        balance += copy && tpa_map_get(&reading_calls, copy) ? wait->blocked : -wait->blocked;
    }
    return balance > 0;
}

static const char *remedy_for(const tpa_advisor *a, tpa_row sync)
{
    if (tpa_name_has(a, TPA_OF_CALL, tpa_get_text(sync, SYNCS_NAME), TPA_FREES))
        return "Freeing device memory waits for all GPU work. Keep the buffer, and avoid empty_cache().";
    if (op_has(a, sync, TPA_HAS_DATA_DEPENDENT_SHAPE))
        return "This op waits to learn the size of its result. Use one whose shape is fixed, such as "
               "torch.where or a multiplication by the mask.";
    bool reads = waits_for_result(a, sync);
    if (reads && a->is_serving)
        return tpa_format(a->arena,
                          "The server reads a result here, such as its tokens, and must wait for it. %s",
                          tpa_overlap_remedy(a));
    if (op_has(a, sync, TPA_READS_BACK))
        return "Keep the value on the GPU, and call .item() or test it only now and then.";
    if (reads)
        return "The host reads a result here, and must wait for it. Launch the next step first, as a "
               "server's "
               "async scheduling does, or keep the result on the GPU.";
    if (tpa_equal(tpa_get_text(sync, SYNCS_CAUSE), "copy") || tpa_known(sync, SYNCS_OP))
        return "This op waits for all earlier GPU work. If it copies between host and GPU, use pinned memory "
               "and non_blocking=True, or keep the tensor on the GPU.";
    if (a->is_serving)
        return tpa_overlap_remedy(a);
    return "Drop this synchronize, or move it to where the result is needed. If it only serves a timer, use "
           "events.";
}

void tpa_find_blocking_sync(tpa_advisor *a)
{
    const tpa_table *syncs = tpa_advisor_table(a, SYNCS_TABLE);
    tpa_row worst = {0};
    double stall = 0;
    for (size_t i = 0; i < tpa_row_count(syncs); i++) {
        tpa_row row = tpa_row_at(syncs, i);
        double own = tpa_measured(a, row, SYNCS_STALL_US);
        if (own <= 0 ||
            has_other_finding(a, tpa_equal(tpa_get_text(row, SYNCS_CAUSE), "copy"),
                              tpa_name_has(a, TPA_OF_CALL, tpa_get_text(row, SYNCS_NAME), TPA_FREES)))
            continue;
        stall += own;
        if (own > tpa_measured(a, worst, SYNCS_STALL_US))
            worst = row;
    }
    if (!tpa_is_worth_pricing(a, stall))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    unblock_calls(a, &fix);
    stall = fmin(stall, a->rank->host_left);
    /* A server waits for its tokens before it prepares the next step: that is one cause. */
    bool is_shown = tpa_is_worth_saying(a, stall) && tpa_known(worst, SYNCS_NAME) &&
                    !tpa_has_finding(a, "host_between_steps");
    if (!tpa_price_fix(a, &fix, is_shown))
        return;
    const char *evidence = tpa_format(
        a->arena, "The GPU idles for %s after them, while the host catches up. The worst is %s (%s).",
        tpa_timed(a, stall), tpa_get_text(worst, SYNCS_NAME),
        tpa_counted(a, tpa_measured(a, worst, SYNCS_COUNT), "call"));
    /* The host's other time in a lone step is only a note: say why this is more. */
    if (a->is_serving && tpa_has_lone_step(a))
        evidence =
            tpa_format(a->arena, "%s The step before cannot hide this, as the call waits for it.", evidence);
    const char *op = tpa_get_text_by_key(worst, tpa_known(worst, SYNCS_OUTER_OP) ? "outer_op" : "op");
    tpa_add_finding(a, (tpa_finding){"Blocking calls keep the host from running ahead", evidence,
                                     tpa_place_phrase(a, worst, op), remedy_for(a, worst), "syncs",
                                     tpa_get_text(worst, SYNCS_NAME)});
    tpa_claim_host_time(a, stall, false);
}
