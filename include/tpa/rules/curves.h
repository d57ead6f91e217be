/* The fitted curves of data/curves.csv and of --curves: what tuned kernels reach of a GPU's peaks. */
#ifndef TPA_RULES_CURVES_H
#define TPA_RULES_CURVES_H

#include "tpa/rules/datasheet.h"

typedef enum {
    TPA_CURVE_MEMORY_BOUND,
    TPA_CURVE_GEMM,
    TPA_CURVE_CONVOLUTION,
    TPA_CURVE_PREFILL_ATTENTION,
    TPA_CURVE_DECODE_ATTENTION,
    TPA_CURVE_EXPERTS,
    TPA_CURVE_ENGINE_ALL_REDUCE, /* a server's own, inside a graph; the collectives begin here */
    TPA_CURVE_ALL_REDUCE,
    TPA_CURVE_ALL_GATHER,
    TPA_CURVE_REDUCE_SCATTER,
    TPA_CURVE_ALL_TO_ALL,
    TPA_CURVE_FAMILY_COUNT,
} tpa_curve_family;

/* "decode_attention". */
const char *tpa_curve_family_name(tpa_curve_family family);

/* One row. Times are nanoseconds, and shares are of 1. */
typedef struct {
    double size; /* at which it holds: a GEMM's rows, attention's head size or a collective's ranks */
    double fixed, latency, depth_power, compute_share, bandwidth_share, sharpness, input_passes;
} tpa_curve;

/* The rows of one GPU, family and type. */
typedef struct {
    const tpa_gpu *gpu;
    tpa_dtype dtype;
    const char *basis;       /* "benchmarks", "traces" or "user" */
    TPA_VEC(tpa_curve) rows; /* by rising size; never empty */
} tpa_curve_set;

/* Puts the rows of these files, in order, before the built-in ones. Call it before the sheet is shared. */
bool tpa_datasheet_add_curves(tpa_datasheet *sheet, tpa_strings paths, tpa_error *error);

/* The GPU's own, else those of the nearest GPU and type that have some. Never NULL. */
const tpa_curve_set *tpa_curves_for(const tpa_gpu *gpu, tpa_curve_family family, tpa_dtype dtype);

/* The set's basis if it was fitted to this very GPU and kind of type, else "borrowed". */
const char *tpa_curve_basis(const tpa_gpu *gpu, tpa_curve_family family, tpa_dtype dtype);

/* Whether the two run the same kernel libraries. */
bool tpa_share_vendor(const tpa_gpu *one, const tpa_gpu *other);

#endif
