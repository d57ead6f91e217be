/* The parts of a projection. */
#ifndef TPA_PROJECT_PROJECTION_H
#define TPA_PROJECT_PROJECTION_H

#include "tpa/analysis/analysis.h"
#include "tpa/analysis/collective_work.h"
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
         "The plain sum of the GPU time saved, critical or not; a collective's known waiting saves none"}, \
    { \
        "speedup", TPA_REAL, TPA_RATIO, TPA_BRIEF, "Baseline over projected", "baseline_us", "projected_us" \
    }

void tpa_put_projection(tpa_row row, tpa_simulated_time time);
/* "10.5 ms -> 8.1 ms (-22.9%)". */
const char *tpa_change_phrase(tpa_arena *arena, tpa_simulated_time time);

/* targets.c and target_memory.c */

/* Applies the question's target of that number, from 1, to the rank's scenario, and adds its rows to the
 * rank's report. Fills `links`, by call. Fails where the trace does not hold what that needs. */
bool tpa_apply_target(tpa_job *job, size_t number, tpa_scenario *scenario, tpa_link_change *links);

/* Fills a row of scenarios, for a served model with a config. `load` is the target's. */
void tpa_put_memory(tpa_job *job, tpa_row row, const tpa_target *target, const tpa_gpu *gpu,
                    const tpa_workload *load);
/* The same from the recorded peak, where only the GPU and the batch's factor change. */
void tpa_put_recorded_memory(tpa_job *job, tpa_row row, const tpa_target *target, const tpa_gpu *gpu);

/* predictions.c */

extern const tpa_schema tpa_scenarios_schema, tpa_assumptions_schema;

/* Adds the row of the target that the outcome is of, and its assumptions. */
tpa_row tpa_add_prediction(const tpa_projection *p, size_t number, const tpa_variant *variant);

/* The summary and headlines of a lone target, and of several. */
void tpa_state_prediction(const tpa_projection *p, tpa_row row);
void tpa_state_grid(const tpa_projection *p);

void tpa_note_assumptions(const tpa_projection *p, const tpa_question *question);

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
static inline bool tpa_is_projected_step(const tpa_rank_step *step)
{
    return !step->is_inner && step->is_selected && step->status != TPA_UNTIMED;
}

/* NAN without such a step. */
double tpa_time_to_first_token(const tpa_projection *p, bool is_projected);
double tpa_inter_token_latency(const tpa_projection *p, bool is_projected);

/* Adds TTFT, ITL and, unless `tokens` is 0, the time for that many. */
void tpa_project_latencies(const tpa_projection *p, int64_t tokens);

#endif
