/* The rows of op_shapes, and the sites that they consist of. */
#ifndef TPA_ANALYSIS_OP_SHAPES_H
#define TPA_ANALYSIS_OP_SHAPES_H

#include "tpa/analysis/rates.h"

typedef struct {
    const char *shapes;
    const tpa_site *heaviest;
    int64_t time, events, calls, modelled_calls;
    int64_t main_time, main_events, main_calls; /* in the main steps, like the next */
    double main_above_roofline;
    tpa_rates rates;
    double attainable;
} tpa_op_shape;

typedef struct tpa_op_shapes {
    TPA_VEC(tpa_op_shape) rows; /* none where the trace has neither shapes nor costs */
    uint32_t *row_of_site;
} tpa_op_shapes;

/* "compute", "memory" or "latency"; NULL when unknown. */
const char *tpa_bound_of_shape(const tpa_op_shape *shape);
/* "N=1001, K=7": a GEMM's sizes that tensor cores cannot take. NULL for none. */
const char *tpa_unaligned_sizes(tpa_arena *arena, const tpa_cost *cost);

#endif
