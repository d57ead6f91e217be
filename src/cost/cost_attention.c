/* Fused attention: the GEMMs over the query-key pairs that the mask leaves. */
#include "formulas.h"

#include <ctype.h>
#include <math.h>

typedef enum {
    BHSD,   /* batch, heads, sequence, head size */
    BSHD,   /* batch, sequence, heads, head size */
    CACHED, /* queries are tokens, heads, head size; keys and values are whole caches, or just the new tokens
             */
} layout;

/* Where the causal diagonal is pinned when queries and keys differ in number. */
typedef enum { TOP_LEFT = 1, BOTTOM_RIGHT = 2, BY_VALUE } alignment;

typedef struct {
    const char *name;
    layout layout;
    alignment alignment;
    int causal;
    int mask;
    int window;      /* keys to the left of the diagonal; those to its right follow */
    int window_size; /* keys to the left and on the diagonal */
    int lengths;     /* cumulative, of the queries */
    int maxima;      /* of the queries; that of the keys follows */
    int page_table;  /* where it is given, the layout is CACHED */
    int query;       /* k and v follow; a backward op has them after the output's gradient */
    bool backward;
} attention_op;

/* FlashAttention 3's forward op, which vLLM and SGLang also ship. */
#define FLASH_3 BSHD, BOTTOM_RIGHT, 24, .window = 25, .lengths = 7, .maxima = 12, .page_table = 14

static const attention_op ops[] = {
    {"scaled_dot_product_attention", BHSD, TOP_LEFT, 5, .mask = 3},
    {"_scaled_dot_product_flash_attention", BHSD, BOTTOM_RIGHT, 4},
    {"_scaled_dot_product_flash_attention.quantized", BHSD, BOTTOM_RIGHT, 7},
    {"_scaled_dot_product_flash_attention_backward", BHSD, BOTTOM_RIGHT, 11, .backward = true},
    {"_scaled_dot_product_flash_attention_for_cpu", BHSD, TOP_LEFT, 4, .mask = 5},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", BHSD, TOP_LEFT, 7, .mask = 8, .backward = true},
    {"_scaled_dot_product_efficient_attention", BHSD, TOP_LEFT, 6, .mask = 3},
    {"_scaled_dot_product_efficient_attention_backward", BHSD, TOP_LEFT, 11, .mask = 4, .backward = true},
    {"_scaled_dot_product_cudnn_attention", BHSD, TOP_LEFT, 6, .mask = 3},
    {"_scaled_dot_product_cudnn_attention_backward", BHSD, TOP_LEFT, 14, .mask = 8, .backward = true},
    {"_scaled_dot_product_fused_attention_overrideable", BHSD, TOP_LEFT, 5, .mask = 3},
    {"_scaled_dot_product_fused_attention_overrideable_backward", BHSD, TOP_LEFT, 13, .mask = 4,
     .backward = true},
    {"_flash_attention_forward", BSHD, BOTTOM_RIGHT, 8, .window = 11, .lengths = 3, .maxima = 5},
    {"_flash_attention_forward.quantized", BSHD, BOTTOM_RIGHT, 8, .window = 14, .lengths = 3, .maxima = 5},
    {"_flash_attention_forward_no_dropout_inplace", BSHD, BOTTOM_RIGHT, 9, .window = 12, .lengths = 4,
     .maxima = 6, .query = 1},
    {"_flash_attention_backward", BSHD, BOTTOM_RIGHT, 11, .window = 15, .lengths = 6, .maxima = 8,
     .backward = true},
    {"_efficient_attention_forward", BSHD, BY_VALUE, 9, .mask = 3, .window_size = 13, .lengths = 4,
     .maxima = 6},
    {"_efficient_attention_backward", BSHD, BY_VALUE, 14, .mask = 4, .window_size = 18, .lengths = 6,
     .maxima = 8, .backward = true},
    {"_cudnn_attention_forward", BHSD, TOP_LEFT, 10, .mask = 3, .lengths = 4, .maxima = 6},
    {"_cudnn_attention_backward", BHSD, TOP_LEFT, 14, .mask = 8, .lengths = 9, .maxima = 11,
     .backward = true},
    {"flash_attn::_flash_attn_forward", BSHD, BOTTOM_RIGHT, 5, .window = 6},
    {"flash_attn::_flash_attn_backward", BSHD, BOTTOM_RIGHT, 11, .window = 12, .backward = true},
    {"flash_attn::_flash_attn_varlen_forward", BSHD, BOTTOM_RIGHT, 9, .window = 10, .lengths = 3,
     .maxima = 5},
    {"flash_attn::_flash_attn_varlen_backward", BSHD, BOTTOM_RIGHT, 15, .window = 16, .lengths = 9,
     .maxima = 11, .backward = true},
    {"flash_attn_3::_flash_attn_forward", FLASH_3},
    {"flash_attn_3::fwd", FLASH_3},
    {"_vllm_fa3_C::fwd", FLASH_3},
    {"sgl_kernel::fwd", FLASH_3},
    {"flash_attn_3::_flash_attn_backward", BSHD, BOTTOM_RIGHT, 16, .window = 17, .lengths = 6, .maxima = 10,
     .backward = true},
    {"flash_attn_3::bwd", BSHD, BOTTOM_RIGHT, 16, .window = 17, .lengths = 9, .maxima = 13, .backward = true},
    {"_vllm_fa2_C::varlen_fwd", BSHD, BOTTOM_RIGHT, 15, .window = 16, .lengths = 4, .maxima = 10,
     .page_table = 8},
    {"aiter::mha_varlen_fwd", BSHD, BOTTOM_RIGHT, 12, .window = 13, .lengths = 3, .maxima = 5},
    {"aiter::mha_bwd", BSHD, BOTTOM_RIGHT, 8, .window = 9, .backward = true},
    {"aiter::mha_varlen_bwd", BSHD, BOTTOM_RIGHT, 13, .window = 14, .lengths = 6, .maxima = 8,
     .backward = true},
    {"aiter::fmha_v3_varlen_fwd", BSHD, BOTTOM_RIGHT, 12, .window = 13, .lengths = 3, .maxima = 5},
    {"aiter::fmha_v3_bwd", BSHD, BOTTOM_RIGHT, 8, .window = 9, .backward = true},
    {"aiter::fmha_v3_varlen_bwd", BSHD, BOTTOM_RIGHT, 13, .window = 14, .lengths = 6, .maxima = 8,
     .backward = true},
    {"aiter::fmha_v3_fwd", BSHD, BOTTOM_RIGHT, 5, .window = 6},
    {"aiter::mha_fwd", BSHD, BOTTOM_RIGHT, 5, .window = 6},
    {"aiter::mha_batch_prefill", CACHED, BOTTOM_RIGHT, 12, .window = 13, .lengths = 3, .maxima = 6},
    {"vllm::unified_attention", CACHED},
    {"vllm::unified_attention_with_output", CACHED},
    {"sglang::unified_attention_with_output", CACHED},
    {"aiter::paged_attention_ragged", CACHED, .query = 2},
    {"sglang_profiler::attention_paged_attention_ragged", CACHED, .query = 2},
};

