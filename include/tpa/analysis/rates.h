/* Estimated FLOPs and bytes, summed and set against the peaks. */
#ifndef TPA_ANALYSIS_RATES_H
#define TPA_ANALYSIS_RATES_H

#include "tpa/link/link.h"
#include "tpa/table/table.h"

/* The sums behind TPA_RATE_COLUMNS. All zeroes is empty. */
typedef struct {
    bool has_flop, has_bytes;
    double flop, bytes, compute_floor, memory_floor, ideal;
    int64_t modelled_time;
    bool compute_unknown, memory_unknown; /* a peak was missing for some of the work */
    bool ideal_unknown;
} tpa_rates;

tpa_rates tpa_rates_of(const tpa_linked *linked, const tpa_site_key *site, double flop, double bytes,
                       int64_t time);
void tpa_rates_add(tpa_rates *sum, const tpa_rates *part);
/* Integer and other nominal FLOPs have no peak, and add nothing beside those that have one. */
static inline bool tpa_has_compute_floor(const tpa_rates *rates)
{
    return rates->has_flop && !rates->compute_unknown && (rates->compute_floor > 0 || rates->flop == 0);
}

void tpa_put_rates(tpa_row row, const tpa_rates *rates);

/* A share is of the time whose peak is known, so that a rank on an unlisted GPU does not dilute it. */
/* clang-format off */
#define TPA_RATE_COLUMNS(flags) \
    {"tflop_per_s", TPA_REAL, TPA_RATIO, (flags) | TPA_COMPARED, "Estimated FLOPs over the modelled time", \
     "flop", "modelled_time_us", 1e-3}, \
    {"gb_per_s", TPA_REAL, TPA_RATIO, (flags) | TPA_COMPARED, "Estimated bytes over the modelled time", \
     "bytes", "modelled_time_us"}, \
    {"compute_pct", TPA_PERCENT, TPA_RATIO, (flags) | TPA_COMPARED, \
     "Share of the datasheet's peak FLOP rate; above 100, fewer FLOPs ran than were counted", \
     "compute_floor_us", "compute_rated_us"}, \
    {"bandwidth_pct", TPA_PERCENT, TPA_RATIO, (flags) | TPA_COMPARED, \
     "Share of the datasheet's memory bandwidth; cache hits can pass 100", \
     "memory_floor_us", "memory_rated_us"}, \
    {"flop", TPA_FLOP, TPA_SUM, 0, "Estimated floating-point operations"}, \
    {"bytes", TPA_BYTES, TPA_SUM, 0, "Estimated bytes read and written"}, \
    {"modelled_time_us", TPA_TIME, TPA_SUM, 0, "The GPU time that has an estimate"}, \
    {"compute_floor_us", TPA_TIME, TPA_SUM, 0, "What the FLOPs would take at the peak rate"}, \
    {"memory_floor_us", TPA_TIME, TPA_SUM, 0, "What the bytes would take at the peak bandwidth"}, \
    {"compute_rated_us", TPA_TIME, TPA_SUM, 0, "The modelled time on GPUs whose peak rate is known"}, \
    {"memory_rated_us", TPA_TIME, TPA_SUM, 0, "The modelled time on GPUs whose bandwidth is known"}
/* clang-format on */

#endif
