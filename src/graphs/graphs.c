/* Counting the layers of each graph, and giving replayed events the ops and modules of their capture. */
#include "tpa/graphs/capture.h"

/* A shallower graph has no depth to speak of, so one half as deep is no sign of a draft model. */
enum { FEWEST_TARGET_LAYERS = 4 };

static bool has_family(tpa_sequence sequence, tpa_family family)
{
    for (size_t i = 0; i < sequence.count; i++)
        if (sequence.kernels[i]->family == family)
            return true;
    return false;
}

static void look_inside(tpa_linked *linked, uint32_t index, tpa_indices replays,
                        const tpa_capture_index *captures, tpa_copier *copier)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_graph *graph = &linked->graphs.items[index];
    tpa_sequence sequence = tpa_sequence_of(scratch, linked, graph);
    tpa_indices starts = tpa_infer_layers(scratch, sequence);
    graph->layer_count = starts.count ? (uint32_t)starts.count - 1 : 0;
    tpa_alignments matches = {0};
    if (captures)
        matches = tpa_match_graph(scratch, linked, captures, graph, sequence, replays.count);
    /* Inferred layers say more than compiled code's modules. A server's graph without any is one piece of
     * many. */
    bool gets_layers =
        graph->layer_count || tpa_is_serving(linked->replays.items[graph->first_replay].launch->phase);
    bool with_modules = matches.count && (!gets_layers || tpa_has_model_modules(matches.items[0].segment));
    for (size_t nth = 0; matches.count && nth < replays.count; nth++)
        tpa_copy_places(copier, &linked->replays.items[replays.items[nth]],
                        &matches.items[nth % matches.count], with_modules);
    graph->has_attention = has_family(sequence, TPA_FAMILY_ATTENTION);
    tpa_arena_free(scratch);
}

static bool could_be_model(const tpa_graph *graph)
{
    return graph->role != TPA_GRAPH_PIECE && (graph->has_attention || graph->layer_count);
}

void tpa_mark_drafts(tpa_linked *linked)
{
    uint32_t deepest = 0;
    bool has_draft = false;
    TPA_EACH (graph, linked->graphs)
        deepest = (uint32_t)tpa_max(deepest, graph->layer_count);
    TPA_EACH (graph, linked->graphs)
        has_draft |=
            deepest >= FEWEST_TARGET_LAYERS && could_be_model(graph) && graph->layer_count * 2 < deepest;
    TPA_EACH (graph, linked->graphs)
        if (has_draft && could_be_model(graph))
            graph->role = graph->layer_count * 2 < deepest ? TPA_GRAPH_DRAFT : TPA_GRAPH_TARGET;
}

void tpa_find_graphs(tpa_linked *linked)
{
    tpa_gather_graphs(linked);
    tpa_arena *scratch = tpa_arena_new();
    const tpa_indices *replays = tpa_replays_by_graph(scratch, linked);
    const tpa_capture_index *captures = linked->graphs.count ? tpa_index_captures(scratch, linked) : NULL;
    tpa_copier *copier = tpa_copier_new(scratch, linked);
    for (uint32_t graph = 0; graph < linked->graphs.count; graph++)
        look_inside(linked, graph, replays[graph], captures, copier);
    tpa_arena_free(scratch);
}
