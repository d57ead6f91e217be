/* A zero_grad that writes zeros, which the backward pass then has to add to. */
#include "symptoms.h"

#include <math.h>

/* Fills in a row. Without ops to tell, fewer are a step's own buffers rather than a model's gradients. */
enum { FEWEST_GRADIENTS = 16 };

typedef enum { UNKNOWN_OP, OTHER_OP, ZEROES, ACCUMULATES } op_role;

static op_role role_of(const tpa_advisor *a, tpa_map *roles, uint32_t op)
{
    uint32_t name = a->rank->linked->ops.items[op].name;
    if (!op || !tpa_has_trait(a->rank->linked, TPA_OF_OP, name, TPA_SYMPTOM))
        return OTHER_OP;
    if (!tpa_map_get(roles, name))
        tpa_map_put(roles, name,
                    tpa_has_symptom(a, TPA_OF_OP, name, "zero")         ? ZEROES
                    : tpa_has_symptom(a, TPA_OF_OP, name, "accumulate") ? ACCUMULATES
                                                                        : OTHER_OP);
    return (op_role)tpa_map_get(roles, name);
}

static uint32_t outermost_op(const tpa_linked *linked, const tpa_work *work)
{
    uint32_t op = tpa_place_of(linked, work).op;
    while (linked->ops.items[op].parent && !linked->ops.items[linked->ops.items[op].parent].is_marker)
        op = linked->ops.items[op].parent;
    return linked->ops.items[op].is_marker ? 0 : op;
}

/* How many events from this one on clear gradients. Tensors that are made as zeros have another op around. */
static size_t clearing_at(const tpa_advisor *a, tpa_map *roles, const bool *fills, const tpa_work *first)
{
    const tpa_linked *linked = a->rank->linked;
    const tpa_work *end = first;
    bool is_told = false;
    for (; end < linked->work.items + linked->work.count && end->track == first->track && fills[end->kernel];
         end++) {
        uint32_t op = outermost_op(linked, end);
        if ((op && role_of(a, roles, op) != ZEROES) || (end->launch && end->launch->backward))
            break;
        is_told |= op && end->launch && end->launch->phase == TPA_OPTIMIZER;
    }
    return is_told || end - first >= FEWEST_GRADIENTS ? (size_t)(end - first) : 0;
}

void tpa_find_zeroed_gradients(tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    const bool *fills = linked->is_training ? tpa_kernels_with(a, "fill") : NULL;
    if (!fills)
        return;
    tpa_map roles = {.arena = a->arena};
    tpa_cover *calls = TPA_NEW(a->arena, tpa_cover, linked->trace->tracks.count);
    tpa_treatment zeros = tpa_new_treatment(a), sums = tpa_new_treatment(a);
    double host = 0;
    /* Under gradient accumulation, only the first sum into each gradient is spared. */
    size_t cleared = 0;
    for (size_t i = 0, length; i < linked->work.count; i += length ? length : 1) {
        const tpa_work *first = &linked->work.items[i];
        length = fills[first->kernel] ? clearing_at(a, &roles, fills, first) : 0;
        for (const tpa_work *work = first; work < first + length; work++) {
            tpa_treat(a, &zeros, work, 0);
            host += tpa_add_call_time(a, calls, work, outermost_op(linked, work));
        }
        cleared += length;
        if (!length && cleared && tpa_kernel_of(linked, first)->family == TPA_FAMILY_ELEMENTWISE &&
            role_of(a, &roles, linked->ops.items[tpa_place_of(linked, first).op].parent) == ACCUMULATES &&
            tpa_starts_with(tpa_op_name_of(linked, first), "aten::add")) {
            cleared--;
            tpa_treat(a, &sums, first, 0);
            host += tpa_add_call_time(a, calls, first, tpa_place_of(linked, first).op);
        }
    }
    if (!zeros.worst || !tpa_is_worth_pricing(a, zeros.time + sums.time + host))
        return;
    tpa_add_scenario(&zeros.fix, &sums.fix);
    tpa_remove_calls(a, &zeros.fix, calls);
    if (!tpa_price_fix(a, &zeros.fix, true))
        return;
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence, "%s.", tpa_treated_phrase(a, &zeros, "fill"));
    if (sums.worst)
        tpa_append_format(&evidence, " Adding to those zeros takes %s.", tpa_timed(a, sums.time));
    tpa_append_format(&evidence, " Their calls take the host %s.", tpa_timed(a, host));
    tpa_add_treated(
        a, &zeros,
        (tpa_finding){"zero_grad writes zeros", evidence.data,
                      .remedy = "Call zero_grad(set_to_none=True), the default since PyTorch 2.0."});
    tpa_claim_host_time(a, fmin(host, a->priced.saving), false);
}
