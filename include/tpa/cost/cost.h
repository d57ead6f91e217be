/* The arithmetic and memory traffic of one call of an op, from its recorded inputs. */
#ifndef TPA_COST_COST_H
#define TPA_COST_COST_H

#include "tpa/rules/datasheet.h"

/* Sums over some requests of a serving step, each with sq new tokens and sk tokens of context in all.
 * What a marker does not give is 0 or NAN. */
typedef struct {
    double requests, sq, sk, sqsq, sqsk;
} tpa_length_sums;

/* What paged attention does in one serving step, which its inputs do not show. */
typedef struct {
    double area;       /* query-key pairs after causal masking */
    double key_tokens; /* keys in the cache that are read */
    tpa_length_sums prefill, decode;
} tpa_attention_extent;

/* False when the sums say nothing. */
bool tpa_attention_extent_of(tpa_length_sums prefill, tpa_length_sums decode, tpa_attention_extent *extent);
/* For a layer whose queries see at most `window` keys. Takes the requests of a phase to be equally long. */
tpa_attention_extent tpa_attention_extent_within(const tpa_attention_extent *extent, double window);

/* What some formulas need to know beyond the op's own arguments. */
enum {
    TPA_NEEDS_EXTENT = 1 << 0,
    TPA_NEEDS_ALLOCATIONS = 1 << 1,
    TPA_NEEDS_FORWARD = 1 << 2, /* and the count of GEMMs */
};

unsigned tpa_cost_needs(const char *name);

/* No text is NULL; an arg that was not recorded is "". */
typedef struct tpa_op_inputs {
    const char *name;
    const char *dims, *types, *strides, *values; /* JSON of Input Dims, type, Strides; Concrete Inputs */
    const char *kernel;                          /* its main kernel's name: tells tf32 and a list's dtype */
    tpa_dtype assumed_dtype;                     /* --dtype: for inputs whose type was not recorded */
    const tpa_attention_extent *extent;          /* NULL when the step is not marked */
    bool is_captured;                            /* in a graph, whose replays may have other lengths */
    tpa_strings allocations;             /* the Concrete Inputs of each aten::empty inside it, in order */
    const struct tpa_op_inputs *forward; /* of a backward op; NULL when unknown */
    int gemm_count;                      /* its kernels that may multiply matrices */
} tpa_op_inputs;

typedef struct {
    double flop, bytes; /* whole numbers; NAN when unknown */
    tpa_dtype dtype;
    bool matrix;      /* GEMM, convolution or attention: measured against the matrix peak */
    bool approximate; /* rests on an assumption, such as equal sequence lengths */
    int64_t m, n, k;  /* of a plain or batched GEMM, else 0 */
    bool off_device;  /* a copy to or from the host or a peer: device memory's bandwidth is not its limit */
    bool is_attention, is_convolution;
    bool is_decode, has_narrow_cache; /* of attention: one new token a sequence; fewer than 16 bits */
    bool is_latent;                   /* of attention: all heads read one cached vector (MLA) */
    float head_size;                  /* of attention; 0 when unknown */
    bool gemms_only;    /* the op does more, such as routing or casting, which the figures leave out */
    double least_bytes; /* of experts, when few were chosen; else 0 */
} tpa_cost;

/* False when the op has no formula, or its inputs make no sense. Safe from any thread. */
bool tpa_cost_of(const tpa_op_inputs *op, tpa_cost *cost);

/* For people: "bf16[32,4096] bf16[4096,6144]". Tensors only; "" when there are none. */
const char *tpa_describe_shapes(tpa_arena *arena, const char *dims, const char *types);

#endif
