/* Joining each GPU event to the API call that launched it. */
#include "stages.h"

/* A launch is whatever shares a correlation with GPU work; names only tell what kind of call it is. */
static tpa_call_kind kind_of_call(const char *name)
{
    if (strstr(name, "GraphLaunch"))
        return TPA_CALL_GRAPH;
    if (TPA_CONTAINS(name, "BeginCapture", "EndCapture"))
        return strstr(name, "Begin") ? TPA_CALL_BEGIN_CAPTURE : TPA_CALL_END_CAPTURE;
    if (TPA_CONTAINS(name, "DeviceSynchronize", "CtxSynchronize", "ThreadSynchronize") ||
        tpa_equal(name, "synchronize") || tpa_equal(name, "cudaFree") || tpa_equal(name, "hipFree"))
        return TPA_CALL_DEVICE_SYNC;
    if (TPA_CONTAINS(name, "Synchronize", "synchronize"))
        return TPA_CALL_STREAM_SYNC;
    if (TPA_CONTAINS(name, "EventQuery", "StreamQuery"))
        return TPA_CALL_QUERY;
    if (TPA_CONTAINS(name, "StreamWaitEvent", "waitOnEvent"))
        return TPA_CALL_STREAM_WAIT;
    if (TPA_CONTAINS(name, "Memcpy", "memcpy", "Memset"))
        return strstr(name, "Memset") ? TPA_CALL_MEMSET : TPA_CALL_COPY;
    return strstr(name, "Launch") && strstr(name, "Kernel") ? TPA_CALL_KERNEL : TPA_CALL_OTHER;
}

/* Returns a map from a correlation to its call, as an index plus one. */
static tpa_map gather_calls(tpa_linked *linked, tpa_arena *scratch)
{
    tpa_map by_correlation = {.arena = scratch};
    size_t total = 0;
    TPA_EACH (track, linked->trace->tracks)
        total += track->calls.count;
    TPA_RESERVE(linked->arena, linked->calls, total);
    tpa_map_reserve(&by_correlation, total);
    uint8_t *kinds = TPA_NEW(linked->arena, uint8_t, tpa_pool_count(linked->trace->strings));
    TPA_EACH (track, linked->trace->tracks) {
        uint32_t index = tpa_track_index(linked, track);
        linked->tracks[index].first_call = (uint32_t)linked->calls.count;
        TPA_EACH (call, track->calls) {
            uint8_t *kind = &kinds[call->span.name];
            if (!*kind)
                *kind = (uint8_t)(kind_of_call(tpa_text_of(linked, call->span.name)) + 1);
            TPA_PUSH(linked->arena, linked->calls,
                     (tpa_linked_call){.call = call, .track = index, .kind = *kind - 1});
            /* A runtime call and the driver call inside it may share an id: the outer one launched. */
            if (call->correlation &&
                !(call > track->calls.items && call[-1].correlation == call->correlation))
                tpa_map_put(&by_correlation, call->correlation, (uint32_t)linked->calls.count);
        }
    }
    return by_correlation;
}

/* From a flow's id to the call in which it starts, as an index plus one. */
static tpa_map index_flow_starts(const tpa_linked *linked, tpa_arena *scratch)
{
    tpa_map starts = {.arena = scratch};
    TPA_EACH (track, linked->trace->tracks) {
        TPA_EACH (flow, track->launch_starts) {
            size_t after = TPA_FIRST_ABOVE(track->calls, flow->time);
            if (after && flow->time <= track->calls.items[after - 1].span.end)
                tpa_map_put(&starts, flow->id,
                            linked->tracks[tpa_track_index(linked, track)].first_call + (uint32_t)after);
        }
    }
    return starts;
}

static uint32_t follow_flow(const tpa_linked *linked, const tpa_work *work, const tpa_map *starts,
                            const tpa_map *by_correlation)
{
    const tpa_flows *ends = &linked->trace->tracks.items[work->track].launch_ends;
    size_t first = TPA_FIRST_ABOVE(*ends, work->event->span.start - 1);
    bool has_end = first < ends->count && ends->items[first].time == work->event->span.start;
    uint64_t id = has_end && !work->event->correlation ? ends->items[first].id : work->event->correlation;
    if (!id)
        return 0;
    uint32_t call = tpa_map_get(starts, id);
    return call ? call : tpa_map_get(by_correlation, id);
}

/* Launches recorded while a graph is captured run nothing, and are no loss. */
static void mark_captured(tpa_linked *linked)
{
    tpa_windows capturing = {0};
    TPA_EACH (call, linked->calls) {
        if (call->kind == TPA_CALL_BEGIN_CAPTURE)
            TPA_PUSH(linked->arena, capturing,
                     (tpa_window){call->call->span.start, INT64_MAX, linked->tracks[call->track].process,
                                  call->track, 0});
        else if (call->kind == TPA_CALL_END_CAPTURE && capturing.count &&
                 TPA_LAST(capturing).track == call->track)
            TPA_LAST(capturing).end = tpa_min(TPA_LAST(capturing).end, call->call->span.start);
    }
    tpa_windows_settle(&capturing);
    if (capturing.count)
        TPA_EACH (call, linked->calls)
            call->captured =
                !call->work_count &&
                tpa_window_at(&capturing, linked->tracks[call->track].process, call->call->span.start);
}

/* The map of all calls is large, and later stages look up only these. */
static void keep_event_recorders(tpa_linked *linked, const tpa_map *by_correlation)
{
    TPA_EACH (track, linked->trace->tracks) {
        TPA_EACH (sync, track->syncs) {
            uint32_t call = tpa_map_get(by_correlation, sync->record_correlation);
            if (call)
                tpa_map_put(&linked->event_recorders, sync->record_correlation, call);
        }
    }
}

void tpa_correlate(tpa_linked *linked)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_map by_correlation = gather_calls(linked, scratch), starts = {0};
    TPA_EACH (work, linked->work) {
        uint64_t correlation = work->event->correlation;
        uint32_t call = correlation ? tpa_map_get(&by_correlation, correlation) : 0;
        linked->uncorrelated_count += !correlation;
        if (!call && !starts.arena)
            starts = index_flow_starts(linked, scratch);
        if (!call && !(call = follow_flow(linked, work, &starts, &by_correlation)))
            continue;
        tpa_linked_call *launch = &linked->calls.items[call - 1];
        launch->work_count++;
        linked->tracks[launch->track].launches = true;
        work->launch = launch;
    }
    keep_event_recorders(linked, &by_correlation);
    tpa_arena_free(scratch);
    mark_captured(linked);
}
