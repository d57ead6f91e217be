/* Elementwise ops and their _foreach_ forms: one operation for each element of the broadcast result. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <math.h>

typedef enum { PROMOTED, FLOATING, BOOLEAN, LIKE_FIRST } result_type;

typedef struct {
    const char *name;
    int operands; /* a tensor after these is `out=` */
    result_type result;
} pointwise_op;

static const pointwise_op ops[] = {
    {"abs", 1},
    {"neg", 1},
    {"sign", 1},
    {"sgn", 1},
    {"ceil", 1},
    {"floor", 1},
    {"round", 1},
    {"trunc", 1},
    {"frac", 1},
    {"bitwise_not", 1},
    {"nan_to_num", 1},
    {"conj_physical", 1},
    {"relu", 1},
    {"gelu", 1},
    {"silu", 1},
    {"mish", 1},
    {"elu", 1},
    {"celu", 1},
    {"leaky_relu", 1},
    {"hardtanh", 1},
    {"hardsigmoid", 1},
    {"hardswish", 1},
    {"hardshrink", 1},
    {"softshrink", 1},
    {"softplus", 1},
    {"threshold", 1},
    {"log_sigmoid_forward", 1},
    {"sqrt", 1, FLOATING},
    {"rsqrt", 1, FLOATING},
    {"reciprocal", 1, FLOATING},
    {"exp", 1, FLOATING},
    {"exp2", 1, FLOATING},
    {"expm1", 1, FLOATING},
    {"log", 1, FLOATING},
    {"log2", 1, FLOATING},
    {"log10", 1, FLOATING},
    {"log1p", 1, FLOATING},
    {"logit", 1, FLOATING},
    {"sigmoid", 1, FLOATING},
    {"erf", 1, FLOATING},
    {"erfc", 1, FLOATING},
    {"erfinv", 1, FLOATING},
    {"lgamma", 1, FLOATING},
    {"digamma", 1, FLOATING},
    {"sin", 1, FLOATING},
    {"cos", 1, FLOATING},
    {"tan", 1, FLOATING},
    {"asin", 1, FLOATING},
    {"acos", 1, FLOATING},
    {"atan", 1, FLOATING},
    {"sinh", 1, FLOATING},
    {"cosh", 1, FLOATING},
    {"tanh", 1, FLOATING},
    {"asinh", 1, FLOATING},
    {"acosh", 1, FLOATING},
    {"atanh", 1, FLOATING},
    {"sinc", 1, FLOATING},
    {"isnan", 1, BOOLEAN},
    {"isinf", 1, BOOLEAN},
    {"isneginf", 1, BOOLEAN},
    {"isposinf", 1, BOOLEAN},
    {"signbit", 1, BOOLEAN},
    {"logical_not", 1, BOOLEAN},
    {"add", 2},
    {"sub", 2},
    {"rsub", 2},
    {"mul", 2},
    {"pow", 2},
    {"floor_divide", 2},
    {"remainder", 2},
    {"fmod", 2},
    {"maximum", 2},
    {"minimum", 2},
    {"fmax", 2},
    {"fmin", 2},
    {"clamp_min", 2},
    {"clamp_max", 2},
    {"copysign", 2},
    {"bitwise_and", 2},
    {"bitwise_or", 2},
    {"bitwise_xor", 2},
    {"bitwise_left_shift", 2},
    {"bitwise_right_shift", 2},
    {"__lshift__", 2},
    {"__rshift__", 2},
    {"threshold_backward", 2},
    {"gelu_backward", 2},
    {"silu_backward", 2},
    {"mish_backward", 2},
    {"sigmoid_backward", 2},
    {"tanh_backward", 2},
    {"leaky_relu_backward", 2},
    {"hardtanh_backward", 2},
    {"hardsigmoid_backward", 2},
    {"hardswish_backward", 2},
    {"softplus_backward", 2},
    {"logit_backward", 2},
    {"div", 2, FLOATING},
    {"atan2", 2, FLOATING},
    {"hypot", 2, FLOATING},
    {"xlogy", 2, FLOATING},
    {"logaddexp", 2, FLOATING},
    {"eq", 2, BOOLEAN},
    {"ne", 2, BOOLEAN},
    {"lt", 2, BOOLEAN},
    {"le", 2, BOOLEAN},
    {"gt", 2, BOOLEAN},
    {"ge", 2, BOOLEAN},
    {"logical_and", 2, BOOLEAN},
    {"logical_or", 2, BOOLEAN},
    {"logical_xor", 2, BOOLEAN},
    {"addcmul", 3},
    {"addcdiv", 3},
    {"lerp", 3},
    {"clamp", 3},
    {"where", 3},
    {"masked_fill", 2, LIKE_FIRST},
    {"native_dropout_backward", 2, LIKE_FIRST},
    {"_masked_scale", 2, LIKE_FIRST},
};

