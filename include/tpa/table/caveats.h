/* A report's warnings and filters as tables, for the formats that hold nothing but tables. */
#ifndef TPA_TABLE_CAVEATS_H
#define TPA_TABLE_CAVEATS_H

#include "tpa/table/report.h"

extern const tpa_schema tpa_warnings_schema, tpa_selection_schema;

/* The caller frees it. NULL unless `name` is that of one of the two schemas. */
tpa_table *tpa_caveat_table(const tpa_report *report, const char *name);

#endif
