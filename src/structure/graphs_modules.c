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
    if (work->place.module != modules->launch->place.module)
        return;
    if (!modules->root) {
        modules->root = add_module(modules, modules->root_name, work->place.module, TPA_REPLAY);
        linked->modules.items[modules->root].type = tpa_link_intern(linked, "(graph replay)");
    }
    if (!modules->section && modules->name) {
        modules->section = add_module(modules, modules->name, modules->root, TPA_INFERRED);
        linked->modules.items[modules->section].structure = modules->structure;
    }
    work->place.module = modules->section ? modules->section : modules->root;
    /* Kernels in a row with the same name from mark_kernels are one call. */
    uint32_t mark = tpa_mark_of(linked, work);
    if (mark && mark != modules->mark)
        modules->marked = add_module(modules, tpa_text_of(linked, mark), work->place.module, TPA_CAPTURED);
    modules->mark = mark;
    if (mark)
        work->place.module = modules->marked;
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

static sections sections_of(tpa_arena *arena, const tpa_linked *linked, tpa_sequence sequence,
                            bool has_layers)
{
    sections all = {0};
    tpa_indices starts = has_layers ? tpa_infer_layers(arena, sequence) : (tpa_indices){0};
    if (!starts.count) {
        TPA_PUSH(arena, all, (section){0, (uint32_t)sequence.count, "graph", NULL, 0});
        return all;
    }
    TPA_PUSH(arena, all, (section){0, starts.items[0], "head", "InferredHead", 0});
    for (size_t i = 0; i + 1 < starts.count; i++) {
        section layer = {starts.items[i], starts.items[i + 1], "layer",
                         tpa_format(arena, "InferredLayer_%zu", i), 0};
        for (size_t at = layer.first; at < layer.end; at++)
            layer.structure += tpa_layer_variant_term(linked, sequence.ids[at]);
        TPA_PUSH(arena, all, layer);
    }
    TPA_PUSH(arena, all, (section){TPA_LAST(starts), (uint32_t)sequence.count, "tail", "InferredTail", 0});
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
    sections all = sections_of(scratch, linked, sequence, linked->graphs.items[graph].layer_count > 0);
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

void tpa_add_graph_modules(tpa_linked *linked)
{
    tpa_mark_drafts(linked);
    tpa_arena *scratch = tpa_arena_new();
    const tpa_indices *replays = tpa_replays_by_graph(scratch, linked);
    for (uint32_t graph = 0; graph < linked->graphs.count; graph++)
        add_graph_modules(linked, graph, replays[graph]);
    tpa_arena_free(scratch);
}
