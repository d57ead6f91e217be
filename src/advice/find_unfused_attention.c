/* Attention that is spelt out op by op, so that its scores go through memory. */
#include "advised_ops.h"
#include "finders.h"

#include "tpa/cost/attainable.h"
#include "tpa/cost/tensor_sizes.h"

#include <math.h>

/* Below this many tokens the scores are small beside the queries, and a softmax may be anything. */
enum { FEWEST_TOKENS = 128 };

static tpa_tensor_sizes tensors_of(const tpa_advisor *a, const tpa_op_shape *shape)
{
    const tpa_trace *trace = a->rank->linked->trace;
    tpa_span op = {.args = shape->heaviest->key.owner_args};
    return tpa_measure_tensors(tpa_arg_text(trace, &op, TPA_ARG_DIMS),
                               tpa_arg_text(trace, &op, TPA_ARG_TYPES));
}

/* The heaviest softmax over a square matrix, or NULL. */
static const tpa_op_shape *find_softmax(const tpa_advisor *a, double *tokens)
{
    const tpa_linked *linked = a->rank->linked;
    const tpa_op_shape *softmax = NULL;
    TPA_EACH (shape, a->rank->job->results->shapes->rows) {
        const char *category =
            linked->categories.items[linked->kernels.items[shape->heaviest->key.kernel].category];
        if (!tpa_equal(category, "softmax") || (softmax && shape->time <= softmax->time))
            continue;
        tpa_tensor_sizes sizes = tensors_of(a, shape);
        if (sizes.first_matrix[0] >= FEWEST_TOKENS && sizes.first_matrix[0] == sizes.first_matrix[1]) {
            softmax = shape;
            *tokens = sizes.first_matrix[0];
        }
    }
    return softmax;
}

/* Whether the op reads the scores, or is the GEMM that writes them. */
static bool touches_scores(const tpa_advisor *a, const tpa_advised_op *op, double tokens)
{
    tpa_tensor_sizes sizes = tensors_of(a, op->shape);
    const double *first = sizes.first_matrix, *last = sizes.last_matrix;
    return (first[0] == tokens && first[1] == tokens) || (last[0] == tokens && last[1] == tokens) ||
           (tpa_equal(op->category, "gemm") && first[0] == tokens && last[1] == tokens);
}

/* A fused kernel still does the GEMMs. */
static double time_when_fused(const tpa_advisor *a, const tpa_advised_op *op)
{
    if (!tpa_equal(op->category, "gemm"))
        return 0;
    if (!tpa_can_be_judged(a, op->shape))
        return op->time;
    /* Each of the two GEMMs has half of that kernel's work, and its depth or its width is the head size. */
    const tpa_linked *linked = a->rank->linked;
    const tpa_site_key *site = &op->shape->heaviest->key;
    const tpa_cost *gemm = &linked->costs.items[site->cost].cost;
    tpa_cost fused = {2 * gemm->flop,       0,
                      gemm->dtype,          .matrix = true,
                      .is_attention = true, .head_size = (float)tpa_min(gemm->n, gemm->k)};
    return fmin(op->time, op->share * (double)op->shape->modelled_calls *
                              tpa_attainable_on(linked->devices.items[site->device].gpu, &fused) / 2);
}

void tpa_find_unfused_attention(tpa_advisor *a)
{
    double tokens = 0, time = 0;
    const tpa_op_shape *softmax = find_softmax(a, &tokens);
    if (!softmax)
        return;
    tpa_advised_ops ops = tpa_advised_ops_of(a);
    TPA_EACH (op, ops) {
        if (!touches_scores(a, op, tokens))
            continue;
        time += op->time;
        op->target = time_when_fused(a, op);
    }
    if (!tpa_is_worth_pricing(a, time))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    tpa_reach_targets(a, &ops, false, &fix);
    if (!tpa_price_fix(a, &fix, true))
        return;
    const char *evidence = tpa_format(a->arena, "The ops that write and read the scores, %s, take %s.",
                                      softmax->shapes, tpa_timed(a, time));
    tpa_add_finding(a, (tpa_finding){"Attention writes its whole score matrix to memory", evidence,
                                     tpa_site_phrase(a, softmax->heaviest),
                                     "Call scaled_dot_product_attention or FlashAttention there; in "
                                     "Transformers, attn_implementation=\"sdpa\".",
                                     "op_shapes",
                                     tpa_text_of(a->rank->linked, softmax->heaviest->key.owner_name)});
}
