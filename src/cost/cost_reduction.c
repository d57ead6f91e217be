/* Reductions: one operation for each element read. */
#include "formulas.h"

#include <math.h>

typedef struct {
    const char *name;
    int dims;    /* keepdim follows, in the overloads that take dims at all */
    int values;  /* results of the input's type */
    int indices; /* results that are int64 */
    int truths;  /* results that are bool */
    int dtype;   /* of the result; ops that have it also widen integers to int64 */
} reduction_op;

static const reduction_op ops[] = {
    {"sum", 1, .values = 1, .dtype = 3},
    {"nansum", 1, .values = 1, .dtype = 3},
    {"mean", 1, .values = 1, .dtype = 3},
    {"prod", 1, .values = 1, .dtype = 3},
    {"amax", 1, .values = 1},
    {"amin", 1, .values = 1},
    {"aminmax", 1, .values = 2},
    {"max", 1, .values = 1, .indices = 1},
    {"min", 1, .values = 1, .indices = 1},
    {"argmax", 1, .indices = 1},
    {"argmin", 1, .indices = 1},
    {"all", 1, .truths = 1},
    {"any", 1, .truths = 1},
    {"var", 1, .values = 1},
    {"std", 1, .values = 1},
    {"var_mean", 1, .values = 2},
    {"std_mean", 1, .values = 2},
    {"norm", 2, .values = 1},
    {"linalg_vector_norm", 2, .values = 1, .dtype = 4},
};

/* NAN for a dimension that the tensor lacks. */
static double count_kept(tpa_shape shape, const tpa_shape *dims)
{
    for (int i = 0; i < dims->rank && shape.rank; i++) {
        double dim = dims->dims[i] + (dims->dims[i] < 0 ? shape.rank : 0);
        if (dim < 0 || dim >= shape.rank)
            return NAN;
        shape.dims[(int)dim] = 1;
    }
    return dims->rank ? tpa_shape_count(&shape) : 1;
}

static double value_size(const tpa_formula_call *call, const reduction_op *op)
{
    const tpa_element *input = tpa_argument_at(call, 0)->element;
    const tpa_element *named = tpa_element_coded(tpa_argument_number(tpa_optional_arg(call, op->dtype)));
    if (!isnan(named->size))
        return named->size;
    return op->dtype && input->kind < TPA_KIND_FLOAT ? TPA_INDEX_BYTES : input->size;
}

bool tpa_reduction_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const reduction_op *op = TPA_FIND_ROW(ops, call->name);
    const tpa_argument *x = tpa_argument_at(call, 0);
    /* max and min of two tensors are elementwise, and call maximum and minimum. */
    if (!op || !x->is_tensor || tpa_argument_at(call, 1)->is_tensor)
        return false;
    bool takes_dims = call->arguments.count >= (size_t)op->dims + 2;
    tpa_shape dims;
    bool given = takes_dims && tpa_argument_numbers(tpa_argument_at(call, op->dims), &dims);
    double results = given ? count_kept(x->shape, &dims) : 1;
    int indices = takes_dims || !op->values ? op->indices : 0;
    double each = op->values * value_size(call, op) + indices * TPA_INDEX_BYTES + op->truths;
    *cost = (tpa_cost){x->count, tpa_bytes_read(x) + results * each, x->element->dtype};
    /* Without even keepdim's value, absent dims were not recorded rather than None. */
    cost->approximate = takes_dims && !given && !*tpa_argument_at(call, op->dims + 2)->value &&
                        !*tpa_argument_at(call, op->dims + 1)->value;
    return !isnan(results);
}
