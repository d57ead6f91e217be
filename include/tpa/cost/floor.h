/* The time of some work on a GPU. No recorded duration goes into it. */
#ifndef TPA_COST_FLOOR_H
#define TPA_COST_FLOOR_H

#include "tpa/cost/cost.h"
#include "tpa/rules/datasheet.h"

/* At the datasheet's peaks, in nanoseconds; NAN where the work or the peak is unknown. */
typedef struct {
    double compute, memory; /* of the estimated FLOPs and bytes */
    double ideal;           /* the floor: the larger of `compute` and `least_memory` */
    double
        least_memory; /* below `memory` only for experts, of which fewer may run than even routing reaches */
} tpa_floor;

/* For that share of the cost's work. `gpu` may be NULL. */
tpa_floor tpa_floor_on(const tpa_gpu *gpu, const tpa_cost *cost, double flop, double bytes);
/* "compute", "memory" or "latency", for one call that took `time`; NULL when unknown. */
const char *tpa_bound_of(tpa_floor floor, double time);
/* What matrix work of that type runs in. Programs fall back from tf32 to fp32, and from bf16 to fp16, and
 * engines widen quantised weights as they read them. */
tpa_dtype tpa_supported_dtype(const tpa_gpu *gpu, tpa_dtype dtype);

#endif
