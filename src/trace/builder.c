#include "tpa/trace/builder.h"

#include "lanes.h"
#include "settle.h"
#include "tpa/base/sort.h"
#include "tpa/base/text.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

typedef struct {
    tpa_track_address address;
    tpa_track events;
    bool is_discarded;
} open_track;

struct tpa_trace_builder {
    tpa_arena *arena; /* of the builder itself; events go straight to the recording's */
    tpa_recording *recording;
    bool keeps_offsets;
    int64_t default_rank;
    TPA_VEC(open_track) tracks;
    tpa_pool *numbered_keys;
    tpa_indices numbered_tracks; /* by key */
    size_t last_numbered;        /* rows mostly repeat the track of the one before */
};

tpa_trace_builder *tpa_builder_new(bool keeps_offsets)
{
    tpa_arena *kept = tpa_arena_new(), *own = tpa_arena_new();
    tpa_recording *recording = TPA_NEW(kept, tpa_recording, 1);
    /* One thread may intern strings while another appends events, so the two cannot share an arena. */
    *recording = (tpa_recording){.arena = kept, .strings_arena = tpa_arena_new()};
    recording->strings = tpa_pool_new(recording->strings_arena);
    tpa_trace_builder *builder = TPA_NEW(own, tpa_trace_builder, 1);
    *builder = (tpa_trace_builder){own, recording, keeps_offsets, -1, .numbered_keys = tpa_pool_new(own)};
    return builder;
}

void tpa_builder_abandon(tpa_trace_builder *builder)
{
    tpa_recording_free(builder->recording);
    tpa_arena_free(builder->arena);
}

tpa_recording *tpa_builder_recording(tpa_trace_builder *builder)
{
    return builder->recording;
}

void tpa_builder_set_default_rank(tpa_trace_builder *builder, int64_t rank)
{
    builder->default_rank = tpa_max(rank, -1);
}

bool tpa_builder_check_tracks(const tpa_trace_builder *builder, tpa_error *error)
{
    return builder->tracks.count <= TPA_MOST_TRACKS ||
           tpa_fail(error, "it has more threads and streams than the limit of %d", TPA_MOST_TRACKS);
}

bool tpa_check_names(const tpa_pool *strings, tpa_error *error)
{
    if (tpa_pool_count(strings) <= TPA_MOST_NAMES && tpa_pool_bytes(strings) <= TPA_MOST_NAME_BYTES)
        return true;
    return tpa_fail(error, "its distinct names and shapes exceed the limit of %d million, or %d MiB",
                    TPA_MOST_NAMES / 1000000, TPA_MOST_NAME_BYTES >> 20);
}

uint32_t tpa_builder_add_track(tpa_trace_builder *builder, tpa_track_address address)
{
    TPA_PUSH(builder->arena, builder->tracks, (open_track){address});
    return (uint32_t)builder->tracks.count - 1;
}

uint32_t tpa_builder_track_count(const tpa_trace_builder *builder)
{
    return (uint32_t)builder->tracks.count;
}

tpa_track_address *tpa_builder_address(tpa_trace_builder *builder, uint32_t track)
{
    return &builder->tracks.items[track].address;
}

const tpa_track *tpa_builder_peek(const tpa_trace_builder *builder, uint32_t track)
{
    return &builder->tracks.items[track].events;
}

void tpa_builder_discard(tpa_trace_builder *builder, uint32_t track)
{
    open_track *unwanted = &builder->tracks.items[track];
    for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++)
        tpa_release(unwanted->events.lanes[lane].items);
    for (tpa_side_id side = 0; side < TPA_SIDE_COUNT; side++)
        tpa_release(unwanted->events.sides[side]);
    unwanted->events = (tpa_track){0};
    unwanted->is_discarded = true;
}

static uint32_t intern_number(tpa_trace_builder *builder, const char *prefix, int64_t number)
{
    char text[sizeof "stream -9223372036854775808"];
    snprintf(text, sizeof text, "%s%" PRId64, prefix, number);
    return tpa_intern_string(builder->recording->strings, text);
}

/* Streams are named apart from threads, as a container's process 1 could otherwise meet GPU 1. */
static uint32_t numbered_track(tpa_trace_builder *builder, bool is_stream, int64_t rank, int64_t major,
                               int64_t minor)
{
    int64_t key[] = {is_stream, rank, major, minor};
    const int64_t *last =
        (const int64_t *)tpa_pool_get(builder->numbered_keys, (uint32_t)builder->last_numbered);
    if (builder->last_numbered && last[0] == is_stream && last[1] == rank && last[2] == major &&
        last[3] == minor)
        return builder->numbered_tracks.items[builder->last_numbered - 1];
    size_t known = TPA_GROUP(builder->numbered_keys, key);
    builder->last_numbered = known + 1;
    if (known == builder->numbered_tracks.count) {
        tpa_track_address address = {rank, intern_number(builder, is_stream ? "GPU " : "", major),
                                     intern_number(builder, is_stream ? "stream " : "", minor),
                                     is_stream ? major : -1, is_stream ? minor : -1};
        TPA_PUSH(builder->arena, builder->numbered_tracks, tpa_builder_add_track(builder, address));
    }
    return builder->numbered_tracks.items[known];
}

