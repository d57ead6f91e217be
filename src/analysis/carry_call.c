/* The work that an op's call becomes on the target: by the config, or by its recorded shapes. */
#include "carrier.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"
#include "tpa/cost/attainable.h"

#include <math.h>
#include <stdlib.h>

static double bits_of(tpa_dtype dtype)
{
    static const double bits[TPA_DTYPE_COUNT] = {
        [TPA_DTYPE_UNKNOWN] = 16, [TPA_DTYPE_FP64] = 64, [TPA_DTYPE_FP32] = 32,
        [TPA_DTYPE_TF32] = 32,    [TPA_DTYPE_FP16] = 16, [TPA_DTYPE_BF16] = 16,
        [TPA_DTYPE_FP8] = 8,      [TPA_DTYPE_INT8] = 8,  [TPA_DTYPE_FP4] = TPA_NVFP4_BITS};
    return bits[dtype];
}

/* Activations are never narrower than 16 bits outside the GEMM that quantises them. */
static double activation_bytes(tpa_dtype dtype)
{
    return fmax(bits_of(dtype), 16) / 8;
}

static bool is_quantised(tpa_dtype dtype)
{
    return bits_of(dtype) < 16;
}

tpa_precision tpa_target_precision(const tpa_target *target, tpa_part part, tpa_precision recorded)
{
    if (part == TPA_PART_ATTENTION || part == TPA_PART_KV_CACHE)
        return target->cache_dtype ? (tpa_precision){bits_of(target->cache_dtype), recorded.compute}
                                   : recorded;
    /* Checkpoints leave these wide, for accuracy. */
    bool stays_wide = (part == TPA_PART_LM_HEAD || part == TPA_PART_ROUTER) && is_quantised(target->dtype);
    if (!target->dtype || !tpa_part_has_weights(part) || stays_wide)
        return recorded;
    bool is_same = recorded.compute == target->dtype && recorded.bits >= bits_of(target->dtype) - 0.5 &&
                   recorded.bits <= bits_of(target->dtype) + 0.5; /* scales aside */
    return is_same ? recorded : (tpa_precision){bits_of(target->dtype), target->dtype};
}

/* One matrix product, and not a batch of them: so one of its three matrices is of weights. */
static bool is_plain_gemm(const tpa_cost *cost)
{
    return cost->m > 0 && cost->flop < 3 * (double)cost->m * (double)cost->n * (double)cost->k;
}

static bool is_backward(const tpa_work *work)
{
    return work->launch && work->launch->backward && !work->launch->recomputed;
}

/* Whichever way round. */
static uint64_t shape_key(int64_t rows, int64_t columns)
{
    return tpa_pair((uint32_t)tpa_min(rows, columns), (uint32_t)tpa_max(rows, columns));
}

void tpa_survey_shapes(tpa_carrier *c)
{
    c->token_counts.arena = c->weight_shapes.arena = c->activation_shapes.arena = c->weight_ops.arena =
        c->arena;
    TPA_EACH (work, c->linked->work) {
        const tpa_cost *cost = tpa_shared_cost(c->linked, work);
        if (!is_plain_gemm(cost) || is_backward(work))
            continue;
        tpa_map_put(&c->token_counts, (uint64_t)cost->m, 1);
        tpa_map_put(&c->weight_shapes, shape_key(cost->n, cost->k), 1);
        tpa_map_put(&c->activation_shapes, shape_key(cost->m, cost->k), 1);
        tpa_map_put(&c->activation_shapes, shape_key(cost->m, cost->n), 1);
    }
}

/* As when autocast casts a weight: the op's first tensor has the shape of one, and of no activation. */
static bool has_shape_of_weights(tpa_carrier *c, const tpa_op_call *op)
{
    if (!tpa_map_get(&c->weight_ops, op->args)) {
        char *end;
        const char *dims = tpa_arg_text(c->linked->trace, &(tpa_span){.args = op->args}, TPA_ARG_DIMS);
        int64_t rows = strtoll(dims + strspn(dims, "[ "), &end, 10);
        int64_t columns = *end == ',' ? strtoll(end + 1, &end, 10) : 0;
        uint64_t key = shape_key(rows, columns);
        bool is_weight =
            *end == ']' && tpa_map_get(&c->weight_shapes, key) && !tpa_map_get(&c->activation_shapes, key);
        tpa_map_put(&c->weight_ops, op->args, 1 + is_weight);
    }
    return tpa_map_get(&c->weight_ops, op->args) == 2;
}

