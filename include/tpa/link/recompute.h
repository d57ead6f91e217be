/* Forward work that runs again inside the backward pass, as under activation checkpointing. */
#ifndef TPA_LINK_RECOMPUTE_H
#define TPA_LINK_RECOMPUTE_H

#include "tpa/link/link.h"

/* Start with {.arena = ...}. */
typedef struct {
    tpa_arena *arena;
    tpa_windows windows; /* by track */
} tpa_recomputation;

/* Reads only the store and the ops' traits, so it can run beside other stages. */
void tpa_find_recomputing_ops(tpa_linked *linked, const tpa_spans *backward_roots, tpa_recomputation *found);
/* Marks the recomputed calls, which must have their places. A module that runs again is dropped, and its work
 * goes to its forward call, as all backward work does. */
void tpa_mark_recomputation(tpa_linked *linked, const tpa_recomputation *found);

#endif