typedef struct {
    double batch, heads, tokens, head_size;
} operand;

static bool read_operand(const tpa_shape *shape, layout order, operand *out)
{
    int heads = order == BHSD ? 3 : 2, tokens = order == BHSD ? 2 : 3;
    *out = (operand){tpa_shape_product(shape, 0, shape->rank - 3), tpa_shape_from_end(shape, heads),
                     tpa_shape_from_end(shape, tokens), tpa_shape_from_end(shape, 1)};
    return shape->rank >= tokens;
}

/* How many keys before its own a query sees; negative or NAN for all. */
static double left_reach(const tpa_formula_call *call, const attention_op *op)
{
    if (op->window_size)
        return tpa_argument_number(tpa_argument_at(call, op->window_size)) - 1;
    return tpa_argument_number(tpa_optional_arg(call, op->window));
}

/* NAN when the trace does not say whether the mask is causal. */
static double masked_area(const tpa_formula_call *call, const attention_op *op, double queries, double keys)
{
    const tpa_argument *flag = tpa_argument_at(call, op->causal);
    double causal = tpa_argument_number(flag);
    /* A flag of the wrong kind means another version's order of arguments. */
    if (isnan(causal) || (op->alignment == BY_VALUE) != (isdigit((unsigned char)*flag->value) != 0))
        return NAN;
    double left = left_reach(call, op), right = NAN;
    if (causal != 0)
        right = 0;
    else if (op->window)
        right = tpa_argument_number(tpa_argument_at(call, op->window + 1));
    bool bottom_right = op->alignment == BY_VALUE ? causal == BOTTOM_RIGHT : op->alignment == BOTTOM_RIGHT;
    double diagonal = bottom_right ? keys - queries : 0;
    double up_to_right = right >= 0 ? tpa_area_before(queries, keys, diagonal + right) : queries * keys;
    double beyond_left = left >= 0 ? tpa_area_before(queries, keys, diagonal - left - 1) : 0;
    return up_to_right - beyond_left;
}

/* One call: its operands, and what is known of its lengths. */
typedef struct {
    const tpa_formula_call *call;
    const attention_op *op;
    const tpa_argument *query, *key, *value;
    operand q, k, v;
    bool cached, packed;
} attention_call;

static bool read_call(const tpa_formula_call *call, const attention_op *op, attention_call *at)
{
    int first = op->query + op->backward;
    *at =
        (attention_call){call,
                         op,
                         tpa_argument_at(call, first),
                         tpa_argument_at(call, first + 1),
                         tpa_argument_at(call, first + 2),
                         .cached = op->layout == CACHED || tpa_optional_arg(call, op->page_table)->is_tensor,
                         .packed = tpa_optional_arg(call, op->lengths)->count > 0};
    layout order = at->packed && at->query->shape.rank == 3 ? BSHD : op->layout;
    if (!read_operand(&at->query->shape, order, &at->q) || !read_operand(&at->key->shape, order, &at->k) ||
        !read_operand(&at->value->shape, order, &at->v))
        return false;
    bool batches_agree = at->cached || at->k.batch == at->q.batch || at->k.batch == 1;
    return at->q.head_size == at->k.head_size && at->k.tokens == at->v.tokens &&
           fmod(at->q.heads, at->k.heads) == 0 && batches_agree && (!at->packed || at->q.batch == 1);
}

