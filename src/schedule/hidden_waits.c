/* Waits that no call shows.
 *
 * A thread that only polls or waits holds nothing up by itself. But a server may leave the wait for a
 * result to another thread, and sleep until that reports back. That shows as a thread that does nothing
 * until the other's sync returns, and then promptly goes on. Or it may spin on queries, or on
 * pinned memory that a kernel will write, or block in a call that the profiler does not record. */
#include "builder.h"

#include "tpa/schedule/collective_list.h"

/* Times are nanoseconds. */
enum {
    /* A shorter silence is as likely to be Python between two ops. */
    SHORTEST_SLEEP = 200000,
    /* One or two queries are a check; more in a row are a loop. */
    FEWEST_POLLS = 3,
    /* A woken thread may wait this long for the interpreter lock: CPython's switch interval. */
    LONGEST_WAKING = 5000000,
    /* Waking takes no more than one such part of the sleep, or the two are unrelated. */
    SLEEP_PER_WAKING = 4,
    /* A spinning thread needs no waking: it is back at work within a few lines of Python. */
    LONGEST_SPIN_EXIT = 150000,
    /* The streams, of those used last, that a silent thread may be waiting for. */
    MOST_AWAITED_STREAMS = 4,
};

void tpa_note_helper_sync(tpa_builder *b, const tpa_linked_call *call)
{
    const tpa_span *span = &call->call->span;
    uint32_t work = tpa_last_to_end(b, tpa_max(span->start, span->end - SHORTEST_SLEEP),
                                    span->end + TPA_HOST_CLOCK_SKEW, TPA_ANY_STREAM);
    if (work == TPA_NO_WORK)
        return;
    tpa_thread_state *process = &b->threads[b->linked->tracks[call->track].process];
    process->helper_node = tpa_end_node(b, work);
    process->helper_return = span->end;
}

uint32_t tpa_count_polls(const tpa_builder *b, const tpa_linked_call *first, bool *is_spin)
{
    const tpa_track *track = &b->linked->trace->tracks.items[first->track];
    const tpa_linked_track *thread = &b->linked->tracks[first->track];
    uint32_t count = 0,
             left = thread->first_call + thread->call_count - (uint32_t)(first - b->linked->calls.items);
    int64_t until = INT64_MAX;
    while (count < left && first[count].kind == TPA_CALL_QUERY && first[count].call == first->call + count) {
        if (count == FEWEST_POLLS - 1) {
            size_t next_op = TPA_FIRST_ABOVE(track->ops, first->call->span.start);
            until = next_op < track->ops.count ? track->ops.items[next_op].span.start : INT64_MAX;
        }
        if (first[count].call->span.start >= until)
            break;
        count++;
    }
    if (count < FEWEST_POLLS)
        count = 1;
    *is_spin =
        count >= FEWEST_POLLS && first[count - 1].call->span.end - first->call->span.start >= SHORTEST_SLEEP;
    return count;
}

uint32_t tpa_end_polls(tpa_builder *b, const tpa_linked_call *last, uint32_t start)
{
    int64_t earlier = last[-1].call->span.start,
            pace = tpa_max(last->call->span.start - earlier, TPA_HOST_CLOCK_SKEW);
    uint32_t work = tpa_last_to_end(b, earlier - TPA_HOST_CLOCK_SKEW, last->call->span.end, TPA_ANY_STREAM);
    /* The GPU's clock may be a little ahead. */
    if (work == TPA_NO_WORK)
        work =
            tpa_last_to_end(b, earlier, last->call->span.end + tpa_min(pace, SHORTEST_SLEEP), TPA_ANY_STREAM);
    tpa_consider(b, start, 0, TPA_EDGE_HOST);
    if (work != TPA_NO_WORK)
        tpa_consider(b, tpa_end_node(b, work), 0, TPA_EDGE_SYNC);
    return tpa_add_node(b, last->call->span.end, last->track, false, work != TPA_NO_WORK);
}

typedef struct {
    int64_t start, end;
} silence;

/* Narrows it to the time around `moment` in which nothing of the lane starts or ends. A call that is still
 * running then is no silence. */
