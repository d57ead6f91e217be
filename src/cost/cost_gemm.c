/* GEMMs: two operations for each multiply-add, and none for a bias. */
#include "formulas.h"

#include <math.h>

#define AT(position) (1U << (position))

typedef struct {
    const char *name;
    int a;              /* b follows it */
    int rank;           /* that both must have; 0 for any */
    unsigned also_read; /* biases, scales and offsets, as bits */
    int beta;           /* 0 there leaves the bias unread */
    int output;         /* the result's dtype or tensor; FIRST for position 0 */
    int offsets;        /* only grouped GEMMs have them */
    int recipes[2];     /* how a and b are scaled; a list of their scales comes just before each */
    int contraction;    /* the dimensions that are summed over, when they are not the usual ones */
    bool b_transposed;  /* [N,K], as a Linear's weight */
    bool packed_fp4, widens_to_int32, sums_batch;
} gemm_op;

enum { FIRST = -1 };

static const gemm_op ops[] = {
    {"mm", .rank = 2, .output = 2},
    {"bmm", .rank = 3, .output = 2},
    {"matmul"},
    {"mv"},
    {"dot", .rank = 1},
    {"vdot", .rank = 1},
    {"addmm", .a = 1, .rank = 2, .also_read = AT(0), .beta = 3, .output = 5},
    {"addmm.dtype", .a = 1, .rank = 2, .also_read = AT(0), .beta = 4, .output = 3},
    {"_addmm_activation", .a = 1, .rank = 2, .also_read = AT(0), .beta = 3},
    {"baddbmm", .a = 1, .rank = 3, .also_read = AT(0), .beta = 3, .output = 5},
    {"baddbmm.dtype", .a = 1, .rank = 3, .also_read = AT(0), .beta = 4, .output = 3},
    {"addbmm", .a = 1, .rank = 3, .also_read = AT(0), .beta = 3, .sums_batch = true},
    {"addmv", .a = 1, .also_read = AT(0), .beta = 3},
    {"linear", .also_read = AT(2), .b_transposed = true},
    {"_int_mm", .rank = 2, .widens_to_int32 = true},
    {"_scaled_mm", .rank = 2, .also_read = AT(2) | AT(3) | AT(4), .output = 6},
    {"_scaled_mm_v2", .rank = 2, .also_read = AT(8), .output = 9, .recipes = {3, 6}, .contraction = 10},
    {"_weight_int8pack_mm", .rank = 2, .also_read = AT(2), .b_transposed = true},
    {"_grouped_mm", .also_read = AT(2) | AT(3), .output = 4, .offsets = 2},
    {"_scaled_grouped_mm", .also_read = AT(2) | AT(3) | AT(4) | AT(5), .output = 7, .offsets = 4},
    {"_scaled_grouped_mm_v2", .also_read = AT(8) | AT(9), .output = 10, .offsets = 8, .recipes = {3, 6},
     .contraction = 11},
    {"trtllm::cublas_scaled_mm", .rank = 2, .also_read = AT(2) | AT(3) | AT(4), .output = 5},
    {"vllm::rocm_unquantized_gemm", .also_read = AT(2), .b_transposed = true},
    {"vllm::rocm_unquantized_gemm_impl", .also_read = AT(2), .b_transposed = true},
    {"_C::cutlass_scaled_mm", .a = 1, .also_read = AT(3) | AT(4) | AT(5), .output = FIRST},
    {"_C::cutlass_scaled_mm_azp", .a = 1, .also_read = AT(3) | AT(4) | AT(5) | AT(6) | AT(7),
     .output = FIRST},
    {"_C::cutlass_scaled_fp4_mm", .a = 1, .also_read = AT(3) | AT(4), .output = FIRST, .b_transposed = true,
     .packed_fp4 = true},
    {"sgl_kernel::fp8_scaled_mm", .also_read = AT(2) | AT(3) | AT(5), .output = 4},
    {"sgl_kernel::int8_scaled_mm", .also_read = AT(2) | AT(3) | AT(5), .output = 4},
    {"sgl_kernel::fp8_blockwise_scaled_mm", .also_read = AT(2) | AT(3), .output = 4},
    {"aiter::gemm_a16w16", .also_read = AT(2), .output = 3, .b_transposed = true},
    {"aiter::gemm_a8w8_ck", .also_read = AT(2) | AT(3), .output = 4, .b_transposed = true},
    {"aiter::gemm_a8w8_blockscale_ck", .also_read = AT(2) | AT(3), .output = 4, .b_transposed = true},
    {"aiter::gemm_a8w8_bpreshuffle_ck", .also_read = AT(2) | AT(3), .output = 4, .b_transposed = true},
    {"aiter::gemm_a8w8_blockscale_bpreshuffle_ck", .also_read = AT(2) | AT(3), .output = 4,
     .b_transposed = true},
    {"aiter::gemm_a8w8_blockscale_cktile", .also_read = AT(2) | AT(3), .output = 4, .b_transposed = true},
    {"aiter::gemm_a8w8_bpreshuffle_cktile", .also_read = AT(2) | AT(3), .output = 4, .b_transposed = true},
    {"aiter::gemm_a8w8_blockscale_bpreshuffle_cktile", .also_read = AT(2) | AT(3), .output = 4,
     .b_transposed = true},
    {"aiter::gemm_a8w8_blockscale", .also_read = AT(2) | AT(3), .output = 4, .b_transposed = true},
    {"aiter::gemm_a8w8_blockscale_bpreshuffle", .also_read = AT(2) | AT(3), .output = 4,
     .b_transposed = true},
    {"aiter::gemm_a8w8", .also_read = AT(2) | AT(3) | AT(4), .output = 5, .b_transposed = true},
    {"aiter::gemm_a8w8_bpreshuffle", .also_read = AT(2) | AT(3) | AT(4), .output = 5, .b_transposed = true},
    {"aiter::gemm_a4w4", .also_read = AT(2) | AT(3) | AT(4), .output = 5, .b_transposed = true,
     .packed_fp4 = true},
};