bool tpa_works_on_weights(tpa_carrier *c, const tpa_work *work)
{
    const tpa_linked *linked = c->linked;
    const tpa_op_call *ops = linked->ops.items;
    if (work->part == TPA_PART_OPTIMIZER || work->part == TPA_PART_HOST_COPIES ||
        (work->launch && work->launch->phase == TPA_OPTIMIZER) ||
        tpa_equal(linked->categories.items[tpa_kernel_of(linked, work)->category], "optimizer"))
        return true;
    /* Deep enough for the ops that autograd's hooks run. */
    enum { FURTHEST = 6 };
    uint32_t op = linked->is_training ? tpa_place_of(linked, work).op : 0;
    for (int climbed = 0; op && climbed < FURTHEST; op = ops[op].parent, climbed++)
        if (TPA_CONTAINS(tpa_text_of(linked, ops[op].name), "AccumulateGrad", "_foreach_"))
            return true;
    return ops[tpa_owner_of(linked, work)].args && has_shape_of_weights(c, &ops[tpa_owner_of(linked, work)]);
}

double tpa_streamed_growth(tpa_carrier *c, const tpa_work *work, const tpa_resizing *resizing)
{
    if (tpa_token_growth(resizing) == 1 && resizing->batch == 1 && tpa_split_of(resizing) == 1)
        return 1;
    if (tpa_works_on_weights(c, work))
        return tpa_split_of(resizing);
    if (work->part == TPA_PART_SAMPLING)
        return resizing->batch;
    bool is_split = work->part == TPA_PART_ACTIVATION || work->part == TPA_PART_ROPE ||
                    work->part == TPA_PART_KV_CACHE || work->part == TPA_PART_ATTENTION ||
                    work->part == TPA_PART_LINEAR_ATTENTION;
    return tpa_token_growth(resizing) * (is_split ? tpa_split_of(resizing) : 1);
}

static tpa_cost call_by_config(const tpa_config *config, tpa_config_layer layer, tpa_part part,
                               const tpa_workload *load, tpa_precision precision)
{
    tpa_part_cost cost = tpa_part_cost_of(config, layer, part, load, precision.bits);
    return tpa_call_of_part(config, layer, part, load, precision, &cost);
}

/* A backward pass changes as its forward pass does. */
static bool change_by_config(const tpa_carrier *c, const tpa_work *work, const tpa_resizing *resizing,
                             const tpa_config_cost *given, tpa_call_change *change)
{
    const tpa_linked *linked = c->linked;
    const tpa_config *config = linked->options->model.config;
    /* Layers share attention's cost, whatever their windows. */
    tpa_config_layer layer = work->part == TPA_PART_ATTENTION
                                 ? config->layers.items[tpa_layer_of(linked, work)->number]
                                 : given->layer;
    tpa_precision precision = {given->bits, tpa_shared_cost(linked, work)->dtype};
    change->before = call_by_config(config, layer, work->part, &resizing->before, precision);
    change->after = call_by_config(config, layer, work->part, &resizing->after,
                                   tpa_target_precision(&c->target, work->part, precision));
    return !isnan(change->before.flop + change->before.bytes);
}

/* The share of the matrix that a GPU keeps, where the config tells. */
static double split_of_weights(const tpa_carrier *c, const tpa_work *work, const tpa_resizing *resizing)
{
    if (tpa_split_of(resizing) == 1 || !c->linked->tree.first_cost)
        return 1;
    const tpa_config *config = c->linked->options->model.config;
    tpa_config_layer layer =
        config->layers
            .items[tpa_min(tpa_layer_of(c->linked, work)->number, (int64_t)config->layers.count - 1)];
    double split = tpa_part_weights(config, layer, work->part, resizing->after.tp) /
                   tpa_part_weights(config, layer, work->part, resizing->before.tp);
    return isnan(split) ? 1 : split;
}

static int64_t scaled_size(int64_t size, double factor)
{
    return llround(fmin(fmax((double)size * factor, 1), 0x1p62));
}

