/* Deciding which op owns each event's arithmetic. */
#ifndef TPA_LINK_COSTS_OWNERS_H
#define TPA_LINK_COSTS_OWNERS_H

#include "tpa/link/stages.h"

/* An op's work goes to its events of the highest grade. */
typedef enum { TPA_NO_EVENT, TPA_TRANSFER, TPA_HELPER_KERNEL, TPA_WORKING_KERNEL } tpa_grade;

static inline tpa_grade tpa_grade_of(const tpa_linked *linked, const tpa_work *work)
{
    const tpa_kernel *kernel = tpa_kernel_of(linked, work);
    if (kernel->kind != TPA_KERNEL)
        return TPA_TRANSFER;
    return kernel->is_helper ? TPA_HELPER_KERNEL : TPA_WORKING_KERNEL;
}

static inline const tpa_cost *tpa_cost_of_op(const tpa_linked *linked, uint32_t op)
{
    return &linked->costs.items[linked->ops.items[op].cost].cost;
}

/* Sets the ops' `cost` and the owners in the work's claims. Returns the work that has one. */
tpa_indices tpa_choose_owners(tpa_arena *scratch, tpa_linked *linked);

/* Without any, there are no owners to choose. */
bool tpa_may_have_costs(const tpa_linked *linked);

#endif
