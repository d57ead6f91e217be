/* The parts of a transformer, and the arithmetic and memory traffic of each, from a config. */
#ifndef TPA_COST_PARTS_H
#define TPA_COST_PARTS_H

#include "tpa/cost/config.h"
#include "tpa/cost/cost.h"

/* In the order of a forward pass. */
typedef enum {
    TPA_NO_PART,
    TPA_PART_INPUTS,
    TPA_PART_EMBEDDING,
    TPA_PART_NORM,
    TPA_PART_QKV_PROJ,
    TPA_PART_ROPE,
    TPA_PART_KV_CACHE,
    TPA_PART_ATTENTION,
    TPA_PART_LINEAR_ATTENTION,
    TPA_PART_O_PROJ,
    TPA_PART_GATE_UP_PROJ,
    TPA_PART_ACTIVATION,
    TPA_PART_DOWN_PROJ,
    TPA_PART_ROUTER,
    TPA_PART_EXPERTS,
    TPA_PART_SHARED_EXPERTS,
    TPA_PART_OTHER_PROJ,
    TPA_PART_QUANTIZATION,
    TPA_PART_ELEMENTWISE,
    TPA_PART_COMMUNICATION,
    TPA_PART_LM_HEAD,
    TPA_PART_SAMPLING,
    TPA_PART_LOSS,
    TPA_PART_OPTIMIZER,
    TPA_PART_HOST_COPIES, /* in the middle of a pass, as when weights are offloaded */
    TPA_PART_COUNT,
} tpa_part;

/* "qkv_proj"; NULL for TPA_NO_PART. */
const char *tpa_part_name(tpa_part part);
/* Whether the part multiplies by a matrix of weights. */
bool tpa_part_has_weights(tpa_part part);

/* Bits per weight, with the scales. */
#define TPA_NVFP4_BITS 4.5  /* 8 bits for every 16 weights */
#define TPA_MXFP4_BITS 4.25 /* 8 bits for every 32 */
#define TPA_INT4_BITS 4.125 /* 16 bits for every 128 */

/* What one forward pass computes on one GPU. NAN where that is unknown. */
typedef struct {
    double tokens;
    double sequences;
    double logit_rows;  /* tokens that go through the head */
    double tp;          /* GPUs that share the heads and the MLP */
    double expert_ways; /* GPUs that share the experts: tp, or more under expert parallelism */
    bool is_decode, has_extent;
    tpa_attention_extent extent;
} tpa_workload;

/* Gives the workload its extent: all sequences are as long as the mean, with their new tokens at the end. */
void tpa_assume_context(tpa_workload *load, double length);

/* One part of one layer, on one GPU. NAN where the config or the workload does not give it. */
typedef struct {
    double flop;
    double weight_bytes; /* for experts: those that even routing would touch */
    double min_weight_bytes, max_weight_bytes;
    double cache_bytes; /* keys and values, or the state of linear attention */
    double activation_bytes;
    bool is_matrix; /* runs on the matrix units */
} tpa_part_cost;

/* What the config says the part's weights, or for attention its cache, are stored and multiplied in. */
tpa_precision tpa_part_precision(const tpa_config *config, tpa_config_layer layer, tpa_part part, double tp);
const tpa_layer_sizes *tpa_sizes_of(const tpa_config *config, tpa_config_layer layer);
/* Whether a key that is not understood could change the part, which then has no cost. */
bool tpa_config_doubts(const tpa_config *config, tpa_part part);
/* For the user: those keys, and those parts. */
const char *tpa_describe_doubts(tpa_arena *arena, const tpa_config *config);
/* The weights of the part in one such layer that one of `tp` GPUs holds; for experts, those of one expert. */
double tpa_part_weights(const tpa_config *config, tpa_config_layer layer, tpa_part part, double tp);
/* `bits` is the size of one weight, or of one value in the cache. */
tpa_part_cost tpa_part_cost_of(const tpa_config *config, tpa_config_layer layer, tpa_part part,
                               const tpa_workload *load, double bits);
/* The weights of the whole language model, or those that one token uses. Biases and norms are left out.
 * NAN when any part is in doubt. */
double tpa_config_parameters(const tpa_config *config, bool active_only);

/* One part of one layer, or the embedding or the head. */
typedef struct {
    tpa_config_layer layer;
    tpa_part part;
    tpa_precision precision;
    tpa_part_cost cost;
} tpa_part_work;
typedef TPA_VEC(tpa_part_work) tpa_part_works;

/* All that one GPU does in a forward pass through the whole model, in order. Needs no trace. */
tpa_part_works tpa_pass_work(tpa_arena *arena, const tpa_config *config, const tpa_workload *load);

#endif
