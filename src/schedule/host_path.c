/* What the host did while it was on the critical path. */
#include "tpa/base/parallel_sort.h"
#include "tpa/link/lanes.h"
#include "tpa/schedule/schedule.h"

static tpa_cover *find_own_time(tpa_arena *arena, const tpa_schedule *schedule, tpa_path path)
{
    size_t track_count = schedule->linked->trace->tracks.count;
    tpa_cover *own = TPA_NEW(arena, tpa_cover, track_count);
    TPA_EACH (leg, path)
        if (leg->kind == TPA_EDGE_HOST)
            tpa_cover_add(arena, &own[leg->subject], leg->start, leg->end);
    for (size_t track = 0; track < track_count; track++)
        tpa_remove_holdups(arena, &own[track], &schedule->idle->threads[track]);
    return own;
}

static int by_leader_and_start(const void *a, const void *b, const void *leaders)
{
    const tpa_path_op *x = a, *y = b;
    const uint32_t *leader = leaders;
    if (leader[x->track] != leader[y->track])
        return TPA_ORDER(leader[x->track], leader[y->track]);
    return TPA_ORDER(x->start, y->start);
}

static tpa_path_ops list_outermost_ops(tpa_arena *arena, const tpa_schedule *schedule, const tpa_cover *own)
{
    tpa_path_ops all = {0};
    for (uint32_t track = 0; track < schedule->linked->trace->tracks.count; track++) {
        const tpa_cover *times = &own[schedule->leader[track]];
        tpa_outermost ops = tpa_outermost_of(schedule->linked, TPA_LANE_OPS, track);
        for (const tpa_span *op; times->count && (op = tpa_next_outermost(&ops));) {
            int64_t time = tpa_covered(times, op->start, op->end);
            if (time)
                TPA_PUSH(arena, all, (tpa_path_op){(const tpa_op *)op, op->start, time, track});
        }
    }
    return all;
}

tpa_path_host tpa_explain_host(tpa_arena *arena, const tpa_schedule *schedule, tpa_path path)
{
    tpa_path_host host = {find_own_time(arena, schedule, path)};
    host.ops = list_outermost_ops(arena, schedule, host.own);

    /* Where the ops of a leader's threads overlap, the time is the earlier one's. */
    TPA_PARALLEL_SORT(schedule->linked->options->threads, host.ops, by_leader_and_start, schedule->leader);
    size_t kept = 0;
    int64_t reach = INT64_MIN;
    uint32_t leader = 0;
    TPA_EACH (item, host.ops) {
        if (schedule->leader[item->track] != leader)
            reach = INT64_MIN;
        leader = schedule->leader[item->track];
        if (item->start < reach) {
            item->start = reach;
            item->time = tpa_covered(&host.own[leader], reach, item->op->span.end);
        }
        reach = tpa_max(reach, item->op->span.end);
        if (item->time)
            host.ops.items[kept++] = *item;
    }
    host.ops.count = kept;
    return host;
}
