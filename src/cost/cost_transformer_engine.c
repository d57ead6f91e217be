/* TransformerEngine. Since version 2 its autograd functions launch their kernels themselves, and a backward
 * one records only the gradient, so its sizes come from the forward one. Positions move between releases,
 * so arguments are found by their shapes. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <math.h>

typedef struct engine_op {
    const char *name;
    bool (*formula)(const tpa_formula_call *call, const struct engine_op *op, tpa_cost *cost);
    int weight_count;
    bool weight_comes_first;
    bool is_grouped; /* each row meets one of several weights */
} engine_op;

/* The first tensor of that rank, or of a higher one, from *position on; moves past it. NULL for none. */
static const tpa_argument *next_tensor(const tpa_formula_call *call, int *position, int least_rank)
{
    while ((size_t)*position < call->arguments.count) {
        const tpa_argument *tensor = tpa_argument_at(call, (*position)++);
        if (tensor->is_tensor && tensor->shape.rank >= least_rank && tensor->element->kind == TPA_KIND_FLOAT)
            return tensor;
    }
    return NULL;
}

/* Under sequence parallelism the op first gathers the other ranks' rows. Only its result shows how many. */
static double gathered_rows(const tpa_formula_call *call, const tpa_argument *x, double result_columns)
{
    double own = tpa_shape_rows(&x->shape), rows = own;
    TPA_EACH (values, call->op->allocations) {
        tpa_argument made;
        if (tpa_allocation_parse(call->arena, *values, &made) && made.element == x->element &&
            tpa_shape_from_end(&made.shape, 1) == result_columns &&
            fmod(tpa_shape_rows(&made.shape), own) == 0)
            rows = fmax(rows, tpa_shape_rows(&made.shape));
    }
    return rows;
}

/* One or two GEMMs with weights [N,K]. FP8 inputs are recorded in the type that they were cast from. */
static bool linear(const tpa_formula_call *call, const engine_op *op, tpa_cost *cost)
{
    int position = 0;
    const tpa_argument *x = next_tensor(call, &position, 2), *weight = next_tensor(call, &position, 2);
    if (op->weight_comes_first) {
        const tpa_argument *first = x;
        x = weight;
        weight = first;
    }
    if (!x || !weight || tpa_shape_from_end(&x->shape, 1) != tpa_shape_from_end(&weight->shape, 1))
        return false;
    tpa_dtype narrow = tpa_narrow_dtype_in_kernel(call->op->kernel);
    double input_size = x->element->size, rows = tpa_shape_rows(&x->shape);
    if (!op->is_grouped)
        rows = gathered_rows(call, x, weight->shape.dims[0]);
    if (narrow != TPA_DTYPE_UNKNOWN)
        input_size = narrow == TPA_DTYPE_FP4 ? 0.5 : 1;
    *cost = (tpa_cost){.dtype = narrow != TPA_DTYPE_UNKNOWN ? narrow : x->element->dtype,
                       .matrix = true,
                       .gemms_only = true};
    for (int i = 0; i < op->weight_count; i++, weight = next_tensor(call, &position, 2)) {
        if (!weight || weight->shape.rank != 2)
            return false;
        double n = weight->shape.dims[0], k = weight->shape.dims[1];
        cost->flop += 2 * rows * n * k;
        cost->bytes += (rows + n) * k * input_size + rows * n * x->element->size;
    }
    for (; op->is_grouped && weight; weight = next_tensor(call, &position, 2))
        cost->bytes += weight->count * input_size;
    return true;
}

/* (training, longest query, longest key, cumulative lengths, ..., q, k, v, ...). The mask's kind is a string,
 * which traces do not record: self-attention is taken to be causal, as it is in language models. */
