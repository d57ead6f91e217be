/* Giving replayed events the ops and modules of their capture. */
#include "tpa/graphs/capture.h"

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
    graph->attends_repeatedly = tpa_attends_repeatedly(scratch, sequence);
    tpa_alignments matches = {0};
    if (captures)
        matches = tpa_match_graph(scratch, linked, captures, graph, sequence, replays.count);
    /* Inferred layers say more than compiled code's modules. A server's graph without any is one piece of
     * many. */
    bool gets_layers = tpa_find_repeats(scratch, sequence).count ||
                       tpa_is_serving(linked->replays.items[graph->first_replay].launch->phase);
    bool with_modules = matches.count && (!gets_layers || tpa_has_model_modules(matches.items[0].segment));
    for (size_t nth = 0; matches.count && nth < replays.count; nth++)
        tpa_copy_places(copier, &linked->replays.items[replays.items[nth]],
                        &matches.items[nth % matches.count], with_modules);
    graph->has_attention = has_family(sequence, TPA_FAMILY_ATTENTION);
    tpa_arena_free(scratch);
}

void tpa_find_graphs(tpa_linked *linked)
{
    tpa_arena *scratch = tpa_arena_new();
    const tpa_indices *replays = tpa_replays_by_graph(scratch, linked);
    const tpa_capture_index *captures = linked->graphs.count ? tpa_index_captures(scratch, linked) : NULL;
    tpa_copier *copier = tpa_copier_new(scratch, linked);
    for (uint32_t graph = 0; graph < linked->graphs.count; graph++)
        look_inside(linked, graph, replays[graph], captures, copier);
    tpa_arena_free(scratch);
}
