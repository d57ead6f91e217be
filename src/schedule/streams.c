/* The GPU's side of the graph: what each event's start waited for. */
#include "builder.h"

enum { CLOCK_SLACK = 2000, LONGEST_HANDOVER = 100000, MOST_STREAMS_SEARCHED = 32, SAMPLES = 4096 };

static int by_end(const void *a, const void *b, const void *builder)
{
    return TPA_ORDER(tpa_span_of(builder, *(const uint32_t *)a)->end,
                     tpa_span_of(builder, *(const uint32_t *)b)->end);
}

/* An edge that held nothing up in the recording gets the delay that such edges usually have. */
static void measure_usual_delays(tpa_builder *b)
{
    tpa_integers launches = {0}, gaps = {0};
    for (size_t i = 1; i < b->linked->work.count; i += 1 + b->linked->work.count / SAMPLES) {
        const tpa_work *work = &b->linked->work.items[i];
        if (!work->launch || work->track != work[-1].track)
            continue;
        int64_t start = work->event->span.start, free_at = work[-1].event->span.end;
        if (work->launch->call->span.start > free_at)
            TPA_PUSH(b->scratch, launches, start - work->launch->call->span.start);
        else if (work->launch->call->span.end < free_at)
            TPA_PUSH(b->scratch, gaps, start - free_at);
    }
    b->usual_launch =
        launches.count ? tpa_max(0, tpa_min(tpa_median(launches.items, launches.count), TPA_UNEXPLAINED_GAP))
                       : 5000;
    b->usual_gap = tpa_max(0, tpa_min(tpa_median(gaps.items, gaps.count), 5000));
}

void tpa_prepare_streams(tpa_builder *b)
{
    const tpa_linked *linked = b->linked;
    b->streams = TPA_NEW(b->scratch, tpa_stream_state, linked->trace->tracks.count);
    b->queue_places = TPA_NEW(b->scratch, uint32_t, linked->work.count);
    b->issue_times = TPA_NEW(b->scratch, int64_t, linked->work.count);
    b->schedule->work_start = TPA_NEW(b->arena, uint32_t, linked->work.count);
    for (uint32_t i = 0; i < linked->trace->tracks.count; i++) {
        uint32_t first = linked->tracks[i].first_work,
                 count = (uint32_t)linked->trace->tracks.items[i].gpu.count;
        b->streams[i] = (tpa_stream_state){first, first, first + count, INT64_MIN};
        if (count)
            TPA_PUSH(b->scratch, b->stream_tracks, i);
    }
    TPA_RESERVE(b->scratch, b->by_end, linked->work.count);
    for (uint32_t i = 0; i < linked->work.count; i++)
        TPA_PUSH(b->scratch, b->by_end, i);
    TPA_SORT(b->by_end, by_end, b);
    measure_usual_delays(b);
}

