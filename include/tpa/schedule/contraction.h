/* Contracting a rank's dependency graph to a few of its nodes. */
#ifndef TPA_SCHEDULE_CONTRACTION_H
#define TPA_SCHEDULE_CONTRACTION_H

#include "tpa/schedule/schedule.h"

/* How many times as fast a rank is in a projection. */
typedef struct {
    const double *work; /* by index */
    double host;
} tpa_rank_speedups;

typedef struct tpa_contraction tpa_contraction;

/* The graph's edges will have these speedups, if any. Lives in the arena. */
tpa_contraction *tpa_contraction_new(tpa_arena *arena, const tpa_schedule *schedule,
                                     const tpa_rank_speedups *speedups);
/* These name the nodes of the schedule that must remain. A collective's end then follows from its start
 * alone. */
void tpa_keep_node(tpa_contraction *contraction, uint32_t node);
void tpa_keep_collective(tpa_contraction *contraction, uint32_t start, uint32_t end);
/* Adds the nodes, their edges, and the loads. Times count from the schedule's node 0. */
void tpa_contract(tpa_contraction *contraction, const tpa_measured_steps *measured, tpa_rank_graphs *graphs);
/* Afterwards: where a node that was named is in `graphs`. */
#include "tpa/schedule/rank_graph.h"
uint32_t tpa_contracted_node(const tpa_contraction *contraction, uint32_t node);

#endif
