#include "tpa/schedule/idle.h"

#include "tpa/base/sort.h"

typedef enum { UNSEEN, OF_PROFILER, OF_START_UP, OF_FULL_QUEUE } overhead_kind;

static overhead_kind kind_of(const tpa_linked *linked, tpa_sparse *kinds, uint32_t name)
{
    uint64_t *kind = tpa_sparse_at(kinds, name);
    if (*kind != UNSEEN)
        return (overhead_kind)*kind;
    *kind = OF_PROFILER;
    if (tpa_trait_of(linked, TPA_OF_OVERHEAD, name, TPA_IS_START_UP).label)
        *kind = OF_START_UP;
    else if (tpa_trait_of(linked, TPA_OF_OVERHEAD, name, TPA_IS_FULL_QUEUE).label)
        *kind = OF_FULL_QUEUE;
    return (overhead_kind)*kind;
}

static tpa_cover cover_overheads(tpa_arena *arena, const tpa_linked *linked, tpa_sparse *kinds,
                                 overhead_kind wanted)
{
    tpa_spans spans = {0};
    TPA_EACH (track, linked->trace->tracks)
        TPA_EACH (overhead, track->overheads)
            if (kind_of(linked, kinds, overhead->name) == wanted)
                TPA_PUSH(arena, spans, *overhead);
    TPA_SORT(spans, tpa_by_leading_integer, NULL);
    tpa_cover cover = {0};
    TPA_EACH (span, spans)
        tpa_cover_add(arena, &cover, span->start, span->end);
    tpa_release(spans.items);
    return cover;
}

static tpa_cover cover_windows(tpa_arena *arena, const tpa_windows *windows, uint32_t owner)
{
    tpa_cover cover = {0};
    const tpa_window *end = tpa_window_before(windows, owner, INT64_MAX), *first = end;
    while (first && first > windows->items && first[-1].owner == owner)
        first--;
    for (; first && first <= end; first++)
        tpa_cover_add(arena, &cover, first->start, first->end);
    return cover;
}

/* From the thread's first op, annotation or call to its last. */
static tpa_span extent_of(const tpa_track *track)
{
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (tpa_lane lane = TPA_LANE_OPS; lane <= TPA_LANE_CALLS; lane++) {
        size_t count = track->lanes[lane].count;
        if (!count)
            continue;
        const char *items = track->lanes[lane].items;
        first = tpa_min(first, ((const tpa_span *)items)->start);
        last = tpa_max(last, ((const tpa_span *)(items + (count - 1) * tpa_lane_size(lane)))->end);
    }
    return (tpa_span){first, last};
}

/* Overhead events name no thread. One did not hold up a thread that went on making calls. */
static tpa_cover those_that_held_up(tpa_arena *arena, const tpa_cover *overheads, const tpa_track *track,
                                    tpa_span extent)
{
    /* The clocks' jitter can put the call that caused one, and the next, inside it. */
    enum { MOST_CALLS_INSIDE = 2 };
    tpa_cover own = {0};
    size_t next = TPA_FIRST_ABOVE(*overheads, extent.start);
    for (next -= next > 0; next < overheads->count && overheads->items[next].start < extent.end; next++) {
        const tpa_stretch *overhead = &overheads->items[next];
        size_t calls =
            TPA_FIRST_ABOVE(track->calls, overhead->end) - TPA_FIRST_ABOVE(track->calls, overhead->start);
        if (calls <= MOST_CALLS_INSIDE)
            tpa_cover_add(arena, &own, overhead->start, overhead->end);
    }
    return own;
}

/* By process: when its autograd threads end, or 0. The thread that calls backward lasts until then. */
static int64_t *find_backward_ends(tpa_arena *arena, const tpa_linked *linked)
{
    int64_t *ends = TPA_NEW(arena, int64_t, linked->trace->tracks.count);
    for (size_t i = 0; i < linked->trace->tracks.count; i++) {
        int64_t *end = &ends[linked->tracks[i].process];
        if (linked->tracks[i].is_autograd)
            *end = tpa_max(*end, extent_of(&linked->trace->tracks.items[i]).end);
    }
    return ends;
}

tpa_idle_index *tpa_index_idle(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_idle_index *index = TPA_NEW(arena, tpa_idle_index, 1);
    tpa_arena *scratch = tpa_arena_new();
    tpa_sparse kinds = tpa_sparse_new(scratch, tpa_pool_count(linked->trace->strings));
    *index = (tpa_idle_index){linked, TPA_NEW(arena, tpa_holdups, linked->trace->tracks.count),
                              cover_overheads(arena, linked, &kinds, OF_FULL_QUEUE)};
    tpa_cover profiler = cover_overheads(scratch, linked, &kinds, OF_PROFILER),
              start_up = cover_windows(scratch, &linked->start_up, 0);
    const int64_t *backward_ends = find_backward_ends(scratch, linked);
    for (size_t i = 0; i < linked->trace->tracks.count; i++) {
        const tpa_track *track = &linked->trace->tracks.items[i];
        tpa_holdups *own = &index->threads[i];
        tpa_span extent = extent_of(track);
        if (track->ops.count && backward_ends[linked->tracks[i].process])
            extent.end = tpa_max(extent.end, backward_ends[linked->tracks[i].process]);
        own->profiler = those_that_held_up(arena, &profiler, track, extent);
        tpa_cover loading_kernels = those_that_held_up(scratch, &start_up, track, extent), loading_data = {0};
        tpa_cover compiling = cover_windows(scratch, &linked->thread_start_up, (uint32_t)i);
        loading_kernels = tpa_cover_union(scratch, &loading_kernels, &compiling);
        own->start_up = tpa_cover_without(arena, &loading_kernels, &own->profiler);
        TPA_EACH (annotation, track->annotations)
            if (tpa_has_trait(linked, TPA_OF_ANNOTATION, annotation->name, TPA_IS_DATA_LOADER))
                tpa_cover_add(scratch, &loading_data, annotation->start, annotation->end);
        loading_data = tpa_cover_without(scratch, &loading_data, &own->profiler);
        own->data_loading = tpa_cover_without(arena, &loading_data, &own->start_up);
    }
    tpa_arena_free(scratch);
    return index;
}

