#include "levels.h"

#include "tpa/base/sort.h"

#include <math.h>

/* Two slow nights in a row are common on a shared machine, so a level has three points. The first and the
 * last may have two, as nothing shows that they would not have lasted. */
enum { SHORTEST_LEVEL = 3, SHORTEST_OUTER_LEVEL = 2 };
/* The search takes the square of this for each point. A longer level is found in pieces, which are joined. */
enum { LONGEST_LEVEL = 400 };
/* Deviations from which a point is an outlier. Further out it costs its level no more. */
static const double outlying = 3.5;
/* What one more level must save, in squared deviations. Chance hardly ever saves that, and neither does one
 * outlier; two at an end do, and three in the middle pay for both their changes. */
static const double level_price = 16;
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

/* The noise that points are judged by. Few points may understate it, so it is widened much as Student's t is.
 */
static double deviation_of(const tpa_series *series, double noise)
{
    const double widening = 4;
    return fmax(noise * (1 + widening / (double)series->points.count), least_change / outlying);
}

bool tpa_stands_out(const tpa_series *series, double noise, double level, double time)
{
    return fabs(log(time / level)) > outlying * deviation_of(series, noise);
}

/* Adds a value to `count` that are in order, and returns what all cost as one level at their median. */
static double extend_level(double *ordered, size_t count, double value)
{
    size_t at = count++;
    for (; at && ordered[at - 1] > value; at--)
        ordered[at] = ordered[at - 1];
    ordered[at] = value;
    double cost = 0;
    for (size_t i = 0; i < count; i++) {
        double off = ordered[i] - ordered[count / 2];
        cost += fmin(off * off, outlying * outlying);
    }
    return cost;
}

/* The cheapest division into levels, as where each starts and where the last ends. Values are in deviations.
 */
static tpa_indices divide_into_levels(tpa_arena *arena, const double *values, uint32_t count)
{
    double *least_cost = TPA_NEW(arena, double, count + 1), ordered[LONGEST_LEVEL];
    uint32_t *last_start = TPA_NEW(arena, uint32_t, count + 1);
    for (uint32_t end = 1; end <= count; end++) {
        least_cost[end] = INFINITY;
        for (uint32_t length = 1; length <= end && length <= LONGEST_LEVEL; length++) {
            uint32_t start = end - length;
            double cost = least_cost[start] + level_price + extend_level(ordered, length - 1, values[start]);
            if (length < (!start || end == count ? SHORTEST_OUTER_LEVEL : SHORTEST_LEVEL) ||
                cost >= least_cost[end])
                continue;
            least_cost[end] = cost;
            last_start[end] = start;
        }
    }
    tpa_indices bounds = {0};
    TPA_PUSH(arena, bounds, count);
    for (uint32_t end = count; end; end = last_start[end])
        TPA_PUSH(arena, bounds, last_start[end]);
    TPA_REVERSE(bounds);
    return bounds;
}

tpa_level_changes tpa_find_level_changes(tpa_arena *arena, const tpa_series *series)
{
    const tpa_point *points = series->points.items;
    double deviation = deviation_of(series, tpa_noise_of(arena, series));
    double *values = TPA_NEW(arena, double, series->points.count);
    for (size_t i = 0; i < series->points.count; i++)
        values[i] = log(points[i].time) / deviation;
    tpa_indices bounds = divide_into_levels(arena, values, (uint32_t)series->points.count);

    tpa_level_changes changes = {0};
    for (size_t i = 1; i + 1 < bounds.count; i++) {
        size_t at = bounds.items[i], start = changes.count ? TPA_LAST(changes).at : 0,
               end = bounds.items[i + 1];
        tpa_point before = tpa_median_point(arena, points + start, at - start);
        tpa_point after = tpa_median_point(arena, points + at, end - at);
        double error = deviation * sqrt(1 / (double)(at - start) + 1 / (double)(end - at));
        if (fabs(log(after.time / before.time)) > fmax(least_change, outlying * error))
            TPA_PUSH(arena, changes, (tpa_level_change){at, before, after});
    }
    return changes;
}
