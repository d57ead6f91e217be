/* One pass along a host thread, which tells where the host stood at each moment. */
#ifndef TPA_LINK_SWEEP_H
#define TPA_LINK_SWEEP_H

#include "tpa/link/stages.h"

/* Where each forward op stood, by what its backward node knows of it. */
typedef struct {
    TPA_VEC(tpa_place) places;
    tpa_map by_flow, by_sequence; /* to a place's index plus one */
} tpa_origins;

/* What the sweeps of one trace share. Only `stack_sources` changes while they run. */
typedef struct {
    tpa_linked *linked;
    const tpa_spans *backward_roots; /* by track */
    tpa_origins origins;
    pthread_mutex_t lock;  /* guards the map below, and additions to the pool */
    tpa_map stack_sources; /* from an op's "Call stack" to its source plus one */
} tpa_placer;

typedef struct {
    tpa_placer *placer;
    uint32_t track;
    tpa_stacks stacks;
    tpa_cursor roots;
} tpa_sweep;

/* Fills the placer's origins. */
void tpa_find_origins(tpa_arena *arena, tpa_placer *placer);
tpa_sweep tpa_sweep_of(tpa_arena *arena, tpa_placer *placer, uint32_t track);
/* Time may only move forward. The place has no op: that is the top of `stacks.ops`. */
tpa_place tpa_sweep_to(tpa_sweep *sweep, int64_t time, bool *is_backward);

#endif
