/* The forward passes of a transformer that were found among the GPU events, and what a config says of them.
 */
#ifndef TPA_LINK_PARTS_H
#define TPA_LINK_PARTS_H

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

/* One run through the model on one device. */
typedef struct {
    uint32_t first_work; /* its first attention kernel */
    uint32_t layer_count, linear_layers, expert_layers;
    int64_t time; /* the GPU time of its events */
    bool is_backward, is_recomputed;
    bool has_head;

    /* The rest is known only where the config describes the pass. */
    bool is_modelled, lacks_context;
    tpa_token_source token_source;
    double flop, weight_bytes, min_weight_bytes, cache_bytes;
} tpa_pass;

/* What a cost that came from the config holds beyond FLOPs and bytes, for one call. */
typedef struct {
    double min_bytes, max_bytes; /* NAN unless routing decides them */
    double bits;                 /* of one weight, or of one value in the cache */
} tpa_config_cost;

typedef struct {
    TPA_VEC(tpa_pass) passes;
    uint32_t layer_count; /* of the forward passes that take most time; 0 when none was found */

    bool is_training; /* as the trace marks, or as its kernels' names show */

    const char *mismatch; /* why the config does not fit the trace; NULL when it does, or there is none */
    int64_t tp, expert_ways, stages; /* how the model is taken to be split; 0 without a config */
    uint32_t too_fast_parts;         /* a bit per part that beats the config's floor, and so has none */
    bool has_capped_experts;         /* even routing would not fit in the measured time */
    uint32_t first_cost;             /* the linked costs from here on came from the config; 0 for none */
    TPA_VEC(tpa_config_cost) costs;  /* beside those */
} tpa_model_parts;

_Static_assert(TPA_PART_COUNT <= 32, "a set of parts has 32 bits");

#endif
