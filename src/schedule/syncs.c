/* What each call waited for: from the profiler's sync records, else from the call itself. */
#include "builder.h"

/* Times are nanoseconds. */
enum {
    /* From the end of the awaited work to the return of a sync that blocks. */
    SYNC_LATENCY = 5000,
    /* Work that ends later than this after a sync is not what it waited for, even with drifting clocks. */
    WORST_CLOCK_DRIFT = 200000,
    /* Copy and launch calls that only queue their work return sooner. */
    SHORTEST_BLOCKED_COPY = 50000,
    SHORTEST_BLOCKED_LAUNCH = 15000,
    /* Event records and waits take places in the queue too, and may be half of it. */
    FEWEST_IN_FULL_QUEUE = TPA_QUEUE_ENTRIES / 2,
};

static uint64_t stream_key(const tpa_builder *b, uint32_t device_track, int64_t stream)
{
    return tpa_pair(b->linked->tracks[device_track].process, (uint32_t)stream);
}

void tpa_index_records(tpa_builder *b)
{
    const tpa_trace *trace = b->linked->trace;
    b->record_by_correlation.arena = b->stream_by_number.arena = b->scratch;
    for (uint32_t i = 0; i < trace->tracks.count; i++) {
        if (trace->tracks.items[i].gpu.count)
            tpa_map_put(&b->stream_by_number, stream_key(b, i, trace->tracks.items[i].stream), i + 1);
        TPA_EACH (record, trace->tracks.items[i].syncs) {
            TPA_PUSH(b->scratch, b->records, record);
            TPA_PUSH(b->scratch, b->record_tracks, i);
            tpa_map_put(&b->record_by_correlation, record->correlation, (uint32_t)b->records.count);
        }
    }
}

typedef struct {
    const tpa_sync *record; /* NULL when the call has none */
    uint32_t stream;        /* its track plus one, or 0 */
    uint32_t producer;      /* the work before the awaited event, or TPA_NO_WORK */
    bool names_event;
    int64_t recorded_at; /* when the awaited event was, if its stream is unknown; else INT64_MIN */
} recorded_sync;

static recorded_sync look_up(const tpa_builder *b, const tpa_linked_call *call)
{
    uint64_t correlation = tpa_correlation_of(b->linked, call);
    uint32_t index = correlation ? tpa_map_get(&b->record_by_correlation, correlation) : 0;
    if (!index)
        return (recorded_sync){.producer = TPA_NO_WORK, .recorded_at = INT64_MIN};
    const tpa_sync *record = b->records.items[index - 1];
    uint32_t device = b->record_tracks.items[index - 1];
    uint32_t awaited = tpa_map_get(&b->stream_by_number, stream_key(b, device, record->awaited_stream));
    uint32_t recorder = tpa_map_get(&b->linked->event_records, record->record_correlation);
    uint32_t stream = tpa_map_get(&b->stream_by_number, stream_key(b, device, record->stream));
    recorded_sync sync = {record, stream, TPA_NO_WORK, recorder != 0, INT64_MIN};
    if (recorder && awaited)
        sync.producer = tpa_last_issued(b, awaited - 1, b->linked->record_times.items[recorder - 1]);
    else if (recorder && record->awaited_stream < 0)
        sync.recorded_at = b->linked->record_times.items[recorder - 1];
    return sync;
}

void tpa_note_stream_wait(tpa_builder *b, const tpa_linked_call *call)
{
    recorded_sync sync = look_up(b, call);
    if (sync.stream && sync.producer != TPA_NO_WORK)
        TPA_PUSH(b->scratch, b->streams[sync.stream - 1].awaited, sync.producer);
    if (sync.stream)
        b->streams[sync.stream - 1].awaited_record =
            tpa_max(b->streams[sync.stream - 1].awaited_record, sync.recorded_at);
    if (!sync.names_event || (!sync.stream && sync.record->stream < 0)) {
        b->threads[call->track].last_stream_wait = call->call->span.start;
        b->threads[call->track].just_waited = !b->records.count || (sync.record && sync.record->stream < 0);
    }
}

