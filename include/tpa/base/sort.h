/* Ordering and simple statistics. */
#ifndef TPA_SORT_H
#define TPA_SORT_H

#include "tpa/base/arena.h"

#include <string.h>

/* memcpy for a size that the compiler does not know, without a call for the commonest small ones. */
static inline void tpa_copy_item(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else
        memcpy(to, from, size);
}

typedef int tpa_compare(const void *a, const void *b, const void *context);

/* Stable, and close to one pass on nearly ordered items, which is how traces arrive. */
void tpa_sort(void *items, size_t count, size_t size, tpa_compare *compare, const void *context);
#define TPA_SORT(vec, compare, context) \
    tpa_sort((vec).items, (vec).count, sizeof(__typeof__(*(vec).items)), compare, context)
/* Sorts neighbouring runs, each of which is in order and not empty. `bounds` has their starts, then the end.
 */
void tpa_merge_runs(char *const *bounds, size_t run_count, size_t size, tpa_compare *compare,
                    const void *context);
#define TPA_REVERSE(vec) \
    for (size_t low_ = 0, high_ = (vec).count; low_ + 1 < high_; low_++, high_--) { \
        __typeof__(*(vec).items) held_ = (vec).items[low_]; \
        (vec).items[low_] = (vec).items[high_ - 1]; \
        (vec).items[high_ - 1] = held_; \
    }

#define TPA_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Orders any struct whose first member is an int64_t. */
int tpa_by_leading_integer(const void *a, const void *b, const void *context);
/* Orders `const char *` items, with numbers by value: rank2 before rank10. */
int tpa_by_natural_text(const void *a, const void *b, const void *context);
/* The first item, in an array ordered by tpa_by_leading_integer, whose integer is above `value`. */
size_t tpa_first_above(const void *items, size_t count, size_t size, int64_t value);
#define TPA_FIRST_ABOVE(vec, value) tpa_first_above((vec).items, (vec).count, sizeof(*(vec).items), value)

/* Reorders the values. 0 when there are none. */
int64_t tpa_median(int64_t *values, size_t count);

/* Running statistics by Welford's method; all zeroes is empty. */
typedef struct {
    int64_t count, sum, min, max;
    double mean, squares;
} tpa_moments;

void tpa_moments_add(tpa_moments *moments, int64_t value);
/* The sample deviation; NAN under two values. */
double tpa_moments_deviation(const tpa_moments *moments);

static inline int64_t tpa_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tpa_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
