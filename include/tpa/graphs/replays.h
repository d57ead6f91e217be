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

/* Where each repeat starts, then where the last one ends. Empty when the sequence shows none. */
tpa_indices tpa_find_repeats(tpa_arena *arena, tpa_sequence sequence);
bool tpa_attends_repeatedly(tpa_arena *arena, tpa_sequence sequence);

/* Fills `replayed`, `replays` and `graphs`. */
void tpa_gather_graphs(tpa_linked *linked);
/* Each graph's replays. */
const tpa_indices *tpa_replays_by_graph(tpa_arena *arena, const tpa_linked *linked);
tpa_sequence tpa_sequence_of(tpa_arena *arena, const tpa_linked *linked, const tpa_graph *graph);

#endif
