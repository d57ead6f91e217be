/* Giving the kernels of a graph replay their own times back. */
#ifndef TPA_TRACE_MISORDERED_H
#define TPA_TRACE_MISORDERED_H

#include "tpa/trace/trace.h"

/* Sets the timing states of a track's GPU events, which must still be in the file's order. Returns whether
 * any of them went backwards. `arena` is the recording's. */
bool tpa_repair_misordered(tpa_arena *arena, tpa_track *track);

#endif
