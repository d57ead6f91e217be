/* How far the host ran ahead of a stream. */
#include "tpa/base/sort.h"
#include "tpa/schedule/schedule.h"

/* A graph takes one place in the queue. */
static bool is_queued(const tpa_linked *linked, const tpa_work *first, const tpa_work *work)
{
    bool continues_replay = work > first && tpa_share_a_replay(linked, work, work - 1);
    return tpa_is_work_selected(linked, work) && work->launch && !continues_replay;
}

/* A stream's queued events, and the times at which they joined the queue, in order. */
typedef struct {
    const tpa_linked *linked;
    const tpa_work *first, *end;
    const tpa_work *next_launched;
    tpa_integers sorted; /* empty where the events ran in the order of their launches, as nearly always */
    size_t next_sorted;
} arrivals;

static int64_t arrival_of(const tpa_work *work)
{
    return tpa_min(work->launch->call->span.start, work->event->span.start);
}

static void sort_if_overtaken(tpa_arena *arena, arrivals *a)
{
    int64_t latest = INT64_MIN;
    const tpa_work *work = a->first;
    for (; work < a->end; work++) {
        if (!is_queued(a->linked, a->first, work))
            continue;
        if (arrival_of(work) < latest)
            break;
        latest = arrival_of(work);
    }
    if (work == a->end)
        return;
    for (work = a->first; work < a->end; work++)
        if (is_queued(a->linked, a->first, work))
            TPA_PUSH(arena, a->sorted, arrival_of(work));
    TPA_SORT(a->sorted, tpa_by_leading_integer, NULL);
}

/* INT64_MAX after the last. */
static int64_t next_arrival(arrivals *a)
{
    if (a->sorted.count)
        return a->next_sorted < a->sorted.count ? a->sorted.items[a->next_sorted++] : INT64_MAX;
    while (a->next_launched < a->end && !is_queued(a->linked, a->first, a->next_launched))
        a->next_launched++;
    return a->next_launched < a->end ? arrival_of(a->next_launched++) : INT64_MAX;
}

void tpa_walk_queue(const tpa_linked *linked, uint32_t track, tpa_queue_visitor *visit, void *context)
{
    size_t count = linked->trace->tracks.items[track].gpu.count;
    if (!count)
        return;
    const tpa_work *first = &linked->work.items[linked->tracks[track].first_work];
    tpa_arena *scratch = tpa_arena_new();
    arrivals all = {linked, first, first + count, first};
    sort_if_overtaken(scratch, &all);
    int64_t depth = 0, arrival = next_arrival(&all);
    for (const tpa_work *work = first; work < all.end; work++) {
        if (!is_queued(linked, first, work))
            continue;
        for (; arrival <= work->event->span.start; arrival = next_arrival(&all))
            visit(context, (tpa_queue_sample){arrival, ++depth});
        visit(context, (tpa_queue_sample){work->event->span.start, --depth});
    }
    tpa_arena_free(scratch);
}

typedef struct {
    tpa_arena *arena;
    tpa_queue samples;
} sample_list;

static void keep_sample(void *context, tpa_queue_sample sample)
{
    sample_list *list = context;
    TPA_PUSH(list->arena, list->samples, sample);
}

tpa_queue tpa_queue_of(tpa_arena *arena, const tpa_linked *linked, uint32_t track)
{
    sample_list list = {arena};
    tpa_walk_queue(linked, track, keep_sample, &list);
    return list.samples;
}
