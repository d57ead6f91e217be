/* The stages of finding and timing steps, which tpa_find_steps takes in this order. */
#ifndef TPA_STRUCTURE_STEP_STAGES_H
#define TPA_STRUCTURE_STEP_STAGES_H

#include "tpa/link/stages.h"

/* Each gives the steps of a trace that marks none, without numbers, or none. They live in `arena`. */
tpa_steps tpa_steps_of_slice(tpa_arena *arena, tpa_linked *linked);
tpa_steps tpa_steps_of_training(tpa_arena *arena, tpa_linked *linked);
tpa_steps tpa_steps_of_optimizer(tpa_arena *arena, tpa_linked *linked);
tpa_steps tpa_steps_by_tokens(tpa_arena *arena, tpa_linked *linked);
tpa_steps tpa_steps_by_repeats(tpa_arena *arena, tpa_linked *linked);

/* The steps of the program's loop, or a server's inside those. */
typedef struct {
    tpa_steps *steps;
    const tpa_windows *windows;
} tpa_step_list;

/* Gives each step its period, event count and kind. A step with a period becomes TPA_STEADY. */
void tpa_time_steps(const tpa_linked *linked, tpa_step_list list);
/* Needs the steps' event counts. */
void tpa_find_drafts(tpa_arena *scratch, tpa_step_list list);

/* A GPU's idle time in a period. The three overlap. */
typedef struct {
    int64_t in_long_gaps;
    int64_t start_up;  /* that the trace shows as such */
    int64_t first_use; /* that, and the gaps that hold some or lead up to a kernel's first run */
} tpa_stalls;

/* On the device that stalls least. Linear in the period's events. */
tpa_stalls tpa_stalls_in(const tpa_linked *linked, tpa_period period);
/* Tells the cold and the slow steps from the steady ones, and takes the period from those that were cut
 * short. */
void tpa_judge_steps(const tpa_linked *linked, tpa_step_list list);

/* A slice lacks the steps around its own, so it brings their periods and their status. */
void tpa_restore_sliced_steps(tpa_linked *linked);

static inline tpa_step tpa_inferred_step(tpa_step_source source, uint32_t track, tpa_span span)
{
    return (tpa_step){.span = span,
                      .track = track,
                      .number = -1,
                      .source = source,
                      .batch = -1,
                      .tokens = -1,
                      .cached_tokens = -1};
}

#endif
