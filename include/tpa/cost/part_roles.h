/* What a name says about a kernel's job in a transformer, by the rules of data/part_roles.csv.
 * These run patterns: call them per name, not per event. */
#ifndef TPA_COST_PART_ROLES_H
#define TPA_COST_PART_ROLES_H

#include "tpa/cost/parts.h"

/* What a kernel does. Which part it belongs to also depends on its neighbours. */
typedef enum {
    TPA_ROLE_OTHER,
    TPA_ROLE_TRANSFER, /* a copy or memset */
    TPA_ROLE_GEMM,
    TPA_ROLE_GEMM_HELPER, /* finishes the GEMM before it, as a split-K reduction does */
    TPA_ROLE_ATTENTION,
    TPA_ROLE_ATTENTION_HELPER,
    TPA_ROLE_ATTENTION_SETUP, /* prepares indices, usually once a step */
    TPA_ROLE_STRAY_ATTENTION, /* attention by its name, but between no projections */
    TPA_ROLE_CACHE_WRITE,
    TPA_ROLE_LINEAR_ATTENTION,
    TPA_ROLE_ROUTING,
    TPA_ROLE_EXPERTS,
    TPA_ROLE_EXPERT_HELPER,
    TPA_ROLE_NORM,
    TPA_ROLE_COMPILED_REDUCTION, /* most likely a norm, but its name does not say */
    TPA_ROLE_ROPE,
    TPA_ROLE_ACTIVATION,
    TPA_ROLE_QUANTIZATION,
    TPA_ROLE_GATHER,
    TPA_ROLE_CONVOLUTION,
    TPA_ROLE_SOFTMAX,
    TPA_ROLE_SELECTION, /* a top-k or a sort */
    TPA_ROLE_SAMPLING,
    TPA_ROLE_LOSS,
    TPA_ROLE_OPTIMIZER,
    TPA_ROLE_COMMUNICATION,
    TPA_ROLE_ALL_REDUCE,
    TPA_ROLE_ALL_REDUCE_NORM,
    TPA_ROLE_EXCHANGE, /* of tokens between GPUs */
    TPA_ROLE_COUNT,
} tpa_kernel_role;

/* `category` is a built-in category's name. */
tpa_kernel_role tpa_role_of_kernel(const char *name, const char *category);
bool tpa_is_backward_kernel(const char *name);
tpa_kernel_role tpa_role_of_op(const char *name);
tpa_kernel_role tpa_role_of_module(const char *type);
/* The part of the GEMMs in a module of this type, or under a mark of this name; else TPA_NO_PART. */
tpa_part tpa_projection_named(const char *name);

/* A precision as a kernel's name shows it. All zeroes when it shows none. */
typedef struct {
    tpa_precision precision; /* an unknown `compute` is that of the activations */
    bool is_packed;          /* quantised weights, of a width that the name leaves open */
} tpa_shown_format;

typedef struct {
    bool is_known;
    tpa_shown_format weights, cache;
    bool has_token_grid; /* the first number of its grid counts tokens */
} tpa_kernel_facts;

tpa_kernel_facts tpa_read_kernel_name(const char *name);
/* What the name shows, with what it leaves open taken from `assumed`, or for the arithmetic from `plain`. */
tpa_precision tpa_shown_precision(tpa_shown_format shown, tpa_precision assumed, tpa_precision plain);

#endif
