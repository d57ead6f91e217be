/* Runs of short elementwise and norm kernels that could be one kernel. */
#ifndef TPA_ANALYSIS_FUSABLE_H
#define TPA_ANALYSIS_FUSABLE_H

#include "tpa/link/link.h"

/* The length of the run that starts with this event; 0 when none does. Skip a run before asking again. */
size_t tpa_fusable_run_at(const tpa_linked *linked, const tpa_work *first);

#endif
