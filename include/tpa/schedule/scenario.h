/* A scenario: new durations for one rank's GPU events, host stretches and waits. It is the simulator's input,
 * whether a finding, --speedup or another option is its source. */
#ifndef TPA_SCHEDULE_SCENARIO_H
#define TPA_SCHEDULE_SCENARIO_H

#include "tpa/schedule/schedule.h"

#include <limits.h>
#include <math.h>

typedef struct tpa_scenario {
    tpa_arena *arena;
    const tpa_schedule *schedule;
    float *kept;        /* by work: its new exclusive time over the recorded one; NULL when none changes */
    double host_kept;   /* the same for all host work */
    tpa_cover *removed; /* by leading thread: host work that takes no time; may be NULL */
    /* By thread: data loading that is not removed, and the factor by which it grows with the batch; may be
     * NULL. tpa_add_scenario does not take these along. */
    tpa_cover *loading;
    double loading_growth;
    uint8_t *unblocked; /* a bit by node: it ends a call that no longer waits for the GPU; may be NULL */
} tpa_scenario;

/* Changes nothing at first. Lives in the arena. */
tpa_scenario tpa_scenario_new(tpa_arena *arena, const tpa_schedule *schedule);
/* Multiplies the event's duration, unless a filter other than --step and --annotation leaves it out. */
void tpa_scale_work(tpa_scenario *scenario, const tpa_work *work, double factor);
/* Takes what the thread, or its autograd partner, does at those times away. */
void tpa_remove_host_time(tpa_scenario *scenario, uint32_t track, const tpa_cover *times);
/* After all removals. */
void tpa_scale_data_loading(tpa_scenario *scenario, double factor);
void tpa_unblock(tpa_scenario *scenario, const tpa_wait *wait);
/* Makes the other's changes too. */
void tpa_add_scenario(tpa_scenario *scenario, const tpa_scenario *other);

static inline double tpa_kept_share(const tpa_scenario *scenario, const tpa_work *work)
{
    return scenario->kept ? scenario->kept[work - scenario->schedule->linked->work.items] : 1;
}

/* What the event's own duration loses; negative when it grows. */
int64_t tpa_work_saving(const tpa_scenario *scenario, const tpa_work *work);

static inline int64_t tpa_scaled_time(int64_t time, double factor)
{
    return factor == 1 ? time : llround((double)time * factor);
}

static inline bool tpa_is_unblocked(const tpa_scenario *scenario, uint32_t node)
{
    return scenario->unblocked && scenario->unblocked[node / CHAR_BIT] >> node % CHAR_BIT & 1;
}

static inline bool tpa_changes_host_work(const tpa_scenario *scenario)
{
    return scenario->host_kept != 1 || scenario->removed || scenario->loading;
}

static inline bool tpa_changes_host(const tpa_scenario *scenario)
{
    return tpa_changes_host_work(scenario) || scenario->unblocked;
}

#endif