void tpa_split_host_time(const tpa_idle_index *index, uint32_t track, int64_t start, int64_t end,
                         int64_t times[TPA_IDLE_CAUSE_COUNT])
{
    const tpa_holdups *thread = &index->threads[track];
    int64_t profiler = tpa_covered(&thread->profiler, start, end),
            start_up = tpa_covered(&thread->start_up, start, end),
            data_loading = tpa_covered(&thread->data_loading, start, end);
    times[TPA_IDLE_PROFILER] += profiler;
    times[TPA_IDLE_START_UP] += start_up;
    times[TPA_IDLE_DATA_LOADING] += data_loading;
    times[TPA_IDLE_HOST] += end - start - profiler - start_up - data_loading;
}

int64_t tpa_first_holdup(const tpa_holdups *thread)
{
    const tpa_cover *kinds[] = {&thread->profiler, &thread->start_up, &thread->data_loading};
    int64_t first = TPA_END_OF_TIME;
    for (size_t i = 0; i < TPA_COUNT(kinds); i++)
        if (kinds[i]->count)
            first = tpa_min(first, kinds[i]->items[0].start);
    return first;
}

void tpa_remove_holdups(tpa_arena *arena, tpa_cover *times, const tpa_holdups *thread)
{
    tpa_cover_remove(arena, times, &thread->profiler);
    tpa_cover_remove(arena, times, &thread->start_up);
    tpa_cover_remove(arena, times, &thread->data_loading);
}

int64_t tpa_handed_over_at(const tpa_work *work, int64_t since)
{
    if (!work->launch)
        return since;
    const tpa_span *call = &work->launch->call->span;
    int64_t returned = tpa_min(call->end, work->event->span.start);
    /* No copy call takes long to start its copy: then it waits for work that the trace does not show. */
    if (work->launch->kind == TPA_CALL_COPY && returned - tpa_max(since, call->start) > TPA_SHORTEST_STALL)
        returned = call->start;
    return tpa_max(since, returned);
}

void tpa_split_idle(const tpa_idle_index *index, int64_t start, int64_t end, const tpa_work *next,
                    int64_t times[TPA_IDLE_CAUSE_COUNT])
{
    if (!next) {
        times[TPA_IDLE_HOST] += end - start;
        return;
    }
    int64_t handed_over = tpa_handed_over_at(next, start), wait = next->event->span.start - handed_over;
    int64_t host_until = tpa_min(handed_over, end);
    if (host_until > start)
        tpa_split_host_time(index, next->launch->track, start, host_until, times);
    bool is_fresh = next->launch && (handed_over > start || next->launch->call->span.end == start);
    tpa_idle_cause rest = TPA_IDLE_UNEXPLAINED;
    if (is_fresh && wait <= TPA_SHORTEST_STALL)
        rest = TPA_IDLE_LAUNCH_DELAY;
    else if (wait < TPA_LONGEST_KERNEL_GAP)
        rest = TPA_IDLE_KERNEL_GAP;
    times[rest] += end - host_until;
}

const char *tpa_idle_cause_name(tpa_idle_cause cause)
{
    static const char *const names[TPA_IDLE_CAUSE_COUNT] = {
        [TPA_IDLE_HOST] = "host",
        [TPA_IDLE_DATA_LOADING] = "data_loading",
        [TPA_IDLE_PROFILER] = "profiler",
        [TPA_IDLE_START_UP] = "start_up",
        [TPA_IDLE_LAUNCH_DELAY] = "launch_delay",
        [TPA_IDLE_KERNEL_GAP] = "kernel_gap",
        [TPA_IDLE_UNEXPLAINED] = "unexplained_wait",
    };
    return names[cause];
}

const char *tpa_main_idle_cause(const tpa_idle_index *index, int64_t start, int64_t end, const tpa_work *next)
{
    int64_t times[TPA_IDLE_CAUSE_COUNT] = {0};
    tpa_split_idle(index, start, end, next, times);
    tpa_idle_cause most = TPA_IDLE_HOST;
    for (tpa_idle_cause cause = 0; cause < TPA_IDLE_CAUSE_COUNT; cause++)
        if (times[cause] > times[most])
            most = cause;
    return tpa_idle_cause_name(most);
}