/* Sequences packed end to end are taken to be equally long. */
static bool extent_of_packed(const attention_call *at, tpa_attention_extent *extent, bool *approximate)
{
    double sequences = tpa_optional_arg(at->call, at->op->lengths)->count - 1;
    if (sequences < 1)
        return false;
    double longest_query = tpa_argument_number(tpa_argument_at(at->call, at->op->maxima));
    double longest_key = tpa_argument_number(tpa_argument_at(at->call, at->op->maxima + 1));
    double queries = at->q.tokens / sequences;
    /* A cache hides the keys; let the mean sequence have as many beyond its queries as the longest. */
    double keys = at->cached ? queries + longest_key - longest_query : at->k.tokens / sequences;
    double left = left_reach(at->call, at->op), keys_read = left >= 0 ? fmin(keys, queries + left) : keys;
    *approximate = at->cached || queries != longest_query || keys != longest_key;
    *extent = (tpa_attention_extent){sequences * masked_area(at->call, at->op, queries, keys),
                                     sequences * keys_read};
    return keys >= 0;
}

static bool find_extent(const attention_call *at, tpa_attention_extent *extent, bool *approximate)
{
    const tpa_op_inputs *inputs = at->call->op;
    if (at->cached && inputs->extent) {
        double left = left_reach(at->call, at->op);
        *extent = left >= 0 ? tpa_attention_extent_within(inputs->extent, left + 1) : *inputs->extent;
        *approximate = true;
        return true;
    }
    /* A graph is captured with dummy lengths. */
    if (at->cached && inputs->is_captured)
        return false;
    if (at->cached || at->packed)
        return extent_of_packed(at, extent, approximate);
    *extent = (tpa_attention_extent){at->q.batch * masked_area(at->call, at->op, at->q.tokens, at->k.tokens)};
    return true;
}

static double bytes_moved(const attention_call *at, double key_tokens)
{
    double query_size = at->query->element->size;
    /* Quantised queries give a 16-bit result, and mean a cache like them even where the new keys are wider.
     */
    bool is_quantised = query_size == 1;
    double output_size = is_quantised ? tpa_element_of_dtype(TPA_DTYPE_BF16)->size : query_size;
    double cache_size = is_quantised ? query_size : at->key->element->size;
    double output = at->q.batch * at->q.heads * at->q.tokens * at->v.head_size * output_size;
    double keys_and_values = at->cached
                                 ? key_tokens * at->k.heads * (at->k.head_size + at->v.head_size) * cache_size
                                 : tpa_bytes_read(at->key) + tpa_bytes_read(at->value);
    return (at->op->backward ? 2 : 1) * (tpa_bytes_read(at->query) + keys_and_values + output) +
           tpa_bytes_read(tpa_optional_arg(at->call, at->op->mask));
}

/* With MLA, FlashAttention 3 multiplies a second query with the values, which are latent keys too. */
static double second_query_size(const attention_call *at)
{
    enum { QUERY_FOR_VALUES = 5, FLASH_3_PAGE_TABLE = 14 };
    const tpa_argument *second = tpa_argument_at(at->call, QUERY_FOR_VALUES);
    bool is_given = at->op->page_table == FLASH_3_PAGE_TABLE && second->shape.rank;
    return is_given ? tpa_shape_from_end(&second->shape, 1) : 0;
}

bool tpa_attention_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const attention_op *op = TPA_FIND_ROW(ops, call->name);
    attention_call at;
    if (!op || !read_call(call, op, &at))
        return false;
    *cost = (tpa_cost){.dtype = at.query->element->dtype, .matrix = true, .is_attention = true};
    tpa_attention_extent extent;
    if (!find_extent(&at, &extent, &cost->approximate))
        return false;
    double key_size = at.q.head_size + second_query_size(&at);
    double per_pair = op->backward ? 3 * key_size + 2 * at.v.head_size : key_size + at.v.head_size;
    cost->flop = 2 * at.q.heads * extent.area * per_pair;
    cost->bytes = bytes_moved(&at, extent.key_tokens);
    cost->head_size = (float)at.q.head_size;
    cost->is_decode = at.cached || at.packed ? extent.area <= extent.key_tokens : at.q.tokens == 1;
    cost->has_narrow_cache = at.key->element->size == 1;
    return true;
}

unsigned tpa_attention_needs(const char *name)
{
    const attention_op *op = TPA_FIND_ROW(ops, name);
    bool may_be_paged = op && (op->layout == CACHED || op->page_table);
    return may_be_paged ? TPA_NEEDS_EXTENT : 0;
}
