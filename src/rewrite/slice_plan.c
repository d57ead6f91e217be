#include "slice_plan.h"

#include "tpa/base/sort.h"

typedef struct {
    tpa_arena *arena;
    tpa_slice_plan plan;
    const tpa_linked *linked;
    const tpa_track *tracks;
    size_t track_count;
} planner;

static bool filters_gpu_events(const tpa_linked *linked)
{
    const tpa_selection *filters = &linked->selected.filters;
    return filters->match || filters->has_device || filters->has_stream;
}

bool tpa_plan_takes_moment(const tpa_slice_plan *plan, uint32_t track, int64_t time)
{
    return time >= plan->range.from && time < plan->range.to && !filters_gpu_events(plan->linked) &&
           tpa_is_selected(plan->linked, track, time);
}

bool tpa_covers_any(tpa_integers moments, int64_t start, int64_t end)
{
    size_t next = TPA_FIRST_ABOVE(moments, start - 1);
    return next < moments.count && (moments.items[next] < end || moments.items[next] == start);
}

bool tpa_plan_keeps_end(const tpa_slice_plan *plan, uint32_t track, int64_t time)
{
    const tpa_track *events = &plan->linked->trace->tracks.items[track];
    tpa_track_plan *own = &plan->tracks[track];
    if (!own->has_ends) {
        for (tpa_lane lane = 0; lane <= TPA_LANE_GPU; lane++)
            for (size_t i = 0; i < events->lanes[lane].count; i++)
                if (own->keeps[lane][i])
                    TPA_PUSH(plan->correlations.arena, own->ends, tpa_lane_span(events, lane, i)->end);
        TPA_SORT(own->ends, tpa_by_leading_integer, NULL);
        own->has_ends = true;
    }
    return tpa_covers_any(own->ends, time, time);
}

static bool overlaps(tpa_time_range range, const tpa_span *span)
{
    return span->start < range.to && (span->end > range.from || span->start == range.from);
}

static bool *launch_flag(const planner *p, const tpa_linked_call *call)
{
    return &p->plan.tracks[call->track].keeps[TPA_LANE_CALLS][tpa_call_index(p->linked, call)];
}

/* A launch comes with all its selected work, so that a graph's replay stays whole at the edge of a time
 * range. */
static void take_work(const planner *p)
{
    const tpa_linked *linked = p->linked;
    tpa_time_range range = p->plan.range;
    TPA_EACH (work, linked->work)
        if (work->launch && tpa_is_work_selected(linked, work) &&
            (overlaps(range, &work->event->span) || overlaps(range, &work->launch->call->span)))
            *launch_flag(p, work->launch) = true;
    TPA_EACH (work, linked->work) {
        bool is_in_time = work->launch ? *launch_flag(p, work->launch) : overlaps(range, &work->event->span);
        p->plan.tracks[work->track].keeps[TPA_LANE_GPU][work->event - p->tracks[work->track].gpu.items] =
            is_in_time && tpa_is_work_selected(linked, work);
    }
}

/* A call that launched something stays only with its work: alone it would look like lost GPU data. */
static void take_host_spans(const planner *p, uint32_t index)
{
    const tpa_track *track = &p->tracks[index];
    const tpa_linked_track *own = &p->linked->tracks[index];
    bool *has_work = TPA_NEW(p->arena, bool, track->calls.count);
    for (size_t i = own->first_call; i < own->first_call + own->call_count; i++)
        has_work[tpa_call_index(p->linked, &p->linked->calls.items[i])] = p->linked->calls.items[i].has_work;
    for (tpa_lane lane = 0; lane < TPA_LANE_GPU; lane++) {
        for (size_t i = 0; i < track->lanes[lane].count; i++) {
            const tpa_span *span = tpa_lane_span(track, lane, i);
            if (!(lane == TPA_LANE_CALLS && has_work[i]) && overlaps(p->plan.range, span) &&
                tpa_plan_takes_moment(&p->plan, index, tpa_max(span->start, p->plan.range.from)))
                p->plan.tracks[index].keeps[lane][i] = true;
        }
    }
    tpa_release(has_work);
}

static void gather_anchors(planner *p, uint32_t index)
{
    static const tpa_lane lanes[] = {TPA_LANE_OPS, TPA_LANE_CALLS, TPA_LANE_GPU};
    const tpa_track *track = &p->tracks[index];
    tpa_track_plan *own = &p->plan.tracks[index];
    tpa_time_range *extent = &p->plan.extent;
    for (const tpa_lane *lane = lanes; lane < lanes + TPA_COUNT(lanes); lane++) {
        for (size_t i = 0; i < track->lanes[*lane].count; i++) {
            const tpa_span *span = tpa_lane_span(track, *lane, i);
            if (!own->keeps[*lane][i])
                continue;
            TPA_PUSH(p->arena, own->anchors, span->start);
            *extent =
                (tpa_time_range){tpa_min(extent->from, span->start), tpa_max(extent->to, span->end + 1)};
        }
    }
    TPA_SORT(own->anchors, tpa_by_leading_integer, NULL);
}

