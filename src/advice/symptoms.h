/* For findings that know their kernels by name, and so need no shapes. The names are the name traits' rules
 * for `symptom`. */
#ifndef TPA_ADVICE_SYMPTOMS_H
#define TPA_ADVICE_SYMPTOMS_H

#include "finders.h"

/* Beside the linked kernels: whether each has that label. NULL when none does. */
const bool *tpa_kernels_with(const tpa_advisor *a, const char *label);
/* It runs patterns: call it per name, not per event. */
bool tpa_has_symptom(const tpa_advisor *a, tpa_subject subject, uint32_t name, const char *label);
/* The selected time of those kernels, which may be NULL. */
double tpa_time_of_kernels(const tpa_advisor *a, const bool *kernels);

/* A scenario, and the measured events that it changes. */
typedef struct {
    tpa_scenario fix;
    double time, count;
    double time_left;      /* of those events, in the scenario */
    const tpa_site *worst; /* with most of that time; NULL when there is none */
    double *site_times;
} tpa_treatment;

tpa_treatment tpa_new_treatment(const tpa_advisor *a);
/* Leaves the event that share of its time, unless it is not selected or a listed remedy has changed it. */
void tpa_treat(const tpa_advisor *a, tpa_treatment *treatment, const tpa_work *work, double kept);
/* The same for all events, by a share beside each site. */
tpa_treatment tpa_treat_sites(const tpa_advisor *a, const double *kept);
/* Gathers the time of an op call, or where the trace has none of the event's launch, in any order.
 * Returns that time. */
double tpa_add_call_time(const tpa_advisor *a, tpa_cover *by_track, const tpa_work *work, uint32_t op);
/* Takes the times that tpa_add_call_time has gathered out of the scenario. */
void tpa_remove_calls(const tpa_advisor *a, tpa_scenario *fix, tpa_cover *by_track);
/* "120 kernels take 3.1 ms, 40% of the warm steps' time". */
const char *tpa_treated_phrase(const tpa_advisor *a, const tpa_treatment *treatment, const char *noun);
/* Lists a finding whose place and evidence table are those of the worst site. */
void tpa_add_treated(tpa_advisor *a, const tpa_treatment *treatment, tpa_finding finding);

static inline const tpa_kernel *tpa_kernel_at(const tpa_advisor *a, const tpa_site *site)
{
    return &a->rank->linked->kernels.items[site->key.kernel];
}

#endif
