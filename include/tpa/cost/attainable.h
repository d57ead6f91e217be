/* What a well-tuned library takes for some work on a GPU. No recorded duration goes into it. */
#ifndef TPA_COST_ATTAINABLE_H
#define TPA_COST_ATTAINABLE_H

#include "tpa/cost/cost.h"
#include "tpa/cost/parts.h"
#include "tpa/rules/curves.h"

/* Nanoseconds for one whole call, and never less than its floor. NAN where the work, the GPU or its peak is
 * unknown. `gpu` may be NULL. */
double tpa_attainable_on(const tpa_gpu *gpu, const tpa_cost *call);

/* The same for a collective of that family, once all ranks have arrived. `bytes` is the whole buffer. NAN
 * where the datasheet lacks the GPU's link. */
double tpa_attainable_collective(const tpa_gpu *gpu, tpa_curve_family family, double bytes, double ranks);

tpa_curve_family tpa_family_of_call(const tpa_cost *call);

/* Where the call's curve comes from: "benchmarks" or "traces" of that GPU, "user", or "borrowed". */
const char *tpa_attainable_basis(const tpa_gpu *gpu, const tpa_cost *call);

/* One part of one layer as a call, with its GEMM's shape. `cost` is what tpa_part_cost_of gives for the rest.
 */
tpa_cost tpa_call_of_part(const tpa_config *config, tpa_config_layer layer, tpa_part part,
                          const tpa_workload *load, tpa_precision precision, const tpa_part_cost *cost);

#endif
