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

#endif
