/* What an op could take at the rates that kernels really reach. */
#ifndef TPA_ADVICE_REACHABLE_H
#define TPA_ADVICE_REACHABLE_H

#include "advisor.h"
#include "tpa/analysis/op_shapes.h"

/* A share of a datasheet's peak, and the op that reaches it: NULL where it is assumed. */
typedef struct {
    double share;
    const tpa_op_shape *example;
} tpa_reached_rate;

/* One row of op_shapes, in the events that are open to advice. */
typedef struct {
    const tpa_op_shape *shape;
    const char *name, *category; /* of its op, and of its main kernel */
    double time, modelled_time;
    double share;  /* those events' share of the row's work */
    double target; /* what its time becomes under the remedy */
} tpa_advised_op;

typedef struct {
    TPA_VEC(tpa_advised_op) ops; /* beside the rows; each has its time for its target at first */
    tpa_reached_rate compute, memory;
} tpa_op_rates;

tpa_op_rates tpa_op_rates_of(const tpa_advisor *a);
/* Whether the row has a firm estimate, on a GPU with known peaks, for calls that are long enough to tell. */
bool tpa_can_be_judged(const tpa_advisor *a, const tpa_op_shape *shape);
/* The share that kernels of a category can be expected to reach. */
double tpa_reachable_share(tpa_reached_rate best, const char *category);
/* Scales each op's events to its target. With `only_modelled`, those without an estimate stay. */
void tpa_reach_targets(const tpa_advisor *a, const tpa_op_rates *rates, bool only_modelled,
                       tpa_scenario *fix);

#endif
