/* The GPU's side of the graph: what each event's start waited for. */
#include "builder.h"

/* Times are nanoseconds. */
enum {
    /* Events on two streams may seem to overlap by this much although one waited for the other. */
    STREAM_CLOCK_SKEW = 2000,
    /* A stream resumes within this of the end of the event that it waited for. */
    LONGEST_HANDOVER = 100000,
    /* With no sign of a wait, the handover must be one such part of it at most, or the two are unrelated. */
    WAIT_PER_HANDOVER = 4,
    /* An event with no launch may be waiting for the host, which was waiting for the other stream. That is
     * likelier than any other cause once the other stream fills half of the wait. */
    WAIT_PER_UNSEEN_LAUNCH = 2,
    /* Enough events for a steady median. */
    DELAY_SAMPLES = 4096,
    /* From a launch to its work on an idle GPU, where the trace has no such launch to measure. */
    TYPICAL_LAUNCH_DELAY = 5000,
    /* A median gap above this comes from waits, not from the hardware's own pause between events. */
    LONGEST_USUAL_GAP = 5000,
};

/* An edge that held nothing up in the recording gets the delay that such edges usually have. */
static void measure_usual_delays(tpa_builder *b)
{
    tpa_integers launches = {0}, gaps = {0};
    for (size_t i = 1; i < b->linked->work.count; i += 1 + b->linked->work.count / DELAY_SAMPLES) {
        const tpa_work *work = &b->linked->work.items[i];
        if (!work->launch || work->track != work[-1].track)
            continue;
        int64_t start = work->event->span.start, free_at = work[-1].event->span.end;
        if (work->launch->call->span.start > free_at)
            TPA_PUSH(b->scratch, launches, start - work->launch->call->span.start);
        else if (work->launch->call->span.end < free_at)
            TPA_PUSH(b->scratch, gaps, start - free_at);
    }
    int64_t launch = launches.count ? tpa_median(launches.items, launches.count) : TYPICAL_LAUNCH_DELAY;
    b->usual_launch = tpa_max(0, tpa_min(launch, TPA_LONGEST_KERNEL_GAP));
    b->usual_gap = tpa_max(0, tpa_min(tpa_median(gaps.items, gaps.count), LONGEST_USUAL_GAP));
}

void tpa_prepare_streams(tpa_builder *b)
{
    const tpa_linked *linked = b->linked;
    b->streams = TPA_NEW(b->scratch, tpa_stream_state, linked->trace->tracks.count);
    if (linked->replays.count > 1)
        b->queue_places = TPA_NEW(b->scratch, uint32_t, linked->work.count);
    b->issue_nodes = TPA_NEW(b->scratch, uint32_t, linked->work.count);
    b->schedule->work_start = TPA_NEW(b->arena, uint32_t, linked->work.count);
    for (uint32_t i = 0; i < linked->trace->tracks.count; i++) {
        uint32_t first = linked->tracks[i].first_work,
                 count = (uint32_t)linked->trace->tracks.items[i].gpu.count;
        b->streams[i] = (tpa_stream_state){first, first, first + count, .last_to_end = first,
                                           .awaited_record = INT64_MIN};
        if (count)
            TPA_PUSH(b->scratch, b->stream_tracks, i);
    }
    measure_usual_delays(b);
}

/* Where no record names the awaited stream, the first launch after a stream-wait call is taken to wait for
 * whatever other streams had been given by then, where that did finish in time. */
static void infer_awaited(tpa_builder *b, const tpa_work *work, tpa_stream_state *stream)
{
    const tpa_thread_state *thread = &b->threads[work->launch->track];
    int64_t given_by = thread->just_waited ? thread->last_stream_wait : stream->awaited_record;
    if (given_by != INT64_MIN)
        tpa_list_last_issued(b, given_by, work->event->span.start + STREAM_CLOCK_SKEW, work->track,
                             &stream->awaited);
}

static bool was_told_to_wait(const tpa_builder *b, const tpa_work *work)
{
    uint32_t last_launch = b->streams[work->track].last_launch;
    return b->threads[work->launch->track].last_stream_wait >
           (last_launch ? tpa_node_time(b, last_launch) : INT64_MIN);
}

/* How long after the awaited event's end a stream may resume, having stood ready for `wait`. */
static int64_t longest_handover(const tpa_builder *b, const tpa_work *work, int64_t wait)
{
    if (!work->launch)
        return tpa_max(LONGEST_HANDOVER, wait / WAIT_PER_UNSEEN_LAUNCH);
    if (tpa_replay_of(b->linked, work) || was_told_to_wait(b, work))
        return tpa_max(LONGEST_HANDOVER, tpa_just_after(wait));
    if (wait < LONGEST_HANDOVER)
        return 0;
    return tpa_max(tpa_min(LONGEST_HANDOVER, wait / WAIT_PER_HANDOVER), tpa_just_after(wait));
}

/* A stream that stood ready, and resumed just as another's event ended, waited for that. */
static uint32_t infer_handover(tpa_builder *b, const tpa_work *work, int64_t ready)
{
    int64_t start = work->event->span.start;
    ready =
        tpa_max(ready, work->launch ? work->launch->call->span.start + b->usual_launch : tpa_node_time(b, 0));
    if (b->stream_tracks.count < 2 || ready > start - STREAM_CLOCK_SKEW - b->usual_gap)
        return TPA_NO_WORK;
    int64_t handover = longest_handover(b, work, start - ready);
    return handover ? tpa_last_to_end(b, tpa_max(ready, start - handover), start, work->track) : TPA_NO_WORK;
}

