/* Joining each GPU event to the API call that launched it. */
#ifndef TPA_LINK_CORRELATE_H
#define TPA_LINK_CORRELATE_H

#include "tpa/link/call_numbers.h"
#include "tpa/link/stages.h"

/* Fills the linked calls, and gives the work its launches. */
void tpa_correlate(tpa_linked *linked, const tpa_numbered_calls *calls);

/* What the trace says of the device; NULL for nothing. */
const tpa_fingerprint *tpa_fingerprint_of(const tpa_trace *trace, int64_t id);

#endif
