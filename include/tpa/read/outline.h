/* What the first reading of a trace learns of each chunk, so that a second one can pass over those that it
 * has no use for: without decoding them, and mostly without inflating them. */
#ifndef TPA_READ_OUTLINE_H
#define TPA_READ_OUTLINE_H

#include "tpa/read/scan.h"

/* Both ends count. */
typedef struct {
    int64_t least, most;
} tpa_bounds;

#define TPA_NO_BOUNDS ((tpa_bounds){INT64_MAX, INT64_MIN})

static inline void tpa_widen(tpa_bounds *bounds, int64_t least, int64_t most)
{
    bounds->least = least < bounds->least ? least : bounds->least;
    bounds->most = most > bounds->most ? most : bounds->most;
}

static inline bool tpa_bounds_meet(tpa_bounds a, tpa_bounds b)
{
    return a.least <= b.most && b.least <= a.most;
}

typedef struct tpa_chunk_outline {
    /* It holds whole, valid events and nothing else. None is metadata or half of a B/E pair, and tpa wrote
     * none of them nor any of their args. */
    bool is_ordinary;
    tpa_bounds times, correlations;
} tpa_chunk_outline;

typedef struct tpa_outline {
    TPA_VEC(tpa_chunk_outline) chunks;
    TPA_VEC(struct tpa_bookmark *) bookmarks; /* places from which inflating can go on, in order */
    tpa_arena *chunk_arena, *bookmark_arena;  /* two, as two threads add at once */
} tpa_outline;

/* An empty one, for a scan to fill. */
tpa_outline *tpa_outline_new(tpa_arena *arena);
void tpa_outline_event(tpa_chunk_outline *chunk, const tpa_record *record);

#endif
