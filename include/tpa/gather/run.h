/* Every analysis on each rank, and then what needs all the ranks. */
#ifndef TPA_GATHER_RUN_H
#define TPA_GATHER_RUN_H

#include "tpa/analysis/analysis.h"

/* The columns that the analyses add to the summary. Lives as long as the program. */
const tpa_schema *tpa_summary_schema(void);
/* Every table of `tpa analyze`, in the report's order. */
tpa_schemas tpa_analysis_schemas(tpa_arena *arena);

/* One rank's tables. NULL on failure. */
tpa_report *tpa_analyze_rank(const tpa_linked *linked, tpa_origin origin, const tpa_analysis_options *options,
                             tpa_error *error);
/* Folds `part` into the run, which starts as NULL, and frees it. Returns the run. */
tpa_report *tpa_reduce(tpa_report *run, tpa_report *part);
/* Gives a report of one rank another number. */
void tpa_renumber_rank(tpa_report *report, int64_t rank);
/* Adds what needs every rank: collectives, findings, headlines and notes. */
void tpa_conclude(tpa_report *run, const tpa_analysis_options *options);

/* Reads a saved report, and gives one of an earlier release what later code expects. NULL on failure. */
tpa_report *tpa_load_report(const char *path, tpa_error *error);

/* Whether the report is of snapshots or Flight Recorder dumps alone. */
bool tpa_is_of_dumps(const tpa_report *report);

#endif
