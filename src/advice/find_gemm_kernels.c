/* GEMMs for which the library had to choose a poor kernel, as its name or its grid shows. */
#include "symptoms.h"

#include <math.h>
#include <stdlib.h>

/* With shapes, the roofline says what padding gains, and which sizes need it. */
void tpa_find_unaligned_kernels(tpa_advisor *a)
{
    /* A kernel that loads single elements takes at least twice as long as one that loads 16 bytes. */
    static const double kept_when_aligned = 0.5;
    const tpa_linked *linked = a->rank->linked;
    const bool *named = tpa_kernels_with(a, "unaligned");
    double *kept = TPA_NEW(a->arena, double, linked->selected.sites.count), unjudged = 0;
    TPA_EACH (site, linked->selected.sites) {
        bool is_named = named && named[site->key.kernel];
        kept[site - linked->selected.sites.items] = is_named ? kept_when_aligned : 1;
        bool is_judged = site->key.cost && linked->devices.items[site->key.device].gpu;
        unjudged += is_named && !is_judged ? (double)site->time : 0;
    }
    if (unjudged <= tpa_time_of_kernels(a, named) / 2) {
        tpa_find_unaligned_gemm(a);
        return;
    }
    tpa_treatment gemms = tpa_treat_sites(a, kept);
    if (!tpa_price_fix(a, &gemms.fix, gemms.worst))
        return;
    tpa_add_treated(
        a, &gemms,
        (tpa_finding){"GEMMs have sizes that miss the fast tensor-core kernels",
                      tpa_format(a->arena, "%s; the heaviest is %s. The saving assumes twice their speed.",
                                 tpa_treated_phrase(a, &gemms, "unaligned kernel"),
                                 tpa_kernel_at(a, gemms.worst)->short_name),
                      .remedy =
                          "Pad the vocabulary, the sequence or the hidden size to a multiple of 8 (64 is "
                          "better still). Recording shapes shows which."});
}

/* From a grid such as "[4, 2, 1]"; 0 when unknown. */
static double blocks_of(const tpa_linked *linked, const tpa_site *site)
{
    const char *at = tpa_arg_text(linked->trace, &(tpa_span){.args = site->key.event_args}, TPA_ARG_GRID);
    double blocks = at && *at ? 1 : 0;
    while (at && (at = strpbrk(at, "0123456789"))) {
        char *end;
        blocks *= (double)strtoull(at, &end, 10);
        at = end;
    }
    return blocks;
}

static double multiprocessors_of(const tpa_linked *linked, const tpa_site *site)
{
    /* The fewest of any GPU with tensor cores. */
    static const double fewest = 16;
    const tpa_gpu *gpu = linked->devices.items[site->key.device].gpu;
    return gpu && gpu->sm_count > 0 ? gpu->sm_count : fewest;
}

void tpa_find_narrow_gemm(tpa_advisor *a)
{
    /* A grid is narrow if it leaves so many multiprocessors idle for each that it uses. Splitting K gains
     * half of that, as the parts must be summed, and is not believed beyond the second figure. */
    static const double least_idle = 16, most_speedup = 8;
    /* Nanoseconds. A shorter GEMM is small rather than narrow; a split one takes two kernels. */
    static const double shortest = 50000, split_cost = 10000;
    const tpa_linked *linked = a->rank->linked;
    double *kept = TPA_NEW(a->arena, double, linked->selected.sites.count);
    TPA_EACH (site, linked->selected.sites) {
        const tpa_kernel *kernel = tpa_kernel_at(a, site);
        double mean = (double)site->time / (double)site->count;
        bool is_long = kernel->family == TPA_FAMILY_GEMM && !kernel->is_helper && mean >= shortest;
        double blocks = is_long ? blocks_of(linked, site) : 0;
        double room = blocks > 0 ? multiprocessors_of(linked, site) / blocks : 0;
        kept[site - linked->selected.sites.items] =
            room >= least_idle ? 1 / fmin(room / 2, most_speedup) + split_cost / mean : 1;
    }
    tpa_treatment gemms = tpa_treat_sites(a, kept);
    if (!tpa_price_fix(a, &gemms.fix, gemms.worst))
        return;
    const char *evidence = tpa_format(
        a->arena, "%s; the heaviest, %s, runs on %s. The saving assumes %.0f times their speed.",
        tpa_treated_phrase(a, &gemms, "such kernel"), tpa_kernel_at(a, gemms.worst)->short_name,
        tpa_counted(a, blocks_of(linked, gemms.worst), "thread block"), gemms.time / gemms.time_left);
    tpa_add_treated(a, &gemms,
                    (tpa_finding){"A GEMM leaves nearly all of the GPU idle", evidence,
                                  .remedy = "Its result is small and its inner size long. Split that into a "
                                            "batched GEMM and a sum, or try another BLAS backend."});
}
