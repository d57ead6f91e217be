/* Changes to a track's lanes that keep their side columns in step. */
#ifndef TPA_TRACE_LANES_H
#define TPA_TRACE_LANES_H

#include "tpa/base/threads.h"
#include "tpa/trace/trace.h"

/* Makes room for `count` more events, and returns the first. Their side values are 0. */
void *tpa_lane_extend(tpa_arena *arena, tpa_track *track, tpa_lane lane, size_t count);
/* Keeps `count` events, from `first` on. */
void tpa_lane_keep(tpa_arena *arena, tpa_track *track, tpa_lane lane, size_t first, size_t count);
/* Overwrites an event with a later one of its lane. */
void tpa_lane_move(tpa_arena *arena, tpa_track *track, tpa_lane lane, size_t to, size_t from);
/* Moves every event of `from` to the end of its lane in `to`. */
void tpa_track_absorb(tpa_arena *arena, tpa_track *to, tpa_track *from);
/* Gives back spare room, and makes each side column as long as its lane, which tpa_lane_sort relies on. */
void tpa_track_fit(tpa_arena *arena, tpa_track *track);
/* Adds the events from `first` up to `end` to the track's `unordered_lanes` and `summed_ns`. */
void tpa_lane_survey(tpa_track *track, tpa_lane lane, size_t first, size_t end);

static inline bool tpa_lane_needs_sorting(const tpa_track *track, tpa_lane lane)
{
    return track->unordered_lanes >> lane & 1;
}

/* Puts a lane in start order. Lanes may be sorted side by side. */
void tpa_lane_sort(tpa_threads *threads, tpa_track *track, tpa_lane lane);

#endif
