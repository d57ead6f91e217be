#include "tpa/base/sort.h"

#include "tpa/base/search.h"

#include <math.h>
#include <string.h>

typedef struct {
    size_t size;
    tpa_compare *compare;
    const void *context;
    tpa_arena *arena;
    TPA_VEC(char) spare;
} sorter;

/* Merges two neighbouring ordered runs, leaving alone the ends that are already in place. */
static void merge(sorter *s, char *left, char *right, const char *end)
{
    size_t size = s->size, low = 0, high = (size_t)(right - left) / size;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (s->compare(left + middle * size, right, s->context) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    char *out = left + low * size;
    size_t bytes = (size_t)(right - out);
    if (!bytes)
        return;
    TPA_RESERVE(s->arena, s->spare, bytes);
    const char *held = memcpy(s->spare.items, out, bytes), *held_end = held + bytes;
    for (; held < held_end && right < end; out += size) {
        if (s->compare(held, right, s->context) <= 0) {
            tpa_copy_item(out, held, size);
            held += size;
        } else {
            tpa_copy_item(out, right, size);
            right += size;
        }
    }
    memcpy(out, held, (size_t)(held_end - held));
}

void tpa_merge_runs(char *const *bounds, size_t run_count, size_t size, tpa_compare *compare,
                    const void *context)
{
    sorter s = {size, compare, context, tpa_arena_new(), {0}};
    for (size_t width = 1; width < run_count; width *= 2)
        for (size_t i = 0; i + width < run_count; i += 2 * width)
            merge(&s, bounds[i], bounds[i + width],
                  bounds[i + 2 * width < run_count ? i + 2 * width : run_count]);
    tpa_arena_free(s.arena);
}

void tpa_sort(void *items, size_t count, size_t size, tpa_compare *compare, const void *context)
{
    if (count < 2)
        return;
    tpa_arena *arena = tpa_arena_new();
    TPA_VEC(char *) bounds = {0};
    char *end = (char *)items + count * size;
    TPA_PUSH(arena, bounds, items);
    for (char *at = (char *)items + size; at < end; at += size)
        if (compare(at - size, at, context) > 0)
            TPA_PUSH(arena, bounds, at);
    TPA_PUSH(arena, bounds, end);
    if (bounds.count > 2)
        tpa_merge_runs(bounds.items, bounds.count - 1, size, compare, context);
    tpa_arena_free(arena);
}

int tpa_by_leading_integer(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

int tpa_by_natural_text(const void *a, const void *b, const void *context)
{
    (void)context;
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

_Thread_local size_t tpa_search_places[1 << TPA_SEARCH_PLACE_BITS];

static bool is_at_most(const void *item, const void *value)
{
    return *(const int64_t *)item <= *(const int64_t *)value;
}

size_t tpa_first_above(const void *items, size_t count, size_t size, int64_t value)
{
    return tpa_count_preceding(items, count, size, is_at_most, &value);
}

/* Quickselect. Afterwards nothing before values[wanted] is larger than it. */
static void select_nth(int64_t *values, ptrdiff_t count, ptrdiff_t wanted)
{
    uint64_t seed = 1;
    for (ptrdiff_t low = 0, high = count - 1; low < high;) {
        seed = seed * 6364136223846793005U + 1;
        int64_t pivot = values[low + (ptrdiff_t)((seed >> 33) % (uint64_t)(high - low + 1))];
        ptrdiff_t i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i <= j) {
                int64_t held = values[i];
                values[i++] = values[j];
                values[j--] = held;
            }
        }
        if (wanted <= j)
            high = j;
        else if (wanted >= i)
            low = i;
        else
            return;
    }
}

int64_t tpa_median(int64_t *values, size_t count)
{
    if (!count)
        return 0;
    select_nth(values, (ptrdiff_t)count, (ptrdiff_t)count / 2);
    int64_t upper = values[count / 2], lower = count % 2 ? upper : values[0];
    for (size_t i = 0; i < count / 2; i++)
        lower = tpa_max(lower, values[i]);
    return lower + (upper - lower) / 2;
}

void tpa_moments_add(tpa_moments *moments, int64_t value)
{
    moments->min = moments->count ? tpa_min(moments->min, value) : value;
    moments->max = moments->count ? tpa_max(moments->max, value) : value;
    moments->count++;
    moments->sum += value;
    double step = (double)value - moments->mean;
    moments->mean += step / (double)moments->count;
    moments->squares += step * ((double)value - moments->mean);
}

double tpa_moments_deviation(const tpa_moments *moments)
{
    return moments->count < 2 ? NAN : sqrt(moments->squares / (double)(moments->count - 1));
}