uint32_t tpa_builder_thread(tpa_trace_builder *builder, int64_t rank, int64_t pid, int64_t tid)
{
    return numbered_track(builder, false, rank, pid, tid);
}

uint32_t tpa_builder_stream(tpa_trace_builder *builder, int64_t rank, int64_t device, int64_t stream)
{
    return numbered_track(builder, true, rank, device, stream);
}

size_t tpa_new_event_size(tpa_lane lane)
{
    switch (lane) {
    case TPA_LANE_OPS:
        return sizeof(tpa_new_op);
    case TPA_LANE_CALLS:
        return sizeof(tpa_new_call);
    case TPA_LANE_GPU:
        return sizeof(tpa_new_gpu_event);
    default:
        return tpa_lane_size(lane);
    }
}

/* The usual case of tpa_side_set: the next index, and room for the value. False when it did nothing. */
static inline bool append_narrow(tpa_side_column *column, size_t index, uint64_t value)
{
    if (!column || index != column->count || index == column->capacity)
        return false;
    if (column->width != sizeof(uint32_t) || value > UINT32_MAX)
        return false;
    void *values = column->values;
    ((uint32_t *)values)[column->count++] = (uint32_t)value;
    return true;
}

static inline void put_side(tpa_trace_builder *builder, tpa_track *track, tpa_side_id side, size_t index,
                            uint64_t value)
{
    if (value && !append_narrow(track->sides[side], index, value))
        tpa_side_set(builder->recording->arena, &track->sides[side], index, value);
}

static void put_op(tpa_trace_builder *builder, tpa_track *track, size_t index, const tpa_new_op *op)
{
    track->ops.items[index].span = op->span;
    put_side(builder, track, TPA_SIDE_OP_SEQUENCE, index, op->sequence);
    put_side(builder, track, TPA_SIDE_OP_COLLECTIVE_SEQUENCE, index, op->collective_sequence);
    put_side(builder, track, TPA_SIDE_OP_EXTERNAL, index, op->external);
    put_side(builder, track, TPA_SIDE_OP_OFFSET, index, builder->keeps_offsets ? op->offset : 0);
}

static void put_call(tpa_trace_builder *builder, tpa_track *track, size_t index, const tpa_new_call *call)
{
    track->calls.items[index].span = call->span;
    put_side(builder, track, TPA_SIDE_CALL_CORRELATION, index, call->correlation);
    put_side(builder, track, TPA_SIDE_CALL_FLOW_START, index, call->has_flow_start);
    put_side(builder, track, TPA_SIDE_CALL_EXTERNAL, index, call->external);
    put_side(builder, track, TPA_SIDE_CALL_OFFSET, index, builder->keeps_offsets ? call->offset : 0);
}

static void put_gpu_event(tpa_trace_builder *builder, tpa_track *track, size_t index,
                          const tpa_new_gpu_event *added)
{
    track->gpu.items[index].span = added->span;
    put_side(builder, track, TPA_SIDE_GPU_KIND, index, added->kind);
    put_side(builder, track, TPA_SIDE_GPU_CORRELATION, index, added->correlation);
    put_side(builder, track, TPA_SIDE_GPU_BYTES, index, (uint64_t)added->bytes + 1);
    put_side(builder, track, TPA_SIDE_GPU_SEQUENCE, index, added->sequence);
    put_side(builder, track, TPA_SIDE_GPU_GRAPH_NODE, index, added->graph_node);
    put_side(builder, track, TPA_SIDE_GPU_OFFSET, index, builder->keeps_offsets ? added->offset : 0);
}

/* Events are surveyed in blocks while they are in the cache, which spares two passes over the whole store. */
static size_t in_whole_blocks(size_t count)
{
    enum { SURVEY_BLOCK = 512 };
    return count - count % SURVEY_BLOCK;
}

static void survey_last_blocks(tpa_track *track)
{
    for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++)
        tpa_lane_survey(track, lane, in_whole_blocks(track->lanes[lane].count), track->lanes[lane].count);
}

