/* Why one run differs from another. */
#ifndef TPA_DIFF_DIFF_H
#define TPA_DIFF_DIFF_H

#include "tpa/rules/datasheet.h"
#include "tpa/table/report.h"

typedef struct {
    bool is_wanted;
    double limit_pct;
    const char *metric; /* gpu, elapsed or step; NULL for the GPU time and each kind of step */
} tpa_gate;

typedef struct {
    const char *labels[2];
    bool per_step;
    tpa_strings detail_types;
    bool has_own_labels;            /* the user chose them, so sentences use them however long they are */
    tpa_gate gate;                  /* gives the summary its verdict */
    const tpa_datasheet *datasheet; /* for sides on different GPUs; may be NULL */
} tpa_diff_options;

/* B minus A. NULL on failure. */
tpa_report *tpa_diff(const tpa_report *a, const tpa_report *b, const tpa_diff_options *options,
                     tpa_error *error);
/* Every table of `tpa diff`, its summary first. */
tpa_schemas tpa_diff_schemas(tpa_arena *arena);

#endif
