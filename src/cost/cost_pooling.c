/* Pooling and resampling, whose result's size follows from their options. */
#include "formulas.h"

#include <math.h>

typedef struct {
    const char *name;
    int spatial;   /* how many of the last dimensions change */
    int ceil_mode; /* of ops that slide a window: (x, window, stride, padding, ...) */
    int dilation;
    int size; /* of the result, in the other ops */
    bool writes_indices;
} pooling_op;

static const pooling_op ops[] = {
    {"max_pool2d_with_indices", 2, .ceil_mode = 5, .dilation = 4, .writes_indices = true},
    {"max_pool3d_with_indices", 3, .ceil_mode = 5, .dilation = 4, .writes_indices = true},
    {"avg_pool2d", 2, .ceil_mode = 4},
    {"avg_pool3d", 3, .ceil_mode = 4},
    {"_adaptive_avg_pool2d", 2, .size = 1},
    {"_adaptive_avg_pool3d", 3, .size = 1},
    {"adaptive_max_pool2d", 2, .size = 1, .writes_indices = true},
    {"adaptive_max_pool3d", 3, .size = 1, .writes_indices = true},
    {"upsample_nearest1d", 1, .size = 1},
    {"upsample_nearest2d", 2, .size = 1},
    {"upsample_nearest3d", 3, .size = 1},
    {"_upsample_nearest_exact2d", 2, .size = 1},
    {"upsample_linear1d", 1, .size = 1},
    {"upsample_bilinear2d", 2, .size = 1},
    {"upsample_bicubic2d", 2, .size = 1},
    {"upsample_trilinear3d", 3, .size = 1},
    {"upsample_nearest1d_backward", 1, .size = 2},
    {"upsample_nearest2d_backward", 2, .size = 2},
    {"upsample_nearest3d_backward", 3, .size = 2},
    {"upsample_linear1d_backward", 1, .size = 2},
    {"upsample_bilinear2d_backward", 2, .size = 2},
    {"upsample_bicubic2d_backward", 2, .size = 2},
    {"upsample_trilinear3d_backward", 3, .size = 2},
};

/* Replaces the spatial dimensions of `shape` with the result's. */
static bool slide_window(const tpa_formula_call *call, const pooling_op *op, tpa_shape *shape, double *flop)
{
    enum { WINDOW = 1, STRIDE, PADDING };
    tpa_shape window, stride, padding, dilation = {3, {1, 1, 1}};
    double ceil_mode = tpa_argument_number(tpa_argument_at(call, op->ceil_mode));
    if (isnan(ceil_mode) || !tpa_argument_numbers(tpa_argument_at(call, STRIDE), &stride) ||
        !tpa_spatial_arg(call, stride.rank ? STRIDE : WINDOW, op->spatial, &stride) ||
        !tpa_spatial_arg(call, WINDOW, op->spatial, &window) ||
        !tpa_spatial_arg(call, PADDING, op->spatial, &padding) ||
        (op->dilation && !tpa_spatial_arg(call, op->dilation, op->spatial, &dilation)))
        return false;
    for (int i = 0; i < op->spatial; i++) {
        double *size = &shape->dims[shape->rank - op->spatial + i];
        double room = *size + 2 * padding.dims[i] - dilation.dims[i] * (window.dims[i] - 1) - 1;
        if (stride.dims[i] < 1 || window.dims[i] < 1)
            return false;
        double steps = ceil_mode != 0 ? ceil(room / stride.dims[i]) : floor(room / stride.dims[i]);
        /* No window starts in the padding on the right. */
        *size = steps + (steps * stride.dims[i] < *size + padding.dims[i]);
        if (*size < 1)
            return false;
    }
    *flop = tpa_shape_count(shape) * tpa_shape_count(&window);
    return true;
}

static bool resize(const tpa_formula_call *call, const pooling_op *op, tpa_shape *shape, double *flop)
{
    tpa_shape size;
    double before = tpa_shape_count(shape);
    if (!tpa_argument_numbers(tpa_argument_at(call, op->size), &size) || size.rank < op->spatial)
        return false;
    for (int place = 1; place <= op->spatial; place++) {
        if (tpa_shape_from_end(&size, place) < 0)
            return false;
        shape->dims[shape->rank - place] = tpa_shape_from_end(&size, place);
    }
    *flop = fmax(before, tpa_shape_count(shape));
    return true;
}

bool tpa_pooling_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const pooling_op *op = TPA_FIND_ROW(ops, call->name);
    const tpa_argument *x = tpa_argument_at(call, 0);
    tpa_shape y = x->shape;
    double flop;
    if (!op || y.rank <= op->spatial ||
        !(op->size ? resize(call, op, &y, &flop) : slide_window(call, op, &y, &flop)))
        return false;
    double written = tpa_shape_count(&y) * (x->element->size + (op->writes_indices ? TPA_INDEX_BYTES : 0));
    *cost = (tpa_cost){flop, tpa_bytes_read(x) + written, x->element->dtype};
    return true;
}
