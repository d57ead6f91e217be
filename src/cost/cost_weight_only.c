/* GEMMs whose weight is packed or compressed, so that its shape is not K x N. The kernels widen it,
 * and compute in the type of the activations. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <math.h>

typedef struct {
    const char *name;
    bool (*measure)(const tpa_formula_call *call, tpa_gemm_size *size);
    int activations;
    int output;     /* a tensor given for the result, which is not read */
    bool is_sparse; /* 2:4, so half of the multiplications are skipped */
} weight_only_op;

static tpa_gemm_size with_columns(const tpa_formula_call *call, double columns)
{
    const tpa_shape *x = &tpa_argument_at(call, 0)->shape;
    return (tpa_gemm_size){tpa_shape_rows(x), columns, tpa_shape_from_end(x, 1)};
}

/* The packing differs by backend, but the scales and zeros are always [K / group, N, 2]. */
static bool measure_int4(const tpa_formula_call *call, tpa_gemm_size *size)
{
    enum { SCALES_AND_ZEROS = 3 };
    const tpa_shape *scales = &tpa_argument_at(call, SCALES_AND_ZEROS)->shape;
    *size = with_columns(call, scales->dims[1]);
    return scales->rank == 3;
}

/* The weight is [K / values in a word, N]. */
static bool measure_machete(const tpa_formula_call *call, tpa_gemm_size *size)
{
    const tpa_shape *weight = &tpa_argument_at(call, 1)->shape;
    *size = with_columns(call, weight->dims[1]);
    return weight->rank == 2 && fmod(size->k, weight->dims[0]) == 0;
}

/* The compressed weight comes first. It is [N, anything], or flat: half of the values, then their
 * positions at 2 bits each. */
static bool measure_sparse(const tpa_formula_call *call, tpa_gemm_size *size)
{
    const tpa_argument *weight = tpa_argument_at(call, 0), *x = tpa_argument_at(call, 1);
    double stored_share = 0.5 + 1 / (8 * weight->element->size);
    *size = (tpa_gemm_size){x->shape.dims[1], weight->shape.dims[0], x->shape.dims[0]};
    if (weight->shape.rank == 1)
        size->n = weight->count / stored_share / size->k;
    return x->shape.rank == 2 && weight->shape.rank && size->n == floor(size->n);
}

bool tpa_marlin_size(const tpa_formula_call *call, tpa_gemm_size *size)
{
    const tpa_argument *x = tpa_argument_at(call, 0);
    for (int i = (int)call->arguments.count - 3; i > 0; i--) {
        *size = (tpa_gemm_size){tpa_argument_number(tpa_argument_at(call, i)),
                                tpa_argument_number(tpa_argument_at(call, i + 1)),
                                tpa_argument_number(tpa_argument_at(call, i + 2))};
        if (size->m == tpa_shape_rows(&x->shape) && size->k == tpa_shape_from_end(&x->shape, 1) &&
            size->n > 1)
            return true;
    }
    return false;
}

static const weight_only_op ops[] = {
    {"_weight_int4pack_mm", measure_int4},
    {"_cslt_sparse_mm", measure_sparse, .activations = 1, .is_sparse = true},
    {"_C::machete_mm", measure_machete},
    {"_C::marlin_gemm", tpa_marlin_size, .output = 1},
    {"_C::gptq_marlin_gemm", tpa_marlin_size, .output = 1},
    {"sgl_kernel::gptq_marlin_gemm", tpa_marlin_size, .output = 1},
};

bool tpa_weight_only_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const weight_only_op *op = TPA_FIND_ROW(ops, call->name);
    tpa_gemm_size size;
    if (!op || !op->measure(call, &size))
        return false;
    const tpa_argument *x = tpa_argument_at(call, op->activations),
                       *output = tpa_optional_arg(call, op->output);
    if (!x->shape.rank)
        return false;
    /* Releases without that argument have the weight in its place. */
    bool has_output = output->count == size.m * size.n && output->element->kind == TPA_KIND_FLOAT;
    double result_size = fmax(x->element->size, tpa_element_of_dtype(TPA_DTYPE_BF16)->size);
    *cost = (tpa_cost){(op->is_sparse ? 1 : 2) * size.m * size.n * size.k, size.m * size.n * result_size,
                       x->element->dtype, .matrix = true};
    TPA_EACH (argument, call->arguments)
        if (argument != output || !has_output)
            cost->bytes += tpa_bytes_read(argument);
    return true;
}
