/* How far the host ran ahead of a stream. */
#include "tpa/base/sort.h"
#include "tpa/schedule/schedule.h"

/* A graph takes one place in the queue. */
static bool is_queued(const tpa_linked *linked, const tpa_work *first, const tpa_work *work)
{
    bool continues_replay = work > first && tpa_share_a_replay(linked, work, work - 1);
    return tpa_is_work_selected(linked, work) && work->launch && !continues_replay;
}

void tpa_walk_queue(const tpa_linked *linked, uint32_t track, tpa_queue_visitor *visit, void *context)
{
    size_t count = linked->trace->tracks.items[track].gpu.count;
    if (!count)
        return;
    const tpa_work *first = &linked->work.items[linked->tracks[track].first_work];
    tpa_arena *scratch = tpa_arena_new();
    tpa_integers launches = {0};
    TPA_RESERVE(scratch, launches, count);
    for (const tpa_work *work = first; work < first + count; work++)
        if (is_queued(linked, first, work))
            TPA_PUSH(scratch, launches, tpa_min(work->launch->call->span.start, work->event->span.start));
    TPA_SORT(launches, tpa_by_leading_integer, NULL);
    size_t launched = 0;
    int64_t depth = 0;
    for (const tpa_work *work = first; work < first + count; work++) {
        if (!is_queued(linked, first, work))
            continue;
        while (launched < launches.count && launches.items[launched] <= work->event->span.start)
            visit(context, (tpa_queue_sample){launches.items[launched++], ++depth});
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
