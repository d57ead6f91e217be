/* Where each API call was made: in which op, module and source line. */
#include "op_lists.h"
#include "sweep.h"

#include "tpa/link/compiling.h"
#include "tpa/link/lanes.h"

/* Nanoseconds. Ops and API calls are timed by different clocks, which differ by up to this. */
enum { CLOCK_SKEW = 1000 };

/* The calls are placed in portions. */
typedef struct {
    tpa_placer *placer;
    tpa_portion calls[TPA_MOST_PORTIONS];
    tpa_op_list lists[TPA_MOST_PORTIONS];
} placement;

/* Gives the open ops their entries, which their memos keep. Returns the innermost's. */
static uint32_t enter_ops(tpa_op_list *list, tpa_sweep *sweep)
{
    const tpa_linked *linked = sweep->placer->linked;
    const tpa_op *first = linked->trace->tracks.items[sweep->track].ops.items;
    tpa_cursor *ops = &sweep->stacks.ops;
    size_t known = ops->open.count;
    while (known && !ops->open.items[known - 1].memo)
        known--;
    uint32_t parent = known ? ops->open.items[known - 1].memo : 0;
    for (; known < ops->open.count; known++) {
        const tpa_op *op = (const tpa_op *)ops->open.items[known].span;
        TPA_PUSH(list->arena, list->ops,
                 (tpa_op_call){op->span.name, op->span.args, parent, .number = (uint32_t)(op - first) + 1,
                               .track = sweep->track,
                               .is_marker = tpa_has_trait(linked, TPA_OF_OP, op->span.name, TPA_IS_MARKER)});
        parent = ops->open.items[known].memo = (uint32_t)list->ops.count;
    }
    return parent;
}

/* A call can seem to start just before the op ahead of it has ended. That op is not around the call, most of
 * which lies beyond it. */
static void leave_ending_ops(tpa_cursor *ops, const tpa_span *call)
{
    while (ops->open.count) {
        int64_t inside = TPA_LAST(ops->open).span->end - call->start;
        if (inside > CLOCK_SKEW || inside >= tpa_duration(call) - inside)
            return;
        ops->open.count--;
    }
}

static tpa_place *place_of(const tpa_linked *linked, const tpa_linked_call *call)
{
    return &linked->call_places[call - linked->calls.items];
}

static void place_call(tpa_op_list *list, tpa_sweep *sweep, tpa_linked_call *call, int64_t time)
{
    const tpa_linked *linked = sweep->placer->linked;
    call->phase = tpa_phase_at(linked, sweep->track, time);
    if (!linked->call_places) {
        call->backward = tpa_cursor_seek(&sweep->roots, time) != NULL;
        return;
    }
    bool is_backward;
    tpa_place *place = place_of(linked, call);
    *place = tpa_sweep_to(sweep, time, &is_backward);
    call->backward = is_backward;
    leave_ending_ops(&sweep->stacks.ops, &call->call->span);
    place->op = enter_ops(list, sweep);
}

/* A runtime call and the driver call inside it are one launch, and only one of them has the work. */
static bool nests_with_neighbour(const tpa_linked *linked, const tpa_linked_call *call)
{
    size_t index = tpa_call_index(linked, call), count = linked->trace->tracks.items[call->track].calls.count;
    const tpa_call *own = call->call;
    return (index + 1 < count && own[1].span.start < own->span.end) ||
           (index && own->span.start < own[-1].span.end);
}

/* A sweep can start at a call that follows a pause, as no op that is still open then has been left early. It
 * differs from one that ran through only in not knowing spans that have ended under others that overlap them.
 */
static size_t next_fresh_start(const tpa_linked *linked, size_t index)
{
    const tpa_linked_call *calls = linked->calls.items;
    while (index && index < linked->calls.count && calls[index].track == calls[index - 1].track &&
           calls[index].call->span.start - calls[index - 1].call->span.start < CLOCK_SKEW)
        index++;
    return index;
}

