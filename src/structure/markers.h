/* The steps that a trace marks, with what their markers say of them. */
#ifndef TPA_STRUCTURE_MARKERS_H
#define TPA_STRUCTURE_MARKERS_H

#include "tpa/link/stages.h"

/* In no order. A step's number is -1 where its marker has none. */
typedef struct {
    tpa_steps loop, serving;
} tpa_markers;

/* They live in the arena. */
tpa_markers tpa_read_markers(tpa_arena *arena, const tpa_linked *linked, const tpa_spans *notable_frames);

#endif
