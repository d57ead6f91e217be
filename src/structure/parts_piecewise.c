/* Layers that span several graphs. A server that captures a model piecewise runs attention between the
 * replays, so no one graph holds a whole layer. */
#include "model_run.h"
#include "tpa/graphs/replays.h"

/* The launch of the pass's first replay, when there are several and none holds two layers' attention. */
static const tpa_linked_call *first_piece(const tpa_model_run *run, const tpa_found_pass *pass)
{
    const tpa_linked_call *first = NULL;
    bool has_several = false;
    uint32_t earlier_attention = 0; /* the replay that held the last layer's */
    for (uint32_t layer = 0; layer < pass->layer_count; layer++) {
        uint32_t start = tpa_layer_start(run, pass, layer), end = tpa_layer_start(run, pass, layer + 1);
        uint32_t replay =
            tpa_replay_of(run->linked, tpa_work_at(run, tpa_next_with(run, start, end, TPA_MIXING_ROLES)));
        if (replay && replay == earlier_attention)
            return NULL;
        earlier_attention = replay;
        for (uint32_t at = start; at < end; at++) {
            const tpa_work *work = tpa_work_at(run, at);
            if (tpa_replay_of(run->linked, work) && !first)
                first = work->launch;
            has_several |= tpa_replay_of(run->linked, work) && work->launch != first;
        }
    }
    return has_several ? first : NULL;
}

/* The GEMMs of one piece may repeat, but they are no layers, and the piece is no draft model. */
static void mark_pieces(tpa_model_run *run, const tpa_found_pass *pass)
{
    tpa_linked *linked = run->linked;
    for (uint32_t at = tpa_layer_start(run, pass, 0); at < pass->tail; at++) {
        uint32_t replay = tpa_replay_of(linked, tpa_work_at(run, at));
        if (replay) {
            tpa_graph *graph = &linked->graphs.items[linked->replays.items[replay].graph];
            graph->layer_count = 0;
            graph->role = TPA_GRAPH_PIECE;
        }
    }
}

/* Events that a capture or the trace put in a module of their own stay there. */
static void add_section(tpa_model_run *run, tpa_inferred_modules *modules, const char *name, uint32_t first,
                        uint32_t end, bool is_layer)
{
    uint64_t structure = 0;
    for (uint32_t at = first; is_layer && at < end; at++)
        structure += tpa_layer_variant_term(run->linked, tpa_work_at(run, at)->kernel);
    tpa_begin_inferred_module(modules, name, structure);
    for (uint32_t at = first; at < end; at++)
        if (is_layer || tpa_replay_of(run->linked, tpa_work_at(run, at)))
            tpa_move_to_inferred_module(modules, tpa_work_at(run, at));
}

void tpa_add_piecewise_layers(tpa_model_run *run, const tpa_found_pass *pass)
{
    const tpa_linked_call *launch = first_piece(run, pass);
    if (!launch || pass->layer_count < 2 || pass->events.is_backward)
        return;
    mark_pieces(run, pass);
    tpa_inferred_modules modules = {run->linked, launch, "(piecewise graphs)"};
    tpa_text name = {.arena = run->arena};
    add_section(run, &modules, "InferredHead", pass->events.first, tpa_layer_start(run, pass, 0), false);
    for (uint32_t layer = 0; layer < pass->layer_count; layer++) {
        tpa_text_clear(&name);
        tpa_append_format(&name, "InferredLayer_%u", layer);
        add_section(run, &modules, name.data, tpa_layer_start(run, pass, layer),
                    tpa_layer_start(run, pass, layer + 1), true);
    }
    add_section(run, &modules, "InferredTail", pass->tail, pass->events.end, false);
    tpa_release(name.data);
}
