/* The parts' names and weights. */
#include "tpa/cost/parts.h"

#include <assert.h>
#include <math.h>

const char *tpa_part_name(tpa_part part)
{
    static const char *const names[TPA_PART_COUNT] = {
        [TPA_PART_INPUTS] = "inputs",
        [TPA_PART_EMBEDDING] = "embedding",
        [TPA_PART_NORM] = "norm",
        [TPA_PART_QKV_PROJ] = "qkv_proj",
        [TPA_PART_ROPE] = "rope",
        [TPA_PART_KV_CACHE] = "kv_cache",
        [TPA_PART_ATTENTION] = "attention",
        [TPA_PART_LINEAR_ATTENTION] = "linear_attention",
        [TPA_PART_O_PROJ] = "o_proj",
        [TPA_PART_GATE_UP_PROJ] = "gate_up_proj",
        [TPA_PART_ACTIVATION] = "activation",
        [TPA_PART_DOWN_PROJ] = "down_proj",
        [TPA_PART_ROUTER] = "router",
        [TPA_PART_EXPERTS] = "experts",
        [TPA_PART_SHARED_EXPERTS] = "shared_experts",
        [TPA_PART_OTHER_PROJ] = "other_proj",
        [TPA_PART_QUANTIZATION] = "quantization",
        [TPA_PART_ELEMENTWISE] = "elementwise",
        [TPA_PART_COMMUNICATION] = "communication",
        [TPA_PART_LM_HEAD] = "lm_head",
        [TPA_PART_SAMPLING] = "sampling",
        [TPA_PART_LOSS] = "loss",
        [TPA_PART_OPTIMIZER] = "optimizer",
    };
    assert(part < TPA_PART_COUNT);
    return names[part];
}

bool tpa_part_has_weights(tpa_part part)
{
    switch (part) {
    case TPA_PART_QKV_PROJ:
    case TPA_PART_O_PROJ:
    case TPA_PART_GATE_UP_PROJ:
    case TPA_PART_DOWN_PROJ:
    case TPA_PART_ROUTER:
    case TPA_PART_EXPERTS:
    case TPA_PART_SHARED_EXPERTS:
    case TPA_PART_OTHER_PROJ:
    case TPA_PART_LM_HEAD:
        return true;
    default:
        return false;
    }
}

tpa_precision tpa_part_precision(const tpa_config *config, tpa_part part)
{
    switch (part) {
    case TPA_PART_QKV_PROJ:
    case TPA_PART_O_PROJ:
        return config->attention_weights;
    case TPA_PART_GATE_UP_PROJ:
    case TPA_PART_DOWN_PROJ:
        return config->mlp_weights;
    case TPA_PART_EXPERTS:
        return config->expert_weights;
    case TPA_PART_SHARED_EXPERTS:
        return config->shared_weights;
    case TPA_PART_LM_HEAD:
        return config->head_weights;
    case TPA_PART_KV_CACHE:
    case TPA_PART_ATTENTION:
        return config->cache;
    case TPA_PART_LINEAR_ATTENTION:
        return (tpa_precision){config->linear.state_bits, config->plain.compute};
    default:
        return config->plain;
    }
}

/* Every GPU holds the projections down to the latent vectors whole, and its heads' share of those back up. */
static double latent_input_weights(const tpa_config *c, double tp)
{
    double query_inputs = c->q_rank ? c->q_rank : c->hidden;
    double down = c->hidden * (c->q_rank + c->kv_rank + c->rope_size);
    double up = query_inputs * c->head_size + c->kv_rank * (c->head_size - c->rope_size + c->value_size);
    return down + up * c->heads / tp;
}

static double input_weights(const tpa_config *c, tpa_config_layer layer, double tp)
{
    if (layer.is_linear) {
        /* Queries and keys, values and their gate, and two numbers a head for the decay and the step. */
        double outputs = 2 * c->linear.key_heads * c->linear.key_size +
                         2 * c->linear.value_heads * (c->linear.value_size + 1);
        return c->hidden * outputs / tp;
    }
    if (c->kv_rank)
        return latent_input_weights(c, tp);
    double queries = c->heads / tp * c->head_size * (c->gates_attention ? 2 : 1);
    /* With more GPUs than key heads, each holds a copy of one. */
    return c->hidden * (queries + fmax(c->kv_heads / tp, 1) * (c->head_size + c->value_size));
}

double tpa_part_weights(const tpa_config *c, tpa_config_layer layer, tpa_part part, double tp)
{
    double up_matrices = c->gates_mlp ? 2 : 1;
    switch (part) {
    case TPA_PART_QKV_PROJ:
        return input_weights(c, layer, tp);
    case TPA_PART_O_PROJ:
        if (layer.is_linear)
            return c->linear.value_heads * c->linear.value_size * c->hidden / tp;
        return c->heads * c->value_size * c->hidden / tp;
    case TPA_PART_GATE_UP_PROJ:
        return layer.has_mlp ? up_matrices * c->hidden * c->mlp_width / tp : 0;
    case TPA_PART_DOWN_PROJ:
        return layer.has_mlp ? c->hidden * c->mlp_width / tp : 0;
    case TPA_PART_ROUTER:
        return layer.has_experts ? c->hidden * c->experts : 0;
    case TPA_PART_EXPERTS:
        return layer.has_experts ? (up_matrices + 1) * c->hidden * c->expert_width / tp : 0;
    case TPA_PART_SHARED_EXPERTS:
        return layer.has_experts ? (up_matrices + 1) * c->hidden * c->shared_width / tp : 0;
    case TPA_PART_LM_HEAD:
        return c->hidden * c->vocabulary / tp;
    default:
        return 0;
    }
}

double tpa_config_parameters(const tpa_config *config, bool active_only)
{
    double experts = active_only ? config->active_experts : config->experts;
    double total = config->hidden * config->vocabulary * (config->ties_embeddings ? 1 : 2);
    TPA_EACH (layer, config->layers) {
        for (tpa_part part = TPA_PART_QKV_PROJ; part < TPA_PART_LM_HEAD; part++)
            total += tpa_part_weights(config, *layer, part, 1) * (part == TPA_PART_EXPERTS ? experts : 1);
    }
    return total;
}
