/* Each op's estimated FLOPs and bytes, and the least time that they could take. */
#ifndef TPA_LINK_COSTS_H
#define TPA_LINK_COSTS_H

#include "tpa/cost/cost.h"

struct tpa_linked;
struct tpa_site_key;

typedef struct {
    tpa_cost cost;
    bool from_inductor;
    bool from_user; /* --formulas */
} tpa_op_cost;

/* The least time that the work could take, in nanoseconds; NAN where the work or the peak is unknown. */
typedef struct {
    double compute, memory, ideal;
} tpa_floor;

tpa_floor tpa_floor_of(const struct tpa_linked *linked, const struct tpa_site_key *site, double flop,
                       double bytes);
/* "compute", "memory" or "latency", for one call that took `time`; NULL when unknown. */
const char *tpa_bound_of(tpa_floor floor, double time);

#endif
