/* The parts of a projection. */
#ifndef TPA_PROJECT_PROJECTOR_H
#define TPA_PROJECT_PROJECTOR_H

#include "tpa/base/sort.h"
#include "tpa/link/timing.h"
#include "tpa/project/project.h"
#include "tpa/schedule/schedule.h"

#include <math.h>

typedef struct {
    const tpa_linked *linked;
    const tpa_schedule *schedule;
    tpa_report *report;
    tpa_arena *arena;
    double *factors; /* by work; also outside the chosen steps */
} tpa_projector;

/* What some kernels save, and what the slowed ones among them lose. A projection stays between the two. */
typedef struct {
    int64_t gain, loss;
} tpa_savings;

static inline void tpa_add_saving(tpa_savings *savings, const tpa_projector *p, const tpa_work *work)
{
    int64_t time = tpa_exclusive_time(p->linked, work);
    int64_t saving = time - llround((double)time / p->factors[work - p->linked->work.items]);
    savings->gain += tpa_max(saving, 0);
    savings->loss += tpa_max(-saving, 0);
}

static inline int64_t tpa_within_savings(int64_t saving, tpa_savings savings)
{
    return tpa_max(-savings.loss, tpa_min(saving, savings.gain));
}

/* When a replay has the work end, on the trace's clock. */
static inline int64_t tpa_replayed_end(const tpa_projector *p, const int64_t *times, const tpa_work *work)
{
    return p->schedule->graph.nodes.items[0].time +
           times[p->schedule->work_start[work - p->linked->work.items] + 1];
}

static inline void tpa_put_projection(tpa_row row, int64_t baseline, int64_t saving, tpa_savings plain)
{
    tpa_put(row, "baseline_us", baseline);
    tpa_put(row, "projected_us", baseline - saving);
    tpa_put(row, "saving_us", saving);
    tpa_put(row, "plain_saving_us", plain.gain - plain.loss);
}

#define TPA_PROJECTION_COLUMNS(what) \
    {"baseline_us", TPA_TIME, TPA_SUM, TPA_BRIEF, what ", as recorded"}, \
        {"projected_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The same, replayed with the speedups"}, \
        {"saving_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Baseline minus projected"}, \
        {"plain_saving_us", TPA_TIME, TPA_SUM, TPA_BRIEF, \
         "The plain sum of the GPU time saved, whether or not it was critical"}, \
    { \
        "speedup", TPA_REAL, TPA_RATIO, TPA_BRIEF, "Baseline over projected", "baseline_us", "projected_us" \
    }

extern const tpa_schema tpa_projected_phases_schema, tpa_projected_steps_schema;

/* Adds the phases, and the elapsed time in the summary. */
void tpa_project_elapsed(const tpa_projector *p);
/* Adds the steps and the step time, with its headlines; with `output_tokens` above 0, the latencies too. */
void tpa_project_steps(const tpa_projector *p, int64_t output_tokens);

#endif
