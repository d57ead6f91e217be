/* tpa_sort on all threads, for lists with an item per event. The order is the same. */
#ifndef TPA_BASE_PARALLEL_SORT_H
#define TPA_BASE_PARALLEL_SORT_H

#include "tpa/base/sort.h"
#include "tpa/base/threads.h"

/* Unless the items are in order, it holds a copy of them meanwhile. */
void tpa_parallel_sort(tpa_threads *threads, void *items, size_t count, size_t size, tpa_compare *compare,
                       const void *context);
#define TPA_PARALLEL_SORT(threads, vec, compare, context) \
    tpa_parallel_sort(threads, (vec).items, (vec).count, sizeof(__typeof__(*(vec).items)), compare, context)

#endif
