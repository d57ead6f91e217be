/* Seeing inside graph replays. */
#ifndef TPA_GRAPHS_REPLAYS_H
#define TPA_GRAPHS_REPLAYS_H

#include "tpa/link/stages.h"

/* A graph's events in the order of its first replay. */
typedef struct {
    size_t count;
    const tpa_kernel **kernels;
    uint32_t *ids; /* of the kernels */
} tpa_sequence;

/* Where each layer starts, then where the last one ends. Empty when the sequence shows no layers. */
tpa_indices tpa_infer_layers(tpa_arena *arena, tpa_sequence sequence);

/* Fills `replayed`, `replays` and `graphs`. */
void tpa_gather_graphs(tpa_linked *linked);
/* In speculative decoding, the graph of a draft model, under half as deep, runs between the target's. */
void tpa_mark_drafts(tpa_linked *linked);
/* Each graph's replays. */
const tpa_indices *tpa_replays_by_graph(tpa_arena *arena, const tpa_linked *linked);
tpa_sequence tpa_sequence_of(tpa_arena *arena, const tpa_linked *linked, const tpa_graph *graph);

/* Modules that stand for a launch's replays and for sections of them. Each is added with its first event.
 * Start with the first three members. */
typedef struct {
    tpa_linked *linked;
    const tpa_linked_call *launch;
    const char *root_name, *name;
    uint64_t structure;
    uint32_t root, section, marked, mark;
} tpa_inferred_modules;

/* `name` is NULL for events that go straight under the root, and must last until the next section. */
void tpa_begin_inferred_module(tpa_inferred_modules *modules, const char *name, uint64_t structure);
/* Leaves an event alone that has another module than the launch. */
void tpa_move_to_inferred_module(tpa_inferred_modules *modules, tpa_work *work);
/* Layers are of one variant when the same kernels do their heavy work: a structure is the sum of these. */
uint64_t tpa_layer_variant_term(const tpa_linked *linked, uint32_t kernel);

#endif