/* Inlined, so that adding one event of a known lane costs no loop. */
__attribute__((always_inline)) static inline void append(tpa_trace_builder *builder, uint32_t track,
                                                         tpa_lane lane, const void *events, size_t count)
{
    assert(track < builder->tracks.count && count > 0);
    tpa_track *to = &builder->tracks.items[track].events;
    size_t first = to->lanes[lane].count;
    void *room = tpa_lane_extend(builder->recording->arena, to, lane, count);
    if (lane == TPA_LANE_OPS)
        for (size_t i = 0; i < count; i++)
            put_op(builder, to, first + i, (const tpa_new_op *)events + i);
    else if (lane == TPA_LANE_CALLS)
        for (size_t i = 0; i < count; i++)
            put_call(builder, to, first + i, (const tpa_new_call *)events + i);
    else if (lane == TPA_LANE_GPU)
        for (size_t i = 0; i < count; i++)
            put_gpu_event(builder, to, first + i, (const tpa_new_gpu_event *)events + i);
    else
        memcpy(room, events, count * tpa_lane_size(lane));
    if (in_whole_blocks(first) != in_whole_blocks(first + count))
        tpa_lane_survey(to, lane, in_whole_blocks(first), in_whole_blocks(first + count));
}

void tpa_builder_append(tpa_trace_builder *builder, uint32_t track, tpa_lane lane, const void *events,
                        size_t count)
{
    append(builder, track, lane, events, count);
}

/* `span` is the first member of an event of the lane. */
static inline void add_checked(tpa_trace_builder *builder, uint32_t track, tpa_lane lane,
                               const tpa_span *span)
{
    builder->recording->event_count++;
    if (span->start < TPA_EARLIEST_TIME || span->start > TPA_LATEST_TIME)
        tpa_damage_add(&builder->recording->damage, TPA_FAULT_TIMESTAMP, 1, -1);
    else if (span->end < span->start || span->end > span->start + TPA_LONGEST_DURATION)
        tpa_damage_add(&builder->recording->damage, TPA_FAULT_DURATION, 1, -1);
    else
        append(builder, track, lane, span, 1);
}

void tpa_builder_add_op(tpa_trace_builder *builder, uint32_t track, tpa_new_op op)
{
    add_checked(builder, track, TPA_LANE_OPS, &op.span);
}

void tpa_builder_add_call(tpa_trace_builder *builder, uint32_t track, const tpa_new_call *call)
{
    add_checked(builder, track, TPA_LANE_CALLS, &call->span);
}

void tpa_builder_add_gpu_event(tpa_trace_builder *builder, uint32_t track, const tpa_new_gpu_event *event)
{
    add_checked(builder, track, TPA_LANE_GPU, &event->span);
}

void tpa_builder_add_sync(tpa_trace_builder *builder, uint32_t track, tpa_sync sync)
{
    add_checked(builder, track, TPA_LANE_SYNCS, &sync.span);
}

void tpa_builder_add_span(tpa_trace_builder *builder, uint32_t track, tpa_lane lane, tpa_span span)
{
    assert(tpa_new_event_size(lane) == sizeof span);
    add_checked(builder, track, lane, &span);
}

static int by_address(const void *a, const void *b, const void *strings)
{
    const tpa_track_address *x = a, *y = b;
    if (x->rank != y->rank)
        return TPA_ORDER(x->rank, y->rank);
    int order = strverscmp(tpa_pool_get(strings, x->pid), tpa_pool_get(strings, y->pid));
    return order ? order : strverscmp(tpa_pool_get(strings, x->tid), tpa_pool_get(strings, y->tid));
}

static void join_trace(tpa_arena *arena, tpa_trace *trace, open_track *track)
{
    survey_last_blocks(&track->events);
    tpa_track_address address = track->address;
    tpa_track *last = trace->tracks.count ? &TPA_LAST(trace->tracks) : NULL;
    if (last && last->pid == address.pid && last->tid == address.tid) {
        tpa_track_absorb(arena, last, &track->events);
        return;
    }
    track->events.pid = address.pid;
    track->events.tid = address.tid;
    track->events.device = address.device;
    track->events.stream = address.stream;
    TPA_PUSH(arena, trace->tracks, track->events);
}

static void group_by_rank(tpa_trace_builder *builder)
{
    tpa_recording *recording = builder->recording;
    TPA_EACH (track, builder->tracks)
        if (track->address.rank < 0)
            track->address.rank = builder->default_rank;
    TPA_SORT(builder->tracks, by_address, recording->strings);
    tpa_trace trace = {recording, recording->strings, builder->default_rank};
    TPA_EACH (track, builder->tracks) {
        if (track->is_discarded)
            continue;
        if (trace.tracks.count && track->address.rank != trace.rank) {
            TPA_PUSH(recording->arena, recording->traces, trace);
            trace = (tpa_trace){recording, recording->strings};
        }
        trace.rank = track->address.rank;
        join_trace(recording->arena, &trace, track);
    }
    TPA_PUSH(recording->arena, recording->traces, trace);
}

tpa_recording *tpa_builder_finish(tpa_trace_builder *builder, tpa_threads *threads, tpa_error *error)
{
    tpa_recording *recording = builder->recording;
    bool fits = tpa_builder_check_tracks(builder, error) && tpa_check_names(recording->strings, error);
    if (fits)
        group_by_rank(builder);
    tpa_arena_free(builder->arena);
    if (fits && tpa_settle(recording, threads, error))
        return recording;
    tpa_recording_free(recording);
    return NULL;
}
