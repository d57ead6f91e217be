/* A language model's sizes and precisions, read from its Hugging Face config.json. */
#ifndef TPA_COST_CONFIG_H
#define TPA_COST_CONFIG_H

#include "tpa/rules/datasheet.h"

typedef struct {
    double bits;       /* stored per value, with its share of the scales; 0 when unknown */
    tpa_dtype compute; /* what the matrix units multiply in */
} tpa_precision;

/* The matrices of weights that a checkpoint may store in different precisions. */
typedef enum {
    TPA_MATRIX_QUERY,
    TPA_MATRIX_QUERY_DOWN,
    TPA_MATRIX_KEY_VALUE, /* in latent attention, down to the cached vector */
    TPA_MATRIX_KEY_VALUE_UP,
    TPA_MATRIX_INDEXER,
    TPA_MATRIX_OUTPUT,
    TPA_MATRIX_LINEAR_INPUT,
    TPA_MATRIX_LINEAR_OUTPUT,
    TPA_MATRIX_MLP_UP,
    TPA_MATRIX_MLP_DOWN,
    TPA_MATRIX_EXPERT_UP,
    TPA_MATRIX_EXPERT_DOWN,
    TPA_MATRIX_SHARED_UP,
    TPA_MATRIX_SHARED_DOWN,
    TPA_MATRIX_OTHER,
    TPA_MATRIX_COUNT,
} tpa_matrix;

/* What may differ from layer to layer, and no kernel shows. */
typedef struct {
    double heads, kv_heads, head_size, value_size;
    double window;
    double compression;   /* beside its window, the layer attends to one key for every this many tokens */
    double chosen_keys;   /* the most that a query attends to, as picked by an indexer */
    bool has_indexer;     /* of its own, and not an earlier layer's choice */
    bool keys_are_values; /* one matrix makes both */
    bool reuses_cache;    /* of an earlier layer: it makes no keys or values */
    double mlp_width;
    double
        other_weights; /* of blocks that have no attention, and of projections of the layer's own embedding */
    tpa_precision precisions[TPA_MATRIX_COUNT];
} tpa_layer_sizes;

/* A layer is one attention block and the MLP or experts after it. */
typedef struct {
    bool is_linear;  /* linear attention or a state-space block */
    bool has_window; /* attends to the last `window` tokens only */
    bool has_mlp, has_experts;
    tpa_layer_sizes *sizes; /* NULL stands for those of the config's first layer */
} tpa_config_layer;

/* Sizes are of the whole model, before any parallelism, and 0 where it has no such thing. */
typedef struct {
    tpa_arena *arena;
    const char *path, *model_type;
    TPA_VEC(tpa_config_layer) layers; /* at least one */
    double hidden, vocabulary;
    bool ties_embeddings;
    double layer_embeddings; /* weights in the tables that each layer looks its tokens up in */

    double heads, kv_heads;            /* of the usual layer */
    bool gates_attention;              /* the query projection also makes a gate for the output */
    bool caches_one_vector;            /* which serves as key and as value */
    double q_rank, kv_rank, rope_size; /* of latent attention (MLA); head_size includes rope_size */
    double o_rank, o_groups; /* each group of heads passes through this many values on its way out */
    double index_heads, index_size;
    struct {
        double key_heads, key_size, value_heads, value_size, state_bits;
    } linear;

    bool gates_mlp; /* three matrices, as in SwiGLU, and not two */
    double expert_width, shared_width, experts, active_experts;
    double expert_inputs; /* the hidden size, unless tokens are projected down for the routed experts */

    struct {
        double layers, hidden;
    } tower; /* the vision encoder, which runs before the language model */

    tpa_precision plain; /* of activations, and of weights that are not quantised */
    tpa_precision head_weights, cache;

    const char *doubted_keys; /* those that may change a shape and are not understood, in words; or NULL */
    uint32_t doubted_parts;   /* a bit for each tpa_part that they could change, and that so has no cost */
} tpa_config;

/* What the user says about the model that ran. A number is 0 where the trace should decide. */
typedef struct {
    const tpa_config *config;     /* may be NULL */
    int64_t tp;                   /* GPUs that share each layer */
    int64_t batch_tokens;         /* tokens in one forward pass of one GPU */
    int64_t context_length;       /* mean tokens per sequence, cached ones included */
    double parameters;            /* that a token uses */
    bool parameters_are_recorded; /* by tpa record, which counts all, used or not */
} tpa_model_options;

/* The config.json that a file, a folder or a Hugging Face cache folder stands for. NULL on failure. */
const char *tpa_config_locate(tpa_arena *arena, const char *path, tpa_error *error);
/* Reads that file, and any hf_quant_config.json beside it. NULL on failure. The result is read-only, so
 * threads may share it. */
tpa_config *tpa_config_load(const char *path, tpa_error *error);
/* The same from JSON text, which messages call `name`. It lives in the arena, and is not to be freed. */
const tpa_config *tpa_config_of_text(tpa_arena *arena, const char *name, const char *text, tpa_error *error);
/* Accepts NULL. */
void tpa_config_free(tpa_config *config);

#endif
