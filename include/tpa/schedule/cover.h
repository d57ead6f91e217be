/* A set of times, with how much of any stretch it covers. */
#ifndef TPA_SCHEDULE_COVER_H
#define TPA_SCHEDULE_COVER_H

#include "tpa/base/arena.h"
#include "tpa/base/sort.h"

typedef struct {
    int64_t start, end;
    int64_t before; /* the length of the stretches before it */
} tpa_stretch;

/* Disjoint, in time order. All zeroes is an empty one. */
typedef TPA_VEC(tpa_stretch) tpa_cover;

/* Later than any event, with room to subtract a start from it. */
#define TPA_END_OF_TIME (INT64_MAX / 2)

/* Stretches must arrive in start order, and may overlap. */
void tpa_cover_add(tpa_arena *arena, tpa_cover *cover, int64_t start, int64_t end);

/* For many questions about nearby times, in either order. It keeps the stretch, with the gap after it, that
 * held the last one. */
typedef struct {
    const tpa_cover *cover;
    tpa_stretch held;
    int64_t until; /* the next stretch's start */
    size_t next;
} tpa_cover_reader;

static inline tpa_cover_reader tpa_read_cover(const tpa_cover *cover)
{
    return (tpa_cover_reader){cover};
}

/* Makes it hold that time. */
void tpa_seek_cover(tpa_cover_reader *reader, int64_t time);

static inline int64_t tpa_covered_until(tpa_cover_reader *reader, int64_t time)
{
    if (time < reader->held.start || time >= reader->until)
        tpa_seek_cover(reader, time);
    return reader->held.before + tpa_min(time, reader->held.end) - reader->held.start;
}

static inline int64_t tpa_covered_next(tpa_cover_reader *reader, int64_t start, int64_t end)
{
    int64_t before = tpa_covered_until(reader, start);
    return start < end ? tpa_covered_until(reader, end) - before : 0;
}

/* The same for a single question. Most covers are empty, or end with the start-up. */
static inline int64_t tpa_covered(const tpa_cover *cover, int64_t start, int64_t end)
{
    if (!cover->count || start >= TPA_LAST(*cover).end)
        return 0;
    tpa_cover_reader reader = tpa_read_cover(cover);
    return tpa_covered_next(&reader, start, end);
}

bool tpa_covers(const tpa_cover *cover, int64_t time);
tpa_cover tpa_cover_union(tpa_arena *arena, const tpa_cover *a, const tpa_cover *b);
/* What of `cover` is inside `frame`. */
tpa_cover tpa_cover_within(tpa_arena *arena, const tpa_cover *cover, const tpa_cover *frame);
/* What of `cover` is between the two times, after one stretch that is as long as all before them together. */
tpa_cover tpa_cover_from(tpa_arena *arena, const tpa_cover *cover, int64_t start, int64_t end);
/* What of `cover` is outside `hole`. */
tpa_cover tpa_cover_without(tpa_arena *arena, const tpa_cover *cover, const tpa_cover *hole);
/* The same in place of `cover`, whose stretches it frees. */
void tpa_cover_remove(tpa_arena *arena, tpa_cover *cover, const tpa_cover *hole);

#endif
