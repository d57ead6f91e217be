/* What a scenario does to a rank's contracted graph. It points into no trace, and a report holds it, so saved
 * ranks are simulated like their traces. */
#ifndef TPA_SIMULATE_VARIANT_H
#define TPA_SIMULATE_VARIANT_H

#include "tpa/schedule/contracted_rank.h"
#include "tpa/schedule/scenario.h"

/* What some GPU events save, and what the slowed ones among them lose. */
typedef struct {
    int64_t gain, loss;
} tpa_plain_saving;

typedef struct {
    tpa_plain_saving plain;
    int64_t host_pace;
} tpa_step_variant;

typedef struct {
    bool changes_host, slows_host;
    tpa_plain_saving phases[TPA_PHASE_COUNT]; /* of the selection */
} tpa_recording_variant;

/* Another link or size changes a call's transfer and not its waiting, which a rank by itself can only guess.
 */
typedef struct {
    float waiting; /* that guess, as a share of the call; 0 leaves `transfers` as it is */
    float factor;  /* of the transfer */
} tpa_link_change;

static inline double tpa_factor_with_waiting(double factor, double waiting)
{
    return waiting + (1 - waiting) * factor;
}

/* The arrays stand beside the vectors of some tpa_rank_graphs. */
typedef struct {
    double *edges;          /* how much shorter each is */
    double *transfers;      /* by call: the share of all its time that is saved */
    tpa_link_change *links; /* by call: what went into that; NULL but in a prediction */
    tpa_step_variant *steps;
    tpa_recording_variant *recordings;
} tpa_variant;

extern const tpa_schema tpa_rank_scenarios_schema;

/* The two live in the arena. This one changes nothing. */
tpa_variant tpa_blank_variant(tpa_arena *arena, const tpa_rank_graphs *graphs);
tpa_variant tpa_variant_of(tpa_arena *arena, const tpa_contracted_rank *rank, const tpa_scenario *scenario);

void tpa_save_variant(tpa_report *report, const tpa_contracted_rank *rank, const char *name,
                      const tpa_variant *variant);
/* All that the report holds under that name. The other recordings do not change, nor does a damaged one,
 * which gets a warning. */
tpa_variant tpa_load_variant(tpa_arena *arena, tpa_report *report, const tpa_rank_graphs *graphs,
                             const char *name);

#endif
