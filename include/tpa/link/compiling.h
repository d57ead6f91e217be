/* When torch.compile compiled. It runs the model on fake tensors then, and the profiler records those ops
 * like real ones. */
#ifndef TPA_LINK_COMPILING_H
#define TPA_LINK_COMPILING_H

#include "tpa/link/link.h"

/* Sets `compiling`. Needs the names of ops and annotations classified. */
void tpa_find_compiling(tpa_linked *linked);

/* The compiler's own phases are no fake ops: their time is what compiling takes. */
static inline bool tpa_is_fake_op(const tpa_linked *linked, uint32_t track, const tpa_span *op)
{
    return tpa_window_at(&linked->compiling, track, op->start) &&
           !tpa_has_trait(linked, TPA_OF_OP, op->name, TPA_IS_START_UP);
}

#endif
