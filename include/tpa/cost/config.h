/* A language model's sizes and precisions, read from its Hugging Face config.json. */
#ifndef TPA_COST_CONFIG_H
#define TPA_COST_CONFIG_H

#include "tpa/rules/datasheet.h"

typedef struct {
    double bits;       /* stored per value, with its share of the scales; 0 when unknown */
    tpa_dtype compute; /* what the matrix units multiply in */
} tpa_precision;

/* A layer is one attention block and the MLP or experts after it. */
typedef struct {
    bool is_linear;  /* linear attention or a state-space block */
    bool has_window; /* attends to the last `window` tokens only */
    bool has_mlp, has_experts;
} tpa_config_layer;

/* Sizes are of the whole model, before any parallelism, and 0 where it has no such thing. */
typedef struct {
    tpa_arena *arena;
    const char *path;
    TPA_VEC(tpa_config_layer) layers;
    double hidden, vocabulary;
    bool ties_embeddings;

    double heads, kv_heads, head_size, value_size, window;
    bool gates_attention;              /* the query projection also makes a gate for the output */
    double q_rank, kv_rank, rope_size; /* of latent attention (MLA); head_size includes rope_size */
    struct {
        double key_heads, key_size, value_heads, value_size, state_bits;
    } linear;

    bool gates_mlp; /* three matrices, as in SwiGLU, and not two */
    double mlp_width, expert_width, shared_width, experts, active_experts;

    tpa_precision plain; /* of activations, and of weights that are not quantised */
    tpa_precision attention_weights, mlp_weights, expert_weights, shared_weights, head_weights, cache;
} tpa_config;

/* What the user says about the model that ran. A number is 0 where the trace should decide. */
typedef struct {
    const tpa_config *config; /* may be NULL */
    int64_t tp;               /* GPUs that share each layer */
    int64_t batch_tokens;     /* tokens in one forward pass of one GPU */
    int64_t context_length;   /* mean tokens per sequence, cached ones included */
} tpa_model_options;

/* Reads the file, or config.json in the folder, and any hf_quant_config.json beside it. NULL on failure.
 * The result is read-only, so threads may share it. */
tpa_config *tpa_config_load(const char *path, tpa_error *error);
/* Accepts NULL. */
void tpa_config_free(tpa_config *config);

#endif
