/* tests/calibrate/ fits the curves with this same formula, and docs/predict.md states it. */
#include "tpa/cost/attainable.h"

#include "tpa/cost/floor.h"

#include <math.h>

/* What a curve is read with. Times are at the peaks. */
typedef struct {
    double size, depth;
    double compute, memory, inputs;
    double least_compute_share;
    double bandwidth_ease; /* how many times the curve's share of the bandwidth is reached; 0 for once */
} demand;

/* The share of a peak that well-tuned kernels reach where the rest of the GPU keeps up easily. */
static const double easy_share = 0.85;

static double time_on(const tpa_curve *curve, const demand *work)
{
    double bandwidth_share =
        fmax(curve->bandwidth_share, fmin(curve->bandwidth_share * work->bandwidth_ease, easy_share));
    double limits[] = {curve->latency * pow(work->depth, curve->depth_power),
                       work->compute / fmax(curve->compute_share, work->least_compute_share),
                       work->memory / bandwidth_share};
    double sum = 0;
    for (size_t i = 0; i < TPA_COUNT(limits); i++)
        sum += pow(limits[i], curve->sharpness);
    return curve->fixed + pow(sum, 1 / curve->sharpness) + curve->input_passes * work->inputs;
}

/* Between two sizes, by the logarithm of the size. */
static double time_among(const tpa_curve_set *set, const demand *work)
{
    const tpa_curve *above = set->rows.items;
    while (above < &TPA_LAST(set->rows) && above->size < work->size)
        above++;
    if (above == set->rows.items || above->size <= work->size)
        return time_on(above, work);
    double weight = log(work->size / above[-1].size) / log(above->size / above[-1].size);
    return weight * time_on(above, work) + (1 - weight) * time_on(above - 1, work);
}

tpa_curve_family tpa_family_of_call(const tpa_cost *call)
{
    if (!call->matrix)
        return TPA_CURVE_MEMORY_BOUND;
    if (call->is_attention)
        return call->is_decode ? TPA_CURVE_DECODE_ATTENTION : TPA_CURVE_PREFILL_ATTENTION;
    if (call->is_convolution)
        return TPA_CURVE_CONVOLUTION;
    return call->least_bytes > 0 ? TPA_CURVE_EXPERTS : TPA_CURVE_GEMM;
}

static tpa_dtype curve_dtype(const tpa_cost *call)
{
    return call->is_decode && call->has_narrow_cache ? TPA_DTYPE_FP8 : call->dtype;
}

const char *tpa_attainable_basis(const tpa_gpu *gpu, const tpa_cost *call)
{
    return tpa_curve_basis(gpu, tpa_family_of_call(call), curve_dtype(call));
}

/* Matrix units compute whole tiles of rows. */
static double padding_of(const tpa_cost *call)
{
    if (call->m <= 0 || call->dtype == TPA_DTYPE_FP32 || call->dtype == TPA_DTYPE_FP64)
        return 1;
    double rows = (double)call->m, tile = rows <= 128 ? 64 : 128;
    return ceil(rows / tile) * tile / rows;
}

/* Matrix units that are cut down, as on GeForce cards and the H20, are far easier to keep busy than those of
 * the GPU whose curve they borrow. */
static double least_compute_share(const tpa_gpu *gpu, const tpa_gpu *lender, tpa_dtype dtype)
{
    static const double cut_down = 0.6;
    double own = tpa_gpu_peak(gpu, dtype, true) / gpu->sm_count;
    bool is_cut_down = own < cut_down * tpa_gpu_peak(lender, dtype, true) / lender->sm_count;
    return is_cut_down && tpa_share_vendor(gpu, lender) ? easy_share : 0;
}

/* Where SMs cannot unpack weights as fast as memory delivers them, less bandwidth for each is easier to fill.
 */
static double bandwidth_ease(const tpa_gpu *gpu, const tpa_gpu *lender)
{
    double ease = (lender->gb_per_s / lender->sm_count) / (gpu->gb_per_s / gpu->sm_count);
    return tpa_share_vendor(gpu, lender) && isfinite(ease) ? ease : 0;
}

