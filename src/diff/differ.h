/* The parts of a diff. Tables are compared by their schemas, so a new analysis needs nothing here. */
#ifndef TPA_DIFF_DIFFER_H
#define TPA_DIFF_DIFFER_H

#include "tpa/base/sort.h"
#include "tpa/table/report.h"

typedef struct {
    const tpa_report *report;
    const char *label;
    const char *name;   /* in sentences */
    double divisor;     /* its steps under --per-step, else 1 */
    bool is_misordered; /* its recorder put the times of a graph replay on the wrong kernels */
} tpa_side;

typedef struct {
    tpa_report *report;
    tpa_arena *arena; /* scratch */
    tpa_side sides[2];
    tpa_pool *told; /* canonical names that are no cause by themselves: replaced, or with unreliable times */
    tpa_pool *kernel_names;  /* canonical, of both sides */
    tpa_strings short_names; /* beside those, from id 1; no two are equal */
    /* For sides that different versions of tpa analysed. */
    bool is_one_recording; /* both sides are then the newer one's report */
    const tpa_side *older; /* otherwise */
    bool are_steps_unlike; /* the versions cut the steps differently */
    tpa_report *blank;     /* owned; stands for an older report of which no figure can be compared */
} tpa_differ;

/* Sets those four, before anything else reads the sides. */
void tpa_reconcile_versions(tpa_differ *d);
/* Removes the diffed tables whose changes may be tpa's own. */
void tpa_drop_unlike_tables(const tpa_differ *d, tpa_schemas schemas);

/* "a_" or "b_" before the key. */
const char *tpa_side_key(tpa_arena *arena, int side, const char *key);
/* A name without the counter that Triton or the profiler appended. */
const char *tpa_canonical_name(tpa_arena *arena, const char *name);

/* Fills kernel_names and short_names. */
void tpa_name_kernels(tpa_differ *d);
/* NULL for NULL. */
const char *tpa_short_name_in_diff(const tpa_differ *d, const char *name);

tpa_schema *tpa_diff_schema_of(tpa_arena *arena, const tpa_schema *schema);
/* Adds the diff of a TPA_DIFFED table. False when only one side can have it. */
bool tpa_diff_table(tpa_differ *d, const tpa_schema *schema);

extern const tpa_schema tpa_replacements_schema, tpa_causes_schema, tpa_advice_schema,
    tpa_aligned_detail_schema;

extern const tpa_schema tpa_memory_diff_schema, tpa_owners_diff_schema;
/* Where both sides have memory snapshots. Fails for a side that has only dumps, and nothing to compare them
 * with. */
bool tpa_diff_snapshots(const tpa_differ *d, tpa_error *error);

void tpa_find_replacements(tpa_differ *d);
/* False when a side has no detail of the type. */
bool tpa_align_details(tpa_differ *d, const char *type);
void tpa_write_diff_headlines(const tpa_differ *d);
/* Adds the causes and the advice. */
void tpa_explain_diff(tpa_differ *d);

/* Whether two means differ by less than twice their standard error; NAN when that is unknown. */
double tpa_is_within_noise(double delta, const double deviations[2], const double counts[2]);

/* Each step's GPU time over all ranks. */
tpa_moments tpa_step_gpu_times(tpa_arena *arena, const tpa_report *report);
/* The period of each step that counts towards the step time, on the mean rank. */
tpa_moments tpa_step_periods(tpa_arena *arena, const tpa_report *report);
/* Fills the noise columns of a row of kernels or categories. */
void tpa_put_noise(const tpa_differ *d, tpa_row row);

/* Whether both sides have a step time. */
static inline bool tpa_diffs_steps(const tpa_differ *d)
{
    return tpa_known_by_key(tpa_summary(d->report), "step_delta_us");
}

#define TPA_DELTA_COLUMNS \
    {"a_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "GPU time in A"}, \
        {"b_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "GPU time in B"}, \
    { \
        "delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_SIGNED | TPA_BAR, "B minus A" \
    }

#endif
