#include "tpa/schedule/busy.h"

#include "tpa/base/sort.h"

/* What the events before a block add up to. */
typedef struct tpa_busy_block {
    int64_t start; /* of its first event */
    int64_t reach, busy;
} block;

static void add_event(block *sum, const tpa_span *event)
{
    sum->busy += tpa_max(0, event->end - tpa_max(event->start, sum->reach));
    sum->reach = tpa_max(sum->reach, event->end);
}

tpa_busy_index tpa_index_busy(tpa_arena *arena, tpa_work_list work)
{
    tpa_busy_index index = {work};
    block sum = {.reach = INT64_MIN};
    for (size_t i = 0; i < work.count; i++) {
        const tpa_span *event = &work.items[i]->event->span;
        if (i % TPA_SPANS_PER_BLOCK == 0)
            TPA_PUSH(arena, index.blocks, (block){event->start, sum.reach, sum.busy});
        add_event(&sum, event);
    }
    return index;
}

int64_t tpa_busy_until(const tpa_busy_index *index, int64_t time)
{
    size_t begun = TPA_FIRST_ABOVE(index->blocks, time);
    if (!begun)
        return 0;
    block sum = index->blocks.items[begun - 1];
    for (size_t i = (begun - 1) * TPA_SPANS_PER_BLOCK;
         i < index->work.count && index->work.items[i]->event->span.start <= time; i++)
        add_event(&sum, &index->work.items[i]->event->span);
    /* The event that reaches furthest has begun, so nothing after `time` is idle until it ends. */
    return sum.busy - tpa_max(0, sum.reach - time);
}