static const tpa_element *wider(const tpa_element *a, const tpa_element *b)
{
    if (!a || isnan(b->size))
        return b;
    if (isnan(a->size))
        return a;
    if (a->kind != b->kind)
        return a->kind > b->kind ? a : b;
    /* Neither fp16 nor bf16 holds the other. */
    if (a->kind == TPA_KIND_FLOAT && a->size == 2 && b->size == 2 && a != b)
        return tpa_element_of_dtype(TPA_DTYPE_FP32);
    return a->size >= b->size ? a : b;
}

/* As in PyTorch, a number or a 0-dim tensor changes the result's type only when it is of a higher kind. */
static const tpa_element *promoted(const tpa_formula_call *call, const pointwise_op *op)
{
    const tpa_element *of_tensors = NULL, *of_numbers = NULL, *fp32 = tpa_element_of_dtype(TPA_DTYPE_FP32);
    for (int i = 0; i < op->operands; i++) {
        const tpa_argument *operand = tpa_argument_at(call, i);
        if (operand->shape.rank)
            of_tensors = wider(of_tensors, operand->element);
        else if (operand->is_tensor)
            of_numbers = wider(of_numbers, operand->element);
        else if (strchr(operand->value, '.'))
            of_numbers = wider(of_numbers, fp32);
    }
    if (!of_tensors || !of_numbers || of_numbers->kind <= of_tensors->kind)
        return of_tensors ? of_tensors : of_numbers;
    /* A Python float is recorded as a 0-dim double, but promotes to the default dtype. */
    return of_numbers->kind == TPA_KIND_FLOAT ? fp32 : of_numbers;
}

static const tpa_element *result_element(const tpa_formula_call *call, const pointwise_op *op,
                                         const tpa_element *common)
{
    /* A third argument of div is the rounding mode, which keeps integers. */
    bool rounds = tpa_equal(op->name, "div") && call->arguments.count > 2;
    if (call->in_place || op->result == LIKE_FIRST)
        return tpa_argument_at(call, 0)->element;
    if (op->result == BOOLEAN)
        return tpa_element_spelled("bool");
    if (op->result == FLOATING && common->kind < TPA_KIND_FLOAT && !rounds)
        return tpa_element_of_dtype(TPA_DTYPE_FP32);
    return common;
}

/* PyTorch records a Python number as a 0-dim double or long, which is passed by value. */
static bool is_python_number(const tpa_argument *operand)
{
    return !operand->shape.rank && operand->element->size == sizeof(double) &&
           operand->element->kind != TPA_KIND_COMPLEX;
}

/* The tensor given as out=, which may still be empty; NULL when there is none. */
static const tpa_argument *given_result(const tpa_formula_call *call, const pointwise_op *op, double count)
{
    if (call->in_place || call->arguments.count <= (size_t)op->operands)
        return NULL;
    const tpa_argument *last = &TPA_LAST(call->arguments);
    return last->shape.rank && last->is_tensor && (last->count == count || last->count == 0) ? last : NULL;
}

static bool on_tensors(const tpa_formula_call *call, const pointwise_op *op, tpa_cost *cost)
{
    tpa_shape result = {0};
    double read = 0;
    int tensors = 0;
    for (int i = 0; i < op->operands; i++) {
        const tpa_argument *operand = tpa_argument_at(call, i);
        if (operand->is_list || !tpa_shape_broadcast(&result, &operand->shape))
            return false;
        read += i > 0 && is_python_number(operand) ? 0 : tpa_bytes_read(operand);
        tensors += operand->is_tensor;
    }
    /* where(condition) alone is nonzero by another name. */
    if (!tensors || (tpa_equal(op->name, "where") && call->arguments.count < 3))
        return false;
    const tpa_element *common = promoted(call, op);
    double count = tpa_shape_count(&result);
    const tpa_argument *out = given_result(call, op, count);
    const tpa_element *written = out ? out->element : result_element(call, op, common);
    *cost = (tpa_cost){count, read + count * written->size, common->dtype};
    return true;
}

static bool on_lists(const tpa_formula_call *call, const pointwise_op *op, tpa_cost *cost)
{
    const tpa_argument *first = tpa_argument_at(call, 0);
    *cost = (tpa_cost){first->count, tpa_bytes_written(first), first->element->dtype};
    for (int i = 0; i < op->operands; i++) {
        if (tpa_argument_at(call, i)->is_list && tpa_argument_at(call, i)->members != first->members)
            return false;
        cost->bytes += tpa_bytes_read(tpa_argument_at(call, i));
    }
    return first->members > 0;
}

bool tpa_pointwise_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    bool each = tpa_starts_with(call->name, "_foreach_");
    const pointwise_op *op = TPA_FIND_ROW(ops, call->name + (each ? strlen("_foreach_") : 0));
    return op && (each ? on_lists(call, op, cost) : on_tensors(call, op, cost));
}