static void await_work(tpa_builder *b, uint32_t work, int64_t latest)
{
    if (work != TPA_NO_WORK && tpa_span_of(b, work)->end <= latest)
        tpa_consider(b, tpa_end_node(b, work), SYNC_LATENCY, TPA_EDGE_SYNC);
}

/* Streams that are still running belong to another device, and stay on the list. */
static void await_device(tpa_builder *b, const tpa_span *call)
{
    size_t kept = 0;
    TPA_EACH (track, b->unsynced) {
        tpa_stream_state *stream = &b->streams[*track];
        size_t before = b->candidates.count;
        await_work(b, stream->next - 1, call->end + WORST_CLOCK_DRIFT);
        stream->is_unsynced = b->candidates.count == before;
        if (stream->is_unsynced)
            b->unsynced.items[kept++] = *track;
    }
    b->unsynced.count = kept;
}

/* The event stands behind the last work of some stream. That which ended last before the call returned is
 * the likeliest, and the only one that can have blocked it. */
static void await_event(tpa_builder *b, const tpa_span *call, int64_t recorded_at)
{
    tpa_indices producers = {0};
    tpa_list_last_issued(b, recorded_at, call->end + TPA_HOST_CLOCK_SKEW, TPA_ANY_STREAM, &producers);
    uint32_t latest = TPA_NO_WORK;
    TPA_EACH (work, producers)
        if (latest == TPA_NO_WORK || tpa_span_of(b, *work)->end > tpa_span_of(b, latest)->end)
            latest = *work;
    tpa_release(producers.items);
    await_work(b, latest, INT64_MAX);
}

/* A graph's nodes run on streams of their own, so a record of the stream that it was launched on misses
 * them. A call that the record leaves unexplained, and that returns as a replay ends, waited for that. */
static void await_replay(tpa_builder *b, const tpa_span *call)
{
    int64_t explained = call->start;
    TPA_EACH (edge, b->candidates)
        explained = tpa_max(explained, tpa_node_time(b, edge->from));
    if (b->linked->replays.count < 2 || call->end - explained < TPA_LONGEST_KERNEL_GAP)
        return;
    uint32_t last = tpa_last_to_end(b, call->end - TPA_LONGEST_KERNEL_GAP, call->end + TPA_HOST_CLOCK_SKEW,
                                    TPA_ANY_STREAM);
    if (last == TPA_NO_WORK)
        return;
    const tpa_work *work = &b->linked->work.items[last];
    bool goes_on = last + 1 < b->streams[work->track].end && tpa_share_a_replay(b->linked, work, work + 1);
    if (tpa_replay_of(b->linked, work) && !goes_on)
        await_work(b, last, INT64_MAX);
}

/* Slack is for a stream's last event only: otherwise it would reach past the awaited one. */
static void await_last_to_end(tpa_builder *b, const tpa_span *call)
{
    uint32_t work = tpa_last_to_end(b, call->start, call->end + TPA_HOST_CLOCK_SKEW, TPA_ANY_STREAM);
    if (work == TPA_NO_WORK || work + 1 != b->streams[b->linked->work.items[work].track].next)
        work = tpa_last_to_end(b, INT64_MIN, call->end, TPA_ANY_STREAM);
    await_work(b, work, INT64_MAX);
}

static void await_stream(tpa_builder *b, const tpa_linked_call *call)
{
    const tpa_span *span = &call->call->span;
    recorded_sync sync = look_up(b, call);
    if (sync.recorded_at != INT64_MIN)
        await_event(b, span, sync.recorded_at);
    else if (sync.names_event)
        await_work(b, sync.producer, span->end + WORST_CLOCK_DRIFT);
    else if (sync.stream)
        await_work(b, tpa_last_issued(b, sync.stream - 1, span->start), span->end + WORST_CLOCK_DRIFT);
    else
        await_last_to_end(b, span);
    await_replay(b, span);
}

