/* The last touches to a loaded recording, which need all of its events. */
#include "load.h"

#include "tpa/parallel.h"
#include "tpa/sort.h"

static const int64_t shortest_suspicious_gap = INT64_C(60) * 1000000000;

static int64_t time_at(const tpa_track *track, tpa_lane lane, size_t index)
{
    return *(const int64_t *)(track->lanes[lane].items + index * tpa_lane_size(lane));
}

static size_t count_until(const tpa_track *track, tpa_lane lane, int64_t time)
{
    return tpa_first_above(track->lanes[lane].items, track->lanes[lane].count, tpa_lane_size(lane), time);
}

/* A lost timestamp reads as zero or less. A trace may also really start there, next to its other events. */
static void drop_lost_timestamps(tpa_recording *recording, tpa_trace *trace)
{
    int64_t first = INT64_MAX, last = 0;
    TPA_EACH (track, trace->tracks) {
        for (tpa_lane lane = 0; lane < TPA_LANE_FIRST_POINT; lane++) {
            size_t positive = count_until(track, lane, 0), count = track->lanes[lane].count;
            if (positive < count) {
                first = tpa_min(first, time_at(track, lane, positive));
                last = tpa_max(last, time_at(track, lane, count - 1));
            }
        }
    }
    if (first == INT64_MAX)
        return;
    int64_t limit = tpa_min(0, first - tpa_max(shortest_suspicious_gap, last - first));
    TPA_EACH (track, trace->tracks) {
        for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++) {
            size_t lost = count_until(track, lane, limit), size = tpa_lane_size(lane);
            if (!lost)
                continue;
            track->lanes[lane].count -= lost;
            memmove(track->lanes[lane].items, track->lanes[lane].items + lost * size,
                    track->lanes[lane].count * size);
            tpa_damage_add(&recording->damage, TPA_FAULT_TIMESTAMP,
                           lane < TPA_LANE_FIRST_POINT ? (int64_t)lost : 0, -1);
        }
    }
}

/* Before 2022, "ProfilerStep#1" and other annotations were recorded as ops. */
static void recover_annotations(tpa_recording *recording, tpa_trace *trace)
{
    TPA_EACH (track, trace->tracks)
        if (track->annotations.count)
            return;
    bool *is_marker = TPA_NEW(recording->arena, bool, tpa_pool_count(trace->strings));
    for (uint32_t name = 0; name < tpa_pool_count(trace->strings); name++)
        is_marker[name] = strchr(tpa_name(trace, name), '#') != NULL;
    TPA_EACH (track, trace->tracks)
        TPA_EACH (op, track->ops)
            if (is_marker[op->span.name])
                TPA_PUSH(recording->arena, track->annotations, op->span);
    tpa_release(is_marker);
}

/* Analyses add durations freely, and nested spans count again in each parent. */
static bool sums_fit(const tpa_trace *trace)
{
    double total = 0;
    TPA_EACH (track, trace->tracks)
        for (tpa_lane lane = 0; lane < TPA_LANE_FIRST_POINT; lane++) {
            size_t size = tpa_lane_size(lane);
            int64_t sum = 0;
            for (size_t i = 0; i < track->lanes[lane].count && sum < INT64_MAX / 2; i++)
                sum += tpa_duration((const tpa_span *)(track->lanes[lane].items + i * size));
            total += (double)sum;
        }
    return total < 0x1p61;
}

static void sort_track(void *trace, size_t index)
{
    tpa_track_sort(&((tpa_trace *)trace)->tracks.items[index]);
}

bool tpa_settle(tpa_recording *recording, int threads, tpa_error *error)
{
    TPA_EACH (trace, recording->traces) {
        tpa_parallel(trace->tracks.count, threads, sort_track, trace);
        drop_lost_timestamps(recording, trace);
        recover_annotations(recording, trace);
        if (!sums_fit(trace))
            return tpa_fail(error, "its durations add up to more than the limit of 70 years");
    }
    return true;
}
