/* What a scenario would do to a run. It is the analysis that runs last: each rank saves its scenario, and the
 * run is simulated with them all. */
#ifndef TPA_PROJECT_PROJECT_H
#define TPA_PROJECT_PROJECT_H

#include "tpa/analysis/carry.h"
#include "tpa/link/search.h"
#include "tpa/table/report.h"

typedef struct {
    const char *text;
    tpa_match_kind kind;
    const char *subject; /* the pattern as it was given */
    tpa_regex *pattern;
    double factor;
    bool is_rank; /* it speeds up all work of these ranks, and has no pattern */
    int64_t first_rank, last_rank;
} tpa_speedup;

/* One combination of the --to options. */
typedef struct {
    const char *gpu; /* the name of target.gpu, or NULL */
    tpa_target target;
} tpa_asked_target;
typedef TPA_VEC(tpa_asked_target) tpa_asked_targets;

/* Each is simulated on every rank. */
enum { TPA_MOST_TARGETS = 256 };

typedef struct tpa_question {
    tpa_asked_targets targets;
    TPA_VEC(tpa_speedup) speedups;
    int64_t output_tokens; /* 0 when not given */
    /* Concluding the run sets one of these. The caller frees the answer. */
    tpa_report *answer;
    tpa_error error;
} tpa_question;

/* Its summary first, like tpa_check_schemas. */
extern const tpa_schema *const tpa_project_schemas[];

#endif
