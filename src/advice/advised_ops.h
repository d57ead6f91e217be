/* The ops that advice is about, against their attainable times. */
#ifndef TPA_ADVICE_ADVISED_OPS_H
#define TPA_ADVICE_ADVISED_OPS_H

#include "advisor.h"
#include "tpa/analysis/op_shapes.h"

/* One row of op_shapes, in the events that are open to advice. */
typedef struct {
    const tpa_op_shape *shape;
    const char *name, *category; /* of its op, and of its main kernel */
    double time, modelled_time;
    double share;  /* those events' share of the row's work */
    double target; /* what its time becomes under the remedy */
} tpa_advised_op;

/* Beside the rows; each has its time for its target at first. */
typedef TPA_VEC(tpa_advised_op) tpa_advised_ops;

tpa_advised_ops tpa_advised_ops_of(const tpa_advisor *a);

/* Whether the row has a firm estimate, on a GPU with known peaks, for calls that are long enough to tell. */
bool tpa_can_be_judged(const tpa_advisor *a, const tpa_op_shape *shape);

/* How many times its attainable time the site's work must take to be called slow. */
double tpa_least_slowdown(const tpa_linked *linked, const tpa_site_key *site);

/* A sentence on where the site's attainable time comes from. */
const char *tpa_attainable_source(const tpa_advisor *a, const tpa_site_key *site);

/* Scales each op's events to its target. With `only_modelled`, those without an estimate stay. */
void tpa_reach_targets(const tpa_advisor *a, const tpa_advised_ops *ops, bool only_modelled,
                       tpa_scenario *fix);

#endif