typedef struct {
    double m, n, k;
    double gemms, outputs; /* how many M x N x K GEMMs, and how many M x N results */
} gemm_size;

static tpa_shape batch_of(tpa_shape shape)
{
    shape.rank = shape.rank > 2 ? shape.rank - 2 : 0;
    return shape;
}

/* Offsets cut a 2-D operand into the groups; with two such operands they cut K. */
static bool count_groups(const tpa_formula_call *call, const gemm_op *op, const tpa_shape *a,
                         const tpa_shape *b, gemm_size *size)
{
    const tpa_argument *offsets = tpa_argument_at(call, op->offsets);
    if (a->rank < 2 || a->rank > 3 || b->rank < 2 || b->rank > 3)
        return false;
    if (a->rank != b->rank)
        size->gemms = size->outputs = 1;
    else if (a->rank == 2)
        size->outputs = offsets->is_tensor ? offsets->count : NAN;
    return true;
}

/* Accepts a's last dimension against either of b's last two; sets *k_is_last for b's last. */
static bool read_contraction(const tpa_formula_call *call, const gemm_op *op, bool *k_is_last)
{
    tpa_shape axes;
    if (!tpa_argument_numbers(tpa_optional_arg(call, op->contraction), &axes) || axes.rank != 2)
        return true;
    int a_rank = tpa_argument_at(call, op->a)->shape.rank,
        b_rank = tpa_argument_at(call, op->a + 1)->shape.rank;
    *k_is_last = axes.dims[1] == -1 || axes.dims[1] == b_rank - 1;
    return axes.dims[0] == -1 || axes.dims[0] == a_rank - 1;
}

