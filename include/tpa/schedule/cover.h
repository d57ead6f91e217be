/* A set of times, with how much of any stretch it covers. */
#ifndef TPA_SCHEDULE_COVER_H
#define TPA_SCHEDULE_COVER_H

#include "tpa/base/arena.h"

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
/* Logarithmic. */
int64_t tpa_covered(const tpa_cover *cover, int64_t start, int64_t end);
bool tpa_covers(const tpa_cover *cover, int64_t time);
tpa_cover tpa_cover_union(tpa_arena *arena, const tpa_cover *a, const tpa_cover *b);
/* What of `cover` is outside `hole`. */
tpa_cover tpa_cover_without(tpa_arena *arena, const tpa_cover *cover, const tpa_cover *hole);

#endif
