/* Where each API call was made: in which op, module and source line. */
#include "stages.h"

typedef struct {
    tpa_linked *linked;
    tpa_arena *scratch;
    TPA_VEC(tpa_place) origins;   /* of forward ops */
    tpa_map by_flow, by_sequence; /* to an origin plus one */
    tpa_map stack_sources;        /* from an op's "Call stack" to its source plus one */
} placer;

/* Before Python frames were events, each op carried its stack, innermost first. */
static uint32_t source_in_call_stack(placer *p, const tpa_span *op)
{
    uint32_t stack = tpa_arg_id(p->linked->trace, op, TPA_ARG_CALL_STACK), source = 0;
    uint32_t known = stack ? tpa_map_get(&p->stack_sources, stack) : 1;
    if (known)
        return known - 1;
    for (const char *at = tpa_text_of(p->linked, stack); *at && !source; at += *at == ';') {
        size_t length = strcspn(at, ";");
        const char *frame = tpa_copy_string(p->scratch, at, length);
        if (tpa_frame_traits(frame) & TPA_FRAME_APPLICATION)
            source = tpa_link_intern(p->linked, frame);
        at += length;
    }
    tpa_map_put(&p->stack_sources, stack, source + 1);
    return source;
}

static tpa_place seek(placer *p, tpa_stacks *stacks, int64_t time)
{
    tpa_place place = tpa_stacks_seek(stacks, time);
    if (!place.source && stacks->ops.open.count)
        place.source = source_in_call_stack(p, TPA_LAST(stacks->ops.open).span);
    return place;
}

static void remember_origin(placer *p, tpa_map *map, uint64_t key, tpa_place place)
{
    TPA_PUSH(p->scratch, p->origins, place);
    tpa_map_put(map, key, (uint32_t)p->origins.count);
}

static void find_forward_origins(placer *p, uint32_t index)
{
    const tpa_linked *linked = p->linked;
    const tpa_track *track = &linked->trace->tracks.items[index];
    tpa_stacks stacks = tpa_stacks_of(p->scratch, linked, index);
    TPA_EACH (flow, track->forward_starts)
        remember_origin(p, &p->by_flow, flow->id, seek(p, &stacks, flow->time));
    if (linked->tracks[index].is_autograd)
        return;
    /* Ops that record no node repeat the next number, so the last op with a number is its maker. */
    stacks = tpa_stacks_of(p->scratch, linked, index);
    TPA_EACH (op, track->ops)
        if (op->sequence && !tpa_window_at(&linked->backward_windows, index, op->span.start))
            remember_origin(p, &p->by_sequence, tpa_pair(linked->tracks[index].process, op->sequence),
                            seek(p, &stacks, op->span.start));
}

/* A root's `args` holds its sequence number. */
static tpa_place origin_of(const placer *p, uint32_t index, const tpa_span *root)
{
    const tpa_flows *ends = &p->linked->trace->tracks.items[index].backward_ends;
    size_t first = TPA_FIRST_ABOVE(*ends, root->start - 1);
    uint32_t origin = first < ends->count && ends->items[first].time < root->end
                          ? tpa_map_get(&p->by_flow, ends->items[first].id)
                          : 0;
    if (!origin && root->args)
        origin = tpa_map_get(&p->by_sequence, tpa_pair(p->linked->tracks[index].process, root->args));
    return origin && p->origins.items ? p->origins.items[origin - 1] : (tpa_place){0};
}

typedef struct {
    uint32_t track;
    tpa_stacks stacks;
    tpa_cursor roots;
} thread_sweep;

static tpa_place place_at(placer *p, thread_sweep *sweep, int64_t time, bool *backward)
{
    tpa_place place = seek(p, &sweep->stacks, time);
    const tpa_span *root = tpa_cursor_seek(&sweep->roots, time);
    *backward = root != NULL;
    /* Modules that run again inside a backward pass, as under checkpointing, own that work. */
    if (root && (!place.module || p->linked->modules.items[place.module].span.start < root->start)) {
        tpa_place origin = origin_of(p, sweep->track, root);
        place.module = origin.module ? origin.module : place.module;
        place.source = origin.source ? origin.source : place.source;
    }
    return place;
}

/* Gives the open ops their entries, which their memos keep. Returns the innermost's. */
static uint32_t enter_ops(tpa_linked *linked, tpa_cursor *ops)
{
    size_t known = ops->open.count;
    while (known && !ops->open.items[known - 1].memo)
        known--;
    uint32_t parent = known ? ops->open.items[known - 1].memo : 0;
    for (; known < ops->open.count; known++) {
        const tpa_op *op = (const tpa_op *)ops->open.items[known].span;
        TPA_PUSH(linked->arena, linked->ops,
                 (tpa_op_call){op->span.name, op->span.args, parent, .offset = op->offset});
        parent = ops->open.items[known].memo = (uint32_t)linked->ops.count - 1;
    }
    return parent;
}

