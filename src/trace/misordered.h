/* Giving the kernels of a graph replay their own times back. */
#ifndef TPA_TRACE_MISORDERED_H
#define TPA_TRACE_MISORDERED_H

#include "tpa/trace/trace.h"

/* The GPU events must still be in the file's order, with `went_backwards` set. */
void tpa_repair_misordered(tpa_track *track);

#endif
