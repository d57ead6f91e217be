/* The sizes of an op's recorded tensors, for callers that need no cost formula. */
#ifndef TPA_COST_TENSOR_SIZES_H
#define TPA_COST_TENSOR_SIZES_H

#include "tpa/base/arena.h"

/* A list of tensors counts as one. Bytes are NAN, and the type NULL, where they are unknown. */
typedef struct {
    size_t count;
    double first_bytes, largest_bytes;
    const char *scalar_type; /* of the first, by the name of PyTorch's ScalarType: "BFloat16" */
    /* The last two sizes of the first and the last tensor that have three dimensions or more; else 0. */
    double first_matrix[2], last_matrix[2];
} tpa_tensor_sizes;

/* From the JSON of Input Dims and Input type. */
tpa_tensor_sizes tpa_measure_tensors(const char *dims, const char *types);
/* The bytes of one element; NAN for an unknown name. */
double tpa_scalar_type_bytes(const char *name);

#endif
