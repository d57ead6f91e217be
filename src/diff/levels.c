#include "levels.h"

#include "tpa/base/sort.h"

#include <math.h>

/* A level takes two points to set. A change takes three to confirm, or all that remain: two slow nights in a
 * row are common on a shared machine. */
enum { FEWEST_IN_LEVEL = 2, CONFIRMING_POINTS = 3 };
/* Points behind a level. Its first ones are taken, so that a slow drift leaves it in the end. */
enum { MOST_IN_LEVEL = 25 };
/* Deviations: what each confirming point must pass, and what their median or a lone point must. Chance
 * hardly ever does both. */
static const double each_beyond = 2, middle_beyond = 3.5;
/* Nobody acts on less, however steady the machine. */
static const double least_change = 0.01;

static int faster_first(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(((const tpa_point *)a)->time, ((const tpa_point *)b)->time);
}

static tpa_point *sorted(tpa_arena *arena, const tpa_point *points, size_t count)
{
    tpa_point *copy = TPA_NEW(arena, tpa_point, count);
    memcpy(copy, points, count * sizeof *copy);
    tpa_sort(copy, count, sizeof *copy, faster_first, NULL);
    return copy;
}

tpa_point tpa_median_point(tpa_arena *arena, const tpa_point *points, size_t count)
{
    return sorted(arena, points, count)[count / 2];
}

double tpa_noise_of(tpa_arena *arena, const tpa_series *series)
{
    const double median_difference = 0.954; /* of two normal values, in deviations */
    size_t count = series->points.count - 1;
    if (series->points.count < 2)
        return NAN;
    tpa_point *differences = TPA_NEW(arena, tpa_point, count);
    for (size_t i = 0; i < count; i++)
        differences[i].time = fabs(log(series->points.items[i + 1].time / series->points.items[i].time));
    return tpa_median_point(arena, differences, count).time / median_difference;
}

/* Few points may understate their noise, so it is widened much as Student's t is. */
static double margin(const tpa_series *series, double noise, double deviations)
{
    const double widening = 4;
    return deviations * noise * (1 + widening / (double)series->points.count);
}

bool tpa_stands_out(const tpa_series *series, double noise, double level, double time)
{
    return fabs(log(time / level)) > fmax(least_change, margin(series, noise, middle_beyond));
}

static size_t at_most(size_t count, size_t most)
{
    return count < most ? count : most;
}

/* Whether the points from `at` on have left the level that began at `start`. */
static bool begins_level(const tpa_series *series, double noise, size_t start, size_t at)
{
    tpa_arena *arena = tpa_arena_new();
    const tpa_point *points = series->points.items;
    size_t old_count = at_most(at - start, MOST_IN_LEVEL),
           new_count = at_most(series->points.count - at, CONFIRMING_POINTS);
    const tpa_point *old = sorted(arena, points + start, old_count),
                    *new = sorted(arena, points + at, new_count);
    /* Of two middle points, each level's nearer one counts. */
    bool rises = new[0].time > old[old_count / 2].time;
    double from = old[(old_count - !rises) / 2].time, to = new[(new_count - rises) / 2].time;
    double nearest = rises ? log(new[0].time / from) : log(from / new[new_count - 1].time);
    tpa_arena_free(arena);
    return nearest > margin(series, noise, each_beyond) && tpa_stands_out(series, noise, from, to) &&
           fabs(log(points[at].time / to)) < fabs(log(points[at].time / from));
}

tpa_level_changes tpa_find_level_changes(tpa_arena *arena, const tpa_series *series)
{
    const tpa_point *points = series->points.items;
    double noise = tpa_noise_of(arena, series);
    tpa_indices starts = {0};
    TPA_PUSH(arena, starts, 0);
    for (uint32_t at = 0; at + FEWEST_IN_LEVEL <= series->points.count; at++)
        if (at >= TPA_LAST(starts) + FEWEST_IN_LEVEL && begins_level(series, noise, TPA_LAST(starts), at))
            TPA_PUSH(arena, starts, at);
    TPA_PUSH(arena, starts, (uint32_t)series->points.count);

    /* Whole levels are known better than three points were, and may turn out to be one. */
    tpa_level_changes changes = {0};
    for (size_t i = 1; i + 1 < starts.count; i++) {
        size_t at = starts.items[i], start = changes.count ? TPA_LAST(changes).at : 0;
        tpa_point before = tpa_median_point(arena, points + start, at - start);
        tpa_point after =
            tpa_median_point(arena, points + at, at_most(starts.items[i + 1] - at, MOST_IN_LEVEL));
        if (fabs(log(after.time / before.time)) > fmax(least_change, margin(series, noise, each_beyond)))
            TPA_PUSH(arena, changes, (tpa_level_change){at, before, after});
    }
    return changes;
}