static void gather_correlations(planner *p)
{
    tpa_map started = {.arena = tpa_arena_new()};
    for (uint32_t i = 0; i < p->track_count; i++)
        TPA_EACH (flow, p->tracks[i].launch_starts)
            tpa_map_put(&started, flow->id, 1);
    TPA_EACH (call, p->linked->calls) {
        uint64_t id = tpa_correlation_of(p->linked, call);
        if (!id || !*launch_flag(p, call))
            continue;
        bool has_start = tpa_call_has_flow_start(&p->tracks[call->track], tpa_call_index(p->linked, call)) ||
                         tpa_map_get(&started, id);
        tpa_widen(&p->plan.correlation_bounds, (int64_t)id, (int64_t)id);
        tpa_map_put(&p->plan.correlations, id,
                    has_start && call->has_work ? TPA_KEPT_CALL_WITH_FLOW : TPA_KEPT_CALL);
    }
    tpa_arena_free(started.arena);
}

static void take_enclosing(const planner *p, uint32_t index, tpa_lane lane, tpa_integers anchors)
{
    for (size_t i = 0; anchors.count && i < p->tracks[index].lanes[lane].count; i++) {
        const tpa_span *span = tpa_lane_span(&p->tracks[index], lane, i);
        p->plan.tracks[index].keeps[lane][i] |= tpa_covers_any(anchors, span->start, span->end);
    }
}

static bool starts_kept_op(const planner *p, uint32_t index, int64_t time)
{
    size_t after = TPA_FIRST_ABOVE(p->tracks[index].ops, time);
    return after && p->plan.tracks[index].keeps[TPA_LANE_OPS][after - 1] &&
           time <= p->tracks[index].ops.items[after - 1].span.end;
}

/* Backward work belongs to the module of its forward op, so that op stays, with the frames around it. */
static void anchor_forward_ops(const planner *p)
{
    tpa_map wanted = {.arena = p->arena};
    for (uint32_t i = 0; i < p->track_count; i++)
        TPA_EACH (flow, p->tracks[i].backward_ends)
            if (starts_kept_op(p, i, flow->time))
                tpa_map_put(&wanted, flow->id, 1);
    for (uint32_t i = 0; i < p->track_count; i++) {
        TPA_EACH (flow, p->tracks[i].forward_starts)
            if (tpa_map_get(&wanted, flow->id))
                TPA_PUSH(p->arena, p->plan.tracks[i].anchors, flow->time);
        TPA_SORT(p->plan.tracks[i].anchors, tpa_by_leading_integer, NULL);
    }
}

/* An annotation holds what any thread of its process does: a step marks autograd's thread too. */
static void take_enclosing_annotations(const planner *p)
{
    tpa_integers *by_process = TPA_NEW(p->arena, tpa_integers, p->track_count);
    for (uint32_t i = 0; i < p->track_count; i++)
        TPA_EACH (anchor, p->plan.tracks[i].anchors)
            TPA_PUSH(p->arena, by_process[p->linked->tracks[i].process], *anchor);
    for (uint32_t i = 0; i < p->track_count; i++)
        TPA_SORT(by_process[i], tpa_by_leading_integer, NULL);
    for (uint32_t i = 0; i < p->track_count; i++)
        take_enclosing(p, i, TPA_LANE_ANNOTATIONS, by_process[p->linked->tracks[i].process]);
    for (uint32_t i = 0; i < p->track_count; i++)
        tpa_release(by_process[i].items);
}

static void finish_track(planner *p, uint32_t index)
{
    tpa_track_plan *own = &p->plan.tracks[index];
    for (tpa_lane lane = 0; lane <= TPA_LANE_GPU; lane++) {
        size_t *count = lane == TPA_LANE_GPU ? &p->plan.size.gpu_events : &p->plan.size.host_events;
        for (size_t i = 0; i < p->tracks[index].lanes[lane].count; i++)
            *count += own->keeps[lane][i];
    }
    own->is_of_host = p->plan.tracks[p->linked->tracks[index].process].is_of_host;
}

tpa_slice_plan tpa_plan_slice(tpa_arena *arena, const tpa_linked *linked, tpa_time_range range)
{
    planner p = {arena,
                 {linked,
                  range,
                  {INT64_MAX, INT64_MIN},
                  .correlations.arena = arena,
                  .correlation_bounds = TPA_NO_BOUNDS},
                 linked,
                 linked->trace->tracks.items,
                 linked->trace->tracks.count};
    p.plan.tracks = TPA_NEW(arena, tpa_track_plan, p.track_count);
    for (uint32_t i = 0; i < p.track_count; i++) {
        for (tpa_lane lane = 0; lane <= TPA_LANE_GPU; lane++) {
            p.plan.tracks[i].keeps[lane] = TPA_NEW(arena, bool, p.tracks[i].lanes[lane].count);
            p.plan.tracks[linked->tracks[i].process].is_of_host |=
                lane != TPA_LANE_GPU && p.tracks[i].lanes[lane].count;
        }
    }
    take_work(&p);
    for (uint32_t i = 0; i < p.track_count; i++) {
        take_host_spans(&p, i);
        gather_anchors(&p, i);
        take_enclosing(&p, i, TPA_LANE_OPS, p.plan.tracks[i].anchors);
    }
    take_enclosing_annotations(&p);
    anchor_forward_ops(&p);
    gather_correlations(&p);
    for (uint32_t i = 0; i < p.track_count; i++) {
        take_enclosing(&p, i, TPA_LANE_OPS, p.plan.tracks[i].anchors);
        take_enclosing(&p, i, TPA_LANE_FRAMES, p.plan.tracks[i].anchors);
        finish_track(&p, i);
    }
    return p.plan;
}