static void change_plain_gemm(const tpa_carrier *c, const tpa_work *work, const tpa_resizing *resizing,
                              tpa_cost *call)
{
    /* The gradient of the weights sums over the tokens. */
    bool sums_tokens = is_backward(work) && tpa_map_get(&c->token_counts, (uint64_t)call->k) &&
                       (!tpa_map_get(&c->token_counts, (uint64_t)call->m) ||
                        tpa_map_get(&c->weight_shapes, shape_key(call->m, call->n)));
    int64_t *tokens = sums_tokens ? &call->k : &call->m, *depth = sums_tokens ? &call->m : &call->k;
    double weights = (double)call->n * (double)*depth,
           activations = (double)*tokens * (double)(call->n + *depth);
    double weight_bytes = fmin(weights * bits_of(call->dtype) / 8, call->bytes);
    double other_bytes = call->bytes - weight_bytes, flop_each = call->flop / weights / (double)*tokens;

    bool is_per_sequence = work->part == TPA_PART_LM_HEAD && (double)*tokens == resizing->before.sequences;
    *tokens = scaled_size(*tokens, is_per_sequence ? resizing->batch : tpa_token_growth(resizing));
    bool writes_hidden = work->part == TPA_PART_O_PROJ || work->part == TPA_PART_DOWN_PROJ;
    int64_t *split_side = writes_hidden != is_backward(work) ? depth : &call->n;
    *split_side = scaled_size(*split_side, split_of_weights(c, work, resizing));
    tpa_part part = tpa_part_has_weights(work->part) ? work->part : TPA_PART_OTHER_PROJ;
    tpa_precision was = {bits_of(call->dtype), call->dtype},
                  now = tpa_target_precision(&c->target, part, was);

    double new_weights = (double)call->n * (double)*depth;
    call->flop = flop_each * new_weights * (double)*tokens;
    call->bytes = weight_bytes * (new_weights / weights) * (now.bits / was.bits) +
                  other_bytes * ((double)*tokens * (double)(call->n + *depth) / activations) *
                      (activation_bytes(now.compute) / activation_bytes(was.compute));
    call->dtype = now.compute;
}

static void change_attention(const tpa_carrier *c, const tpa_resizing *resizing, tpa_cost *call)
{
    double tokens = tpa_token_growth(resizing), split = tpa_split_of(resizing);
    call->flop *= tokens * resizing->context * split;
    call->bytes *= (call->is_decode ? resizing->batch * resizing->context : tokens) * split;
    if (c->target.cache_dtype && call->is_decode) {
        call->bytes *= bits_of(c->target.cache_dtype) / (call->has_narrow_cache ? 8 : 16);
        call->has_narrow_cache = is_quantised(c->target.cache_dtype);
    }
}

/* All but the plain GEMMs. False where the shapes do not tell weights from activations. */
static bool change_other_matrix_op(const tpa_carrier *c, const tpa_work *work, const tpa_resizing *resizing,
                                   tpa_cost *call)
{
    double tokens = tpa_token_growth(resizing), split = tpa_split_of(resizing);
    bool has_weights = !call->is_attention && !call->is_convolution && !call->m;
    tpa_dtype dtype = c->target.dtype;
    if (has_weights && (tokens != 1 || split != 1 || (dtype && dtype != call->dtype)))
        return false;
    if (call->is_attention) {
        change_attention(c, resizing, call);
    } else {
        /* A batch of GEMMs between a layer's projections is attention, spelt out. */
        double growth = tokens * (work->part == TPA_PART_ATTENTION ? resizing->context * split : 1);
        call->flop *= growth;
        call->bytes *= growth;
    }
    /* Quantising leaves these alone, but a model that computes in another wide type does so throughout. */
    if (dtype && !is_quantised(dtype) && !is_quantised(call->dtype)) {
        call->bytes *= bits_of(dtype) / bits_of(call->dtype);
        call->dtype = dtype;
    }
    return true;
}

bool tpa_change_call(tpa_carrier *c, const tpa_work *work, const tpa_resizing *resizing,
                     tpa_call_change *change)
{
    const tpa_linked *linked = c->linked;
    const tpa_config_cost *given = tpa_config_cost_at(linked, tpa_cost_index_of(linked, work));
    if (given)
        return change_by_config(c, work, resizing, given, change);
    tpa_cost *call = &change->after;
    *call = change->before = *tpa_shared_cost(linked, work);
    if (is_plain_gemm(call)) {
        if (work->launch && work->launch->phase == TPA_OPTIMIZER)
            return true;
        change_plain_gemm(c, work, resizing, call);
    } else if (call->matrix) {
        return change_other_matrix_op(c, work, resizing, call);
    } else {
        double growth = tpa_streamed_growth(c, work, resizing);
        call->flop *= growth;
        call->bytes *= growth;
    }
    return true;
}
