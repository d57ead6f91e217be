/* Copies and indexed access: the elements that are touched count, never the whole table. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <math.h>

typedef struct movement_op {
    const char *name;
    bool (*formula)(const tpa_formula_call *call, const struct movement_op *op, tpa_cost *cost);
    int indices;
    int passes; /* over each element that is touched: a read and a write, and another read to add to it */
    int table;
    int dim; /* along which rows are picked; the first when absent */
} movement_op;

static bool leaves_device(const char *kernel)
{
    return TPA_CONTAINS(kernel, "HtoD", "DtoH", "PtoP", "HostToDevice", "DeviceToHost");
}

static bool copy(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    const tpa_argument *target = tpa_argument_at(call, op->table), *source = tpa_argument_at(call, 1);
    tpa_shape shape = target->shape;
    cost->off_device = leaves_device(call->op->kernel);
    /* Bytes cross a link once. With a cast, the trace does not show on which side that is done. */
    cost->bytes = tpa_bytes_written(target) + (cost->off_device ? 0 : tpa_bytes_read(source));
    cost->approximate = cost->off_device && target->element->size != source->element->size;
    return source->is_tensor && tpa_shape_broadcast(&shape, &source->shape);
}

static bool read_item(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    cost->bytes = tpa_argument_at(call, op->table)->element->size;
    cost->off_device = true;
    return true;
}

/* The elements in one slice of the table along its picked dimension. */
static double row_size(const tpa_formula_call *call, const movement_op *op)
{
    tpa_shape shape = tpa_argument_at(call, op->table)->shape;
    double dim = op->dim && shape.rank > 1 ? tpa_argument_number(tpa_argument_at(call, op->dim)) : 0;
    dim += dim < 0 ? shape.rank : 0;
    if (!(dim >= 0 && dim < shape.rank))
        return NAN;
    shape.dims[(int)dim] = 1;
    return tpa_shape_count(&shape);
}

static bool touch(const tpa_formula_call *call, const movement_op *op, double elements, tpa_cost *cost)
{
    const tpa_argument *indices = tpa_argument_at(call, op->indices);
    cost->bytes =
        tpa_bytes_read(indices) + op->passes * elements * tpa_argument_at(call, op->table)->element->size;
    cost->flop = op->passes > 2 ? elements : 0;
    return indices->is_tensor;
}

static bool by_rows(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    return touch(call, op, tpa_argument_at(call, op->indices)->count * row_size(call, op), cost);
}

static bool by_elements(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    return touch(call, op, tpa_argument_at(call, op->indices)->count, cost);
}

static bool by_bags(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    enum { OFFSETS = 2 };
    bool known = by_rows(call, op, cost);
    cost->flop = tpa_argument_at(call, op->indices)->count * row_size(call, op);
    cost->bytes += tpa_argument_at(call, OFFSETS)->count * row_size(call, op) *
                   tpa_argument_at(call, op->table)->element->size;
    return known;
}

static bool embedding_gradient(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    enum { ROWS = 2 };
    const tpa_argument *dy = tpa_argument_at(call, op->table);
    double rows = tpa_argument_number(tpa_argument_at(call, ROWS));
    cost->flop = dy->count;
    cost->bytes = tpa_bytes_read(dy) + rows * tpa_shape_from_end(&dy->shape, 1) * dy->element->size;
    return rows >= 0;
}

/* The indices are not recorded, so the values stand for what is written; they may be broadcast. */
static bool put(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    enum { VALUES = 2 };
    const tpa_argument *values = tpa_argument_at(call, VALUES);
    cost->bytes = op->passes * tpa_bytes_written(values);
    cost->approximate = true;
    return values->count > 1;
}

static bool top_k(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    enum { K = 1 };
    const tpa_argument *x = tpa_argument_at(call, op->table);
    double k = tpa_argument_number(tpa_argument_at(call, K));
    cost->bytes = tpa_bytes_read(x) + k * row_size(call, op) * (x->element->size + TPA_INDEX_BYTES);
    return k >= 0;
}

/* The result is passed in, still empty. */
static bool fill_range(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    enum { START, END, STEP };
    double span =
        tpa_argument_number(tpa_argument_at(call, END)) - tpa_argument_number(tpa_argument_at(call, START));
    double step = tpa_argument_number(tpa_argument_at(call, STEP));
    cost->bytes = ceil(span / step) * tpa_argument_at(call, op->table)->element->size;
    return step != 0;
}

/* The list has the widths before and after each dimension, from the last backwards; negative ones crop. */
static bool pad(const tpa_formula_call *call, const movement_op *op, tpa_cost *cost)
{
    enum { WIDTHS = 1 };
    const tpa_argument *x = tpa_argument_at(call, op->table);
    tpa_shape widths, kept = x->shape, result = x->shape;
    if (!tpa_argument_numbers(tpa_argument_at(call, WIDTHS), &widths) || widths.rank % 2 ||
        widths.rank > 2 * x->shape.rank)
        return false;
    for (int i = 0; i < widths.rank; i += 2) {
        int dim = x->shape.rank - 1 - i / 2;
        result.dims[dim] += widths.dims[i] + widths.dims[i + 1];
        kept.dims[dim] += fmin(widths.dims[i], 0) + fmin(widths.dims[i + 1], 0);
        if (kept.dims[dim] < 0)
            return false;
    }
    cost->bytes = (tpa_shape_count(&kept) + tpa_shape_count(&result)) * x->element->size;
    return true;
}

static const movement_op ops[] = {
    {"copy", copy},
    {"_local_scalar_dense", read_item},
    {"arange", fill_range, .table = 3},
    {"embedding", by_rows, 1, 2},
    {"index_select", by_rows, 2, 2, .dim = 1},
    {"index_copy", by_rows, 2, 2, .dim = 1},
    {"index_add", by_rows, 2, 3, .dim = 1},
    {"index_fill", by_rows, 2, 1, .dim = 1},
    {"gather", by_elements, 2, 2},
    {"take", by_elements, 1, 2},
    {"scatter", by_elements, 2, 2},
    {"scatter_add", by_elements, 2, 3},
    {"scatter_reduce", by_elements, 2, 3},
    {"nll_loss_forward", by_elements, 1, 1},
    {"nll_loss2d_forward", by_elements, 1, 1},
    {"nll_loss_backward", by_elements, 2, 1, .table = 1},
    {"nll_loss2d_backward", by_elements, 2, 1, .table = 1},
    {"_embedding_bag", by_bags, 1, 1},
    {"_embedding_bag_forward_only", by_bags, 1, 1},
    {"embedding_dense_backward", embedding_gradient},
    {"_index_put_impl", put, .passes = 2},
    {"topk", top_k, .dim = 2},
    {"constant_pad_nd", pad},
    {"reflection_pad1d", pad},
    {"reflection_pad2d", pad},
    {"reflection_pad3d", pad},
    {"replication_pad1d", pad},
    {"replication_pad2d", pad},
    {"replication_pad3d", pad},
};

bool tpa_movement_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const movement_op *op = TPA_FIND_ROW(ops, call->name);
    if (!op || !tpa_argument_at(call, op->table)->is_tensor)
        return false;
    *cost = (tpa_cost){.dtype = tpa_argument_at(call, op->table)->element->dtype};
    return op->formula(call, op, cost);
}
