/* What the host did while a device stood idle. */
#ifndef TPA_ANALYSIS_GAP_ACTIVITY_H
#define TPA_ANALYSIS_GAP_ACTIVITY_H

#include "tpa/analysis/analysis.h"

/* The host's threads at one moment. It only moves forward: ask for gaps in the order of their middles. */
typedef struct tpa_host_view tpa_host_view;

tpa_host_view *tpa_host_view_new(tpa_job *job);

static inline int64_t tpa_middle_of(tpa_period gap)
{
    return gap.start + (gap.end - gap.start) / 2;
}

/* Fills host_activity, on_other_thread, annotation, source and module. `launch` is of the event that ended
 * the gap. */
void tpa_put_activity(tpa_host_view *host, tpa_row row, tpa_period gap, const tpa_linked_call *launch,
                      bool is_pause);
/* Whether the launching thread spent the gap in a runtime call, or in the op that then launches. */
bool tpa_is_in_library(tpa_host_view *host, tpa_period gap, const tpa_linked_call *launch);

#endif
