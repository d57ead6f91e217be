/* What the families of cost formulas share. Each family has a table with one row per op.
 * Rows give 0-based positions of arguments; an optional position of 0 means that the op has none. */
#ifndef TPA_COST_FORMULAS_H
#define TPA_COST_FORMULAS_H

#include "arguments.h"

/* PyTorch's indices, and its sums of integers, are int64. */
enum { TPA_INDEX_BYTES = 8 };

typedef struct {
    const char *name; /* without "aten::" and the underscore of an in-place variant; may end in ".overload" */
    const tpa_op_inputs *op;
    tpa_arena *arena; /* lives as long as the call */
    tpa_arguments arguments;
    tpa_argument absent;
    bool in_place;
} tpa_formula_call;

/* The name by which the tables know the op; "" for one that can have no formula. */
const char *tpa_plain_op_name(tpa_arena *arena, const char *name);
/* False for malformed or absurd shapes. */
bool tpa_call_parse(tpa_arena *arena, const tpa_op_inputs *op, tpa_formula_call *call);

/* Past the last argument, one that holds nothing. */
const tpa_argument *tpa_argument_at(const tpa_formula_call *call, int position);
/* The same, and also nothing for position 0. */
const tpa_argument *tpa_optional_arg(const tpa_formula_call *call, int position);
/* One number for each of `count` spatial dimensions; a single number stands for all. */
bool tpa_spatial_arg(const tpa_formula_call *call, int position, int count, tpa_shape *numbers);

/* The row of a table whose rows start with their name, or NULL. */
const void *tpa_find_row(const void *rows, size_t count, size_t size, const char *name);
#define TPA_FIND_ROW(table, name) tpa_find_row(table, TPA_COUNT(table), sizeof((table)[0]), name)

/* Whether a count of FLOPs or bytes is negative, or too large for an int64. */
bool tpa_is_absurd_amount(double amount);
/* The precision in which inputs of that type were computed: matrix units may round fp32 to tf32. */
tpa_dtype tpa_precision_run(const tpa_op_inputs *op, tpa_dtype inputs, bool matrix);

/* Each is false for an op of another family, and for inputs that make no sense. */
bool tpa_gemm_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_convolution_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_attention_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_latent_attention_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_weight_only_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_experts_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_transformer_engine_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_inductor_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_pointwise_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_reduction_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_pooling_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_streaming_cost(const tpa_formula_call *call, tpa_cost *cost);
bool tpa_movement_cost(const tpa_formula_call *call, tpa_cost *cost);

/* What tpa_cost_needs says of each family's ops. */
unsigned tpa_attention_needs(const char *name);
unsigned tpa_latent_attention_needs(const char *name);
unsigned tpa_experts_needs(const char *name);
unsigned tpa_transformer_engine_needs(const char *name);

/* The area of the queries-by-keys rectangle in which key < query + offset. */
double tpa_area_before(double queries, double keys, double offset);

typedef struct {
    double m, n, k;
} tpa_gemm_size;

/* Marlin's ops take M, N and K as three numbers in a row, at a position that each release moves. */
bool tpa_marlin_size(const tpa_formula_call *call, tpa_gemm_size *size);

#endif
