/* The one simulator: what a run, of one rank or many, takes with other durations. */
#ifndef TPA_SIMULATE_SIMULATOR_H
#define TPA_SIMULATE_SIMULATOR_H

#include "tpa/simulate/joined.h"
#include "tpa/simulate/variant.h"

/* The share of a rank's work that is saved in the measured steps. */
typedef struct {
    double shares[TPA_PHASE_COUNT][TPA_WORK_SIDES];
} tpa_rank_savings;

/* In the order of what they gain. */
typedef enum {
    TPA_MEET_AS_RECORDED,
    TPA_MEET_ONCE_A_STEP, /* no collective waits, and the slowest rank sets the step */
    TPA_MEET_ON_TIME,     /* no collective waits, as the ranks share their work evenly */
} tpa_meetings;

/* A scenario for a whole run: the ranks' own, and what only the run can know. All zeroes changes nothing. */
typedef struct {
    const tpa_variant *variant;
    const tpa_rank_savings *ranks; /* by rank */
    const float *transfers;        /* by call: the share that is saved of what the variant leaves */
    tpa_meetings meetings;
} tpa_run_scenario;

typedef struct {
    double baseline, saving;
    double plain; /* what the GPU events themselves save */
} tpa_simulated_time;

typedef struct {
    tpa_simulated_time *steps;                  /* the periods, beside the run's steps */
    tpa_simulated_time phases[TPA_PHASE_COUNT]; /* add up to `elapsed` */
    tpa_simulated_time elapsed;                 /* the slowest rank's, which may be another rank afterwards */
    /* What findings are measured on: a mean rank's warm steps, or without any, `elapsed`. */
    tpa_simulated_time measured;
} tpa_outcome;

/* The run must have an order. `steps` lives in the arena. */
tpa_outcome tpa_simulate(tpa_arena *arena, const tpa_joined_run *run, tpa_run_scenario scenario);
/* Only its `measured`. */
tpa_simulated_time tpa_price(const tpa_joined_run *run, tpa_run_scenario scenario);

/* Whether findings count this step (plus one, or 0) of the recording: the warm ones, or all where none is. */
bool tpa_is_step_measured(const tpa_joined_run *run, const tpa_rank_recording *recording, uint32_t step);

#endif
