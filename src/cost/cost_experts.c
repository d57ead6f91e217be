/* The expert GEMMs of a fused MoE op. Which experts ran is not recorded, so the weights' bytes are an
 * estimate: those of the experts that even routing would reach. */
#include "formulas.h"

#include "tpa/base/text.h"

#include <math.h>

typedef struct {
    double tokens, choices;      /* each token goes to `choices` of the model's experts */
    double experts, all_experts; /* on this GPU, and in the model */
    double weights;              /* values in one expert */
    double weight_bytes;         /* of all this GPU's experts, with their scales */
    double activation_bytes;
    tpa_dtype dtype;
} expert_work;

typedef struct {
    const char *name;
    bool (*measure)(const tpa_formula_call *call, expert_work *work);
} experts_op;

/* Weights, scales and biases are the tensors with one row for each expert. */
static double bytes_by_expert(const tpa_formula_call *call, double experts, int first, int skipped)
{
    double bytes = 0;
    for (int i = first; (size_t)i < call->arguments.count; i++) {
        const tpa_argument *tensor = tpa_argument_at(call, i);
        if (i != skipped && tensor->shape.rank > 1 && tensor->shape.dims[0] == experts)
            bytes += tpa_bytes_read(tensor);
    }
    return bytes;
}

/* Under expert parallelism, a map or mask has an entry for each of the model's experts. */
static double count_all_experts(const tpa_formula_call *call, double local, int first)
{
    for (int i = first; (size_t)i < call->arguments.count; i++) {
        const tpa_argument *map = tpa_argument_at(call, i);
        if (map->shape.rank == 1 && map->element->kind == TPA_KIND_INTEGER && map->count > local)
            return map->count;
    }
    return local;
}

/* (x [T,H], gate and up [E,N,H], down [E,H,I], the choices' weights, the choices [T,k], ...) */
static bool measure_with_weights(const tpa_formula_call *call, expert_work *work)
{
    enum { X, UP, DOWN, CHOICE_WEIGHTS, CHOICES, OPTIONS };
    const tpa_argument *x = tpa_argument_at(call, X), *up = tpa_argument_at(call, UP),
                       *down = tpa_argument_at(call, DOWN), *choices = tpa_argument_at(call, CHOICES);
    if (x->shape.rank != 2 || up->shape.rank != 3 || down->shape.rank != 3 || choices->shape.rank != 2 ||
        up->shape.dims[0] != down->shape.dims[0] || choices->shape.dims[0] != x->shape.dims[0] ||
        up->count == 0)
        return false;
    double experts = up->shape.dims[0];
    /* Rounded, since some kernels want the rows padded. */
    double values_per_element = fmax(round(x->shape.dims[1] / up->shape.dims[2]), 1);
    bool computes_narrow = up->element->dtype == TPA_DTYPE_FP8;
    *work = (expert_work){
        .tokens = x->shape.dims[0],
        .choices = choices->shape.dims[1],
        .experts = experts,
        .all_experts = count_all_experts(call, experts, OPTIONS),
        .weights = (up->count + down->count) * values_per_element / experts,
        .weight_bytes =
            tpa_bytes_read(up) + tpa_bytes_read(down) + bytes_by_expert(call, experts, OPTIONS, 0),
        .activation_bytes = 2 * tpa_bytes_written(x),
        .dtype = computes_narrow ? TPA_DTYPE_FP8 : x->element->dtype,
    };
    return true;
}

/* One of the two GEMMs. Its first two numbers are a block size and the choices for each row of x. */
static bool measure_marlin(const tpa_formula_call *call, expert_work *work)
{
    enum { X, OUTPUT, WEIGHT };
    const tpa_argument *x = tpa_argument_at(call, X), *weight = tpa_argument_at(call, WEIGHT);
    int block_size = WEIGHT;
    while ((size_t)block_size < call->arguments.count &&
           isnan(tpa_argument_number(tpa_argument_at(call, block_size))))
        block_size++;
    tpa_gemm_size size;
    if (weight->shape.rank != 3 || !tpa_marlin_size(call, &size))
        return false;
    double experts = weight->shape.dims[0],
           choices = tpa_argument_number(tpa_argument_at(call, block_size + 1));
    *work = (expert_work){
        .tokens = size.m,
        .choices = choices,
        .experts = experts,
        .all_experts = experts,
        .weights = size.n * size.k,
        .weight_bytes = bytes_by_expert(call, experts, WEIGHT, block_size - 1),
        .activation_bytes = tpa_bytes_read(x) + size.m * choices * size.n * x->element->size,
        .dtype = x->element->dtype,
    };
    return true;
}