static void await_copy(tpa_builder *b, const tpa_linked_call *call, uint32_t own)
{
    const tpa_span *span = &call->call->span, *copy = tpa_span_of(b, own);
    bool may_block = !tpa_has_trait(b->linked, TPA_OF_CALL, span->name, TPA_IS_ASYNC) ||
                     tpa_has_trait(b->linked, TPA_OF_GPU, copy->name, TPA_IS_PAGEABLE) ||
                     tpa_duration(span) > SHORTEST_BLOCKED_COPY;
    /* A long copy from pageable memory is staged as it runs, and its call returns just before its end. */
    bool keeps_pace =
        tpa_duration(span) > SHORTEST_BLOCKED_COPY && copy->end - span->end < tpa_duration(copy) / 2;
    if (may_block && (copy->end <= span->end || keeps_pace))
        tpa_consider(b, tpa_end_node(b, own), 0, TPA_EDGE_HOST);
    else if (may_block && copy->start <= span->end && tpa_duration(span) > SHORTEST_BLOCKED_COPY)
        tpa_consider(b, b->schedule->work_start[own], 0,
                     TPA_EDGE_HOST); /* It returned once the data was staged. */
}

static bool is_queue_deep(const tpa_builder *b, int64_t time, uint32_t own)
{
    uint32_t track = b->linked->work.items[own].track, first = b->streams[track].first;
    if (own < first + FEWEST_IN_FULL_QUEUE || tpa_span_of(b, own - FEWEST_IN_FULL_QUEUE)->start <= time)
        return false;
    if (!b->queue_places)
        return true;
    size_t started = TPA_FIRST_ABOVE(b->linked->trace->tracks.items[track].gpu, time);
    return b->queue_places[own] - b->queue_places[first + started] >= FEWEST_IN_FULL_QUEUE;
}

/* A launch into a full queue returns when an earlier event makes room. Newer drivers report that. */
static bool await_room(tpa_builder *b, const tpa_span *call, uint32_t own)
{
    if (tpa_duration(call) < SHORTEST_BLOCKED_LAUNCH)
        return false;
    bool was_reported = tpa_covered(&b->schedule->idle->full_queue, call->start, call->end) > 0;
    if (!was_reported && !is_queue_deep(b, call->start, own))
        return false;
    uint32_t work = tpa_last_to_end(b, call->start, call->end, TPA_ANY_STREAM);
    if (work != TPA_NO_WORK)
        tpa_consider(b, tpa_end_node(b, work), 0, TPA_EDGE_HOST);
    return work != TPA_NO_WORK;
}

uint32_t tpa_end_call(tpa_builder *b, const tpa_linked_call *call, uint32_t start, uint32_t own)
{
    const tpa_span *span = &call->call->span;
    bool syncs = call->kind == TPA_CALL_DEVICE_SYNC || call->kind == TPA_CALL_STREAM_SYNC,
         queue_was_full = false;
    if (!syncs && call->kind != TPA_CALL_COPY && tpa_duration(span) < SHORTEST_BLOCKED_LAUNCH)
        return 0;
    tpa_consider(b, start, 0, TPA_EDGE_HOST);
    if (call->kind == TPA_CALL_DEVICE_SYNC)
        await_device(b, span);
    else if (call->kind == TPA_CALL_STREAM_SYNC)
        await_stream(b, call);
    else if (call->kind == TPA_CALL_COPY && own != TPA_NO_WORK)
        await_copy(b, call, own);
    if (own != TPA_NO_WORK && b->candidates.count == 1)
        queue_was_full = await_room(b, span, own);

    if (!syncs && b->candidates.count == 1) {
        b->candidates.count = 0;
        return 0;
    }

    /* Freeing memory synchronises, but the rest of its time is work. */
    bool only_waits = syncs && !tpa_has_trait(b->linked, TPA_OF_CALL, span->name, TPA_FREES);
    size_t binding = 0;
    int64_t released = span->start;
    for (size_t i = 0; i < b->candidates.count; i++) {
        tpa_candidate *edge = &b->candidates.items[i];
        edge->kind = only_waits ? TPA_EDGE_SYNC : TPA_EDGE_HOST;
        if (tpa_node_time(b, edge->from) > released) {
            released = tpa_node_time(b, edge->from);
            binding = i;
        }
    }
    released = tpa_min(released, span->end);
    /* Had nothing blocked it, the call would still have taken the time after its release. */
    b->candidates.items[0].least_delay = span->end - released;
    uint32_t end = tpa_add_node(b, span->end, call->track, false, binding);
    TPA_PUSH(b->arena, b->schedule->waits, (tpa_wait){call, released - span->start, end, queue_was_full});
    return end;
}
