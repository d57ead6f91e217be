/* When torch.compile compiled. It runs the model on fake tensors then, and the profiler records those ops
 * like real ones. */
#ifndef TPA_LINK_COMPILING_H
#define TPA_LINK_COMPILING_H

#include "tpa/link/link.h"

/* By thread: the spans that have both of the traits `start_up` and `compiled`. Needs the names of ops and
 * annotations classified, and costs nothing per event. */
tpa_windows tpa_compiling_windows(tpa_arena *arena, const tpa_linked *linked);

/* The compiler's own phases are no fake ops: their time is what compiling takes. */
static inline bool tpa_is_fake_op(const tpa_linked *linked, const tpa_windows *compiling, uint32_t track,
                                  const tpa_span *op)
{
    return compiling->count && tpa_window_at(compiling, track, op->start) &&
           !tpa_has_trait(linked, TPA_OF_OP, op->name, TPA_IS_START_UP);
}

#endif
