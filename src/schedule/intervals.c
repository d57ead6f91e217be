/* The GPU work that belongs to the selection and to each step. */
#include "builder.h"

static void add_start(const tpa_linked *linked, tpa_bounding_work *bounds, const tpa_work *work)
{
    if (!bounds->first || tpa_effective_start(linked, work) < tpa_effective_start(linked, bounds->first))
        bounds->first = work;
}

/* An event takes the place of those on its stream that ended before it started, as it ends after them in any
 * simulation. So only the events that overlap at the end of a stream remain. */
static void add_end(tpa_arena *arena, const tpa_linked *linked, tpa_bounding_work *bounds, uint32_t index)
{
    enum { MOST_OVERLAPPING = 8 }; /* a stream starts a kernel early by one or two */
    const tpa_work *work = &linked->work.items[index];
    size_t kept = bounds->last.count > MOST_OVERLAPPING ? bounds->last.count - MOST_OVERLAPPING : 0;
    for (size_t i = kept; i < bounds->last.count; i++) {
        const tpa_work *earlier = &linked->work.items[bounds->last.items[i]];
        if (earlier->track != work->track || earlier->event->span.end > work->event->span.start ||
            tpa_work_time(work) <= 0)
            bounds->last.items[kept++] = bounds->last.items[i];
    }
    bounds->last.count = kept;
    TPA_PUSH(arena, bounds->last, index);
}

static void add_to_steps(tpa_arena *arena, const tpa_linked *linked, tpa_launched_work *found, uint32_t index)
{
    const tpa_work *work = &linked->work.items[index];
    uint32_t step = tpa_step_of(linked, work);
    if (step && linked->steps.items[step].source == TPA_BY_KERNELS)
        add_start(linked, &found->steps[step], work);
    if (step)
        add_end(arena, linked, &found->steps[step], index);
    const tpa_window *serving = linked->serving_windows.count ? tpa_serving_window_of(linked, work) : NULL;
    if (serving)
        add_end(arena, linked, &found->serving_steps[serving->item], index);
}

tpa_launched_work tpa_find_launched_work(tpa_arena *arena, const tpa_linked *linked, bool with_steps)
{
    tpa_launched_work found = {0};
    if (with_steps) {
        found.steps = TPA_NEW(arena, tpa_bounding_work, linked->steps.count);
        found.serving_steps = TPA_NEW(arena, tpa_bounding_work, linked->serving_steps.count);
    }
    bool takes_all = !linked->selected.windows.count;
    for (uint32_t i = 0; i < linked->work.count; i++) {
        const tpa_work *work = &linked->work.items[i];
        if (takes_all || tpa_is_event_chosen(linked, &work->event->span, work->launch)) {
            if (!takes_all)
                add_start(linked, &found.selection, work);
            add_end(arena, linked, &found.selection, i);
        }
        if (with_steps)
            add_to_steps(arena, linked, &found, i);
    }
    return found;
}

/* An interval with no host span, as in a trace of kernels alone, starts with its first event. */
static void bound(tpa_builder *b, tpa_interval *interval, const tpa_bounding_work *bounds)
{
    if (!interval->ends.count && bounds->first)
        interval->start = b->schedule->work_start[bounds->first - b->linked->work.items];
    TPA_EACH (last, bounds->last)
        TPA_PUSH(b->arena, interval->ends, tpa_end_node(b, *last));
}

void tpa_add_launched_work(tpa_builder *b, const tpa_launched_work *work)
{
    bound(b, &b->schedule->selection, &work->selection);
    for (size_t i = 0; work->steps && i < b->linked->steps.count; i++)
        bound(b, &b->schedule->steps[i], &work->steps[i]);
    for (size_t i = 0; work->serving_steps && i < b->linked->serving_steps.count; i++)
        bound(b, &b->schedule->serving_steps[i], &work->serving_steps[i]);
}
