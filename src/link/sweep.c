#include "sweep.h"

#include "tpa/link/lanes.h"

/* Before Python frames were events, each op carried its stack, innermost first. */
static uint32_t first_application_frame(tpa_arena *scratch, tpa_linked *linked, const char *stack)
{
    for (const char *at = stack; *at; at += *at == ';') {
        size_t length = strcspn(at, ";");
        const char *frame = tpa_copy_string(scratch, at, length);
        tpa_trait_set traits = 0;
        tpa_error runaway; /* such a frame is no source */
        if (tpa_classify(linked->rules_of_traits, TPA_OF_FRAME, frame, &traits, &runaway) &&
            (traits & TPA_TRAIT(TPA_IS_APPLICATION)))
            return tpa_link_intern(linked, frame);
        at += length;
    }
    return 0;
}

static uint32_t source_in_call_stack(tpa_placer *placer, const tpa_span *op)
{
    tpa_linked *linked = placer->linked;
    uint32_t stack = tpa_arg_id(linked->trace, op, TPA_ARG_CALL_STACK);
    if (!stack)
        return 0;
    pthread_mutex_lock(&placer->lock);
    uint32_t known = tpa_map_get(&placer->stack_sources, stack);
    if (!known) {
        known = 1 + first_application_frame(placer->stack_sources.arena, linked, tpa_text_of(linked, stack));
        tpa_map_put(&placer->stack_sources, stack, known);
    }
    pthread_mutex_unlock(&placer->lock);
    return known - 1;
}

static tpa_place seek(tpa_placer *placer, tpa_stacks *stacks, int64_t time)
{
    tpa_place place = tpa_stacks_seek(stacks, time);
    if (!place.source && stacks->ops.open.count)
        place.source = source_in_call_stack(placer, TPA_LAST(stacks->ops.open).span);
    return place;
}

static void remember_origin(tpa_origins *origins, tpa_map *map, uint64_t key, tpa_place place)
{
    bool repeats = origins->places.count && TPA_LAST(origins->places).module == place.module &&
                   TPA_LAST(origins->places).source == place.source;
    if (!repeats)
        TPA_PUSH(map->arena, origins->places, place);
    tpa_map_put(map, key, (uint32_t)origins->places.count);
}

static void find_thread_origins(tpa_arena *arena, tpa_placer *placer, uint32_t index)
{
    const tpa_linked *linked = placer->linked;
    const tpa_track *track = &linked->trace->tracks.items[index];
    tpa_origins *origins = &placer->origins;
    tpa_stacks stacks = tpa_stacks_of(arena, linked, index);
    TPA_EACH (flow, track->forward_starts)
        remember_origin(origins, &origins->by_flow, flow->id, seek(placer, &stacks, flow->time));
    if (linked->tracks[index].is_autograd)
        return;
    /* Ops that record no node repeat the next number, so the last op with a number is its maker. */
    stacks = tpa_stacks_of(arena, linked, index);
    for (size_t i = 0; i < track->ops.count; i++) {
        uint32_t sequence = tpa_op_sequence(track, i);
        int64_t start = track->ops.items[i].span.start;
        if (sequence && !tpa_window_at(&linked->backward_windows, index, start))
            remember_origin(origins, &origins->by_sequence, tpa_pair(linked->tracks[index].process, sequence),
                            seek(placer, &stacks, start));
    }
}

/* Without frames or recorded stacks, every op stands in the same empty place. */
static bool has_places(const tpa_linked *linked)
{
    TPA_EACH (track, linked->trace->tracks)
        if (track->frames.count)
            return true;
    TPA_EACH (track, linked->trace->tracks)
        TPA_EACH (op, track->ops)
            if (tpa_arg_id(linked->trace, &op->span, TPA_ARG_CALL_STACK))
                return true;
    return false;
}

void tpa_find_origins(tpa_arena *arena, tpa_placer *placer)
{
    const tpa_linked *linked = placer->linked;
    placer->origins = (tpa_origins){.by_flow.arena = arena, .by_sequence.arena = arena};
    if (!linked->backward_windows.count || !has_places(linked))
        return;
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        find_thread_origins(arena, placer, track);
}

/* The place of the forward op that a backward root belongs to. */
static tpa_place origin_of(const tpa_placer *placer, uint32_t track, const tpa_span *root)
{
    const tpa_origins *origins = &placer->origins;
    if (!origins->places.items)
        return (tpa_place){0};
    const tpa_flows *ends = &placer->linked->trace->tracks.items[track].backward_ends;
    size_t first = TPA_FIRST_ABOVE(*ends, root->start - 1);
    uint32_t origin = 0;
    if (first < ends->count && ends->items[first].time < root->end)
        origin = tpa_map_get(&origins->by_flow, ends->items[first].id);
    if (!origin && root->args)
        origin =
            tpa_map_get(&origins->by_sequence, tpa_pair(placer->linked->tracks[track].process, root->args));
    return origin ? origins->places.items[origin - 1] : (tpa_place){0};
}

tpa_sweep tpa_sweep_of(tpa_arena *arena, tpa_placer *placer, uint32_t track)
{
    return (tpa_sweep){placer, track, tpa_stacks_of(arena, placer->linked, track),
                       TPA_CURSOR(arena, placer->backward_roots[track])};
}

tpa_place tpa_sweep_to(tpa_sweep *sweep, int64_t time, bool *is_backward)
{
    const tpa_linked *linked = sweep->placer->linked;
    tpa_place place = seek(sweep->placer, &sweep->stacks, time);
    const tpa_span *root = tpa_cursor_seek(&sweep->roots, time);
    *is_backward = root != NULL;
    /* Modules that run again inside a backward pass, as under checkpointing, own that work. */
    if (root && (!place.module || linked->modules.items[place.module].span.start < root->start)) {
        tpa_place origin = origin_of(sweep->placer, sweep->track, root);
        place.module = origin.module ? origin.module : place.module;
        place.source = origin.source ? origin.source : place.source;
    }
    return place;
}
