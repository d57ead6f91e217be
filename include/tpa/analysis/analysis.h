/* What an analysis is, and what it is given. To add one, define a tpa_analysis in a new file: the build
 * finds it by its type. */
#ifndef TPA_ANALYSIS_ANALYSIS_H
#define TPA_ANALYSIS_ANALYSIS_H

#include "tpa/base/threads.h"
#include "tpa/link/link.h"
#include "tpa/link/origin.h"
#include "tpa/table/report.h"

typedef struct {
    tpa_threads *threads;
    tpa_strings tables;        /* named by the user: these are built even when they are on request */
    tpa_strings detail_types;  /* --detail-module */
    int64_t module_index;      /* -1 for the median call */
    size_t most_details;       /* 0 for all */
    bool details_are_optional; /* a type that is missing is no error */
    size_t page_inputs;        /* input files of a run whose page will be written; 0 for no page */
    bool only_named_tables;    /* nothing else will be read, so analyses that stand alone need not run */
} tpa_analysis_options;

/* Jobs run side by side, each with a report and an arena of its own. */
typedef struct {
    const tpa_linked *linked;
    const tpa_analysis_options *options;
    tpa_origin origin;
    tpa_report *report;
    tpa_arena *arena;
    bool failed;
    tpa_error error;
} tpa_job;

typedef struct tpa_analysis {
    int position;                /* in the report, lowest first; no two are equal */
    void (*run)(tpa_job *job);   /* per rank; may be NULL */
    const tpa_schema *tables[8]; /* ends with NULL */
    /* Once, on the merged tables; may be NULL. The highest position goes first, so that what stands at the
     * top of a report can rest on all below it. */
    void (*conclude)(tpa_report *run);
    bool is_slow;              /* started first */
    const tpa_column *summary; /* what it adds to the summary */
    size_t summary_count;
    /* Only the findings read its tables, and it adds no summary value, note or warning: it can be left out
     * when other tables are asked for. */
    bool stands_alone;
} tpa_analysis;

#define TPA_SUMMARY(array) .summary = (array), .summary_count = TPA_COUNT(array)

/* A draft in the job's table of that schema, with the rank filled in where there is one. */
tpa_row tpa_job_row(tpa_job *job, const tpa_schema *schema);
bool tpa_job_wants(const tpa_job *job, const tpa_schema *schema);

#endif