uint32_t tpa_last_to_end(const tpa_builder *b, int64_t after, int64_t until, uint32_t except)
{
    size_t low = 0, high = b->by_end.count;
    while (low < high) {
        if (tpa_span_of(b, b->by_end.items[(low + high) / 2])->end <= until)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    for (size_t tried = 0; low > 0 && tried < MOST_STREAMS_SEARCHED; tried++) {
        uint32_t work = b->by_end.items[--low];
        if (tpa_span_of(b, work)->end <= after)
            break;
        if (b->schedule->work_start[work] && b->linked->work.items[work].track != except)
            return work;
    }
    return TPA_NO_WORK;
}

uint32_t tpa_last_issued(const tpa_builder *b, uint32_t track, int64_t time)
{
    const tpa_stream_state *stream = &b->streams[track];
    size_t count =
        tpa_first_above(b->issue_times + stream->first, stream->next - stream->first, sizeof(int64_t), time);
    return count ? stream->first + (uint32_t)count - 1 : TPA_NO_WORK;
}

/* Without sync records, the first launch after a stream-wait call is taken to wait for whatever other
 * streams had been given by then, where that did finish in time. */
static void infer_awaited(tpa_builder *b, const tpa_work *work, tpa_stream_state *stream)
{
    const tpa_thread_state *thread = &b->threads[work->launch->track];
    for (size_t i = 0; thread->just_waited && i < b->stream_tracks.count && i < MOST_STREAMS_SEARCHED; i++) {
        uint32_t track = b->stream_tracks.items[i];
        uint32_t producer =
            track == work->track ? TPA_NO_WORK : tpa_last_issued(b, track, thread->last_stream_wait);
        if (producer != TPA_NO_WORK && tpa_span_of(b, producer)->end <= work->event->span.start + CLOCK_SLACK)
            TPA_PUSH(b->scratch, stream->awaited, producer);
    }
}

/* A stream that may have been told to wait, and resumed just as another's event ended, waited for that. */
static uint32_t infer_handover(const tpa_builder *b, const tpa_work *work, int64_t ready)
{
    const tpa_linked_call *launch = work->launch;
    int64_t start = work->event->span.start;
    bool may_wait = !launch || work->replay ||
                    b->threads[launch->track].last_stream_wait > b->streams[work->track].last_launch;
    ready = launch ? tpa_max(ready, launch->call->span.start + b->usual_launch) : ready;
    if (b->stream_tracks.count < 2 || !may_wait || ready > start - CLOCK_SLACK - b->usual_gap)
        return TPA_NO_WORK;
    return tpa_last_to_end(b, tpa_max(ready, start - LONGEST_HANDOVER), start, work->track);
}

static bool waited_for_launch(const tpa_builder *b, const tpa_work *work, int64_t ready, bool is_first)
{
    const tpa_span *call = &work->launch->call->span;
    if (call->start > ready || (call->start + b->usual_launch > ready + b->usual_gap && is_first))
        return true;
    /* A copy call may last because it waits for the stream; other calls last because they are slow. */
    return work->launch->kind != TPA_CALL_COPY && call->end > ready &&
           work->event->span.start - ready > (is_first ? b->usual_gap : TPA_UNEXPLAINED_GAP);
}

static void issue_next(tpa_builder *b, tpa_stream_state *stream, uint32_t launch, bool is_first)
{
    uint32_t index = stream->next;
    const tpa_work *work = &b->linked->work.items[index];
    int64_t start = work->event->span.start, ready = INT64_MIN;
    if (index > stream->first)
        TPA_PUSH(b->scratch, stream->awaited, index - 1);
    if (launch)
        infer_awaited(b, work, stream);
    TPA_EACH (earlier, stream->awaited)
        ready = tpa_max(ready, tpa_span_of(b, *earlier)->end);
    uint32_t producer = infer_handover(b, work, ready);
    if (producer != TPA_NO_WORK) {
        TPA_PUSH(b->scratch, stream->awaited, producer);
        ready = tpa_span_of(b, producer)->end;
    }

    size_t binding = 0;
    TPA_EACH (earlier, stream->awaited) {
        int64_t end = tpa_span_of(b, *earlier)->end;
        binding = end == ready ? b->candidates.count : binding;
        tpa_consider(b, tpa_end_node(b, *earlier), b->usual_gap,
                     start - end < TPA_UNEXPLAINED_GAP ? TPA_EDGE_GAP : TPA_EDGE_WAIT);
    }
    if (launch) {
        binding = !b->candidates.count || waited_for_launch(b, work, ready, is_first) ? b->candidates.count
                                                                                      : binding;
        tpa_consider(b, launch, b->usual_launch, TPA_EDGE_LAUNCH);
        stream->last_launch = tpa_max(stream->last_launch, work->launch->call->span.start);
    } else if (!b->candidates.count) {
        tpa_consider(b, 0, 0, TPA_EDGE_WAIT);
    }
    uint32_t node = b->schedule->work_start[index] = tpa_add_node(b, start, index, true, binding);
    tpa_consider(b, node, 0, TPA_EDGE_RUN);
    tpa_add_node(b, work->event->span.end, index, true, 0);

    b->issue_times[index] = stream->last_launch;
    b->queue_places[index] = index == stream->first ? 0
                                                    : b->queue_places[index - 1] +
                                                          !(work->replay && work->replay == work[-1].replay);
    stream->awaited.count = 0;
    stream->next++;
    if (!stream->is_unsynced)
        TPA_PUSH(b->scratch, b->unsynced, work->track);
    stream->is_unsynced = true;
}

int tpa_by_start_of_work(const void *a, const void *b, const void *builder)
{
    return TPA_ORDER(tpa_span_of(builder, *(const uint32_t *)a)->start,
                     tpa_span_of(builder, *(const uint32_t *)b)->start);
}

void tpa_issue_earliest(tpa_builder *b)
{
    tpa_indices earliest = {0};
    TPA_EACH (track, b->stream_tracks)
        for (uint32_t i = b->streams[*track].first;
             i < b->streams[*track].end && !b->linked->work.items[i].launch; i++)
            TPA_PUSH(b->scratch, earliest, i);
    TPA_SORT(earliest, tpa_by_start_of_work, b);
    TPA_EACH (work, earliest)
        issue_next(b, &b->streams[b->linked->work.items[*work].track], 0, false);
}

void tpa_issue_unlaunched(tpa_builder *b, uint32_t track, bool all)
{
    tpa_stream_state *stream = &b->streams[track];
    while (stream->next < stream->end && (all || !b->linked->work.items[stream->next].launch))
        issue_next(b, stream, 0, false);
}

void tpa_issue(tpa_builder *b, uint32_t work, uint32_t launch, bool is_first)
{
    uint32_t track = b->linked->work.items[work].track;
    tpa_stream_state *stream = &b->streams[track];
    while (stream->next <= work)
        issue_next(b, stream, stream->next == work ? launch : 0, is_first);
    tpa_issue_unlaunched(b, track, false);
}
