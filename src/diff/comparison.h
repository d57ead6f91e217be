/* The parts of tpa compare. */
#ifndef TPA_DIFF_COMPARISON_H
#define TPA_DIFF_COMPARISON_H

#include "tpa/base/pool.h"
#include "tpa/diff/compare.h"

typedef struct {
    const char *label, *path;
    const char *remark; /* why it is damaged or unlike the others */
    bool is_read, is_damaged, is_unlike;
    bool has_steps;
    int64_t rank;    /* where it is one rank of a larger job; else -1 */
    uint64_t job;    /* a hash of that job's size and GPU */
    uint32_t series; /* of its main kind of step */
    double time;     /* its point there */
} tpa_compared_run;

typedef struct {
    uint32_t run;
    double time;
} tpa_point;

/* One figure of the runs that are alike: the same kind of step, GPUs, filters and rules. */
typedef struct {
    const char *measure; /* "step time", or what stands in for it */
    const char *kind;    /* may be NULL */
    const char *setting; /* the GPUs, filters and rules, in words */
    size_t main_count;   /* the runs whose main kind it is */
    TPA_VEC(tpa_point) points;
} tpa_series;

enum { TPA_BUDGET_MATRIX, TPA_PARTS_MATRIX, TPA_CATEGORIES_MATRIX, TPA_KERNELS_MATRIX, TPA_RUN_MATRIX_COUNT };

struct tpa_comparison {
    const tpa_compare_options *options;
    tpa_report *report;
    tpa_arena *arena;
    TPA_VEC(tpa_compared_run) runs;
    tpa_pool *series_names;
    TPA_VEC(tpa_series) series;
    tpa_table *matrices[TPA_RUN_MATRIX_COUNT]; /* the report's */
};

/* Whether each run is another rank, as when a job's folder is given for a folder of runs. */
bool tpa_are_ranks_of_one_job(const tpa_comparison *c);

/* compare_runs.c */
extern const tpa_schema tpa_runs_schema, tpa_run_kinds_schema;
/* Adds the rows and the points of the last of c->runs. `report` is NULL for one that could not be read. */
void tpa_add_run(tpa_comparison *c, const tpa_report *report);
tpa_row tpa_row_of_run(const tpa_comparison *c, size_t run);

/* compare_matrices.c */
extern const tpa_schema tpa_matrix_schemas[TPA_RUN_MATRIX_COUNT];
void tpa_begin_matrices(tpa_comparison *c);
void tpa_add_to_matrices(tpa_comparison *c, size_t run, const tpa_report *report);
/* After the changes, whose runs the text shows where it has no room for all. */
void tpa_finish_matrices(tpa_comparison *c);

/* compare_history.c */
extern const tpa_schema tpa_changes_schema;
/* Adds the changes, and what is to be said of the series `usual`. */
void tpa_tell_history(tpa_comparison *c, const tpa_series *usual);
/* Puts the verdict on the last run. */
void tpa_judge_last_run(tpa_comparison *c, const tpa_series *usual);

#endif
