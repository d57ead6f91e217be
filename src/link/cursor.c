#include "tpa/link/cursor.h"

tpa_cursor tpa_cursor_over(tpa_arena *arena, const void *spans, size_t count, size_t size)
{
    return (tpa_cursor){.arena = arena, .spans = spans, .count = count, .size = size};
}

/* Passes the blocks, from the one that starts at `next`, in which every span has ended. */
static size_t skip_blocks(const tpa_cursor *cursor, size_t next, int64_t time)
{
    while (next + TPA_SPANS_PER_BLOCK <= cursor->count &&
           cursor->block_ends[next / TPA_SPANS_PER_BLOCK] <= time)
        next += TPA_SPANS_PER_BLOCK;
    return next;
}

const tpa_span *tpa_cursor_seek(tpa_cursor *cursor, int64_t time)
{
    while (cursor->open.count && TPA_LAST(cursor->open).span->end <= time)
        cursor->open.count--;
    size_t next = cursor->next;
    while (next < cursor->count) {
        const tpa_span *span = (const tpa_span *)(cursor->spans + next * cursor->size);
        if (span->start > time)
            break;
        if (span->end > time)
            TPA_PUSH(cursor->arena, cursor->open, (tpa_open_span){span, 0});
        if (++next % TPA_SPANS_PER_BLOCK == 0 && cursor->block_ends)
            next = skip_blocks(cursor, next, time);
    }
    cursor->next = next;
    return cursor->open.count ? TPA_LAST(cursor->open).span : NULL;
}
