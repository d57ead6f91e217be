/* What an analysis is, and what it is given. src/gather/catalogue.c lists them all. */
#ifndef TPA_ANALYSIS_ANALYSIS_H
#define TPA_ANALYSIS_ANALYSIS_H

#include "tpa/analysis/budget.h"
#include "tpa/base/threads.h"
#include "tpa/link/link.h"
#include "tpa/link/origin.h"
#include "tpa/simulate/simulator.h"
#include "tpa/table/report.h"

typedef struct {
    tpa_threads *threads;
    tpa_strings tables;            /* named by the user: these are built even when they are on request */
    tpa_strings detail_types;      /* --detail-module */
    int64_t module_index;          /* -1 for the median call */
    size_t most_details;           /* 0 for all */
    bool details_are_optional;     /* a type that is missing is no error */
    size_t page_inputs;            /* input files of a run whose page will be written; 0 for no page */
    bool only_named_tables;        /* nothing else will be read, so analyses that stand alone need not run */
    tpa_strings fixes;             /* --fix */
    bool sets_precision;           /* --to-dtype is given */
    struct tpa_question *question; /* of tpa project, which then is all that is wanted; else NULL */
} tpa_analysis_options;

/* What several analyses of one wave need, and the first of them makes. */
typedef struct {
    pthread_mutex_t lock;
    const void *made;
} tpa_shared_result;

/* What a rank's analyses leave for those that need them. Each field is written by one. */
typedef struct {
    const tpa_report *report;     /* the finished tables of what the reader needs; no others are sure */
    const tpa_schedule *schedule; /* by the critical path, like the next; NULL without GPU events */
    const tpa_contracted_rank *contracted;
    const tpa_budget *budgets;          /* by the steps, beside the linked ones; may be NULL */
    const struct tpa_pauses *pauses;    /* by the gaps */
    const struct tpa_op_shapes *shapes; /* by the roofline */
    const struct tpa_scenario *fixes;   /* by the findings: the remedies that the options ask for */
    tpa_shared_result memory, module_sums, compiled_code;
} tpa_rank_results;

/* The same for a run's conclusions. */
typedef struct {
    tpa_report *report;
    tpa_arena *arena;
    const tpa_analysis_options *options;
    tpa_joined_run *joined; /* by across_ranks, like the next; NULL when the ranks cannot be simulated */
    const tpa_rank_savings *stragglers; /* what makes them like their peers; may be NULL */
    tpa_run_scenario fixes; /* by the findings: the run's part of the remedies that the options ask for */
} tpa_run_results;

/* Jobs run side by side, each with a report and an arena of its own. */
typedef struct {
    const tpa_linked *linked;
    const tpa_analysis_options *options;
    tpa_origin origin;
    tpa_report *report;
    tpa_arena *arena;
    tpa_rank_results *results;
    tpa_arena *results_arena; /* lasts until the rank is done */
    bool failed;
    tpa_error error;
} tpa_job;

typedef struct tpa_analysis {
    void (*run)(tpa_job *job);              /* per rank; may be NULL */
    const tpa_schema *tables[8];            /* ends with NULL */
    void (*conclude)(tpa_run_results *run); /* once, on the merged tables; may be NULL */
    bool is_slow;                           /* started first */
    const tpa_column *summary;              /* what it adds to the summary */
    size_t summary_count;
    /* It adds no summary value, note or warning, so it can be left out when other tables are asked for. */
    bool stands_alone;
} tpa_analysis;

#define TPA_SUMMARY(array) .summary = (array), .summary_count = TPA_COUNT(array)

/* A draft in the job's table of that schema, with the rank filled in where there is one. */
tpa_row tpa_job_row(tpa_job *job, const tpa_schema *schema);
/* Calls `make` unless another job has. The result lasts until the rank is done. */
const void *tpa_made_once(tpa_job *job, tpa_shared_result *shared,
                          const void *(*make)(tpa_arena *, const tpa_linked *));
bool tpa_job_wants(const tpa_job *job, const tpa_schema *schema);

#endif