static bool waited_for_launch(const tpa_builder *b, const tpa_work *work, int64_t ready, bool is_first)
{
    const tpa_span *call = &work->launch->call->span;
    if (call->start > ready || (call->start + b->usual_launch > ready + b->usual_gap && is_first))
        return true;
    /* A copy call may last because it waits for the stream; other calls last because they are slow. */
    return work->launch->kind != TPA_CALL_COPY && call->end > ready &&
           work->event->span.start - ready > (is_first ? b->usual_gap : TPA_LONGEST_KERNEL_GAP);
}

/* Fills the stream's list of awaited work, and returns when the last of that ended. */
static int64_t find_awaited(tpa_builder *b, tpa_stream_state *stream, bool has_launch)
{
    const tpa_work *work = &b->linked->work.items[stream->next];
    if (stream->next > stream->first)
        TPA_PUSH(b->scratch, stream->awaited, stream->next - 1);
    if (stream->last_to_end + 1 < stream->next)
        TPA_PUSH(b->scratch, stream->awaited, stream->last_to_end);
    if (has_launch)
        infer_awaited(b, work, stream);
    int64_t ready = INT64_MIN;
    TPA_EACH (earlier, stream->awaited)
        ready = tpa_max(ready, tpa_span_of(b, *earlier)->end);
    uint32_t producer = infer_handover(b, work, ready);
    if (producer == TPA_NO_WORK)
        return ready;
    TPA_PUSH(b->scratch, stream->awaited, producer);
    return tpa_span_of(b, producer)->end;
}

static void advance(tpa_builder *b, tpa_stream_state *stream)
{
    uint32_t index = stream->next++;
    const tpa_work *work = &b->linked->work.items[index];
    b->issue_nodes[index] = stream->last_launch;
    if (work->event->span.end >= tpa_span_of(b, stream->last_to_end)->end)
        stream->last_to_end = index;
    if (b->queue_places && index > stream->first) {
        bool continues_replay = tpa_share_a_replay(b->linked, work, work - 1);
        b->queue_places[index] = b->queue_places[index - 1] + !continues_replay;
    }
    stream->awaited.count = 0;
    stream->awaited_record = INT64_MIN;
    if (!b->recent_streams.count || b->recent_streams.items[0] != work->track)
        tpa_touch_stream(b, work->track);
    if (!stream->is_unsynced)
        TPA_PUSH(b->scratch, b->unsynced, work->track);
    stream->is_unsynced = true;
}

/* `launch` is a node, or 0; `is_first` says that no event of that call came before. */
static void issue_next(tpa_builder *b, tpa_stream_state *stream, uint32_t launch, bool is_first)
{
    uint32_t index = stream->next;
    const tpa_work *work = &b->linked->work.items[index];
    int64_t start = tpa_effective_start(b->linked, work), ready = find_awaited(b, stream, launch != 0);
    size_t binding = 0;
    TPA_EACH (earlier, stream->awaited) {
        int64_t end = tpa_span_of(b, *earlier)->end;
        if (end == ready)
            binding = b->candidates.count;
        tpa_consider(b, tpa_end_node(b, *earlier), b->usual_gap,
                     start - end < TPA_LONGEST_KERNEL_GAP ? TPA_EDGE_GAP : TPA_EDGE_WAIT);
    }
    if (launch) {
        bool waited = !b->candidates.count || waited_for_launch(b, work, ready, is_first);
        binding = waited ? b->candidates.count : binding;
        /* The rest of a replay follows its launch by following the event before it. */
        if (waited || index == stream->first || work[-1].launch != work->launch)
            tpa_consider(b, launch, b->usual_launch, TPA_EDGE_LAUNCH);
        if (launch > stream->last_launch)
            stream->last_launch = launch;
    } else if (!b->candidates.count) {
        tpa_consider(b, 0, 0, TPA_EDGE_WAIT);
    }
    uint32_t node = b->schedule->work_start[index] = tpa_add_node(b, start, index, true, binding);
    tpa_add_node_after(b, node, TPA_EDGE_RUN, work->event->span.end, index, true);
    advance(b, stream);
}

int tpa_by_event_start(const void *a, const void *b, const void *builder)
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
    TPA_SORT(earliest, tpa_by_event_start, b);
    TPA_EACH (work, earliest)
        issue_next(b, &b->streams[b->linked->work.items[*work].track], 0, false);
}

void tpa_issue_remaining(tpa_builder *b)
{
    TPA_EACH (track, b->stream_tracks)
        while (b->streams[*track].next < b->streams[*track].end)
            issue_next(b, &b->streams[*track], 0, false);
}

void tpa_issue(tpa_builder *b, tpa_call_work launched, uint32_t launch)
{
    for (uint32_t i = 0; i < launched.count; i++) {
        tpa_stream_state *stream = &b->streams[b->linked->work.items[launched.items[i]].track];
        while (stream->next <= launched.items[i])
            issue_next(b, stream, stream->next == launched.items[i] ? launch : 0, i == 0);
        while (stream->next < stream->end && !b->linked->work.items[stream->next].launch)
            issue_next(b, stream, 0, false);
    }
}
