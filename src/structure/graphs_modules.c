/* Modules for replayed events that have none from a capture: the replay, its layers, and marked kernels. */
#include "model_run.h"
#include "tpa/graphs/replays.h"

void tpa_begin_inferred_module(tpa_inferred_modules *modules, const char *name, uint64_t structure)
{
    modules->name = name;
    modules->structure = structure;
    modules->section = modules->mark = 0;
}

static uint32_t add_module(const tpa_inferred_modules *modules, const char *name, uint32_t parent,
                           tpa_module_origin origin)
{
    int64_t time = modules->launch->call->span.start;
    return tpa_add_module(
        modules->linked, name,
        (tpa_module){
            .span = {time, time}, .parent = parent, .track = modules->launch->track, .origin = origin});
}

void tpa_move_to_inferred_module(tpa_inferred_modules *modules, tpa_work *work)
{
    tpa_linked *linked = modules->linked;
    uint32_t *module = &linked->work_places[tpa_work_index(linked, work)].module;
    if (*module != tpa_place_of_call(linked, modules->launch).module)
        return;
    if (!modules->root) {
        modules->root = add_module(modules, modules->root_name, *module, TPA_REPLAY);
        linked->modules.items[modules->root].type = tpa_link_intern(linked, "(graph replay)");
    }
    if (!modules->section && modules->name) {
        modules->section = add_module(modules, modules->name, modules->root, TPA_INFERRED);
        linked->modules.items[modules->section].structure = modules->structure;
        tpa_layer *layer = &linked->tree.layers.items[tpa_layer_of(linked, work) - linked->tree.layers.items];
        if (layer != linked->tree.layers.items && !layer->module) {
            layer->module = modules->section;
            linked->modules.items[modules->section].is_layer = true;
        }
    }
    *module = modules->section ? modules->section : modules->root;
    /* Kernels in a row with the same name from mark_kernels are one call. */
    uint32_t mark = tpa_mark_of(linked, work);
    if (mark && mark != modules->mark)
        modules->marked = add_module(modules, tpa_text_of(linked, mark), *module, TPA_CAPTURED);
    modules->mark = mark;
    if (mark)
        *module = modules->marked;
}

uint64_t tpa_layer_variant_term(const tpa_linked *linked, uint32_t kernel)
{
    tpa_family family = linked->kernels.items[kernel].family;
    bool is_heavy = family == TPA_FAMILY_ATTENTION || family == TPA_FAMILY_MOE || family == TPA_FAMILY_GEMM ||
                    family == TPA_FAMILY_CONV;
    return is_heavy ? tpa_mix(kernel, 0) : 0;
}

/* The head, a layer or the tail of a graph. */
typedef struct {
    uint32_t first, end;
    const char *kind, *module; /* module is NULL when the graph has no layers */
    uint64_t structure;
} section;

typedef TPA_VEC(section) sections;

static sections sections_of(tpa_arena *arena, const tpa_linked *linked, const tpa_graph *graph)
{
    sections all = {0};
    if (!graph->layer_count) {
        TPA_PUSH(arena, all, (section){0, graph->event_count, "graph", NULL, 0});
        return all;
    }
    const tpa_replay *replay = &linked->replays.items[graph->first_replay];
    for (uint32_t first = 0, end = 0; first < replay->count; first = end) {
        const tpa_layer *layer = tpa_layer_of(linked, tpa_replayed_work(linked, replay, first));
        uint64_t structure = 0;
        for (; end < replay->count && tpa_layer_of(linked, tpa_replayed_work(linked, replay, end)) == layer;
             end++)
            structure += tpa_layer_variant_term(linked, tpa_replayed_work(linked, replay, end)->kernel);
        if (layer != linked->tree.layers.items)
            TPA_PUSH(arena, all,
                     (section){first, end, "layer", tpa_format(arena, "InferredLayer_%u", layer->number),
                               structure});
        else
            TPA_PUSH(
                arena, all,
                (section){first, end, first ? "tail" : "head", first ? "InferredTail" : "InferredHead", 0});
    }
    return all;
}

/* Positions for events that have no part: the second run of GEMMs in a layer is "layer/gemm#2". */
static const uint32_t *name_positions(tpa_arena *arena, tpa_linked *linked, tpa_sequence sequence,
                                      sections all)
{
    uint32_t *positions = TPA_NEW(arena, uint32_t, sequence.count);
    uint32_t *runs = TPA_NEW(arena, uint32_t, linked->categories.count);
    tpa_text name = {.arena = arena};
    TPA_EACH (own, all) {
        memset(runs, 0, linked->categories.count * sizeof *runs);
        for (size_t at = own->first; at < own->end; at++) {
            uint32_t category = sequence.kernels[at]->category;
            runs[category] += at == own->first || category != sequence.kernels[at - 1]->category;
            tpa_text_clear(&name);
            tpa_append_format(&name, "%s/%s#%u", own->kind, linked->categories.items[category],
                              runs[category]);
            positions[at] = tpa_link_intern(linked, name.data);
        }
    }
    return positions;
}

static void add_graph_modules(tpa_linked *linked, uint32_t graph, tpa_indices replays)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_sequence sequence = tpa_sequence_of(scratch, linked, &linked->graphs.items[graph]);
    sections all = sections_of(scratch, linked, &linked->graphs.items[graph]);
    const uint32_t *positions = name_positions(scratch, linked, sequence, all);
    const char *name = tpa_format(scratch, "(graph %u)", graph);
    TPA_EACH (index, replays) {
        const tpa_replay *replay = &linked->replays.items[*index];
        tpa_inferred_modules modules = {linked, replay->launch, name};
        TPA_EACH (own, all) {
            tpa_begin_inferred_module(&modules, own->module, own->structure);
            for (size_t at = own->first; at < own->end; at++) {
                tpa_work *work = tpa_replayed_work(linked, replay, at);
                tpa_move_to_inferred_module(&modules, work);
                if (!work->part)
                    linked->positions[work - linked->work.items] = positions[at];
            }
        }
    }
    tpa_arena_free(scratch);
}

/* A shallower graph has no depth to speak of, so one half as deep is no sign of a draft model. */
enum { FEWEST_TARGET_LAYERS = 4 };

static bool could_be_model(const tpa_graph *graph)
{
    return graph->role != TPA_GRAPH_PIECE && (graph->has_attention || graph->layer_count);
}

/* In speculative decoding, the graph of a draft model, under half as deep, runs between the target's. */
static void mark_drafts(tpa_linked *linked)
{
    uint32_t deepest = 0;
    bool has_draft = false;
    if (linked->tree.is_training || linked->is_training)
        return;
    TPA_EACH (graph, linked->graphs)
        deepest = (uint32_t)tpa_max(deepest, graph->layer_count);
    TPA_EACH (graph, linked->graphs)
        has_draft |=
            deepest >= FEWEST_TARGET_LAYERS && could_be_model(graph) && graph->layer_count * 2 < deepest;
    TPA_EACH (graph, linked->graphs)
        if (has_draft && could_be_model(graph))
            graph->role = graph->layer_count * 2 < deepest ? TPA_GRAPH_DRAFT : TPA_GRAPH_TARGET;
}

void tpa_add_graph_modules(tpa_linked *linked)
{
    mark_drafts(linked);
    tpa_arena *scratch = tpa_arena_new();
    const tpa_indices *replays = tpa_replays_by_graph(scratch, linked);
    for (uint32_t graph = 0; graph < linked->graphs.count; graph++)
        add_graph_modules(linked, graph, replays[graph]);
    tpa_arena_free(scratch);
}
