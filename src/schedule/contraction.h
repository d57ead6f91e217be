/* Contracting a rank's dependency graph to a few of its nodes. */
#ifndef TPA_SCHEDULE_CONTRACTION_H
#define TPA_SCHEDULE_CONTRACTION_H

#include "tpa/schedule/rank_graph.h"
#include "tpa/schedule/retime.h"

typedef struct tpa_contraction tpa_contraction;

/* Lives in the arena. */
tpa_contraction *tpa_contraction_new(tpa_arena *arena, const tpa_schedule *schedule);
/* These name the nodes of the schedule that must remain. A collective's end then follows from its start
 * alone. */
void tpa_keep_node(tpa_contraction *contraction, uint32_t node);
void tpa_keep_collective(tpa_contraction *contraction, uint32_t start, uint32_t end);
/* Adds the nodes, their edges, and the loads. Times count from the schedule's node 0. */
void tpa_contract(tpa_contraction *contraction, const tpa_measured_steps *measured, tpa_rank_graphs *graphs);
/* Afterwards: where a node that was named is in `graphs`. */
uint32_t tpa_contracted_node(const tpa_contraction *contraction, uint32_t node);
/* Afterwards: the nodes whose new times tpa_contract_change needs. None where there are collectives. */
tpa_indices tpa_nodes_to_retime(const tpa_contraction *contraction);
/* Afterwards: by how much the change shortens each edge that was added, in their order. */
void tpa_contract_change(const tpa_contraction *contraction, const tpa_retiming *change,
                         tpa_landmarks retimed, double *saved);

#endif
