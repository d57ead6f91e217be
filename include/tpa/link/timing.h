/* How far the GPU events' recorded times can be taken at face value. */
#ifndef TPA_LINK_TIMING_H
#define TPA_LINK_TIMING_H

#include "tpa/link/link.h"

/* Both arrays are NULL in the usual trace, where they would say nothing. */
typedef struct tpa_timing {
    int64_t *exclusive;  /* by work */
    bool *is_misordered; /* by call */
    bool has_retimed;    /* any event */
} tpa_timing;

/* Sets linked->timing, which lives in the arena. Needs the work and its launches. */
void tpa_check_timing(tpa_arena *arena, tpa_linked *linked);

/* The part of its duration that no earlier event of its stream covers. Under dependent launch a kernel
 * starts early and waits inside, so this is what it adds to the stream's busy time. */
static inline int64_t tpa_exclusive_time(const tpa_linked *linked, const tpa_work *work)
{
    if (!linked->timing || !linked->timing->exclusive)
        return tpa_work_time(work);
    return linked->timing->exclusive[work - linked->work.items];
}

/* False for all events of a graph replay whose recorder put times on the wrong kernels. The replay's total
 * is right, but no kernel's own time is. */
static inline bool tpa_is_timing_reliable(const tpa_linked *linked, const tpa_work *work)
{
    if (!linked->timing || !linked->timing->is_misordered || !work->launch)
        return true;
    return !linked->timing->is_misordered[work->launch - linked->calls.items];
}

#endif
