/* A slice records the filters that made it, so that its report is never taken for the whole trace's. */
#ifndef TPA_GATHER_SLICE_FILTERS_H
#define TPA_GATHER_SLICE_FILTERS_H

#include "tpa/table/report.h"

/* The report's filters as options: "--step 3 --phase decode". */
const char *tpa_spell_filters(tpa_arena *arena, const tpa_report *report);
/* Adds the filters so spelt, which may be NULL, to those of the report. Its own come first. */
void tpa_record_slice(tpa_report *report, const char *filters);

#endif
