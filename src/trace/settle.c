#include "settle.h"
#include "misordered.h"

#include "lanes.h"
#include "tpa/base/sort.h"
#include "tpa/base/time_limit.h"

/* A minute. A trace that really starts at zero has its next events sooner than that. */
static const int64_t shortest_suspicious_gap = INT64_C(60) * 1000000000;

static int64_t time_at(const tpa_track *track, tpa_lane lane, size_t index)
{
    return *(const int64_t *)(track->lanes[lane].items + index * tpa_lane_size(lane));
}

static size_t count_until(const tpa_track *track, tpa_lane lane, int64_t time)
{
    return tpa_first_above(track->lanes[lane].items, track->lanes[lane].count, tpa_lane_size(lane), time);
}

/* Keeps the events that start after `after` and no later than `until`. */
static void keep_between(tpa_recording *recording, tpa_trace *trace, int64_t after, int64_t until)
{
    TPA_EACH (track, trace->tracks) {
        for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++) {
            size_t early = count_until(track, lane, after), kept = count_until(track, lane, until) - early;
            size_t lost = track->lanes[lane].count - kept;
            tpa_lane_keep(recording->arena, track, lane, early, kept);
            if (lost && lane < TPA_LANE_FIRST_POINT)
                tpa_damage_add(&recording->damage, TPA_FAULT_TIMESTAMP, (int64_t)lost, -1);
        }
    }
}

typedef struct {
    int64_t first, last; /* first is INT64_MAX when there are none */
} start_range;

static start_range starts_after(const tpa_trace *trace, int64_t time)
{
    start_range range = {INT64_MAX, time};
    TPA_EACH (track, trace->tracks) {
        for (tpa_lane lane = 0; lane < TPA_LANE_FIRST_POINT; lane++) {
            size_t early = count_until(track, lane, time), count = track->lanes[lane].count;
            if (early < count) {
                range.first = tpa_min(range.first, time_at(track, lane, early));
                range.last = tpa_max(range.last, time_at(track, lane, count - 1));
            }
        }
    }
    return range;
}

/* A lost timestamp reads as zero or less. A trace may also really start there, next to its other events. */
static void drop_lost_timestamps(tpa_recording *recording, tpa_trace *trace)
{
    start_range positive = starts_after(trace, 0);
    if (positive.first == INT64_MAX)
        return;
    int64_t gap = tpa_max(shortest_suspicious_gap, positive.last - positive.first);
    keep_between(recording, trace, tpa_min(0, positive.first - gap), INT64_MAX);
}

static size_t spans_until(const tpa_trace *trace, int64_t time)
{
    size_t count = 0;
    TPA_EACH (track, trace->tracks)
        for (tpa_lane lane = 0; lane < TPA_LANE_FIRST_POINT; lane++)
            count += count_until(track, lane, time);
    return count;
}

/* One time from another clock would stretch every window to years. Zeroes, however many, do not vote. */
static void drop_stray_timestamps(tpa_recording *recording, tpa_trace *trace)
{
    int64_t floor = spans_until(trace, 0) < spans_until(trace, INT64_MAX) ? 0 : TPA_EARLIEST_TIME - 1;
    start_range range = starts_after(trace, floor);
    if (range.first == INT64_MAX)
        return;
    size_t half = (spans_until(trace, floor) + spans_until(trace, INT64_MAX)) / 2;
    while (range.first < range.last) {
        int64_t middle = range.first + (range.last - range.first) / 2;
        if (spans_until(trace, middle) > half)
            range.last = middle;
        else
            range.first = middle + 1;
    }
    int64_t median = range.first;
    keep_between(recording, trace, median - TPA_LONGEST_DURATION, median + TPA_LONGEST_DURATION);
}

/* Whether a thread without ops launches work. Threads that only poll, such as NCCL's watchdog, do not. */
static bool has_launch_apart_from_ops(const tpa_trace *trace)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_integers candidates = {0};
    bool found = false;
    TPA_EACH (track, trace->tracks) {
        for (size_t i = 0; !track->ops.count && i < track->calls.count; i++) {
            uint64_t correlation = tpa_call_correlation(track, i);
            if (!tpa_call_external(track, i) || tpa_call_external(track, i) == (uint32_t)correlation)
                continue;
            found |= track->launch_starts.count || tpa_call_has_flow_start(track, i);
            TPA_PUSH(scratch, candidates, (int64_t)correlation);
        }
    }
    TPA_SORT(candidates, tpa_by_leading_integer, NULL);
    TPA_EACH (track, trace->tracks) {
        for (size_t i = 0; !found && candidates.count && i < track->gpu.count; i++) {
            int64_t correlation = (int64_t)tpa_gpu_correlation(track, i);
            size_t after = TPA_FIRST_ABOVE(candidates, correlation);
            found = after && candidates.items[after - 1] == correlation;
        }
    }
    tpa_arena_free(scratch);
    return found;
}

