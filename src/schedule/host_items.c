/* What the host did, in the order in which it goes into the graph. */
#include "builder.h"

#include "tpa/base/parallel_sort.h"

#include <assert.h>

typedef struct {
    const tpa_builder *builder;
    const bool *works; /* by track */
    tpa_host_list *list;
    tpa_host_items calls;
    tpa_span *extents; /* by track: of its calls that launch or wait */
} lister;

static void list_item(tpa_arena *arena, tpa_host_items *items, size_t index, tpa_host_item_kind kind)
{
    enum { INDEX_MASK = (1U << 30) - 1, KIND_MASK = 3 };
    assert(index <= INDEX_MASK);
    TPA_PUSH(arena, *items, (tpa_host_item){index & INDEX_MASK, kind & KIND_MASK});
}

/* A thread that only polls or waits holds nothing up. */
static bool *find_working_threads(tpa_arena *arena, const tpa_builder *b)
{
    const tpa_linked *linked = b->linked;
    bool *works = TPA_NEW(arena, bool, linked->trace->tracks.count);
    for (uint32_t i = 0; i < linked->trace->tracks.count; i++)
        if (linked->tracks[i].launches)
            works[i] = works[b->schedule->leader[i]] = true;
    TPA_EACH (window, linked->step_windows)
        works[window->track] = true;
    TPA_EACH (window, linked->serving_windows)
        works[window->track] = true;
    TPA_EACH (window, linked->selected.windows)
        works[window->track] = true;
    return works;
}

static bool is_poll(const tpa_linked_call *call)
{
    return call->kind == TPA_CALL_QUERY && !call->has_work;
}

static void widen(tpa_span *extent, const tpa_span *span)
{
    extent->start = tpa_min(extent->start, span->start);
    extent->end = tpa_max(extent->end, span->end);
}

static const tpa_span no_extent = {INT64_MAX, INT64_MIN};

static void list_thread(lister *l, uint32_t track)
{
    const tpa_linked *linked = l->builder->linked;
    const tpa_linked_call *calls = linked->calls.items;
    size_t first = linked->tracks[track].first_call;
    l->extents[track] = no_extent;
    for (size_t i = first; i < first + linked->tracks[track].call_count; i++) {
        const tpa_linked_call *call = &calls[i];
        if (l->works[track] && is_poll(call)) {
            bool is_spin = false;
            uint32_t count = tpa_count_polls(l->builder, call, &is_spin);
            if (is_spin)
                list_item(l->list->arena, &l->calls, i, TPA_ITEM_BUSY_WAIT);
            i += count - 1;
        } else if (l->works[track] && (call->has_work || call->kind >= TPA_CALL_DEVICE_SYNC)) {
            widen(&l->extents[track], &call->call->span);
            list_item(l->list->arena, &l->calls, i, TPA_ITEM_CALL);
        }
        if (call->kind == TPA_CALL_STREAM_SYNC || call->kind == TPA_CALL_DEVICE_SYNC)
            list_item(l->list->arena, &l->calls, i, TPA_ITEM_SYNC_END);
    }
}

static void mark_span(tpa_host_list *list, uint32_t track, int64_t start, int64_t end, tpa_interval *interval)
{
    TPA_PUSH(list->interval_arena, interval->ends, 0);
    TPA_PUSH(list->arena, list->marks, (tpa_mark){start, track, &interval->start});
    TPA_PUSH(list->arena, list->marks, (tpa_mark){end, track, interval->ends.items});
}

static tpa_interval *mark_steps(tpa_host_list *list, const tpa_steps *steps)
{
    tpa_interval *intervals = TPA_NEW(list->interval_arena, tpa_interval, steps->count);
    for (size_t i = 1; i < steps->count; i++) {
        const tpa_step *step = &steps->items[i];
        if (step->source != TPA_BY_KERNELS)
            mark_span(list, step->track, step->span.start, step->span.end, &intervals[i]);
    }
    return intervals;
}