static bool measure(const tpa_formula_call *call, const gemm_op *op, gemm_size *size)
{
    const tpa_shape *a = &tpa_argument_at(call, op->a)->shape, *b = &tpa_argument_at(call, op->a + 1)->shape;
    tpa_shape batch = batch_of(*a), b_batch = batch_of(*b);
    bool k_is_last = op->b_transposed || b->rank == 1;
    if (!read_contraction(call, op, &k_is_last) || !a->rank || !b->rank ||
        (op->rank && (a->rank != op->rank || b->rank != op->rank)) ||
        (op->rank == 3 && a->dims[0] != b->dims[0]) || !tpa_shape_broadcast(&batch, &b_batch))
        return false;
    *size = (gemm_size){tpa_shape_from_end(a, 2), tpa_shape_from_end(b, k_is_last ? 2 : 1),
                        tpa_shape_from_end(a, 1), tpa_shape_count(&batch), tpa_shape_count(&batch)};
    if (size->k != tpa_shape_from_end(b, k_is_last ? 1 : 2))
        return false;
    if (op->offsets)
        return count_groups(call, op, a, b, size);
    if (op->sums_batch)
        size->outputs = 1;
    if (!b_batch.rank) {
        size->m *= size->gemms;
        size->gemms = size->outputs = 1;
    }
    return true;
}

static const tpa_element *output_element(const tpa_formula_call *call, const gemm_op *op, bool *assumed)
{
    const tpa_argument *given =
        op->output == FIRST ? tpa_argument_at(call, 0) : tpa_optional_arg(call, op->output);
    const tpa_element *input = tpa_argument_at(call, op->a)->element;
    const tpa_element *named =
        given->is_tensor ? given->element : tpa_element_coded(tpa_argument_number(given));
    if (!isnan(named->size))
        return named;
    if (op->widens_to_int32)
        return tpa_element_spelled("int");
    if (input->size != 1)
        return input;
    *assumed = true;
    return tpa_element_of_dtype(TPA_DTYPE_BF16);
}

/* A trace records no type for a list. Blocks of 16 and 32 have one-byte scales, and the rest fp32. */
static double listed_scale_bytes(const tpa_formula_call *call, int recipe_position)
{
    enum { BLOCKS_OF_16 = 2, BLOCKS_OF_32 = 3 }; /* PyTorch's ScalingType */
    if (!recipe_position)
        return 0;
    tpa_shape recipe;
    bool is_narrow = tpa_argument_numbers(tpa_argument_at(call, recipe_position), &recipe) && recipe.rank &&
                     (recipe.dims[0] == BLOCKS_OF_16 || recipe.dims[0] == BLOCKS_OF_32);
    double size = is_narrow ? 1 : tpa_element_of_dtype(TPA_DTYPE_FP32)->size;
    return tpa_argument_at(call, recipe_position - 1)->count * size;
}

bool tpa_gemm_cost(const tpa_formula_call *call, tpa_cost *cost)
{
    const gemm_op *op = TPA_FIND_ROW(ops, call->name);
    gemm_size size;
    if (!op || !measure(call, op, &size))
        return false;
    const tpa_argument *a = tpa_argument_at(call, op->a), *b = tpa_argument_at(call, op->a + 1);
    *cost = (tpa_cost){.dtype = op->packed_fp4 ? TPA_DTYPE_FP4 : a->element->dtype, .matrix = true};
    if (cost->dtype == TPA_DTYPE_FP4)
        size.k *= 2;
    double real_gemms = a->element->kind == TPA_KIND_COMPLEX ? 4 : 1;
    cost->flop = 2 * real_gemms * size.gemms * size.m * size.n * size.k;
    cost->bytes = tpa_bytes_read(a) + tpa_bytes_read(b) +
                  size.outputs * size.m * size.n * output_element(call, op, &cost->approximate)->size;
    cost->bytes += listed_scale_bytes(call, op->recipes[0]) + listed_scale_bytes(call, op->recipes[1]);
    if (tpa_argument_number(tpa_optional_arg(call, op->beta)) != 0)
        for (int i = 0; op->also_read >> i; i++)
            cost->bytes += op->also_read & AT(i) ? tpa_bytes_read(tpa_argument_at(call, i)) : 0;
    if (op->offsets) {
        /* The offsets may stop short of the last row. */
        cost->approximate |= a->shape.rank == 2 || b->shape.rank == 2;
    } else if (!tpa_is_absurd_amount(size.m)) {
        cost->m = (int64_t)size.m;
        cost->n = (int64_t)size.n;
        cost->k = (int64_t)size.k;
    }
    return true;
}
