#include "tpa/cost/floor.h"

#include <math.h>

/* Shorter than this, a kernel's time says more about launching it than about its work. */
#define LATENCY_BOUND_NS 10e3
/* A TFLOP/s is this many FLOPs in a nanosecond; a GB/s is one byte. */
#define FLOP_PER_NS_AT_ONE_TFLOP_PER_S 1e3

tpa_floor tpa_floor_on(const tpa_gpu *gpu, const tpa_cost *cost, double flop, double bytes)
{
    if (!gpu || cost->off_device)
        return (tpa_floor){NAN, NAN, NAN, NAN};
    double peak = tpa_gpu_peak(gpu, cost->dtype, cost->matrix);
    tpa_floor floor = {flop == 0 ? 0 : flop / peak / FLOP_PER_NS_AT_ONE_TFLOP_PER_S, bytes / gpu->gb_per_s,
                       NAN};
    floor.least_memory = floor.memory * (cost->least_bytes > 0 ? cost->least_bytes / cost->bytes : 1);
    /* A GEMM whose peak is unknown may well be bound by it. */
    if (!(cost->matrix && isnan(floor.compute)))
        floor.ideal = fmax(floor.compute, floor.least_memory);
    return floor;
}

const char *tpa_bound_of(tpa_floor floor, double time)
{
    if (isnan(floor.ideal))
        return NULL;
    if (time < LATENCY_BOUND_NS && floor.ideal < time / 2)
        return "latency";
    return floor.compute > floor.memory || isnan(floor.memory) ? "compute" : "memory";
}

tpa_dtype tpa_supported_dtype(const tpa_gpu *gpu, tpa_dtype dtype)
{
    if (!gpu || !isnan(tpa_gpu_peak(gpu, dtype, true)) || dtype < TPA_DTYPE_TF32)
        return dtype;
    return dtype == TPA_DTYPE_TF32 ? TPA_DTYPE_FP32 : TPA_DTYPE_FP16;
}
