/* Convolutions, counted as the direct algorithm does them. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <math.h>

typedef struct {
    const char *name;
    int stride, padding, dilation, groups;
    int bias;
    int output_padding;
    int transposed; /* without this position, an op is transposed if it has output padding */
    int addend;     /* a tensor like the result */
} convolution_op;

static const convolution_op ops[] = {
    {"convolution", 3, 4, 5, 8, .bias = 2, .output_padding = 7, .transposed = 6},
    {"_convolution", 3, 4, 5, 8, .bias = 2, .output_padding = 7, .transposed = 6},
    {"convolution_overrideable", 3, 4, 5, 8, .bias = 2, .output_padding = 7, .transposed = 6},
    {"cudnn_convolution", 3, 2, 4, 5},
    {"cudnn_convolution_relu", 3, 4, 5, 6, .bias = 2},
    {"cudnn_convolution_add_relu", 5, 6, 7, 8, .bias = 4, .addend = 2},
    {"cudnn_convolution_transpose", 4, 2, 5, 6, .output_padding = 3},
    {"miopen_convolution", 4, 3, 5, 6, .bias = 2},
    {"miopen_convolution_relu", 3, 4, 5, 6, .bias = 2},
    {"miopen_convolution_add_relu", 5, 6, 7, 8, .bias = 4, .addend = 2},
    {"miopen_depthwise_convolution", 4, 3, 5, 6, .bias = 2},
    {"miopen_convolution_transpose", 5, 3, 6, 7, .bias = 2, .output_padding = 4},
    {"_conv_depthwise2d", 4, 5, 6, .bias = 3},
    {"conv_depthwise3d", 4, 5, 6, .bias = 3},
};

/* `narrow` is the side whose channels are the weight's first dimension: y, or x when transposed. */
static double direct_flop(const tpa_shape *narrow, const tpa_shape *weight)
{
    if (weight->rank < 3 || narrow->rank != weight->rank || narrow->dims[1] != weight->dims[0])
        return NAN;
    return 2 * tpa_shape_count(narrow) * tpa_shape_product(weight, 1, weight->rank);
}

static bool output_shape(const tpa_formula_call *call, const convolution_op *op, bool transposed,
                         tpa_shape *y)
{
    const tpa_shape *x = &tpa_argument_at(call, 0)->shape, *w = &tpa_argument_at(call, 1)->shape;
    int spatial = w->rank - 2;
    tpa_shape stride, padding, dilation, extra = {0};
    if (spatial < 1 || x->rank != w->rank || !tpa_spatial_arg(call, op->stride, spatial, &stride) ||
        !tpa_spatial_arg(call, op->padding, spatial, &padding) ||
        !tpa_spatial_arg(call, op->dilation, spatial, &dilation) ||
        (transposed && !tpa_spatial_arg(call, op->output_padding, spatial, &extra)))
        return false;
    double groups = op->groups ? tpa_argument_number(tpa_argument_at(call, op->groups)) : x->dims[1];
    if (!(groups >= 1) || x->dims[1] != (transposed ? w->dims[0] : w->dims[1] * groups))
        return false;
    *y = *x;
    y->dims[1] = transposed ? w->dims[1] * groups : w->dims[0];
    for (int i = 0; i < spatial; i++) {
        if (stride.dims[i] < 1 || dilation.dims[i] < 1)
            return false;
        double in = x->dims[i + 2], reach = dilation.dims[i] * (w->dims[i + 2] - 1) + 1 - 2 * padding.dims[i];
        y->dims[i + 2] = transposed ? (in - 1) * stride.dims[i] + reach + extra.dims[i]
                                    : floor((in - reach) / stride.dims[i]) + 1;
        if (y->dims[i + 2] < 1)
            return false;
    }
    return true;
}

