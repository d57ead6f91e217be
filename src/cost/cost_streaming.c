/* Ops that pass over whole arguments a fixed number of times: norms, softmax, losses, optimizers. */
#include "formulas.h"

#include <math.h>

typedef struct {
    const char *name;
    double flop;             /* for each element of the principal argument; nominal */
    unsigned char passes[8]; /* over each argument; a result counts as a pass over an input like it */
    int principal;
    double extra_bytes; /* for each element, for a result that is like no input */
    void (*adjust)(const tpa_formula_call *call, tpa_cost *cost);
} streaming_op;

static void widen_softmax(const tpa_formula_call *call, tpa_cost *cost)
{
    enum { HALF_TO_FLOAT = 2 };
    const tpa_argument *x = tpa_argument_at(call, 0);
    if (tpa_argument_number(tpa_argument_at(call, HALF_TO_FLOAT)) == 1)
        cost->bytes += tpa_element_of_dtype(TPA_DTYPE_FP32)->size * x->count - tpa_bytes_written(x);
}

static void skip_statistics(const tpa_formula_call *call, tpa_cost *cost)
{
    enum { TRAINING = 5 };
    double training = tpa_argument_number(tpa_argument_at(call, TRAINING));
    if (training == 0)
        cost->flop = 2 * tpa_argument_at(call, 0)->count;
    cost->approximate |= isnan(training);
}

static void widen_scan(const tpa_formula_call *call, tpa_cost *cost)
{
    enum { DTYPE = 2 };
    const tpa_argument *x = tpa_argument_at(call, 0);
    double size = tpa_element_coded(tpa_argument_number(tpa_argument_at(call, DTYPE)))->size;
    if (isnan(size))
        size = x->element->kind < TPA_KIND_FLOAT ? TPA_INDEX_BYTES : x->element->size;
    cost->bytes += size * x->count;
}

static void rotate_keys_too(const tpa_formula_call *call, tpa_cost *cost)
{
    cost->flop += 3 * tpa_argument_at(call, 2)->count;
}

/* Only the new tokens are written, in the cache's dtype. */
static void write_to_cache(const tpa_formula_call *call, tpa_cost *cost)
{
    const tpa_argument *cache = tpa_argument_at(call, 2);
    cost->bytes += (tpa_argument_at(call, 0)->count + tpa_argument_at(call, 1)->count) * cache->element->size;
}

