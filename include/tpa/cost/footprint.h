/* The memory that a served model holds on one GPU. */
#ifndef TPA_COST_FOOTPRINT_H
#define TPA_COST_FOOTPRINT_H

#include "tpa/cost/floor.h"
#include "tpa/cost/parts.h"

/* What servers give to weights and cache by default, and what training can allocate. The rest goes to the
 * driver, to communication buffers and to fragments. */
#define TPA_USABLE_SHARE 0.9

/* In bytes; NAN once any part's is unknown. */
typedef struct {
    double weights, cache;
    double least; /* the sum of the parts that are known */
} tpa_footprint;

void tpa_add_footprint(tpa_footprint *held, const tpa_config *config, const tpa_part_work *work,
                       const tpa_workload *load, double bits);

/* The GPU's room for weights and cache; NAN when its memory is unknown. */
double tpa_usable_bytes(const tpa_gpu *gpu);

#endif