static bool forward(const tpa_formula_call *call, const convolution_op *op, tpa_cost *cost)
{
    const tpa_argument *x = tpa_argument_at(call, 0), *w = tpa_argument_at(call, 1);
    double transposed =
        op->transposed ? tpa_argument_number(tpa_argument_at(call, op->transposed)) : op->output_padding;
    tpa_shape y;
    if (isnan(transposed) || !output_shape(call, op, transposed != 0, &y))
        return false;
    double read = tpa_bytes_read(x) + tpa_bytes_read(w) + tpa_bytes_read(tpa_optional_arg(call, op->bias)) +
                  tpa_bytes_read(tpa_optional_arg(call, op->addend));
    *cost = (tpa_cost){direct_flop(transposed != 0 ? &x->shape : &y, &w->shape),
                       read + tpa_shape_count(&y) * x->element->size, x->element->dtype, .matrix = true};
    return true;
}

static bool backward(const tpa_formula_call *call, tpa_cost *cost)
{
    enum { DY, X, WEIGHT, TRANSPOSED = 7, OUTPUT_MASK = 10 };
    const tpa_argument *dy = tpa_argument_at(call, DY), *x = tpa_argument_at(call, X),
                       *w = tpa_argument_at(call, WEIGHT);
    double transposed = tpa_argument_number(tpa_argument_at(call, TRANSPOSED));
    double flop = direct_flop(transposed != 0 ? &x->shape : &dy->shape, &w->shape);
    tpa_shape mask;
    if (isnan(transposed) || isnan(flop) || x->shape.rank != dy->shape.rank ||
        x->shape.dims[0] != dy->shape.dims[0] ||
        !tpa_argument_numbers(tpa_argument_at(call, OUTPUT_MASK), &mask) || mask.rank != 3)
        return false;
    int gradients = (mask.dims[0] != 0) + (mask.dims[1] != 0);
    double each = tpa_bytes_read(dy) + tpa_bytes_written(x) + tpa_bytes_written(w);
    *cost = (tpa_cost){gradients * flop, gradients ? gradients * each : tpa_bytes_read(dy),
                       dy->element->dtype, .matrix = true};
    return true;
}

/* Before PyTorch 1.11 each gradient had an op, (result's size, dy, other operand). Traces of that age
 * record no sizes. The input's gradient still has known FLOPs; the weight's has nothing. */
static bool one_gradient(const tpa_formula_call *call, bool of_weight, tpa_cost *cost)
{
    const tpa_argument *dy = tpa_argument_at(call, 1), *other = tpa_argument_at(call, 2);
    tpa_shape result;
    bool sized = tpa_argument_numbers(tpa_argument_at(call, 0), &result);
    if (of_weight && !sized)
        return false;
    double written = sized ? tpa_shape_count(&result) * dy->element->size : NAN;
    *cost =
        (tpa_cost){direct_flop(&dy->shape, of_weight ? &result : &other->shape),
                   tpa_bytes_read(dy) + tpa_bytes_read(other) + written, dy->element->dtype, .matrix = true};
    return !isnan(cost->flop);
}

static const struct gradient_op {
    const char *name;
    bool of_weight;
} gradient_ops[] = {
    {"cudnn_convolution_backward_input"},
    {"cudnn_convolution_backward_weight", true},
    {"miopen_convolution_backward_input"},
    {"miopen_convolution_backward_weight", true},
};

/* Winograd and FFT algorithms do less arithmetic than is counted. A bare GEMM is the middle step of one. */
static bool is_transformed(const char *kernel)
{
    return TPA_CONTAINS(kernel, "winograd", "Winograd", "Sp3AsmConv", "fft", "cgemm", "volta_sgemm",
                        "ampere_sgemm");
}

bool tpa_convolution_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const convolution_op *op = TPA_FIND_ROW(ops, call->name);
    const struct gradient_op *gradient = TPA_FIND_ROW(gradient_ops, call->name);
    bool known = false;
    if (op)
        known = forward(call, op, cost);
    else if (gradient)
        known = one_gradient(call, gradient->of_weight, cost);
    else if (tpa_equal(call->name, "convolution_backward"))
        known = backward(call, cost);
    cost->is_convolution = true;
    cost->approximate = is_transformed(call->op->kernel);
    return known;
}
