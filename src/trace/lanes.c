#include "lanes.h"

#include "tpa/base/parallel_sort.h"

#include <assert.h>
#include <string.h>

static const tpa_lane lane_of_side[TPA_SIDE_COUNT] = {
    [TPA_SIDE_OP_SEQUENCE] = TPA_LANE_OPS,        [TPA_SIDE_OP_COLLECTIVE_SEQUENCE] = TPA_LANE_OPS,
    [TPA_SIDE_OP_EXTERNAL] = TPA_LANE_OPS,        [TPA_SIDE_OP_OFFSET] = TPA_LANE_OPS,
    [TPA_SIDE_CALL_CORRELATION] = TPA_LANE_CALLS, [TPA_SIDE_CALL_FLOW_START] = TPA_LANE_CALLS,
    [TPA_SIDE_CALL_EXTERNAL] = TPA_LANE_CALLS,    [TPA_SIDE_CALL_OFFSET] = TPA_LANE_CALLS,
    [TPA_SIDE_GPU_GRAPH_NODE] = TPA_LANE_GPU,     [TPA_SIDE_GPU_OFFSET] = TPA_LANE_GPU,
    [TPA_SIDE_GPU_FILE_ORDER] = TPA_LANE_GPU,     [TPA_SIDE_GPU_KIND] = TPA_LANE_GPU,
    [TPA_SIDE_GPU_CORRELATION] = TPA_LANE_GPU,    [TPA_SIDE_GPU_BYTES] = TPA_LANE_GPU,
    [TPA_SIDE_GPU_SEQUENCE] = TPA_LANE_GPU,       [TPA_SIDE_GPU_TIMING] = TPA_LANE_GPU,
};

void *tpa_lane_extend(tpa_arena *arena, tpa_track *track, tpa_lane lane, size_t count)
{
    size_t size = tpa_lane_size(lane), held = track->lanes[lane].count;
    if (held + count > track->lanes[lane].capacity)
        track->lanes[lane].items =
            tpa_grow(arena, track->lanes[lane].items, &track->lanes[lane].capacity, held + count, size);
    track->lanes[lane].count += count;
    return track->lanes[lane].items + held * size;
}

void tpa_lane_move(tpa_arena *arena, tpa_track *track, tpa_lane lane, size_t to, size_t from)
{
    size_t size = tpa_lane_size(lane);
    assert(to < from);
    memcpy(track->lanes[lane].items + to * size, track->lanes[lane].items + from * size, size);
    for (tpa_side_id side = 0; side < TPA_SIDE_COUNT; side++)
        if (lane_of_side[side] == lane)
            tpa_side_set(arena, &track->sides[side], to, tpa_side_value(track->sides[side], from));
}

static double sum_durations(const tpa_track *track, tpa_lane lane, size_t first, size_t end)
{
    size_t size = tpa_lane_size(lane);
    double sum = 0;
    for (size_t i = first; lane < TPA_LANE_FIRST_POINT && i < end; i++)
        sum += (double)tpa_duration((const tpa_span *)(track->lanes[lane].items + i * size));
    return sum;
}

void tpa_lane_keep(tpa_arena *arena, tpa_track *track, tpa_lane lane, size_t first, size_t count)
{
    track->summed_ns -= sum_durations(track, lane, 0, first) +
                        sum_durations(track, lane, first + count, track->lanes[lane].count);
    for (size_t i = 0; first && i < count; i++)
        tpa_lane_move(arena, track, lane, i, first + i);
    track->lanes[lane].count = count;
}

void tpa_track_absorb(tpa_arena *arena, tpa_track *to, tpa_track *from)
{
    for (tpa_side_id side = 0; side < TPA_SIDE_COUNT; side++) {
        size_t held = to->lanes[lane_of_side[side]].count;
        for (size_t i = 0; from->sides[side] && i < from->sides[side]->count; i++)
            tpa_side_set(arena, &to->sides[side], held + i, tpa_side_value(from->sides[side], i));
        tpa_release(from->sides[side]);
    }
    for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++) {
        size_t count = from->lanes[lane].count;
        if (count) {
            memcpy(tpa_lane_extend(arena, to, lane, count), from->lanes[lane].items,
                   count * tpa_lane_size(lane));
            to->unordered_lanes |= 1U << lane;
        }
        tpa_release(from->lanes[lane].items);
    }
    to->summed_ns += from->summed_ns;
    *from = (tpa_track){0};
}

void tpa_track_fit(tpa_arena *arena, tpa_track *track)
{
    for (tpa_side_id side = 0; side < TPA_SIDE_COUNT; side++)
        tpa_side_fit(arena, &track->sides[side], track->lanes[lane_of_side[side]].count);
    for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++) {
        size_t count = track->lanes[lane].count;
        if (count) {
            track->lanes[lane].items =
                tpa_resize(arena, track->lanes[lane].items, count, tpa_lane_size(lane));
            track->lanes[lane].capacity = count;
        }
    }
}

/* The next three order the indices of a track's events. */

/* Microsecond clocks give an op and its child the same times. Ids are handed out on entry. */
static int ops_by_nesting(const void *a, const void *b, const void *context)
{
    const tpa_track *track = context;
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    int order = tpa_by_nesting(&track->ops.items[x], &track->ops.items[y], NULL);
    return order ? order : TPA_ORDER(tpa_op_external(track, x), tpa_op_external(track, y));
}

static int calls_by_nesting(const void *a, const void *b, const void *context)
{
    const tpa_track *track = context;
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    int order = tpa_by_nesting(&track->calls.items[x], &track->calls.items[y], NULL);
    return order ? order : TPA_ORDER(tpa_call_correlation(track, x), tpa_call_correlation(track, y));
}

