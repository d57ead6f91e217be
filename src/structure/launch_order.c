#include "launch_order.h"

#include "tpa/base/parallel_sort.h"

/* What the portions of the device's work up to one have listed. */
typedef struct {
    size_t count;
    const tpa_linked_call *last_launch; /* may be NULL */
} progress;

typedef struct {
    const tpa_linked *linked;
    const tpa_work *const *work;
    progress before[TPA_MOST_PORTIONS + 1];
    tpa_launch_order order;
} lister;

/* A replay's first event stands for all of them. */
static uint32_t entries_for(const tpa_linked *linked, const tpa_work *work)
{
    if (!work->replay)
        return 1;
    const tpa_replay *replay = &linked->replays.items[work->replay];
    return work == tpa_replayed_work(linked, replay, 0) ? replay->count : 0;
}

static void count_entries(void *context, tpa_portion portion)
{
    lister *l = context;
    progress own = {0};
    for (size_t i = portion.first; i < portion.end; i++) {
        own.count += entries_for(l->linked, l->work[i]);
        own.last_launch = l->work[i]->launch ? l->work[i]->launch : own.last_launch;
    }
    l->before[portion.number + 1] = own;
}

static void list_entries(void *context, tpa_portion portion)
{
    const lister *l = context;
    const tpa_linked *linked = l->linked;
    progress at = l->before[portion.number];
    for (size_t i = portion.first; i < portion.end; i++) {
        const tpa_work *work = l->work[i];
        at.last_launch = work->launch ? work->launch : at.last_launch;
        int64_t time = at.last_launch ? at.last_launch->call->span.start : INT64_MIN;
        for (uint32_t nth = 0, count = entries_for(linked, work); nth < count; nth++) {
            const tpa_work *listed =
                work->replay ? tpa_replayed_work(linked, &linked->replays.items[work->replay], nth) : work;
            l->order.items[at.count++] = (tpa_launched){time, (uint32_t)(listed - linked->work.items)};
        }
    }
}

tpa_launch_order tpa_order_by_launch(tpa_arena *arena, const tpa_linked *linked,
                                     const tpa_linked_device *device)
{
    tpa_threads *threads = linked->options->threads;
    lister l = {linked, device->work.items};
    size_t portions = tpa_parallel_portions(threads, device->work.count, count_entries, &l);
    for (size_t i = 1; i <= portions; i++) {
        l.before[i].count += l.before[i - 1].count;
        if (!l.before[i].last_launch)
            l.before[i].last_launch = l.before[i - 1].last_launch;
    }
    l.order.count = l.before[portions].count;
    TPA_RESERVE(arena, l.order, l.order.count);
    tpa_parallel_portions(threads, device->work.count, list_entries, &l);
    TPA_PARALLEL_SORT(threads, l.order, tpa_by_leading_integer, NULL);
    return l.order;
}
