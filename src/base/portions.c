#include "tpa/base/portions.h"

typedef struct {
    tpa_portion_task *task;
    void *context;
    size_t item_count, portion_count;
} divided_loop;

static void run_portion(void *context, size_t number)
{
    const divided_loop *loop = context;
    loop->task(loop->context, (tpa_portion){number, loop->item_count * number / loop->portion_count,
                                            loop->item_count * (number + 1) / loop->portion_count});
}

size_t tpa_parallel_portions(tpa_threads *threads, size_t count, tpa_portion_task *task, void *context)
{
    size_t portions = count < TPA_SMALLEST_PORTION ? 1 : count / TPA_SMALLEST_PORTION;
    divided_loop loop = {task, context, count, portions < TPA_MOST_PORTIONS ? portions : TPA_MOST_PORTIONS};
    tpa_parallel(threads, loop.portion_count, run_portion, &loop);
    return loop.portion_count;
}

static void free_block(void *blocks, size_t index)
{
    tpa_arena_free(((tpa_arena **)blocks)[index]);
}

void tpa_release_large(tpa_threads *threads, tpa_arena *arena)
{
    enum { MOST_BLOCKS = 64 }; /* a trace has a few for each busy thread and stream */
    tpa_arena *blocks[MOST_BLOCKS];
    tpa_parallel(threads, tpa_arena_take_large(arena, blocks, MOST_BLOCKS), free_block, blocks);
}

typedef struct {
    tpa_stage *const *stages;
    void *context;
} stage_list;

static void run_stage(void *context, size_t index)
{
    const stage_list *list = context;
    list->stages[index](list->context);
}

void tpa_side_by_side(tpa_threads *threads, tpa_stage *const *stages, size_t count, void *context)
{
    tpa_parallel(threads, count, run_stage, &(stage_list){stages, context});
}