static bool attention(const tpa_formula_call *call, const engine_op *op, tpa_cost *cost)
{
    (void)op;
    enum { LENGTHS = 3 };
    int position = LENGTHS;
    const tpa_argument *q = next_tensor(call, &position, 3), *k = next_tensor(call, &position, 3),
                       *v = next_tensor(call, &position, 3);
    double sequences = tpa_argument_at(call, LENGTHS)->count - 1;
    if (!q || !k || !v || sequences < 1 ||
        tpa_shape_from_end(&q->shape, 1) != tpa_shape_from_end(&k->shape, 1))
        return false;
    double queries = tpa_shape_product(&q->shape, 0, q->shape.rank - 2) / sequences;
    double keys = tpa_shape_product(&k->shape, 0, k->shape.rank - 2) / sequences;
    double area = sequences * (queries == keys ? tpa_area_before(queries, keys, 0) : queries * keys);
    double heads = tpa_shape_from_end(&q->shape, 2), value_size = tpa_shape_from_end(&v->shape, 1);
    double output = tpa_shape_rows(&q->shape) * value_size * q->element->size;
    *cost = (tpa_cost){2 * heads * area * (tpa_shape_from_end(&q->shape, 1) + value_size),
                       tpa_bytes_read(q) + tpa_bytes_read(k) + tpa_bytes_read(v) + output,
                       q->element->dtype,
                       .matrix = true,
                       .approximate = true,
                       .is_attention = true,
                       .gemms_only = true};
    return true;
}

static const engine_op ops[] = {
    {"_Linear", linear, 1, .weight_comes_first = true},
    {"_LayerNormLinear", linear, 1},
    {"_LayerNormMLP", linear, 2},
    {"_GroupedLinear", linear, 1, .is_grouped = true},
    {"FusedAttnFunc", attention},
};

/* The forward op's row, for its own name or with "Backward" added. */
static const engine_op *find_op(const char *name, bool *is_backward)
{
    for (const engine_op *op = ops; op < ops + TPA_COUNT(ops); op++) {
        if (!tpa_starts_with(name, op->name))
            continue;
        *is_backward = tpa_equal(name + strlen(op->name), "Backward");
        if (*is_backward || !name[strlen(op->name)])
            return op;
    }
    return NULL;
}

static bool backward(const tpa_formula_call *call, const engine_op *op, tpa_cost *cost)
{
    /* Five GEMMs for the forward pass's two; each input is read and its gradient written. */
    static const double attention_flop_ratio = 2.5, attention_bytes_ratio = 2;
    tpa_formula_call forward;
    if (!call->op->forward || !tpa_call_parse(call->arena, call->op->forward, &forward) ||
        !op->formula(&forward, op, cost))
        return false;
    /* A frozen weight, or an input that needs no gradient, saves one of the two GEMMs. */
    double gradients = call->op->gemm_count > op->weight_count ? 2 : 1;
    cost->flop *= cost->is_attention ? attention_flop_ratio : gradients;
    cost->bytes *= cost->is_attention ? attention_bytes_ratio : gradients;
    return true;
}

/* Version 1's GEMM op, in cuBLAS's column-major terms. FP8 operands are bytes. */
static bool gemm(const tpa_formula_call *call, tpa_cost *cost)
{
    enum { A, A_IS_TRANSPOSED = 4, B, RESULT = 10, BIAS = 14, ACCUMULATES = 20 };
    const tpa_argument *a = tpa_argument_at(call, A), *b = tpa_argument_at(call, B),
                       *result = tpa_argument_at(call, RESULT);
    double transposed = tpa_argument_number(tpa_argument_at(call, A_IS_TRANSPOSED));
    if (a->shape.rank != 2 || isnan(transposed) || a->count == 0)
        return false;
    double k = a->shape.dims[transposed != 0], n = a->count / k;
    if (result->count * k != b->count * n)
        return false;
    int result_passes = tpa_argument_number(tpa_argument_at(call, ACCUMULATES)) > 0 ? 2 : 1;
    *cost = (tpa_cost){2 * result->count * k,
                       tpa_bytes_read(a) + tpa_bytes_read(b) + tpa_bytes_read(tpa_argument_at(call, BIAS)) +
                           result_passes * tpa_bytes_written(result),
                       a->element->size == 1 ? TPA_DTYPE_FP8 : a->element->dtype, .matrix = true};
    return true;
}

bool tpa_transformer_engine_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    if (tpa_equal(call->name, "tex_ts::te_gemm_ts"))
        return gemm(call, cost);
    bool is_backward;
    const engine_op *op = find_op(call->name, &is_backward);
    return op && (is_backward ? backward(call, op, cost) : op->formula(call, op, cost));
}

unsigned tpa_transformer_engine_needs(const char *name)
{
    bool is_backward;
    if (!find_op(name, &is_backward))
        return 0;
    return is_backward ? TPA_NEEDS_FORWARD : TPA_NEEDS_ALLOCATIONS;
}