/* External ids order ops with equal times. After that they only join launches to ops of another thread. */
static void drop_unneeded_external_ids(tpa_trace *trace)
{
    static const tpa_side_id sides[] = {TPA_SIDE_OP_EXTERNAL, TPA_SIDE_CALL_EXTERNAL};
    if (has_launch_apart_from_ops(trace))
        return;
    TPA_EACH (track, trace->tracks) {
        for (size_t i = 0; i < TPA_COUNT(sides); i++) {
            tpa_release(track->sides[sides[i]]);
            track->sides[sides[i]] = NULL;
        }
    }
}

/* One thread's task. A single track often holds most of a trace, so tracks would divide the work badly. */
typedef struct {
    tpa_track *track;
    tpa_lane lane;
    tpa_threads *threads;
} trace_lane;

/* Analyses add durations, and the windows of tracks, freely. Nested spans count again in each parent. */
static bool sums_fit(const tpa_trace *trace)
{
    start_range range = starts_after(trace, INT64_MIN);
    double total =
        range.first == INT64_MAX ? 0 : (double)(range.last - range.first) * (double)trace->tracks.count;
    TPA_EACH (track, trace->tracks)
        total += track->summed_ns;
    return total < TPA_LONGEST_SUM_NS;
}

/* Where the recorded starts are scrambled, the file's order may still be the true one. That holds for
 * Kineto's files alone. */
static void remember_file_order(tpa_recording *recording, tpa_track *track)
{
    if (!recording->is_chrome_json || !tpa_repair_misordered(recording->arena, track))
        return;
    for (size_t i = 0; i < track->gpu.count; i++)
        tpa_side_set(recording->arena, &track->sides[TPA_SIDE_GPU_FILE_ORDER], i, i);
}

static void sort_lane(void *lanes, size_t index)
{
    trace_lane *of = (trace_lane *)lanes + index;
    tpa_lane_sort(of->threads, of->track, of->lane);
}

/* False when the trace's sums would overflow. */
static bool settle_trace(tpa_recording *recording, tpa_trace *trace, tpa_threads *threads)
{
    tpa_arena *scratch = tpa_arena_new();
    TPA_VEC(trace_lane) lanes = {0};
    TPA_EACH (track, trace->tracks) {
        remember_file_order(recording, track);
        tpa_track_fit(recording->arena, track);
        for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++)
            if (tpa_lane_needs_sorting(track, lane))
                TPA_PUSH(scratch, lanes, (trace_lane){track, lane, threads});
    }
    tpa_parallel(threads, lanes.count, sort_lane, lanes.items);
    drop_stray_timestamps(recording, trace);
    drop_lost_timestamps(recording, trace);
    drop_unneeded_external_ids(trace);
    tpa_arena_free(scratch);
    return sums_fit(trace);
}

bool tpa_settle(tpa_recording *recording, tpa_threads *threads, tpa_error *error)
{
    TPA_EACH (trace, recording->traces)
        if (!settle_trace(recording, trace, threads))
            return tpa_fail(error, "its durations add up to more than the limit of %d years", TPA_MOST_YEARS);
    return true;
}

static bool doubles(const tpa_track *track, size_t outer, size_t inner)
{
    const tpa_span *first = &track->calls.items[outer].span, *second = &track->calls.items[inner].span;
    return first->name == second->name && second->start < first->end && tpa_call_correlation(track, outer) &&
           tpa_call_correlation(track, outer) == tpa_call_correlation(track, inner);
}

void tpa_drop_doubled_calls(tpa_recording *recording)
{
    TPA_EACH (trace, recording->traces) {
        TPA_EACH (track, trace->tracks) {
            size_t kept = 0;
            for (size_t i = 0; i < track->calls.count; i++) {
                if (kept && doubles(track, kept - 1, i))
                    continue;
                if (kept < i)
                    tpa_lane_move(recording->arena, track, TPA_LANE_CALLS, kept, i);
                kept++;
            }
            track->calls.count = kept;
        }
    }
}
