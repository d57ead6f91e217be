/* Loops over one lane of all tracks, on all threads. */
#ifndef TPA_LINK_LANES_H
#define TPA_LINK_LANES_H

#include "tpa/base/portions.h"
#include "tpa/link/link.h"

/* A portion's events on one track. `first` is a multiple of TPA_SPANS_PER_BLOCK. */
typedef struct {
    size_t portion;
    uint32_t track;
    size_t first, end;
} tpa_lane_piece;

typedef void tpa_lane_task(void *context, tpa_lane_piece piece);

/* A portion's pieces run on one thread, in the order of their tracks. None is empty. */
void tpa_parallel_lane(const tpa_linked *linked, tpa_lane lane, tpa_lane_task *task, void *context);

/* A track's ops or calls that start inside no earlier such. Ops that only mark a stretch are passed over. */
typedef struct {
    const tpa_linked *linked;
    tpa_lane lane;
    const tpa_span *all;
    size_t next, end;
    int64_t reach;
} tpa_outermost;

tpa_outermost tpa_outermost_of(const tpa_linked *linked, tpa_lane lane, uint32_t track);
/* NULL after the last. */
const tpa_span *tpa_next_outermost(tpa_outermost *spans);

#endif
