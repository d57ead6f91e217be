#include "part_floors.h"

#include <math.h>

/* Below these shares of the GEMMs' time and of all but communication's, a sum of floors is far too low. */
static const double least_share_of_gemms = 0.8, least_share_of_all = 0.5;

bool tpa_is_avoidable(const tpa_linked *linked, tpa_part part)
{
    return linked->tree.first_cost && (part == TPA_PART_ELEMENTWISE || part == TPA_PART_QUANTIZATION);
}

double tpa_least_time(const tpa_linked *linked, const tpa_site_key *site, double flop, double bytes)
{
    if (!site->cost || tpa_is_avoidable(linked, site->part))
        return 0;
    tpa_floor floor = tpa_floor_of(linked, site, flop, bytes);
    return fmax(fmax(floor.ideal, floor.least_memory), 0);
}

void tpa_add_coverage(tpa_coverage *coverage, const tpa_linked *linked, const tpa_site_key *site,
                      int64_t time)
{
    tpa_family family = linked->kernels.items[site->kernel].family;
    if (family == TPA_FAMILY_COMMUNICATION)
        return;
    int64_t with_floor = site->cost && linked->devices.items[site->device].gpu ? time : 0;
    coverage->all += time;
    coverage->modelled += with_floor;
    if (family == TPA_FAMILY_GEMM || family == TPA_FAMILY_CONV || site->part == TPA_PART_EXPERTS) {
        coverage->gemms += time;
        coverage->modelled_gemms += with_floor;
    }
}

bool tpa_is_covered(const tpa_coverage *coverage, const tpa_linked *linked)
{
    /* With a config, notes say what has no floor. */
    bool covers_all =
        linked->tree.first_cost || (double)coverage->modelled >= least_share_of_all * (double)coverage->all;
    return coverage->modelled && covers_all && !linked->tree.mismatch &&
           (double)coverage->modelled_gemms >= least_share_of_gemms * (double)coverage->gemms;
}

bool tpa_has_floors(const tpa_linked *linked)
{
    tpa_coverage coverage = {0};
    TPA_EACH (site, linked->selected.sites)
        tpa_add_coverage(&coverage, linked, &site->key, site->time);
    return tpa_is_covered(&coverage, linked);
}
