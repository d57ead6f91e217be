/* The two passes of tpa record: a light one with true times, and a detailed one of later steps. */
#ifndef TPA_GRAPHS_PASSES_H
#define TPA_GRAPHS_PASSES_H

#include "tpa/trace/trace.h"

/* Gives the light pass's ops their shapes, and its threads the Python frames and allocations of the detailed
 * pass, moved onto its own clock. No recorded time changes. Both must be of tpa record, and not linked yet.
 */
void tpa_join_passes(tpa_recording *light, const tpa_recording *detailed);

#endif
