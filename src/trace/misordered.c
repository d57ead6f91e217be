/* Some recorders list a graph's kernels in their true order, but hand them each other's times. The n-th
 * kernel then ran at the n-th time. That is believed only where it makes the layers agree with one another.
 */
#include "misordered.h"
#include "lanes.h"

#include "tpa/base/map.h"
#include "tpa/base/sort.h"

#include <inttypes.h>

/* Of a replay's time. Kernels at one place of different layers differ by a few percent. */
static const double most_disagreement = 0.2;
/* The repair must cut the disagreement to this share, or the recorded order may be the true one. */
static const double most_left = 1.0 / 3;
/* The share of the kernels that must repeat an earlier one, so that there is anything to compare. */
static const double least_share_repeated = 0.5;

/* The summed difference in duration between each event and the last one with the same name and neighbours.
 * INT64_MAX where too few have such a one. */
static int64_t disagreement(tpa_arena *arena, const tpa_gpu_event *events, const tpa_span *times,
                            size_t count)
{
    tpa_map last_at = {.arena = arena};
    int64_t sum = 0, repeated = 0;
    for (uint32_t i = 1; i + 1 < count; i++) {
        uint64_t place =
            tpa_mix(tpa_pair(events[i - 1].span.name, events[i + 1].span.name), events[i].span.name);
        uint32_t last = tpa_map_get(&last_at, place);
        sum += last ? imaxabs(tpa_duration(&times[i]) - tpa_duration(&times[last])) : 0;
        repeated += last != 0;
        tpa_map_put(&last_at, place, i);
    }
    return (double)repeated >= least_share_repeated * (double)count ? sum : INT64_MAX;
}

/* Returns whether it changed the times. */
static bool repair_replay(tpa_gpu_event *events, size_t count)
{
    tpa_arena *arena = tpa_arena_new();
    bool repairs = false;
    tpa_span *times = TPA_NEW(arena, tpa_span, count);
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        times[i] = events[i].span;
        total += (double)tpa_duration(&times[i]);
    }
    /* Past the limit the trace is refused later; the sums here would overflow. */
    if (2 * total < (double)INT64_MAX) {
        double before = (double)disagreement(arena, events, times, count);
        tpa_sort(times, count, sizeof *times, tpa_by_leading_integer, NULL);
        double after = (double)disagreement(arena, events, times, count);
        repairs = after <= most_disagreement * total && after < most_left * before;
    }
    for (size_t i = 0; repairs && i < count; i++) {
        events[i].span.start = times[i].start;
        events[i].span.end = times[i].end;
    }
    tpa_arena_free(arena);
    return repairs;
}

/* Order holds only within a kind: ROCm lists a graph's copies apart from its kernels. */
static bool continues_launch(const tpa_track *track, size_t index)
{
    uint64_t correlation = tpa_gpu_correlation(track, index);
    return correlation && correlation == tpa_gpu_correlation(track, index - 1) &&
           tpa_gpu_kind(track, index) == tpa_gpu_kind(track, index - 1);
}

bool tpa_repair_misordered(tpa_arena *arena, tpa_track *track)
{
    tpa_gpu_event *events = track->gpu.items;
    tpa_side_column **states = &track->sides[TPA_SIDE_GPU_TIMING];
    for (size_t first = 0, end = 0; tpa_lane_needs_sorting(track, TPA_LANE_GPU) && first < track->gpu.count;
         first = end) {
        size_t slips = 0;
        for (end = first + 1; end < track->gpu.count && continues_launch(track, end); end++) {
            if (events[end].span.start >= events[end - 1].span.start)
                continue;
            slips++;
            tpa_side_set(arena, states, end, TPA_WENT_BACKWARDS);
        }
        if (slips && slips <= (end - first) / TPA_FEWEST_EVENTS_PER_SLIP &&
            repair_replay(events + first, end - first))
            for (size_t i = first; i < end; i++)
                tpa_side_set(arena, states, i, TPA_RETIMED);
    }
    return *states != NULL;
}
