/* Two ways to divide work over the thread pool. Neither depends on the number of threads, so no result does.
 */
#ifndef TPA_BASE_PORTIONS_H
#define TPA_BASE_PORTIONS_H

#include "tpa/base/arena.h"
#include "tpa/base/threads.h"

/* Loops over events are bound by memory, which more threads than this do not make faster. */
enum { TPA_MOST_PORTIONS = 16 };
/* Fewer items take about as long as waking a thread does. The sanitizers' builds lower it, so that the tests'
 * small traces are cut too. */
#ifndef TPA_SMALLEST_PORTION
#define TPA_SMALLEST_PORTION 2048
#endif

/* A loop's indices from `first` up to `end`. Portions are numbered from 0, in the loop's order. */
typedef struct {
    size_t number, first, end;
} tpa_portion;

typedef void tpa_portion_task(void *context, tpa_portion portion);

/* Divides the indices below `count` into portions, one at least, and runs the task on each. Returns how many
 * there are. */
size_t tpa_parallel_portions(tpa_threads *threads, size_t count, tpa_portion_task *task, void *context);

/* Frees the largest blocks of an arena that is about to be freed, which takes up to milliseconds for each. */
void tpa_release_large(tpa_threads *threads, tpa_arena *arena);

typedef void tpa_stage(void *context);

/* Runs stages that need nothing of each other. The longest should come first. */
void tpa_side_by_side(tpa_threads *threads, tpa_stage *const *stages, size_t count, void *context);
#define TPA_SIDE_BY_SIDE(threads, context, ...) \
    tpa_side_by_side(threads, (tpa_stage *const[]){__VA_ARGS__}, \
                     TPA_COUNT(((tpa_stage *const[]){__VA_ARGS__})), context)

#endif
