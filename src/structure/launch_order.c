#include "launch_order.h"

#include "tpa/base/parallel_sort.h"

tpa_launch_order tpa_order_by_launch(tpa_arena *arena, const tpa_linked *linked,
                                     const tpa_linked_device *device)
{
    tpa_launch_order order = {0};
    TPA_RESERVE(arena, order, device->work.count);
    int64_t time = INT64_MIN;
    TPA_EACH (item, device->work) {
        const tpa_work *work = *item;
        const tpa_replay *replay = &linked->replays.items[tpa_replay_of(linked, work)];
        time = work->launch ? work->launch->call->span.start : time;
        if (!tpa_replay_of(linked, work))
            TPA_PUSH(arena, order, (tpa_launched){time, (uint32_t)(work - linked->work.items)});
        else if (work == tpa_replayed_work(linked, replay, 0))
            for (uint32_t at = 0; at < replay->count; at++)
                TPA_PUSH(arena, order, (tpa_launched){time, linked->replayed.items[replay->first + at]});
    }
    TPA_PARALLEL_SORT(linked->options->threads, order, tpa_by_leading_integer, NULL);
    return order;
}
