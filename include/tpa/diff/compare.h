/* Many runs side by side: a sweep, or a history. Whatever is said of two of them comes from tpa_diff. */
#ifndef TPA_DIFF_COMPARE_H
#define TPA_DIFF_COMPARE_H

#include "tpa/diff/diff.h"

typedef struct {
    tpa_strings paths, labels; /* of every run, in order; no two labels are equal */
    tpa_gate gate;
    void *context;
    /* A run's report once more, which stays the caller's until `release`. NULL on failure. */
    const tpa_report *(*fetch)(void *context, size_t run, tpa_error *error);
    void (*release)(void *context, size_t run);
} tpa_compare_options;

/* Keeps a few figures of each run and a cell for each of its kernels, and nothing of its report. */
typedef struct tpa_comparison tpa_comparison;

/* The options must outlive it. */
tpa_comparison *tpa_comparison_new(const tpa_compare_options *options);
/* Adds the next run: its report, or with none why it could not be read. */
void tpa_comparison_add(tpa_comparison *c, const tpa_report *report, const char *failure);
/* Frees the comparison. NULL when no run could be read. */
tpa_report *tpa_comparison_finish(tpa_comparison *c, tpa_error *error);

/* Every table of `tpa compare`, its summary first. The matrices have a further column for each run. */
extern const tpa_schema *const tpa_compare_schemas[];

#endif
