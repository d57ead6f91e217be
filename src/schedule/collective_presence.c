/* Whether a rank has collectives, before they are listed. */
#include "tpa/schedule/collective_list.h"

/* True also where that is not cheap to tell: for an op that a capture supplied, or one nested very deep. */
static bool may_be_in_collective(const tpa_linked *linked, uint32_t op)
{
    enum { DEEPEST_TRIED = 64 };
    for (int depth = 0; op; op = linked->ops.items[op].parent, depth++)
        if (depth == DEEPEST_TRIED || !linked->ops.items[op].number ||
            tpa_has_trait(linked, TPA_OF_OP, linked->ops.items[op].name, TPA_IS_COLLECTIVE))
            return true;
    return false;
}

static bool has_collective_op(const tpa_linked *linked)
{
    TPA_EACH (op, linked->ops)
        if (tpa_has_trait(linked, TPA_OF_OP, op->name, TPA_IS_COLLECTIVE))
            return true;
    return false;
}

/* A collective is a communication kernel, or a copy inside a collective op. */
bool tpa_may_have_collectives(const tpa_linked *linked)
{
    TPA_EACH (kernel, linked->kernels)
        if (tpa_is_communication(kernel))
            return true;
    if (!has_collective_op(linked))
        return false;
    TPA_EACH (work, linked->work)
        if (tpa_kernel_of(linked, work)->kind == TPA_COPY &&
            may_be_in_collective(linked, tpa_place_of(linked, work).op))
            return true;
    return false;
}