static void place_calls(placer *p, thread_sweep *sweep)
{
    tpa_linked *linked = p->linked;
    const tpa_linked_track *thread = &linked->tracks[sweep->track];
    for (size_t i = 0; i < linked->trace->tracks.items[sweep->track].calls.count; i++) {
        tpa_linked_call *call = &linked->calls.items[thread->first_call + i];
        int64_t time = call->call->span.start;
        call->selected = tpa_is_selected(linked, sweep->track, time);
        if (call->kind <= TPA_CALL_QUERY && !call->work_count)
            continue;
        const tpa_window *step = tpa_window_at(&linked->step_windows, thread->process, time);
        call->step = step ? step->item : 0;
        call->phase = (uint8_t)tpa_phase_at(linked, sweep->track, time);
        call->place = place_at(p, sweep, time, &call->backward);
        call->place.op = enter_ops(linked, &sweep->stacks.ops);
        bool wraps_next = i + 1 < linked->trace->tracks.items[sweep->track].calls.count &&
                          call[1].call->span.start < call->call->span.end;
        bool is_wrapped = i && time < call[-1].call->span.end;
        call->lost = (call->kind == TPA_CALL_KERNEL || call->kind == TPA_CALL_GRAPH) && !call->work_count &&
                     !call->captured && !wraps_next && !is_wrapped;
        linked->ops.items[call->place.op].lost_kernels |= call->lost;
    }
}

static void place_host_ops(placer *p, thread_sweep *sweep)
{
    tpa_linked *linked = p->linked;
    int64_t reach = INT64_MIN;
    TPA_EACH (op, linked->trace->tracks.items[sweep->track].ops) {
        if (op->span.start < reach || tpa_is_marker_name(tpa_text_of(linked, op->span.name)))
            continue;
        reach = op->span.end;
        tpa_host_op item = {.op = op};
        item.place = place_at(p, sweep, op->span.start, &item.backward);
        if (tpa_is_selected(linked, sweep->track, op->span.start))
            TPA_PUSH(linked->arena, linked->host_ops, item);
    }
}

/* Some builds name a thread one way in ops and another in API calls. Then the External id joins them,
 * if it is not just the correlation again and its op was running at the time. */
static void place_by_external_id(placer *p, const tpa_spans *backward_roots)
{
    tpa_linked *linked = p->linked;
    TPA_VEC(tpa_linked_call *) strays = {0};
    TPA_EACH (call, linked->calls)
        if (call->work_count && call->call->external &&
            call->call->external != (uint32_t)call->call->correlation &&
            !linked->trace->tracks.items[call->track].ops.count)
            TPA_PUSH(p->scratch, strays, call);
    tpa_map by_external = {.arena = p->scratch};
    uint32_t *next = TPA_NEW(p->scratch, uint32_t, strays.count);
    for (uint32_t i = (uint32_t)strays.count; i-- > 0;) {
        next[i] = tpa_map_get(&by_external, strays.items[i]->call->external);
        tpa_map_put(&by_external, strays.items[i]->call->external, i + 1);
    }
    for (uint32_t track = 0; strays.count && track < linked->trace->tracks.count; track++) {
        thread_sweep sweep = {track, tpa_stacks_of(p->scratch, linked, track),
                              TPA_CURSOR(p->scratch, backward_roots[track])};
        TPA_EACH (op, linked->trace->tracks.items[track].ops) {
            for (uint32_t stray = tpa_map_get(&by_external, op->external); stray; stray = next[stray - 1]) {
                tpa_linked_call *call = strays.items[stray - 1];
                if (call->call->span.start < op->span.start || call->call->span.start >= op->span.end)
                    continue;
                call->place = place_at(p, &sweep, op->span.start, &call->backward);
                call->place.op = enter_ops(linked, &sweep.stacks.ops);
                call->phase = (uint8_t)tpa_phase_at(linked, track, op->span.start);
                call->selected = tpa_is_selected(linked, track, op->span.start);
            }
        }
    }
}

void tpa_place_calls(tpa_linked *linked, const tpa_spans *backward_roots)
{
    tpa_arena *scratch = tpa_arena_new();
    placer p = {linked, scratch, {0}, {.arena = scratch}, {.arena = scratch}, {.arena = scratch}};
    uint32_t track_count = (uint32_t)linked->trace->tracks.count;
    TPA_PUSH(linked->arena, linked->ops, (tpa_op_call){0});
    for (uint32_t track = 0; linked->backward_windows.count && track < track_count; track++)
        find_forward_origins(&p, track);
    for (uint32_t track = 0; track < track_count; track++) {
        thread_sweep start = {track, tpa_stacks_of(scratch, linked, track),
                              TPA_CURSOR(scratch, backward_roots[track])},
                     sweep = start;
        place_calls(&p, &sweep);
        if (!linked->work.count)
            place_host_ops(&p, &start);
    }
    place_by_external_id(&p, backward_roots);
    TPA_EACH (work, linked->work)
        if (work->launch)
            work->place = work->launch->place;
    tpa_arena_free(scratch);
}
