/* Finding what was open at a time: one pass over sorted spans, at any depth of nesting. */
#ifndef TPA_LINK_CURSOR_H
#define TPA_LINK_CURSOR_H

#include "tpa/link/link.h"

typedef struct {
    const tpa_span *span;
    uint32_t memo; /* free for the cursor's user; starts at 0 */
} tpa_open_span;

/* The spans of one lane that are open at a time, outermost first. Time may only move forward. */
typedef struct {
    tpa_arena *arena;
    const char *spans;
    size_t count, size, next;
    const int64_t *block_ends; /* as in tpa_linked_track; may be NULL */
    TPA_VEC(tpa_open_span) open;
} tpa_cursor;

tpa_cursor tpa_cursor_over(tpa_arena *arena, const void *spans, size_t count, size_t size);
#define TPA_CURSOR(arena, vec) tpa_cursor_over(arena, (vec).items, (vec).count, sizeof(*(vec).items))
/* The innermost, or NULL. */
const tpa_span *tpa_cursor_seek(tpa_cursor *cursor, int64_t time);

/* A host thread's stacks. */
typedef struct {
    const tpa_linked *linked;
    tpa_cursor ops, frames, modules;
} tpa_stacks;

tpa_stacks tpa_stacks_of(tpa_arena *arena, const tpa_linked *linked, uint32_t track);
/* Moves every cursor. The place has no op: that is the top of `ops`. */
tpa_place tpa_stacks_seek(tpa_stacks *stacks, int64_t time);

#endif
