/* The one tree of a trace: steps hold passes, passes hold layers, and each GPU event has its layer and its
 * part. structure/ fills it from markers, then modules, then the kernels' roles, then repetition. All else
 * only reads it. */
#ifndef TPA_LINK_TREE_H
#define TPA_LINK_TREE_H

#include "tpa/cost/parts.h"
#include "tpa/link/steps.h"

/* Where the number of tokens in a pass came from, best first. */
typedef enum {
    TPA_TOKENS_UNKNOWN,
    TPA_TOKENS_MARKED,
    TPA_TOKENS_FROM_SHAPES,
    TPA_TOKENS_GIVEN,
    TPA_TOKENS_FROM_GRID,
} tpa_token_source;

/* What showed a pass or a layer. A step has its own sources. */
typedef enum { TPA_FROM_MODULES, TPA_FROM_ROLES, TPA_FROM_REPETITION } tpa_node_source;

/* One run through a model on one device. A micro-batch is one, and so is a draft. */
typedef struct {
    uint32_t step;          /* in linked->steps; 0 for none */
    tpa_node_source source; /* only a pass from roles is a transformer's, with parts */
    uint32_t first_work;    /* its first attention kernel, or else its first event */
    uint32_t layer_count, linear_layers, expert_layers;
    int64_t time; /* the GPU time of its events */
    bool is_backward, is_recomputed;
    bool has_head;

    /* The rest is known only where the config describes the pass. */
    bool is_modelled, lacks_context;
    tpa_token_source token_source;
    double flop, weights_flop, weight_bytes, min_weight_bytes, cache_bytes;
    tpa_workload load;
} tpa_pass;

typedef struct {
    uint32_t pass;
    uint32_t number; /* from 0, in the order of the forward pass */
    uint32_t module; /* the call that it is, or that stands for it; 0 for none */
    tpa_node_source source;
} tpa_layer;

/* What a cost that came from the config holds beyond FLOPs and bytes, for one call. */
typedef struct {
    double min_bytes, max_bytes; /* NAN unless routing decides them */
    double bits;                 /* of one weight, or of one value in the cache */
    tpa_config_layer layer;      /* of the first such call, like the next */
    uint32_t pass;
} tpa_config_cost;

typedef struct {
    TPA_VEC(tpa_pass) passes;  /* those from roles come first */
    TPA_VEC(tpa_layer) layers; /* from 1 */
    uint32_t *layer_of;        /* by work; NULL when there are no layers */
    uint32_t layer_count; /* of a transformer's forward passes that take most time; 0 for no transformer */

    bool is_training; /* as the trace marks, or as its kernels' names show */
    bool is_frozen;   /* the backward GEMMs are too few to give the weights gradients, as under LoRA */

    const char *mismatch; /* why the config does not fit the trace; NULL when it does, or there is none */
    int64_t tp, expert_ways, stages; /* how the model is taken to be split; 0 without a config */
    uint32_t model_layers;           /* in a pass that the config describes, less a vision tower's */
    uint32_t too_fast_parts;         /* a bit per part that beats the config's floor, and so has none */
    uint32_t first_cost;             /* the linked costs from here on came from the config; 0 for none */
    TPA_VEC(tpa_config_cost) costs;  /* beside those */
} tpa_tree;

_Static_assert(TPA_PART_COUNT <= 32, "a set of parts has 32 bits");

#endif
