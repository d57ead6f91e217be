/* GEMMs and convolutions in fp32, on a GPU whose tensor cores are far faster at 16 bits. */
#include "symptoms.h"

#include "tpa/cost/floor.h"

#include <math.h>
#include <stdlib.h>

/* Shares of its time that a kernel keeps. Half the bytes take half the time, whatever else holds. Without
 * shapes, some GEMMs will be too small to fill the tensor cores. An fp32 convolution often saves arithmetic,
 * as Winograd's does, and so gains less. */
static const double most_kept = 0.5, least_kept_without_shapes = 0.25, least_kept_by_convolution = 1.0 / 3;
/* Tensor cores reach about this part of the share of their peak that fp32 kernels reach of theirs. */
static const double relative_efficiency = 0.7;
/* Nanoseconds that even an empty kernel takes. */
static const double fixed_cost = 3000;
/* Compute capabilities. */
static const double first_with_tensor_cores = 7, first_with_bf16 = 8;

static const tpa_gpu *gpu_of(const tpa_advisor *a, const tpa_site *site)
{
    return a->rank->linked->devices.items[site->key.device].gpu;
}

/* NAN when unknown. */
static double peak_ratio(const tpa_gpu *gpu)
{
    return gpu ? tpa_gpu_peak(gpu, TPA_DTYPE_FP16, true) / tpa_gpu_peak(gpu, TPA_DTYPE_FP32, true) : NAN;
}

static bool is_older(const tpa_gpu *gpu, double capability)
{
    return gpu && *gpu->capability && strtod(gpu->capability, NULL) < capability;
}

static double kept_by(const tpa_advisor *a, const tpa_site *site, bool is_named)
{
    const tpa_gpu *gpu = gpu_of(a, site);
    const tpa_kernel *kernel = tpa_kernel_at(a, site);
    tpa_cost cost = a->rank->linked->costs.items[site->key.cost].cost;
    bool has_shapes = site->key.cost && cost.matrix && cost.dtype == TPA_DTYPE_FP32 && site->flop > 0;
    if ((!is_named && (!has_shapes || kernel->family != TPA_FAMILY_GEMM)) ||
        is_older(gpu, first_with_tensor_cores) || peak_ratio(gpu) < 1 / most_kept)
        return 1;
    double kept = fmax(least_kept_without_shapes, fmin(most_kept, 1 / peak_ratio(gpu) / relative_efficiency));
    if (has_shapes && gpu) {
        tpa_floor now = tpa_floor_on(gpu, &cost, site->flop, site->bytes);
        /* What beats the fp32 peak is on the tensor cores already. */
        if (!is_named && !(now.compute < (double)site->time))
            return 1;
        cost.dtype = TPA_DTYPE_FP16;
        tpa_floor then = tpa_floor_on(gpu, &cost, site->flop, site->bytes / 2);
        kept = fmin(most_kept, fmax(then.compute / relative_efficiency, then.memory) / now.ideal);
    }
    if (kernel->family == TPA_FAMILY_CONV || (has_shapes && !cost.m))
        kept = fmax(kept, least_kept_by_convolution);
    double fixed = fmin(1, fixed_cost * (double)site->count / (double)site->time);
    return fixed + (1 - fixed) * kept;
}

static const char *remedy_for(const tpa_advisor *a, const tpa_gpu *gpu)
{
    if (a->is_serving)
        return "Serve the model in bfloat16 or float16, and check its accuracy.";
    if (is_older(gpu, first_with_bf16))
        return "Use mixed precision, in PyTorch torch.autocast with float16 and, to train, a GradScaler. "
               "Check "
               "the accuracy.";
    if (gpu && tpa_gpu_peak(gpu, TPA_DTYPE_TF32, true) > 2 * tpa_gpu_peak(gpu, TPA_DTYPE_FP32, true))
        return "Use mixed precision, in PyTorch torch.autocast with bfloat16, and check the accuracy. TF32 "
               "gives most of the gain in one line: torch.set_float32_matmul_precision(\"high\").";
    return "Use mixed precision, in PyTorch torch.autocast with bfloat16, and check the accuracy.";
}

void tpa_find_full_precision(tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    const bool *named = tpa_kernels_with(a, "fp32");
    double *kept = TPA_NEW(a->arena, double, linked->selected.sites.count);
    TPA_EACH (site, linked->selected.sites)
        kept[site - linked->selected.sites.items] = kept_by(a, site, named && named[site->key.kernel]);
    tpa_treatment fp32 = tpa_treat_sites(a, kept);
    if (!tpa_price_fix(a, &fp32.fix, fp32.worst))
        return;
    const tpa_gpu *gpu = gpu_of(a, fp32.worst);
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence,
                      "%s; the heaviest is %s. The saving assumes %.1f times their speed at 16 bits",
                      tpa_treated_phrase(a, &fp32, "such kernel"), tpa_kernel_at(a, fp32.worst)->short_name,
                      fp32.time / fp32.time_left);
    if (peak_ratio(gpu) > 0)
        tpa_append_format(&evidence, ", where this GPU's peak is %.0f times as high", peak_ratio(gpu));
    tpa_append_string(&evidence, ".");
    tpa_add_treated(
        a, &fp32,
        (tpa_finding){"GEMMs or convolutions run in fp32", evidence.data, .remedy = remedy_for(a, gpu)});
}
