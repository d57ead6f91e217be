/* What the parts and the step's floor agree on. */
#ifndef TPA_ANALYSIS_PART_FLOORS_H
#define TPA_ANALYSIS_PART_FLOORS_H

#include "tpa/link/link.h"

/* The model that a config describes needs no casts, copies or fills of their own: they could be fused away.
 */
bool tpa_is_avoidable(const tpa_linked *linked, tpa_part part);

/* The work's floor in nanoseconds, or 0 without one. Where the datasheet lacks the peak rate, the bytes still
 * set a floor. */
double tpa_least_time(const tpa_linked *linked, const tpa_site_key *site, double flop, double bytes);

/* GPU time, and how much of it has a floor. All zeroes is empty. */
typedef struct {
    int64_t all, modelled, gemms, modelled_gemms;
} tpa_coverage;

void tpa_add_coverage(tpa_coverage *coverage, const tpa_linked *linked, const tpa_site_key *site,
                      int64_t time);
/* Whether enough has a floor for the sum of the floors to mean something. */
bool tpa_is_covered(const tpa_coverage *coverage, const tpa_linked *linked);
/* The same, of all that is selected. */
bool tpa_has_floors(const tpa_linked *linked);

#endif