static void widen_by_spans(const tpa_linked *linked, uint32_t index, tpa_span *extent)
{
    const tpa_track *track = &linked->trace->tracks.items[index];
    if (track->ops.count)
        widen(extent, &track->ops.items[0].span);
    size_t block_count = track->ops.count / TPA_SPANS_PER_BLOCK;
    for (size_t i = 0; i < block_count; i++)
        extent->end = tpa_max(extent->end, linked->tracks[index].block_ends[TPA_LANE_OPS][i]);
    for (size_t i = block_count * TPA_SPANS_PER_BLOCK; i < track->ops.count; i++)
        widen(extent, &track->ops.items[i].span);
    TPA_EACH (annotation, track->annotations)
        widen(extent, annotation);
}

static void list_marks(const lister *l)
{
    const tpa_linked *linked = l->builder->linked;
    tpa_host_list *list = l->list;
    list->spans =
        TPA_NEW(list->arena, tpa_interval, linked->trace->tracks.count + linked->selected.windows.count);
    for (uint32_t i = 0; !linked->selected.windows.count && i < linked->trace->tracks.count; i++) {
        if (!l->works[i])
            continue;
        tpa_span extent = l->extents[i];
        widen_by_spans(linked, i, &extent);
        if (extent.start <= extent.end)
            mark_span(list, i, extent.start, extent.end, &list->spans[list->span_count++]);
    }
    TPA_EACH (window, linked->selected.windows)
        if (!linked->trace->tracks.items[window->track].gpu.count)
            mark_span(list, window->track, window->start, window->end, &list->spans[list->span_count++]);
    l->builder->schedule->steps = mark_steps(list, &linked->steps);
    l->builder->schedule->serving_steps = mark_steps(list, &linked->serving_steps);
}

static int64_t time_of(const lister *l, tpa_host_item item)
{
    if (item.kind == TPA_ITEM_MARK)
        return l->list->marks.items[item.index].time;
    const tpa_span *call = &l->builder->linked->calls.items[item.index].call->span;
    return item.kind == TPA_ITEM_SYNC_END ? call->end : call->start;
}

/* At one time, marks come first and the ends of syncs last. */
static int precedence_of(tpa_host_item item)
{
    return (item.kind == TPA_ITEM_SYNC_END) - (item.kind == TPA_ITEM_MARK);
}

static int in_issue_order(const void *a, const void *b, const void *context)
{
    tpa_host_item x = *(const tpa_host_item *)a, y = *(const tpa_host_item *)b;
    int64_t x_time = time_of(context, x), y_time = time_of(context, y);
    return x_time != y_time ? TPA_ORDER(x_time, y_time) : precedence_of(x) - precedence_of(y);
}

static int64_t first_moment(const lister *l)
{
    int64_t first = INT64_MAX;
    TPA_EACH (track, l->builder->linked->trace->tracks)
        if (track->gpu.count)
            first = tpa_min(first, track->gpu.items[0].span.start);
    TPA_EACH (item, l->list->items)
        if (item->kind != TPA_ITEM_SYNC_END)
            return tpa_min(first, time_of(l, *item));
    return first;
}

void tpa_list_host(const tpa_builder *b, tpa_host_list *list)
{
    tpa_threads *threads = b->linked->options->threads;
    size_t track_count = b->linked->trace->tracks.count;
    lister l = {b, find_working_threads(list->arena, b), list,
                .extents = TPA_NEW(list->arena, tpa_span, track_count)};
    for (uint32_t track = 0; track < track_count; track++)
        list_thread(&l, track);
    list_marks(&l);
    TPA_RESERVE(list->arena, list->items, list->marks.count + l.calls.count);
    for (size_t i = 0; i < list->marks.count; i++)
        list_item(list->arena, &list->items, i, TPA_ITEM_MARK);
    TPA_APPEND(list->arena, list->items, l.calls);
    tpa_release(l.calls.items);
    TPA_PARALLEL_SORT(threads, list->items, in_issue_order, &l);
    list->origin = first_moment(&l);
}
