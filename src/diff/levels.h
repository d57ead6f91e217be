/* Where a noisy series of times moves to another level, and stays there. */
#ifndef TPA_DIFF_LEVELS_H
#define TPA_DIFF_LEVELS_H

#include "comparison.h"

typedef struct {
    size_t at;               /* the first point of the new level */
    tpa_point before, after; /* the median point of each level */
} tpa_level_change;

typedef TPA_VEC(tpa_level_change) tpa_level_changes;

/* The deviation from point to point, as a share of the time. Outliers and changes of level hardly move it. */
double tpa_noise_of(tpa_arena *arena, const tpa_series *series);
/* Whether one point is further from a level than that noise explains. */
bool tpa_stands_out(const tpa_series *series, double noise, double level, double time);
tpa_level_changes tpa_find_level_changes(tpa_arena *arena, const tpa_series *series);
/* Of an even count, the slower of the middle two. */
tpa_point tpa_median_point(tpa_arena *arena, const tpa_point *points, size_t count);

#endif
