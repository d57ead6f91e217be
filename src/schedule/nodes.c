/* Adding edges, and finding the GPU events that have them. */
#include "builder.h"

#include "tpa/base/parallel_sort.h"
#include "tpa/base/search.h"

#include <string.h>

/* A wait with no recorded stream is looked for on the streams that were used last. That keeps its cost
 * constant: of the older ones, only those that are still running count. */
enum { MOST_RECENT_STREAMS = 256, MOST_FINISHED_STREAMS = 32 };

void tpa_add_slack_edges(tpa_builder *b, uint32_t node, size_t binding)
{
    const tpa_candidate *edges = b->candidates.items;
    for (size_t i = 0; i < b->candidates.count; i++) {
        if (i == binding)
            continue;
        int64_t delay =
            tpa_min(edges[i].least_delay, tpa_node_time(b, node) - tpa_node_time(b, edges[i].from));
        TPA_PUSH(b->arena, b->graph.slack_edges, (tpa_slack_edge){delay, edges[i].from, node});
    }
}

static int by_end(const void *a, const void *b, const void *builder)
{
    return TPA_ORDER(tpa_span_of(builder, *(const uint32_t *)a)->end,
                     tpa_span_of(builder, *(const uint32_t *)b)->end);
}

void tpa_order_by_end(tpa_arena *arena, tpa_builder *b)
{
    TPA_RESERVE(arena, b->by_end, b->linked->work.count);
    for (uint32_t i = 0; i < b->linked->work.count; i++)
        TPA_PUSH(arena, b->by_end, i);
    TPA_PARALLEL_SORT(b->linked->options->threads, b->by_end, by_end, b);
}

typedef struct {
    const tpa_builder *builder;
    int64_t time;
} deadline;

static bool ends_by(const void *work, const void *key)
{
    const deadline *by = key;
    return tpa_span_of(by->builder, *(const uint32_t *)work)->end <= by->time;
}

uint32_t tpa_last_to_end(tpa_builder *b, int64_t after, int64_t until, uint32_t except)
{
    /* Keeps the search linear. Only skewed clocks put events that are not yet issued in its way. */
    enum { MOST_TRIED = 32 };
    size_t place = tpa_count_preceding(b->by_end.items, b->by_end.count, sizeof(uint32_t), ends_by,
                                       &(deadline){b, until});
    for (size_t tried = 0; place > 0 && tried < MOST_TRIED; tried++) {
        uint32_t work = b->by_end.items[--place];
        if (tpa_span_of(b, work)->end <= after)
            break;
        if (b->schedule->work_start[work] && b->linked->work.items[work].track != except)
            return work;
    }
    return TPA_NO_WORK;
}

static bool was_issued_by(const tpa_builder *b, uint32_t work, int64_t time)
{
    return !b->issue_nodes[work] || tpa_node_time(b, b->issue_nodes[work]) <= time;
}

uint32_t tpa_last_issued(const tpa_builder *b, uint32_t track, int64_t time)
{
    const tpa_stream_state *stream = &b->streams[track];
    uint32_t low = stream->first, high = stream->next;
    if (low < high && was_issued_by(b, high - 1, time))
        return high - 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (was_issued_by(b, middle, time))
            low = middle + 1;
        else
            high = middle;
    }
    return low > stream->first ? low - 1 : TPA_NO_WORK;
}

void tpa_list_last_issued(tpa_builder *b, int64_t time, int64_t until, uint32_t except, tpa_indices *list)
{
    for (size_t i = 0; i < b->recent_streams.count; i++) {
        uint32_t track = b->recent_streams.items[i];
        uint32_t work = track == except ? TPA_NO_WORK : tpa_last_issued(b, track, time);
        if (work == TPA_NO_WORK)
            continue;
        int64_t end = tpa_span_of(b, work)->end;
        if (end <= until && (i < MOST_FINISHED_STREAMS || end > time))
            TPA_PUSH(b->scratch, *list, work);
    }
}

void tpa_touch_stream(tpa_builder *b, uint32_t track)
{
    tpa_indices *recent = &b->recent_streams;
    size_t place = 0;
    while (place < recent->count && recent->items[place] != track)
        place++;
    if (place == MOST_RECENT_STREAMS)
        place--;
    else if (place == recent->count)
        TPA_PUSH(b->scratch, *recent, track);
    if (place)
        memmove(recent->items + 1, recent->items, place * sizeof *recent->items);
    recent->items[0] = track;
}
