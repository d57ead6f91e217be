/* What each collective's kernel has to move, as recorded or as the config implies. */
#ifndef TPA_ANALYSIS_COLLECTIVE_WORK_H
#define TPA_ANALYSIS_COLLECTIVE_WORK_H

#include "tpa/link/link.h"
#include "tpa/rules/curves.h"

typedef struct {
    tpa_curve_family family;
    double bytes, ranks; /* the whole buffer; the size of the group */
    bool sums_layer;     /* it is tensor parallelism's, so its size follows the tokens */
} tpa_collective_work;

typedef struct {
    const tpa_linked *linked;
    TPA_VEC(tpa_collective_work) items;
    tpa_map by_work; /* an item's index plus one */
} tpa_collective_works;

/* Of the selected ones. Lives in the arena. */
tpa_collective_works tpa_size_collectives(tpa_arena *arena, const tpa_linked *linked);

/* NULL for other events, and where the kind or a size is unknown. */
const tpa_collective_work *tpa_collective_work_of(const tpa_collective_works *all, const tpa_work *work);

/* The curves were measured within one machine, which holds at most this many GPUs. */
enum { TPA_GPUS_IN_A_NODE = 8 };

/* The attainable time of any event on its own GPU: a collective's, or its share of its op's. NAN when
 * unknown. */
double tpa_event_attainable(const tpa_collective_works *all, const tpa_work *work);

#endif
