/* Joining each GPU event to the API call that launched it. */
#ifndef TPA_LINK_CORRELATE_H
#define TPA_LINK_CORRELATE_H

#include "call_numbers.h"
#include "stages.h"

/* Fills the linked calls, and gives the work its launches. */
void tpa_correlate(tpa_linked *linked, const tpa_numbered_calls *calls);

#endif