/* Comes before all placing, which writes the word that holds a call's track. */
static void cut_portion(void *context, tpa_portion portion)
{
    placement *all = context;
    all->calls[portion.number] =
        (tpa_portion){portion.number, next_fresh_start(all->placer->linked, portion.first),
                      next_fresh_start(all->placer->linked, portion.end)};
}

static void place_portion(void *context, size_t number)
{
    placement *all = context;
    const tpa_linked *linked = all->placer->linked;
    tpa_portion portion = all->calls[number];
    tpa_op_list list = {tpa_arena_new()};
    tpa_sweep sweep = {0};
    for (size_t i = portion.first; i < portion.end; i++) {
        tpa_linked_call *call = &linked->calls.items[i];
        if (call->kind == TPA_CALL_QUERY && !call->has_work)
            continue;
        if (!sweep.placer || sweep.track != call->track)
            sweep = tpa_sweep_of(list.arena, all->placer, call->track);
        const tpa_window *step =
            tpa_window_at(&linked->step_windows, linked->tracks[call->track].process, call->call->span.start);
        call->step = step ? step->item : 0;
        place_call(&list, &sweep, call, call->call->span.start);
        call->lost = (call->kind == TPA_CALL_KERNEL || call->kind == TPA_CALL_GRAPH) && !call->has_work &&
                     !call->captured && !nests_with_neighbour(linked, call);
        if (call->lost && tpa_place_of_call(linked, call).op)
            list.ops.items[tpa_place_of_call(linked, call).op - 1].lost_kernels = true;
    }
    all->lists[number] = list;
}

static void join_portion(void *context, size_t number)
{
    placement *all = context;
    tpa_linked *linked = all->placer->linked;
    tpa_op_list *list = &all->lists[number];
    for (size_t i = all->calls[number].first; linked->call_places && i < all->calls[number].end; i++)
        linked->call_places[i].op = tpa_final_op_number(list, linked->call_places[i].op);
    tpa_move_ops(linked, list);
}

static void place_threads(tpa_placer *placer)
{
    tpa_linked *linked = placer->linked;
    placement all = {placer};
    size_t count = tpa_parallel_portions(linked->options->threads, linked->calls.count, cut_portion, &all);
    tpa_parallel(linked->options->threads, count, place_portion, &all);
    TPA_PUSH(linked->arena, linked->ops, (tpa_op_call){0});
    tpa_make_room_for_ops(linked, all.lists, count);
    tpa_parallel(linked->options->threads, count, join_portion, &all);
}

static void place_host_ops(tpa_arena *scratch, tpa_placer *placer, uint32_t track)
{
    tpa_linked *linked = placer->linked;
    size_t count = linked->trace->tracks.items[track].ops.count;
    if (!count)
        return;
    tpa_sweep sweep = tpa_sweep_of(scratch, placer, track);
    tpa_outermost ops = tpa_outermost_of(linked, TPA_LANE_OPS, track);
    for (const tpa_span *op; (op = tpa_next_outermost(&ops));) {
        if (tpa_is_fake_op(linked, track, op))
            continue;
        tpa_host_op item = {.op = (const tpa_op *)op, .track = track};
        item.place = tpa_sweep_to(&sweep, op->start, &item.backward);
        TPA_PUSH(linked->arena, linked->host_ops, item);
    }
}

/* Some builds name a thread one way in ops and another in API calls. Then the External id joins them,
 * if it is not just the correlation again. 0 for a call that needs no such help. */
static uint32_t stray_id(const tpa_linked *linked, const tpa_linked_call *call)
{
    const tpa_track *track = &linked->trace->tracks.items[call->track];
    if (!call->has_work)
        return 0;
    uint32_t external = tpa_call_external(track, tpa_call_index(linked, call));
    return external != (uint32_t)tpa_correlation_of(linked, call) ? external : 0;
}

