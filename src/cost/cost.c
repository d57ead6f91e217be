/* Hands an op to its family of formulas, and vets the answer. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <math.h>

static bool (*const families[])(const tpa_formula_call *, tpa_cost *) = {
    tpa_gemm_cost,
    tpa_weight_only_cost,
    tpa_convolution_cost,
    tpa_attention_cost,
    tpa_latent_attention_cost,
    tpa_experts_cost,
    tpa_pointwise_cost,
    tpa_reduction_cost,
    tpa_pooling_cost,
    tpa_streaming_cost,
    tpa_movement_cost,
    tpa_inductor_cost,
    tpa_transformer_engine_cost,
};

/* These only call other ops. A stray copy or mask among their children must not get all of their work. */
static const char *const wrappers[] = {"linear", "matmul", "convolution", "_convolution",
                                       "scaled_dot_product_attention"};

static bool only_assists(const tpa_formula_call *call)
{
    return TPA_FIND_ROW(wrappers, call->name) &&
           TPA_CONTAINS(call->op->kernel, "elementwise_kernel", "reduce_kernel<", "softmax", "SoftMax",
                        "triu_tril", "Memcpy", "Memset");
}

unsigned tpa_cost_needs(const char *name)
{
    tpa_arena *arena = tpa_arena_new();
    name = tpa_plain_op_name(arena, name);
    unsigned needs = tpa_attention_needs(name) | tpa_latent_attention_needs(name) | tpa_experts_needs(name) |
                     tpa_transformer_engine_needs(name);
    tpa_arena_free(arena);
    return needs;
}

static bool finish(const tpa_formula_call *call, tpa_cost *cost)
{
    if (tpa_is_absurd_amount(cost->flop) || tpa_is_absurd_amount(cost->bytes))
        return false;
    cost->flop = round(cost->flop);
    cost->bytes = round(cost->bytes);
    cost->dtype = tpa_precision_run(call->op, cost->dtype, cost->matrix);
    for (int i = 0; (size_t)i < call->arguments.count; i++)
        cost->approximate |= tpa_argument_at(call, i)->is_tensor && !*tpa_argument_at(call, i)->type;
    return cost->flop > 0 || !isnan(cost->bytes);
}

bool tpa_cost_of(const tpa_op_inputs *op, tpa_cost *cost)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_formula_call call;
    bool known = false;
    if (tpa_call_parse(arena, op, &call) && !only_assists(&call))
        for (size_t i = 0; i < TPA_COUNT(families) && !known; i++)
            known = families[i](&call, cost) && finish(&call, cost);
    if (!known)
        *cost = (tpa_cost){NAN, NAN};
    tpa_arena_free(arena);
    return known;
}
