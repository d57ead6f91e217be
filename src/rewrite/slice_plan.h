/* Which of one rank's stored events a slice keeps. */
#ifndef TPA_REWRITE_SLICE_PLAN_H
#define TPA_REWRITE_SLICE_PLAN_H

#include "tpa/read/outline.h"
#include "tpa/rewrite/slice.h"

/* The lanes that are planned event by event come first. Other events follow from these. */
enum { TPA_PLANNED_LANES = TPA_LANE_GPU + 1 };
_Static_assert(TPA_LANE_FRAMES < TPA_LANE_GPU && TPA_LANE_OPS < TPA_LANE_GPU &&
                   TPA_LANE_ANNOTATIONS < TPA_LANE_GPU && TPA_LANE_CALLS < TPA_LANE_GPU,
               "every lane of host spans is planned");

typedef struct {
    bool *keeps[TPA_PLANNED_LANES]; /* beside the track's lanes */
    tpa_integers anchors; /* moments, in order, around which spans are kept: launches and the like */
    tpa_integers ends;    /* see tpa_plan_keeps_end */
    bool has_ends;
    bool is_of_host; /* its process has host spans */
} tpa_track_plan;

typedef enum { TPA_NO_KEPT_CALL, TPA_KEPT_CALL, TPA_KEPT_CALL_WITH_FLOW } tpa_kept_call;

typedef struct {
    const tpa_linked *linked; /* NULL for a rank that is left out */
    tpa_time_range range;     /* what was asked for */
    tpa_time_range extent;    /* of the kept ops, calls and GPU events */
    tpa_track_plan *tracks;
    tpa_map correlations; /* of the kept calls that launch or wait, to a tpa_kept_call */
    tpa_bounds correlation_bounds;
    tpa_slice_size size;
} tpa_slice_plan;

tpa_slice_plan tpa_plan_slice(tpa_arena *arena, const tpa_linked *linked, tpa_time_range range);

/* Whether all that the host thread begins at that time is wanted, and not only what is around a launch. */
bool tpa_plan_takes_moment(const tpa_slice_plan *plan, uint32_t track, int64_t time);
/* Whether a kept span ends then. Few files write ends apart, so a track's are gathered on the first call:
 * one thread at a time. */
bool tpa_plan_keeps_end(const tpa_slice_plan *plan, uint32_t track, int64_t time);
/* Whether one of the ordered moments is from `start` and before `end`, or at `start`. */
bool tpa_covers_any(tpa_integers moments, int64_t start, int64_t end);

static inline const tpa_span *tpa_lane_span(const tpa_track *track, tpa_lane lane, size_t index)
{
    return (const tpa_span *)(track->lanes[lane].items + index * tpa_lane_size(lane));
}

#endif
