/* One recording's graph, contracted to its collectives and to the ends of its steps. */
#ifndef TPA_SCHEDULE_CONTRACTED_RANK_H
#define TPA_SCHEDULE_CONTRACTED_RANK_H

#include "tpa/link/origin.h"
#include "tpa/schedule/collective_list.h"
#include "tpa/schedule/rank_graph.h"
#include "tpa/schedule/retime.h"

/* From one node of the schedule to another. */
typedef struct {
    uint32_t first, last;
    int64_t waited;   /* by a first step, for work from before the recording, which is in no period */
    uint32_t backlog; /* the end of that work, where it was recorded after all; else 0 */
} tpa_host_span;

typedef struct {
    tpa_arena *arena;
    const tpa_schedule *schedule;
    struct tpa_contraction *contraction;
    tpa_rank_graphs graphs;     /* of one recording */
    tpa_indices staging_copies; /* work that only serves a collective's kernel */
    tpa_indices call_work;      /* beside its calls: the first GPU event of each */
    tpa_host_span *host_spans;  /* beside its steps */
    tpa_landmarks landmarks;
} tpa_contracted_rank;

/* Lives in the arena. Borrows the text of `collectives`. */
tpa_contracted_rank tpa_contract_rank(tpa_arena *arena, const tpa_schedule *schedule, tpa_origin origin,
                                      const tpa_collective_list *collectives, bool with_phases);
/* The steps of the graph that own the event, each plus one or 0: the outer one, then the inner. */
void tpa_graph_steps_of(const tpa_linked *linked, const tpa_work *work, uint32_t steps[2]);
/* Fills `saved`, by edge from the recording's first, with how much the change shortens it; and `paces`, by
 * step, unless it is NULL. */
void tpa_change_rank(const tpa_contracted_rank *rank, const tpa_retiming *change, double *saved,
                     int64_t *paces);

#endif