static const streaming_op ops[] = {
    {"_softmax", 5, {2}, .adjust = widen_softmax},
    {"_log_softmax", 5, {2}, .adjust = widen_softmax},
    {"_softmax_backward_data", 4, {1, 2}, 1},
    {"_log_softmax_backward_data", 4, {1, 2}, 1},

    {"native_layer_norm", 5, {2, 0, 1, 1}},
    {"native_group_norm", 5, {2, 1, 1}},
    {"_fused_rms_norm", 4, {2, 0, 1}},
    {"native_batch_norm", 5, {2, 1, 1, 1, 1}, .adjust = skip_statistics},
    {"cudnn_batch_norm", 5, {2, 1, 1, 1, 1}, .adjust = skip_statistics},
    {"miopen_batch_norm", 5, {2, 1, 1, 1, 1}, .adjust = skip_statistics},
    {"_native_batch_norm_legit_no_training", 2, {2, 1, 1, 1, 1}},
    {"batch_norm_stats", 3, {1}},
    {"batch_norm_elemt", 2, {2, 1, 1, 1, 1}},
    {"_weight_norm_interface", 3, {2, 1}},
    {"native_layer_norm_backward", 9, {1, 2}, 1},
    {"native_group_norm_backward", 9, {1, 2}, 1},
    {"_fused_rms_norm_backward", 9, {1, 2}, 1},
    {"native_batch_norm_backward", 9, {1, 2}, 1},
    {"cudnn_batch_norm_backward", 9, {2, 1}},
    {"miopen_batch_norm_backward", 9, {2, 1}},
    {"batch_norm_backward_reduce", 4, {1, 1}, 1},
    {"batch_norm_backward_elemt", 5, {1, 2}, 1},
    {"_weight_norm_interface_backward", 6, {1, 2}, 1},

    {"max_pool2d_with_indices_backward", 1, {1, 1, [7] = 1}, 1},
    {"max_pool3d_with_indices_backward", 1, {1, 1, [7] = 1}, 1},
    {"adaptive_max_pool2d_backward", 1, {1, 1, 1}, 1},
    {"adaptive_max_pool3d_backward", 1, {1, 1, 1}, 1},
    {"avg_pool2d_backward", 1, {1, 1}, 1},
    {"avg_pool3d_backward", 1, {1, 1}, 1},
    {"_adaptive_avg_pool2d_backward", 1, {1, 1}, 1},
    {"_adaptive_avg_pool3d_backward", 1, {1, 1}, 1},

    /* A loss writes one value for each element; the mean or sum of those is another op. */
    {"mse_loss", 2, {2, 1}},
    {"smooth_l1_loss", 4, {2, 1}},
    {"huber_loss", 4, {2, 1}},
    {"binary_cross_entropy", 6, {2, 1}},
    {"mse_loss_backward", 3, {1, 2, 1}, 1},
    {"smooth_l1_loss_backward", 3, {1, 2, 1}, 1},
    {"huber_loss_backward", 3, {1, 2, 1}, 1},
    {"binary_cross_entropy_backward", 5, {1, 2, 1}, 1},

    {"native_dropout", 1, {2}, .extra_bytes = 1},
    {"_fused_dropout", 1, {2}, .extra_bytes = 1},
    {"elu_backward", 1, {2, [5] = 1}},
    {"log_sigmoid_backward", 1, {1, 2}, 1},
    {"glu_backward", 2, {1, 2}, 1},
    {"_prelu_kernel", 1, {2, 1}},
    {"cumsum", 1, {1}, .adjust = widen_scan},
    {"cumprod", 1, {1}, .adjust = widen_scan},
    {"sort", 0, {2}, .extra_bytes = TPA_INDEX_BYTES},
    {"normal", 1, {1}},
    {"uniform", 1, {1}},
    {"exponential", 1, {1}},
    {"bernoulli", 1, {1, 1}},
    {"random", 0, {1}},
    {"fill", 0, {1}},
    {"zero", 0, {1}},
    {"cat", 0, {2}},
    {"_cat", 0, {2}},
    {"flip", 0, {2}},
    {"roll", 0, {2}},
    {"tril", 0, {2}},
    {"triu", 0, {2}},
    {"reflection_pad1d_backward", 1, {1, 1}},
    {"reflection_pad2d_backward", 1, {1, 1}},
    {"reflection_pad3d_backward", 1, {1, 1}},
    {"replication_pad1d_backward", 1, {1, 1}},
    {"replication_pad2d_backward", 1, {1, 1}},
    {"replication_pad3d_backward", 1, {1, 1}},

    /* AMSGrad's maxima and SGD's momentum are empty lists when they are off. */
    {"_fused_adam", 12, {7, [4] = 2}},
    {"_fused_adamw", 12, {7, [4] = 2}},
    {"_fused_sgd", 4, {3, 0, 2}},
    {"_fused_adagrad", 7, {5}},
    {"_foreach_zero", 0, {1}},
    {"_foreach_copy", 0, {1, 1}},
    {"_foreach_norm", 1, {1}},
    {"_foreach_max", 1, {1}},
    {"_amp_foreach_non_finite_check_and_unscale", 1, {2}},

    {"_C::rms_norm", 4, {1, 1, 1}, 1},
    {"_C::rms_norm_static_fp8_quant", 5, {1, 1, 1}, 1},
    {"_C::fused_add_rms_norm", 5, {2, 2, 1}},
    {"_C::fused_add_rms_norm_static_fp8_quant", 6, {1, 1, 2, 1}, 1},
    {"sgl_kernel::rmsnorm", 4, {1, 1, 1}, 1},
    {"sgl_kernel::gemma_rmsnorm", 4, {1, 1, 1}, 1},
    {"sgl_kernel::fused_add_rmsnorm", 5, {2, 2, 1}},
    {"sgl_kernel::gemma_fused_add_rmsnorm", 5, {2, 2, 1}},
    {"aiter::rmsnorm", 4, {1, 1, 1}, 1},
    {"aiter::rms_norm", 4, {2, 1}},
    {"aiter::rmsnorm2d_fwd", 4, {2, 1}},
    {"aiter::add_rmsnorm", 5, {1, 1, 1, 1, 1}, 1},
    {"aiter::rmsnorm2d_fwd_with_add", 5, {1, 1, 1, 1, 1}, 1},
    {"aiter::rmsnorm2d_fwd_with_add_ck", 5, {1, 1, 1, 1, 1}, 1},
    {"aiter::_groupnorm_run", 5, {2, 0, 1, 1}},
    {"aiter::_groupnorm_run.out", 5, {1, 0, 1, 0, 1, 1}, 2},
    {"_C::silu_and_mul", 1, {1, 1}, 1},
    {"_C::gelu_and_mul", 1, {1, 1}, 1},
    {"_C::gelu_tanh_and_mul", 1, {1, 1}, 1},
    {"_C::silu_and_mul_quant", 1, {1, 1}, 1},
    {"sgl_kernel::silu_and_mul", 1, {1, 1}, 1},
    {"sgl_kernel::gelu_and_mul", 1, {1, 1}, 1},
    {"sgl_kernel::gelu_tanh_and_mul", 1, {1, 1}, 1},
    {"aiter::silu_and_mul", 1, {1, 1}, 1},
    {"_C::static_scaled_fp8_quant", 1, {1, 1}, 1},
    {"_C::dynamic_scaled_fp8_quant", 2, {1, 1}, 1},
    {"_C::dynamic_per_token_scaled_fp8_quant", 2, {1, 1, 1}, 1},
    {"_C::static_scaled_int8_quant", 1, {1, 1}, 1},
    {"_C::dynamic_scaled_int8_quant", 2, {1, 1, 1}, 1},
    {"_C::rotary_embedding", 3, {0, 2, 2}, 1, .adjust = rotate_keys_too},
    {"sgl_kernel::rotary_embedding", 3, {0, 2, 2}, 1, .adjust = rotate_keys_too},
    {"_C_cache_ops::reshape_and_cache", 0, {1, 1}, .adjust = write_to_cache},
    {"_C_cache_ops::reshape_and_cache_flash", 0, {1, 1}, .adjust = write_to_cache},
    {"_C_cache_ops::concat_and_cache_mla", 0, {1, 1}, .adjust = write_to_cache},
    {"sglang::store_cache", 0, {1, 1}, .adjust = write_to_cache},
};

bool tpa_streaming_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const streaming_op *op = TPA_FIND_ROW(ops, call->name);
    if (!op)
        return false;
    const tpa_argument *principal = tpa_argument_at(call, op->principal);
    if (!principal->is_tensor && !principal->members)
        return false;
    *cost = (tpa_cost){op->flop * principal->count, op->extra_bytes * principal->count,
                       principal->element->dtype};
    for (int i = 0; i < (int)TPA_COUNT(op->passes); i++)
        if (op->passes[i])
            cost->bytes += tpa_bytes_read(tpa_argument_at(call, i)) +
                           (op->passes[i] - 1) * tpa_bytes_written(tpa_argument_at(call, i));
    if (op->adjust)
        op->adjust(call, cost);
    return true;
}
