/* Replaying the joined run with other durations, and what is concluded from it. */
#ifndef TPA_SIMULATE_JOINED_REPLAY_H
#define TPA_SIMULATE_JOINED_REPLAY_H

#include "tpa/simulate/joined.h"

/* The share of a rank's work that is saved in the measured steps. */
typedef struct {
    double shares[TPA_PHASE_COUNT][TPA_WORK_SIDES];
} tpa_rank_savings;

/* NULL changes nothing. */
typedef struct {
    const tpa_rank_savings *ranks; /* by rank */
    const float *transfers;        /* by call: the share that is saved, in place of its own saved_share */
} tpa_what_if;

/* The caller releases both. */
typedef struct {
    double *shifts;       /* by node: how much later it comes; negative for earlier */
    double *step_savings; /* by step: how much shorter its period is */
} tpa_run_replay;

/* The run must have an order. */
tpa_run_replay tpa_replay_run(const tpa_joined_run *run, tpa_what_if change);

static inline double tpa_replayed_length(tpa_between between, const double *shifts)
{
    return (double)between.length + shifts[between.end] - shifts[between.begin];
}

/* Whether findings count this step (plus one, or 0) of the recording: the warm ones, or all where none is. */
bool tpa_is_step_measured(const tpa_joined_run *run, const tpa_rank_recording *recording, uint32_t step);
/* The mean over ranks of what those take, as recorded. */
double tpa_measured_time(const tpa_joined_run *run);
/* How much of that the change saves. */
double tpa_replay_saving(const tpa_joined_run *run, tpa_what_if change);

#endif
