/* A sample sort. Each portion is sorted, and cut at the same few values into slices. The slices between two
 * such values make a bucket, which one thread merges. Equal items share a bucket, so they keep their order.
 */
#include "tpa/base/parallel_sort.h"

#include "tpa/base/portions.h"
#include "tpa/base/search.h"

/* With as many samples from each portion as there are buckets, none gets over twice its share. */
enum { BUCKETS = TPA_MOST_PORTIONS, SAMPLES = BUCKETS };

typedef struct {
    char *items, *merged;
    size_t size, portion_count;
    tpa_compare *compare;
    const void *context;
    size_t slices[TPA_MOST_PORTIONS]
                 [BUCKETS + 1];  /* where each starts among the items, then the last's end */
    size_t buckets[BUCKETS + 1]; /* the same among the merged */
} sorter;

static char *item_at(const sorter *s, size_t index)
{
    return s->items + index * s->size;
}

static void sort_portion(void *context, tpa_portion portion)
{
    sorter *s = context;
    s->slices[portion.number][0] = portion.first;
    s->slices[portion.number][BUCKETS] = portion.end;
    tpa_sort(item_at(s, portion.first), portion.end - portion.first, s->size, s->compare, s->context);
}

static bool portions_are_in_order(const sorter *s)
{
    for (size_t i = 1; i < s->portion_count; i++)
        if (s->compare(item_at(s, s->slices[i][0] - 1), item_at(s, s->slices[i][0]), s->context) > 0)
            return false;
    return true;
}

typedef struct {
    const sorter *sorter;
    const char *item;
} sample;

static int by_sampled_item(const void *a, const void *b, const void *context)
{
    const sorter *s = context;
    return s->compare(((const sample *)a)->item, ((const sample *)b)->item, s->context);
}

static bool is_below_sample(const void *item, const void *key)
{
    const sample *cut = key;
    return cut->sorter->compare(item, cut->item, cut->sorter->context) < 0;
}

static void cut_into_slices(sorter *s)
{
    sample samples[TPA_MOST_PORTIONS * SAMPLES];
    size_t count = 0;
    for (size_t portion = 0; portion < s->portion_count; portion++) {
        size_t first = s->slices[portion][0], length = s->slices[portion][BUCKETS] - first;
        for (size_t i = 0; i < SAMPLES; i++)
            samples[count++] = (sample){s, item_at(s, first + length * i / SAMPLES)};
    }
    tpa_sort(samples, count, sizeof *samples, by_sampled_item, s);
    for (size_t portion = 0; portion < s->portion_count; portion++) {
        size_t *slices = s->slices[portion];
        for (size_t i = 1; i < BUCKETS; i++)
            slices[i] =
                slices[0] + tpa_count_preceding(item_at(s, slices[0]), slices[BUCKETS] - slices[0], s->size,
                                                is_below_sample, &samples[count * i / BUCKETS]);
        for (size_t i = 1; i <= BUCKETS; i++)
            s->buckets[i] += slices[i] - slices[0];
    }
}

static void merge_bucket(void *context, size_t bucket)
{
    const sorter *s = context;
    char *bounds[TPA_MOST_PORTIONS + 1] = {s->merged + s->buckets[bucket] * s->size};
    size_t run_count = 0;
    for (size_t portion = 0; portion < s->portion_count; portion++) {
        const size_t *slice = &s->slices[portion][bucket];
        size_t bytes = (slice[1] - slice[0]) * s->size;
        if (!bytes)
            continue;
        memcpy(bounds[run_count], item_at(s, slice[0]), bytes);
        bounds[run_count + 1] = bounds[run_count] + bytes;
        run_count++;
    }
    tpa_merge_runs(bounds, run_count, s->size, s->compare, s->context);
}

static void copy_back(void *context, tpa_portion portion)
{
    const sorter *s = context;
    memcpy(item_at(s, portion.first), s->merged + portion.first * s->size,
           (portion.end - portion.first) * s->size);
}

void tpa_parallel_sort(tpa_threads *threads, void *items, size_t count, size_t size, tpa_compare *compare,
                       const void *context)
{
    if (count < 2)
        return;
    sorter s = {.items = items, .size = size, .compare = compare, .context = context};
    s.portion_count = tpa_parallel_portions(threads, count, sort_portion, &s);
    if (portions_are_in_order(&s))
        return;
    cut_into_slices(&s);
    tpa_arena *scratch = tpa_arena_new();
    s.merged = tpa_resize(scratch, NULL, count, size);
    tpa_parallel(threads, BUCKETS, merge_bucket, &s);
    tpa_parallel_portions(threads, count, copy_back, &s);
    tpa_arena_free(scratch);
}