/* The kernels that apply SwiGLU themselves, by the types that their names show. */
static const struct gated_kernel {
    const char *word;
    double bytes_per_weight;   /* with one scale for each block of 32, or of 16 */
    tpa_dtype dtype;           /* of the arithmetic */
    double values_per_element; /* of its result */
} gated_kernels[] = {
    {"xbf16xmxfp4", 0.5 + 1.0 / 32, TPA_DTYPE_BF16, 1},
    {"xbf16xbf16", 2, TPA_DTYPE_BF16, 1},
    {"_MxE2m1MxE4m3_", 0.5 + 1.0 / 32, TPA_DTYPE_FP8, 1},
    {"_MxE2m1Bfloat16_", 0.5 + 1.0 / 32, TPA_DTYPE_BF16, 1},
    {"_E2m1E2m1_", 0.5 + 1.0 / 16, TPA_DTYPE_FP4, 2},
    {"_E4m3E4m3_", 1, TPA_DTYPE_FP8, 1},
    {"_Bfloat16Bfloat16_", 2, TPA_DTYPE_BF16, 1},
};

static const struct gated_kernel *gated_kernel_named(const char *kernel)
{
    for (size_t i = 0; i < TPA_COUNT(gated_kernels) && strcasestr(kernel, "swiglu"); i++)
        if (strstr(kernel, gated_kernels[i].word))
            return &gated_kernels[i];
    return NULL;
}

/* vLLM's layer op takes only (x [T,H], router logits [T,E]). Inside it, the router allocates its choices
 * [T,k], and then the first GEMM its result, with a row of the experts' width for each choice. */
static bool measure_by_allocations(const tpa_formula_call *call, expert_work *work)
{
    const tpa_argument *x = tpa_argument_at(call, 0), *logits = tpa_argument_at(call, 1);
    const struct gated_kernel *kernel = gated_kernel_named(call->op->kernel);
    if (!kernel || x->shape.rank != 2 || logits->shape.rank != 2 || logits->shape.dims[0] != x->shape.dims[0])
        return false;
    double tokens = x->shape.dims[0], experts = logits->shape.dims[1], choices = 0, width = 0;
    TPA_EACH (values, call->op->allocations) {
        tpa_argument made;
        if (width > 0 || !tpa_allocation_parse(call->arena, *values, &made) || made.shape.rank < 2)
            continue;
        double rows = tpa_shape_rows(&made.shape), columns = tpa_shape_from_end(&made.shape, 1);
        bool holds_indices = made.element->kind == TPA_KIND_INTEGER && made.element->size > 1;
        if (choices == 0 && holds_indices && rows == tokens && columns < experts)
            choices = columns;
        else if (choices > 0 && !holds_indices && rows >= tokens * choices && columns > choices &&
                 rows > tokens)
            width = columns * kernel->values_per_element;
    }
    double weights = 3 * x->shape.dims[1] * width; /* gate, up and down */
    *work = (expert_work){tokens,
                          choices,
                          experts,
                          experts,
                          weights,
                          experts * weights * kernel->bytes_per_weight,
                          2 * tpa_bytes_written(x),
                          kernel->dtype};
    return width > 0;
}

static const experts_op ops[] = {
    {"vllm::inplace_fused_experts", measure_with_weights},
    {"vllm::outplace_fused_experts", measure_with_weights},
    {"vllm::fused_experts", measure_with_weights},
    {"vllm::rocm_aiter_fused_moe", measure_with_weights},
    {"sglang::inplace_fused_experts", measure_with_weights},
    {"sglang::outplace_fused_experts", measure_with_weights},
    {"aiter::fused_moe_", measure_with_weights},
    {"_moe_C::moe_wna16_marlin_gemm", measure_marlin},
    {"sgl_kernel::moe_wna16_marlin_gemm", measure_marlin},
    {"vllm::moe_forward", measure_by_allocations},
};

bool tpa_experts_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const experts_op *op = TPA_FIND_ROW(ops, call->name);
    expert_work work;
    if (!op || !op->measure(call, &work) || !(work.choices >= 1 && work.choices <= work.all_experts))
        return false;
    double chosen_share = work.choices / work.all_experts;
    double reached_share = 1 - pow(1 - chosen_share, work.tokens);
    *cost = (tpa_cost){2 * work.tokens * chosen_share * work.experts * work.weights,
                       reached_share * work.weight_bytes + work.activation_bytes,
                       work.dtype,
                       .matrix = true,
                       .approximate = true,
                       .gemms_only = true,
                       .least_bytes = round(chosen_share * work.weight_bytes + work.activation_bytes)};
    return true;
}

unsigned tpa_experts_needs(const char *name)
{
    const experts_op *op = TPA_FIND_ROW(ops, name);
    return op && op->measure == measure_by_allocations ? TPA_NEEDS_ALLOCATIONS : 0;
}