/* On a stream, an event of no length ran before one that starts with it. */
static int in_stream_order(const void *a, const void *b, const void *context)
{
    const tpa_track *track = context;
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    const tpa_span *one = &track->gpu.items[x].span, *other = &track->gpu.items[y].span;
    if (one->start != other->start)
        return TPA_ORDER(one->start, other->start);
    if (one->end != other->end)
        return TPA_ORDER(one->end, other->end);
    return TPA_ORDER(tpa_gpu_correlation(track, x), tpa_gpu_correlation(track, y));
}

/* Moves item order[i] to place i, for every i, in one sweep that either way reads memory nearly in order.
 * Items that the sweep would overwrite before their turn are set aside first; it goes the way that has fewer.
 */
static void permute(char *items, size_t size, const uint32_t *order, size_t count)
{
    size_t rising = 0, falling = 0;
    for (size_t i = 0; i < count; i++) {
        rising += order[i] < i;
        falling += order[i] > i;
    }
    bool sweeps_up = rising <= falling;
    tpa_arena *scratch = tpa_arena_new();
    char *aside = tpa_resize(scratch, NULL, sweeps_up ? rising : falling, size), *next = aside;
    for (size_t step = 0; step < count; step++) {
        size_t i = sweeps_up ? step : count - 1 - step;
        if (sweeps_up ? order[i] < i : order[i] > i) {
            tpa_copy_item(next, items + order[i] * size, size);
            next += size;
        }
    }
    next = aside;
    for (size_t step = 0; step < count; step++) {
        size_t i = sweeps_up ? step : count - 1 - step;
        if (sweeps_up ? order[i] < i : order[i] > i) {
            tpa_copy_item(items + i * size, next, size);
            next += size;
        } else if (order[i] != i) {
            tpa_copy_item(items + i * size, items + order[i] * size, size);
        }
    }
    tpa_arena_free(scratch);
}

typedef struct {
    tpa_track *track;
    tpa_lane lane;
    const uint32_t *order;
    tpa_side_column *sides[TPA_SIDE_COUNT]; /* those of the lane */
    size_t side_count;
} permutation;

/* Column 0 is the lane itself. */
static void permute_column(void *context, size_t column)
{
    const permutation *p = context;
    size_t count = p->track->lanes[p->lane].count;
    if (!column) {
        permute(p->track->lanes[p->lane].items, tpa_lane_size(p->lane), p->order, count);
        return;
    }
    tpa_side_column *side = p->sides[column - 1];
    assert(side->count == count);
    permute((char *)side->values, side->width, p->order, count);
}

static void sort_with_sides(tpa_threads *threads, tpa_track *track, tpa_lane lane, tpa_compare *compare)
{
    uint32_t count = (uint32_t)track->lanes[lane].count;
    tpa_arena *scratch = tpa_arena_new();
    uint32_t *order = TPA_NEW(scratch, uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    tpa_parallel_sort(threads, order, count, sizeof *order, compare, track);
    permutation p = {track, lane, order};
    for (tpa_side_id side = 0; side < TPA_SIDE_COUNT; side++)
        if (track->sides[side] && lane_of_side[side] == lane)
            p.sides[p.side_count++] = track->sides[side];
    tpa_parallel(threads, 1 + p.side_count, permute_column, &p);
    tpa_arena_free(scratch);
}

/* NULL for a lane without side columns, whose events are sorted directly. */
static tpa_compare *order_of_indices(tpa_lane lane)
{
    if (lane == TPA_LANE_OPS)
        return ops_by_nesting;
    if (lane == TPA_LANE_CALLS)
        return calls_by_nesting;
    return lane == TPA_LANE_GPU ? in_stream_order : NULL;
}

static tpa_compare *order_of_events(tpa_lane lane)
{
    bool holds_spans = lane < TPA_LANE_FIRST_POINT || lane == TPA_LANE_OVERHEADS;
    return holds_spans ? tpa_by_nesting : tpa_by_leading_integer;
}

/* Whether each event from `first` up to `end` may follow the one before it. Starts alone mostly show that. */
static bool is_ordered(const tpa_track *track, tpa_lane lane, size_t first, size_t end)
{
    tpa_compare *by_index = order_of_indices(lane), *by_event = order_of_events(lane);
    const char *events = track->lanes[lane].items;
    size_t size = tpa_lane_size(lane);
    for (uint32_t i = first ? (uint32_t)first : 1; i < end; i++) {
        const void *earlier = events + (i - 1) * size, *later = events + i * size;
        if (*(const int64_t *)earlier < *(const int64_t *)later)
            continue;
        int order =
            by_index ? by_index(&(uint32_t){i - 1}, &(uint32_t){i}, track) : by_event(earlier, later, NULL);
        if (order > 0)
            return false;
    }
    return true;
}

void tpa_lane_survey(tpa_track *track, tpa_lane lane, size_t first, size_t end)
{
    track->summed_ns += sum_durations(track, lane, first, end);
    if (!tpa_lane_needs_sorting(track, lane) && !is_ordered(track, lane, first, end))
        track->unordered_lanes |= 1U << lane;
}

void tpa_lane_sort(tpa_threads *threads, tpa_track *track, tpa_lane lane)
{
    if (order_of_indices(lane))
        sort_with_sides(threads, track, lane, order_of_indices(lane));
    else
        tpa_sort(track->lanes[lane].items, track->lanes[lane].count, tpa_lane_size(lane),
                 order_of_events(lane), NULL);
}
