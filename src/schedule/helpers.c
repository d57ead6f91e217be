/* Threads that wait on behalf of another.
 *
 * A thread that only polls or waits holds nothing up by itself. But a server may leave the wait for a
 * result to such a thread, and sleep until it reports back. That shows as a working thread that does
 * nothing until the helper's sync returns, and then promptly goes on. */
#include "builder.h"

enum { SHORTEST_SLEEP = 1000000, LONGEST_WAKING = 5000000, CLOCK_SLACK = 5000 };

void tpa_note_helper_sync(tpa_builder *b, const tpa_linked_call *call)
{
    const tpa_span *span = &call->call->span;
    uint32_t work = tpa_last_to_end(b, tpa_max(span->start, span->end - SHORTEST_SLEEP),
                                    span->end + CLOCK_SLACK, UINT32_MAX);
    if (work == TPA_NO_WORK)
        return;
    tpa_thread_state *process = &b->threads[b->linked->tracks[call->track].process];
    process->helper_node = tpa_end_node(b, work);
    process->helper_return = span->end;
}

int64_t tpa_sleep_before(const tpa_builder *b, uint32_t index, int64_t since, int64_t time)
{
    const tpa_track *track = &b->linked->trace->tracks.items[index];
    const tpa_thread_state *process = &b->threads[b->linked->tracks[index].process];
    int64_t returned = process->helper_return, asleep = since, awake = time;
    if (!process->helper_node || returned - since < SHORTEST_SLEEP || returned > time)
        return 0;
    for (tpa_lane lane = TPA_LANE_OPS; lane <= TPA_LANE_CALLS; lane++) {
        size_t size = tpa_lane_size(lane),
               next = tpa_first_above(track->lanes[lane].items, track->lanes[lane].count, size, returned);
        const tpa_span *before =
            next ? (const tpa_span *)(track->lanes[lane].items + (next - 1) * size) : NULL;
        if (before)
            asleep = tpa_max(asleep, lane == TPA_LANE_ANNOTATIONS ? before->start : before->end);
        if (next < track->lanes[lane].count)
            awake = tpa_min(awake, ((const tpa_span *)(track->lanes[lane].items + next * size))->start);
    }
    int64_t sleep = returned - asleep;
    return sleep >= SHORTEST_SLEEP && awake - returned <= tpa_min(sleep / 4, LONGEST_WAKING) ? sleep : 0;
}
