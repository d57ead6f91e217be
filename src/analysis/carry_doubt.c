/* How far a carried time may be off. tests/calibrate/errors.py measures how often these hold the truth, which
 * should be four times in five. Independent doubts add as squares. */
#include "carrier.h"

#include "tpa/base/text.h"
#include "tpa/cost/attainable.h"

#include <math.h>

static const double between_measured_gpus = 0.07, within_a_vendor = 0.14, between_vendors = 0.25;
static const double of_another_type = 0.1;
/* Libraries choose other kernels as a shape changes, and more so the further it moves. */
static const double of_any_growth = 0.03, of_each_doubling = 0.02;
/* Decode attention scatters twice as widely about its curve as a GEMM does. The work of experts also rests on
 * even routing. */
static const double of_family[TPA_CURVE_FAMILY_COUNT] = {
    [TPA_CURVE_DECODE_ATTENTION] = 0.12, [TPA_CURVE_EXPERTS] = 0.2};

static bool is_measured(const tpa_gpu *gpu, tpa_curve_family family, tpa_dtype dtype)
{
    return TPA_CONTAINS(tpa_curve_basis(gpu, family, dtype), "benchmarks", "user");
}

double tpa_doubt_of_gpu(const tpa_gpu *from, const tpa_gpu *to, tpa_curve_family family, tpa_dtype dtype)
{
    if (from == to)
        return 0;
    if (!tpa_share_vendor(from, to))
        return between_vendors;
    return is_measured(from, family, dtype) && is_measured(to, family, dtype) ? between_measured_gpus
                                                                              : within_a_vendor;
}

double tpa_doubt_of_growth(double growth)
{
    return growth == 1 || !(growth > 0) ? 0 : of_any_growth + of_each_doubling * fabs(log2(growth));
}

double tpa_doubt_of_change(const tpa_gpu *from, const tpa_gpu *to, const tpa_call_change *change)
{
    const tpa_cost *before = &change->before, *after = &change->after;
    tpa_curve_family family = tpa_family_of_call(after);
    bool is_retyped = before->dtype != after->dtype || before->has_narrow_cache != after->has_narrow_cache;
    double growth = fmax(tpa_doubt_of_growth(after->flop / before->flop),
                         tpa_doubt_of_growth(after->bytes / before->bytes));
    double doubt = hypot(hypot(tpa_doubt_of_gpu(from, to, family, after->dtype), growth),
                         is_retyped ? of_another_type : 0);
    return doubt > 0 ? hypot(doubt, of_family[family]) : 0;
}

double tpa_doubt_of_basis(tpa_carry_basis basis)
{
    /* These are judged, not measured: no pair of recordings has enough of such time. */
    static const double doubts[TPA_CARRY_BASIS_COUNT] = {
        [TPA_CARRY_STREAMING] = 0.15, [TPA_CARRY_KEPT] = 0.3, [TPA_CARRY_UNKNOWN] = 0.5};
    return doubts[basis];
}
