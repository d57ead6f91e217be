/* The parts of a projection. */
#ifndef TPA_PROJECT_PROJECTION_H
#define TPA_PROJECT_PROJECTION_H

#include "tpa/analysis/analysis.h"
#include "tpa/project/project.h"

typedef struct {
    tpa_arena *arena;
    const tpa_joined_run *run;
    tpa_outcome outcome;
    tpa_report *report;
} tpa_projection;

#define TPA_PROJECTION_COLUMNS(what) \
    {"baseline_us", TPA_TIME, TPA_SUM, TPA_BRIEF, what ", as recorded"}, \
        {"projected_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The same in the scenario"}, \
        {"saving_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Baseline minus projected"}, \
        {"plain_saving_us", TPA_TIME, TPA_SUM, TPA_BRIEF, \
         "The plain sum of the GPU time saved, whether or not it was critical"}, \
    { \
        "speedup", TPA_REAL, TPA_RATIO, TPA_BRIEF, "Baseline over projected", "baseline_us", "projected_us" \
    }

void tpa_put_projection(tpa_row row, tpa_simulated_time time);
/* "10.5 ms -> 8.1 ms (-22.9%)". */
const char *tpa_change_phrase(tpa_arena *arena, tpa_simulated_time time);

/* refusal.c */

/* Fails where waits that the schedule cannot explain would hide most of the outcome's gain. */
bool tpa_check_explained(const tpa_projection *p, tpa_error *error);

/* speedups.c */
extern const tpa_schema tpa_speedups_schema;
/* Applies them to the rank's scenario, and adds their rows to its report. */
bool tpa_apply_speedups(tpa_job *job, tpa_scenario *scenario);
/* Moves the ranks' rows into the answer. Fails when a speedup matched nothing on any rank. */
bool tpa_sum_speedups(tpa_report *run, const tpa_question *question, tpa_report *answer, tpa_error *error);

/* steps.c */
extern const tpa_schema tpa_projected_steps_schema;
/* Adds the steps and the step time, with its headlines. */
void tpa_project_steps(const tpa_projection *p);
/* Adds TTFT, ITL and the time for that many tokens. */
void tpa_project_latencies(const tpa_projection *p, int64_t tokens);

#endif