double tpa_attainable_on(const tpa_gpu *gpu, const tpa_cost *call)
{
    enum { USUAL_HEAD_SIZE = 128, UNIT_OF_DEPTH = 1024, INPUT_BYTES = 2 };
    tpa_floor floor = tpa_floor_on(gpu, call, call->flop, call->bytes);
    if (isnan(floor.ideal))
        return NAN;
    tpa_curve_family family = tpa_family_of_call(call);
    tpa_dtype dtype = curve_dtype(call);
    const tpa_curve_set *set = tpa_curves_for(gpu, family, dtype);
    demand work = {call->head_size > 0 ? call->head_size : USUAL_HEAD_SIZE, 1, fmax(floor.compute, 0),
                   fmax(floor.memory, 0)};
    if (family == TPA_CURVE_GEMM) {
        /* Without a shape: a GEMM of few rows does about that many FLOPs for each byte. */
        work.size = call->m > 0 ? (double)call->m : fmax(call->flop / call->bytes, 1);
        work.depth = call->k > 0 ? (double)call->k / UNIT_OF_DEPTH : 1;
        work.compute *= padding_of(call);
        work.inputs = fmax(INPUT_BYTES * (double)call->m * (double)call->k / gpu->gb_per_s, 0);
    }
    if (dtype != call->dtype && set->dtype == dtype) /* that curve's shares are of the narrow peak */
        work.compute *= fmin(tpa_gpu_peak(gpu, call->dtype, true) / tpa_gpu_peak(gpu, dtype, true), 1);
    if (set->gpu != gpu && family != TPA_CURVE_DECODE_ATTENTION)
        work.least_compute_share = least_compute_share(gpu, set->gpu, dtype);
    /* The curves are of a few heads for each key, which leave most of a tile empty. FlashMLA fills it, and
     * reports 59% of an H800's peak. */
    static const double latent_share = 0.5;
    if (family == TPA_CURVE_DECODE_ATTENTION && call->is_latent)
        work.least_compute_share = latent_share;
    if (set->gpu != gpu && family == TPA_CURVE_GEMM)
        work.bandwidth_ease = bandwidth_ease(gpu, set->gpu);
    return fmax(time_among(set, &work), floor.ideal);
}

double tpa_attainable_collective(const tpa_gpu *gpu, tpa_curve_family family, double bytes, double ranks)
{
    if (!gpu || !(ranks > 1 && bytes >= 0))
        return NAN;
    bool reduces = family == TPA_CURVE_ENGINE_ALL_REDUCE || family == TPA_CURVE_ALL_REDUCE;
    double sent = (reduces ? 2 : 1) * bytes * (ranks - 1) / ranks, one_way = gpu->interconnect_gb_per_s / 2;
    return time_among(tpa_curves_for(gpu, family, TPA_DTYPE_UNKNOWN),
                      &(demand){.size = ranks, .depth = 1, .memory = sent / one_way});
}

tpa_cost tpa_call_of_part(const tpa_config *config, tpa_config_layer layer, tpa_part part,
                          const tpa_workload *load, tpa_precision precision, const tpa_part_cost *cost)
{
    tpa_cost call = {.flop = cost->flop,
                     .bytes = cost->weight_bytes + cost->cache_bytes + cost->activation_bytes,
                     .dtype = precision.compute,
                     .matrix = cost->is_matrix,
                     .approximate = true};
    if (part == TPA_PART_EXPERTS) {
        call.least_bytes = cost->min_weight_bytes + cost->activation_bytes;
    } else if (part == TPA_PART_ATTENTION || part == TPA_PART_LINEAR_ATTENTION) {
        call.is_attention = true;
        call.is_decode = load->is_decode;
        call.is_latent = config->kv_rank > 0;
        call.has_narrow_cache = precision.bits < config->plain.bits;
        call.head_size = (float)tpa_sizes_of(config, layer)->head_size;
    } else if (tpa_part_has_weights(part) && cost->flop > 0 && cost->flop < 0x1p62) {
        /* One side of every matrix is the hidden size. */
        double other_side = tpa_part_weights(config, layer, part, load->tp) / config->hidden;
        bool writes_hidden = part == TPA_PART_O_PROJ || part == TPA_PART_DOWN_PROJ;
        call.m = llround(part == TPA_PART_LM_HEAD ? load->logit_rows : load->tokens);
        call.n = llround(writes_hidden ? config->hidden : other_side);
        call.k = llround(writes_hidden ? other_side : config->hidden);
    }
    return call;
}
