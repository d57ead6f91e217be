/* Where a step's time goes. Every moment of its period is in exactly one part. */
#ifndef TPA_ANALYSIS_BUDGET_H
#define TPA_ANALYSIS_BUDGET_H

#include "tpa/link/link.h"

typedef enum {
    TPA_BUDGET_IDEAL,
    TPA_BUDGET_ABOVE_IDEAL,
    TPA_BUDGET_UNMODELLED,
    TPA_BUDGET_RECOMPUTATION,
    TPA_BUDGET_COMMUNICATION,
    TPA_BUDGET_COPIES,
    TPA_BUDGET_DATA_LOADING,
    TPA_BUDGET_BETWEEN_STEPS,
    TPA_BUDGET_HOST,
    TPA_BUDGET_KERNEL_GAPS,
    TPA_BUDGET_PROFILER,
    TPA_BUDGET_START_UP,
    TPA_BUDGET_OTHER_WAIT,
    TPA_BUDGET_PART_COUNT,
    /* The parts before these are compute kernels, and any GPU event. */
    TPA_BUDGET_COMPUTE_END = TPA_BUDGET_COMMUNICATION,
    TPA_BUDGET_BUSY_END = TPA_BUDGET_DATA_LOADING,
} tpa_budget_part;

typedef struct {
    const char *name;   /* in step_budget */
    const char *column; /* of steps */
    const char *phrase; /* in a sentence */
} tpa_budget_label;

extern const tpa_budget_label tpa_budget_labels[TPA_BUDGET_PART_COUNT];

/* TPA_BUDGET_PART_COUNT for a name that is no part's. */
tpa_budget_part tpa_budget_part_named(const char *name);

typedef struct {
    int64_t parts[TPA_BUDGET_PART_COUNT]; /* add up to the period; on several GPUs, their mean */
    int64_t longest_gap;
    const tpa_work *after_gap; /* what ended that gap; may be NULL */
} tpa_budget;

/* Beside linked->steps: on the host, the step proper as against the time between steps. For a server that is
 * from its model's first launch to the start of its last. */
tpa_period *tpa_steps_proper(tpa_arena *arena, const tpa_linked *linked);
/* Beside linked->steps, whatever the selection. Lives in the arena. */
tpa_budget *tpa_budget_steps(tpa_arena *arena, const tpa_linked *linked);
/* Beside linked->steps: what a cold or slow step spent its extra time on, else NULL. */
const char **tpa_explain_steps(tpa_arena *arena, const tpa_linked *linked, const tpa_budget *budgets);

/* Makes rounded parts add up to the total, at the cost of the largest. */
void tpa_balance_parts(int64_t parts[TPA_BUDGET_PART_COUNT], int64_t total);

#endif