static void narrow(silence *quiet, const tpa_track *track, tpa_lane lane, int64_t moment)
{
    size_t size = tpa_lane_size(lane), count = track->lanes[lane].count;
    const char *items = track->lanes[lane].items;
    size_t next = tpa_first_above(items, count, size, moment);
    if (next) {
        const tpa_span *before = (const tpa_span *)(items + (next - 1) * size);
        bool may_enclose = lane != TPA_LANE_CALLS && before->end > moment;
        quiet->start = tpa_max(quiet->start, may_enclose ? before->start : before->end);
    }
    if (next < count)
        quiet->end = tpa_min(quiet->end, ((const tpa_span *)(items + next * size))->start);
}

/* How long the thread was silent until `woken`, if it went on within `longest_waking`; else 0. */
static int64_t silence_until(const tpa_builder *b, uint32_t track, tpa_lane first_lane, int64_t woken,
                             int64_t longest_waking, int64_t time)
{
    _Static_assert(TPA_LANE_FRAMES < TPA_LANE_OPS && TPA_LANE_OPS + 2 == TPA_LANE_CALLS, "the host's lanes");
    silence quiet = {b->threads[track].reached, time};
    if (woken - quiet.start < SHORTEST_SLEEP || woken > time)
        return 0;
    for (tpa_lane lane = first_lane; lane <= TPA_LANE_CALLS; lane++)
        narrow(&quiet, &b->linked->trace->tracks.items[track], lane, woken);
    int64_t length = woken - quiet.start;
    bool is_prompt = quiet.end - woken <=
                     tpa_max(tpa_min(length / SLEEP_PER_WAKING, longest_waking), tpa_just_after(length));
    return length >= SHORTEST_SLEEP && is_prompt ? length : 0;
}

/* A collective's kernel may tell the host its counts, and only then meet its peers or finish. */
static tpa_sleep sleep_until_signal(const tpa_builder *b, uint32_t track, uint32_t work, int64_t time)
{
    const tpa_span *span = tpa_span_of(b, work);
    int64_t near_end = tpa_max(span->start, span->end - LONGEST_SPIN_EXIT);
    int64_t length = silence_until(b, track, TPA_LANE_FRAMES, near_end, span->end - near_end, time);
    if (length)
        return (tpa_sleep){length, tpa_end_node(b, work)};
    return (tpa_sleep){silence_until(b, track, TPA_LANE_FRAMES, span->start, tpa_duration(span), time),
                       b->schedule->work_start[work]};
}

/* Some kernel of a busy GPU is always ending, so only the last that a stream was given counts. */
static tpa_sleep sleep_until_drained(const tpa_builder *b, uint32_t track, int64_t time)
{
    tpa_sleep longest = {0};
    for (size_t i = 0; i < b->recent_streams.count && i < MOST_AWAITED_STREAMS; i++) {
        uint32_t work = b->streams[b->recent_streams.items[i]].next - 1;
        const tpa_linked_call *launch = b->linked->work.items[work].launch;
        if (!launch || b->schedule->leader[launch->track] != b->schedule->leader[track])
            continue;
        int64_t length =
            silence_until(b, track, TPA_LANE_FRAMES, tpa_span_of(b, work)->end, LONGEST_SPIN_EXIT, time);
        if (length > longest.length)
            longest = (tpa_sleep){length, tpa_end_node(b, work)};
    }
    return longest;
}

tpa_sleep tpa_sleep_before(const tpa_builder *b, uint32_t track, int64_t time)
{
    const tpa_thread_state *own = &b->threads[track],
                           *process = &b->threads[b->linked->tracks[track].process];
    if (time - own->reached < SHORTEST_SLEEP)
        return (tpa_sleep){0};
    tpa_sleep sleep = {0, process->helper_node};
    if (process->helper_node)
        sleep.length = silence_until(b, track, TPA_LANE_OPS, process->helper_return, LONGEST_WAKING, time);
    if (sleep.length || own->last_work == TPA_NO_WORK)
        return sleep;

    sleep.waker = tpa_end_node(b, own->last_work);
    sleep.length =
        silence_until(b, track, TPA_LANE_FRAMES, tpa_node_time(b, sleep.waker), LONGEST_SPIN_EXIT, time);
    if (!sleep.length &&
        tpa_is_communication(tpa_kernel_of(b->linked, &b->linked->work.items[own->last_work])))
        sleep = sleep_until_signal(b, track, own->last_work, time);
    return sleep.length ? sleep : sleep_until_drained(b, track, time);
}
