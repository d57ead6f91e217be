/* Runs of elementwise and norm kernels that could be one kernel. */
#ifndef TPA_ANALYSIS_FUSABLE_H
#define TPA_ANALYSIS_FUSABLE_H

#include "tpa/link/link.h"

/* The length of the run that starts with this event; 0 when none does. Skip a run before asking again. */
size_t tpa_fusable_run_at(const tpa_linked *linked, const tpa_work *first);
/* What such a run would take once fused: at least its longest kernel. */
int64_t tpa_fused_time(const tpa_linked *linked, const tpa_work *first, size_t length);

#endif
