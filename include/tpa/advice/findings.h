/* Findings: the few things most worth fixing. Each is a scenario, and the simulator prices it. */
#ifndef TPA_ADVICE_FINDINGS_H
#define TPA_ADVICE_FINDINGS_H

#include "tpa/base/error.h"
#include "tpa/table/report.h"

/* The remedies of all listed findings together, as --fix names them. */
#define TPA_ALL_FIXES "all"

/* Fails unless --fix can take the kind; the message lists those that it can. */
bool tpa_check_fix(const char *kind, tpa_error *error);
/* An earlier release saved its findings but no scenarios. They are kept, with the savings that they had. */
void tpa_keep_stored_findings(tpa_report *report);

/* The kind, in rank_findings, of the note that a slice lacks GPU events. */
#define TPA_THINNED_SLICE "thinned_slice"
bool tpa_is_of_thinned_slice(const tpa_report *report);

#endif
