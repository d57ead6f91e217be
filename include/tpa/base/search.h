/* Binary search that starts where the thread's last search of the same array ended. Nearly all lookups come
 * in time order, forwards or backwards, and then take a few comparisons. */
#ifndef TPA_BASE_SEARCH_H
#define TPA_BASE_SEARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Arrays share these by their address. A place is only a guess, so a stale one does no harm. */
enum { TPA_SEARCH_PLACE_BITS = 6 };
extern _Thread_local size_t tpa_search_places[1 << TPA_SEARCH_PLACE_BITS];

typedef bool tpa_precedes(const void *item, const void *key);

/* How many items precede the key. Those that do must stand before all others, or the answer would depend on
 * earlier searches. */
static inline size_t tpa_count_preceding(const void *items, size_t count, size_t size, tpa_precedes *precedes,
                                         const void *key)
{
    enum { STRIDE_GROWTH = 4 }; /* doubling would make a far search twice as long as a plain one */
    const char *bytes = items;
    size_t *place =
        &tpa_search_places[(uintptr_t)items * 0x9E3779B97F4A7C15U >> (64 - TPA_SEARCH_PLACE_BITS)];
    size_t last = *place < count ? *place : count, low = last, high = last, stride = 1;
    if (last < count && precedes(bytes + last * size, key)) {
        for (low++; stride <= count - low && precedes(bytes + (low + stride - 1) * size, key);
             stride *= STRIDE_GROWTH)
            low += stride;
        high = stride <= count - low ? low + stride - 1 : count;
    } else {
        for (; stride <= high && !precedes(bytes + (high - stride) * size, key); stride *= STRIDE_GROWTH)
            high -= stride;
        low = stride <= high ? high - stride + 1 : 0;
    }
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (precedes(bytes + middle * size, key))
            low = middle + 1;
        else
            high = middle;
    }
    return *place = low;
}

#endif
