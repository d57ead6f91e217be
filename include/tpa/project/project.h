/* What faster kernels would do to a run. */
#ifndef TPA_PROJECT_PROJECT_H
#define TPA_PROJECT_PROJECT_H

#include "tpa/analysis/analysis.h"
#include "tpa/link/search.h"

typedef struct {
    const char *text;
    tpa_match_kind kind;
    tpa_regex *pattern;
    double factor;
    bool is_rank; /* it speeds up all work of these ranks, and has no pattern */
    int64_t first_rank, last_rank;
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

#endif
