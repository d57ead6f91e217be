#include "tpa/analysis/busy.h"

#include "tpa/analysis/coverage.h"
#include "tpa/base/sort.h"

typedef struct tpa_busy_block {
    int64_t start;    /* of its first event */
    tpa_union before; /* the events of earlier blocks */
} block;

tpa_busy_index tpa_index_busy(tpa_arena *arena, tpa_work_list work)
{
    tpa_busy_index index = {work};
    tpa_union busy = TPA_EMPTY_UNION;
    for (size_t i = 0; i < work.count; i++) {
        const tpa_span *event = &work.items[i]->event->span;
        if (i % TPA_SPANS_PER_BLOCK == 0)
            TPA_PUSH(arena, index.blocks, (block){event->start, busy});
        tpa_union_add(&busy, event);
    }
    return index;
}

int64_t tpa_busy_until(const tpa_busy_index *index, int64_t time)
{
    size_t begun = TPA_FIRST_ABOVE(index->blocks, time);
    if (!begun)
        return 0;
    tpa_union busy = index->blocks.items[begun - 1].before;
    for (size_t i = (begun - 1) * TPA_SPANS_PER_BLOCK;
         i < index->work.count && index->work.items[i]->event->span.start <= time; i++)
        tpa_union_add(&busy, &index->work.items[i]->event->span);
    /* The event that reaches furthest has begun, so nothing after `time` is idle until it ends. */
    return busy.length - tpa_max(0, busy.reach - time);
}
