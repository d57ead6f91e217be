/* How far an analysis can be trusted. */
#ifndef TPA_ADVICE_CHECK_H
#define TPA_ADVICE_CHECK_H

#include "tpa/table/report.h"

/* NULL when the report does not say enough. */
tpa_report *tpa_check(const tpa_report *analysis, tpa_error *error);
extern const tpa_schema *const tpa_check_schemas[];

#endif
