#include "tpa/link/timing.h"

#include "tpa/base/sort.h"

static bool follows_on_stream(const tpa_linked *linked, const tpa_work *work)
{
    return work > linked->work.items && work[-1].track == work->track;
}

static void find_exclusive_times(tpa_arena *arena, tpa_linked *linked)
{
    bool overlaps = false;
    TPA_EACH (work, linked->work)
        overlaps |= follows_on_stream(linked, work) && work->event->span.start < work[-1].event->span.end;
    if (!overlaps)
        return;
    int64_t *exclusive = linked->timing->exclusive = TPA_NEW(arena, int64_t, linked->work.count);
    int64_t reach = INT64_MIN;
    TPA_EACH (work, linked->work) {
        const tpa_span *span = &work->event->span;
        if (!follows_on_stream(linked, work))
            reach = INT64_MIN;
        *exclusive++ = tpa_max(0, span->end - tpa_max(span->start, reach));
        reach = tpa_max(reach, span->end);
    }
}

/* A graph's parallel branches may be listed one after another, but then they run side by side. */
static bool runs_alone(const tpa_linked *linked, const tpa_work *work)
{
    int64_t hidden = tpa_work_time(work) - tpa_exclusive_time(linked, work);
    if (work < &TPA_LAST(linked->work) && work[1].track == work->track)
        hidden += tpa_max(0, work->event->span.end - work[1].event->span.start);
    return hidden <= tpa_work_time(work) / 2;
}

static void find_misordered_replays(tpa_arena *arena, tpa_linked *linked)
{
    bool has_timings = false;
    TPA_EACH (track, linked->trace->tracks)
        has_timings |= track->sides[TPA_SIDE_GPU_TIMING] != NULL;
    uint32_t *slips = NULL; /* by replay */
    for (size_t i = 0; has_timings && i < linked->work.count; i++) {
        const tpa_work *work = &linked->work.items[i];
        tpa_timing_state state = tpa_work_timing(linked, work);
        linked->timing->has_retimed |= state == TPA_RETIMED;
        if (state != TPA_WENT_BACKWARDS || !work->launch || work->launch->kind != TPA_CALL_GRAPH ||
            !runs_alone(linked, work))
            continue;
        if (!slips)
            slips = TPA_NEW(arena, uint32_t, linked->replays.count);
        slips[tpa_replay_of(linked, work)]++;
    }
    if (!slips)
        return;
    linked->timing->is_misordered = TPA_NEW(arena, bool, linked->calls.count);
    for (size_t i = 1; i < linked->replays.count; i++) {
        const tpa_replay *replay = &linked->replays.items[i];
        linked->timing->is_misordered[replay->launch - linked->calls.items] =
            slips[i] && slips[i] <= replay->count / TPA_FEWEST_EVENTS_PER_SLIP;
    }
    tpa_release(slips);
}

void tpa_check_timing(tpa_arena *arena, tpa_linked *linked)
{
    linked->timing = TPA_NEW(arena, tpa_timing, 1);
    find_exclusive_times(arena, linked);
    find_misordered_replays(arena, linked);
}
