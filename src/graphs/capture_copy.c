/* Copying a capture's ops, modules and source lines into the trace that replays it. */
#include "tpa/graphs/capture.h"

struct tpa_copier {
    tpa_arena *arena;
    tpa_linked *linked;
    tpa_map strings, args, ops, modules; /* from a source's number and id to ours */
    tpa_indices chain;
    bool with_shapes;
    uint32_t first_op, first_module; /* earlier ones belong to earlier replays */
};

tpa_copier *tpa_copier_new(tpa_arena *arena, tpa_linked *linked)
{
    tpa_copier *copier = TPA_NEW(arena, tpa_copier, 1);
    *copier = (tpa_copier){.arena = arena,
                           .linked = linked,
                           .strings.arena = arena,
                           .args.arena = arena,
                           .ops.arena = arena,
                           .modules.arena = arena};
    return copier;
}

static uint32_t copy_string(tpa_copier *copier, const tpa_capture *from, uint32_t id)
{
    uint32_t copy = id ? tpa_map_get(&copier->strings, tpa_pair(from->source_number, id)) : 0;
    if (id && !copy) {
        copy = tpa_link_intern(copier->linked, tpa_text_of(from->source, id));
        tpa_map_put(&copier->strings, tpa_pair(from->source_number, id), copy);
    }
    return copy;
}

static uint32_t copy_args(tpa_copier *copier, const tpa_capture *from, uint32_t id)
{
    uint32_t copy = id ? tpa_map_get(&copier->args, tpa_pair(from->source_number, id)) : 0;
    if (id && !copy) {
        tpa_args args = *(const tpa_args *)tpa_text_of(from->source, id);
        for (tpa_arg arg = 0; arg < TPA_ARG_COUNT; arg++)
            args.text[arg] = copy_string(copier, from, args.text[arg]);
        copy = tpa_intern(copier->linked->trace->strings, &args, sizeof args);
        tpa_map_put(&copier->args, tpa_pair(from->source_number, id), copy);
    }
    return copy;
}

static uint32_t copy_op(tpa_copier *copier, const tpa_capture *from, uint32_t op)
{
    uint32_t parent = 0;
    for (copier->chain.count = 0; op; op = from->source->ops.items[op].parent) {
        uint32_t copy = tpa_map_get(&copier->ops, tpa_pair(from->source_number, op));
        if (copy >= copier->first_op) {
            parent = copy;
            break;
        }
        TPA_PUSH(copier->arena, copier->chain, op);
    }
    while (copier->chain.count) {
        op = copier->chain.items[--copier->chain.count];
        tpa_op_call original = from->source->ops.items[op];
        TPA_PUSH(copier->linked->arena, copier->linked->ops,
                 (tpa_op_call){copy_string(copier, from, original.name),
                               copier->with_shapes ? copy_args(copier, from, original.args) : 0, parent,
                               .is_marker = original.is_marker});
        parent = (uint32_t)copier->linked->ops.count - 1;
        tpa_map_put(&copier->ops, tpa_pair(from->source_number, op), parent);
    }
    return parent;
}

/* Modules that were open around the whole capture are open around the replay too, and are not copied. */
static uint32_t copy_module(tpa_copier *copier, const tpa_capture *from, uint32_t module,
                            const tpa_linked_call *launch)
{
    uint32_t parent = tpa_place_of_call(copier->linked, launch).module,
             outer_name = copier->linked->modules.items[parent].span.name;
    for (copier->chain.count = 0; module; module = from->source->modules.items[module].parent) {
        const tpa_span *span = &from->source->modules.items[module].span;
        uint32_t copy = tpa_map_get(&copier->modules, tpa_pair(from->source_number, module));
        if (copy >= copier->first_module) {
            parent = copy;
            break;
        }
        if (span->start < from->start || copy_string(copier, from, span->name) == outer_name)
            break;
        TPA_PUSH(copier->arena, copier->chain, module);
    }
    while (copier->chain.count) {
        module = copier->chain.items[--copier->chain.count];
        tpa_module copy = {.span = {launch->call->span.start, launch->call->span.start},
                           .parent = parent,
                           .track = launch->track,
                           .origin = TPA_CAPTURED};
        parent = tpa_add_module(
            copier->linked, tpa_text_of(from->source, from->source->modules.items[module].span.name), copy);
        tpa_map_put(&copier->modules, tpa_pair(from->source_number, module), parent);
    }
    return parent;
}

void tpa_copy_places(tpa_copier *copier, const tpa_replay *replay, const tpa_alignment *alignment,
                     bool with_modules)
{
    const tpa_capture *segment = alignment->segment;
    copier->with_shapes = !copier->linked->graphs.items[replay->graph].shapes_refused;
    copier->first_op = (uint32_t)copier->linked->ops.count;
    copier->first_module = (uint32_t)copier->linked->modules.count;
    for (size_t at = 0; at < replay->count; at++) {
        if (!alignment->launches[at])
            continue;
        tpa_place from =
            tpa_place_of_call(segment->source, segment->launches.items[alignment->launches[at] - 1].call);
        tpa_place *place = &copier->linked->work_places[copier->linked->replayed.items[replay->first + at]];
        place->op = copy_op(copier, segment, from.op);
        place->source = copy_string(copier, segment, from.source);
        if (with_modules)
            place->module = copy_module(copier, segment, from.module, replay->launch);
    }
}
