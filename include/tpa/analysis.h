/* Linked traces in, tables out; and tables in, tables out. */
#ifndef TPA_ANALYSIS_H
#define TPA_ANALYSIS_H

#include "tpa/link.h"
#include "tpa/report.h"
#include "tpa/rewrite.h"

typedef struct {
    int threads;
    tpa_strings tables;        /* named by the user: these are built even when they are on request */
    tpa_strings detail_types;  /* --detail-module */
    int64_t module_index;      /* -1 for the median call */
    size_t most_details;       /* 0 for all */
    bool details_are_optional; /* a type that is missing is no error */
} tpa_analysis_options;

extern const tpa_schema tpa_summary_schema;
/* Every table of `tpa analyze`, in the report's order. */
tpa_schemas tpa_analysis_schemas(tpa_arena *arena);

/* Where a rank's report came from. */
typedef struct {
    const char *file;
    int64_t rank;
    bool rank_is_known; /* else it is only the input's position */
    bool owns_damage;   /* the first rank of a file reports the file's damage */
} tpa_origin;

/* One rank's tables. NULL on failure. */
tpa_report *tpa_analyze_rank(const tpa_linked *linked, tpa_origin origin, const tpa_analysis_options *options,
                             tpa_error *error);
/* Adds the warnings about one rank's trace. */
void tpa_warn_of_trace(tpa_report *report, const tpa_linked *linked, tpa_origin origin);
/* Adds a warning for each kind of damage in a file. */
void tpa_warn_of_damage(tpa_report *report, const char *file, const tpa_damage *damage);

/* Folds `part` into the run, which starts as NULL, and frees it. Returns the run. */
tpa_report *tpa_reduce(tpa_report *run, tpa_report *part);
/* Gives a report of one rank another number. */
void tpa_renumber_rank(tpa_report *report, int64_t rank);
/* Adds what needs every rank: collectives, findings, headlines and notes. */
void tpa_conclude(tpa_report *run);

typedef struct {
    const char *labels[2];
    bool per_step;
    tpa_strings detail_types;
} tpa_diff_options;

/* B minus A. NULL on failure. */
tpa_report *tpa_diff(const tpa_report *a, const tpa_report *b, const tpa_diff_options *options,
                     tpa_error *error);
/* Every table of `tpa diff`, its summary first. */
tpa_schemas tpa_diff_schemas(tpa_arena *arena);

typedef struct {
    const char *text;
    tpa_match_kind kind;
    tpa_regex *pattern;
    double factor;
} tpa_speedup;

typedef struct {
    TPA_VEC(tpa_speedup) speedups;
    int64_t output_tokens; /* 0 when not given */
} tpa_projection_options;

/* NULL when a speedup matches nothing. */
tpa_report *tpa_project(const tpa_linked *linked, tpa_origin origin, const tpa_projection_options *options,
                        tpa_error *error);
/* Its summary first, like tpa_check_schemas. */
extern const tpa_schema *const tpa_project_schemas[];

/* Adds the edits of tpa augment. They mark the critical path, and add counters, where they renew those. */
void tpa_annotate(const tpa_linked *linked, bool with_graph_flows, tpa_edits *edits);

/* How far the analysis can be trusted. NULL when the report does not say enough. */
tpa_report *tpa_check(const tpa_report *analysis, tpa_error *error);
extern const tpa_schema *const tpa_check_schemas[];

#endif