/* Both hold indices of calls, plus one. */
typedef struct {
    tpa_map first_with_id, next_with_id;
} stray_calls;

static void move_strays_to(tpa_placer *placer, const stray_calls *strays, uint32_t index)
{
    tpa_linked *linked = placer->linked;
    const tpa_track *track = &linked->trace->tracks.items[index];
    tpa_op_list list = {tpa_arena_new()};
    tpa_sweep sweep = tpa_sweep_of(list.arena, placer, index);
    uint32_t shift = (uint32_t)linked->ops.count - 1;
    for (size_t i = 0; i < track->ops.count; i++) {
        const tpa_span *op = &track->ops.items[i].span;
        for (uint32_t stray = tpa_map_get(&strays->first_with_id, tpa_op_external(track, i)); stray;
             stray = tpa_map_get(&strays->next_with_id, stray)) {
            tpa_linked_call *call = &linked->calls.items[stray - 1];
            if (call->call->span.start < op->start || call->call->span.start >= op->end)
                continue;
            place_call(&list, &sweep, call, op->start);
            place_of(linked, call)->op += shift;
            TPA_PUSH(linked->arena, linked->moved_calls, (tpa_moved_call){stray - 1, index, op->start});
        }
    }
    tpa_make_room_for_ops(linked, &list, 1);
    tpa_move_ops(linked, &list);
}

/* Goes backwards, so that each id's calls are chained in their own order. */
static void list_strays(const tpa_linked *linked, const tpa_linked_track *thread, stray_calls *strays)
{
    for (uint32_t call = thread->first_call + thread->call_count; call > thread->first_call; call--) {
        uint32_t id = stray_id(linked, &linked->calls.items[call - 1]);
        uint32_t next = id ? tpa_map_get(&strays->first_with_id, id) : 0;
        if (next)
            tpa_map_put(&strays->next_with_id, call, next);
        if (id)
            tpa_map_put(&strays->first_with_id, id, call);
    }
}

static void place_by_external_id(tpa_arena *scratch, tpa_placer *placer)
{
    const tpa_linked *linked = placer->linked;
    stray_calls strays = {{.arena = scratch}, {.arena = scratch}};
    for (size_t track = linked->trace->tracks.count; track-- > 0;)
        if (!linked->trace->tracks.items[track].ops.count)
            list_strays(linked, &linked->tracks[track], &strays);
    for (uint32_t track = 0; strays.first_with_id.count && track < linked->trace->tracks.count; track++)
        move_strays_to(placer, &strays, track);
}

/* The op that launched a graph is not that of its events. */
static void place_replayed_work(tpa_linked *linked)
{
    tpa_place *places = TPA_NEW(linked->arena, tpa_place, linked->work.count);
    for (size_t i = 0; i < linked->work.count; i++)
        places[i] = tpa_place_of(linked, &linked->work.items[i]);
    TPA_EACH (index, linked->replayed)
        places[*index].op = 0;
    linked->work_places = places;
}

static bool has_ops_or_frames(const tpa_trace *trace)
{
    TPA_EACH (track, trace->tracks)
        if (track->ops.count || track->frames.count)
            return true;
    return false;
}

void tpa_place_calls(tpa_linked *linked, const tpa_spans *backward_roots)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_placer placer = {linked, backward_roots, .lock = PTHREAD_MUTEX_INITIALIZER,
                         .stack_sources.arena = scratch};
    tpa_find_origins(scratch, &placer);
    if (has_ops_or_frames(linked->trace))
        linked->call_places = TPA_NEW(linked->arena, tpa_place, linked->calls.count);
    place_threads(&placer);
    for (uint32_t track = 0; !linked->work.count && track < linked->trace->tracks.count; track++)
        place_host_ops(scratch, &placer, track);
    place_by_external_id(scratch, &placer);
    if (linked->replayed.count)
        place_replayed_work(linked);
    tpa_arena_free(scratch);
}
