/* The warm steps, which findings are measured on. A column "warm_KEY" is the part of KEY in them. */
#ifndef TPA_ANALYSIS_WARM_H
#define TPA_ANALYSIS_WARM_H

#include "tpa/analysis/analysis.h"
#include "tpa/schedule/cover.h"

#define TPA_WARM_COLUMN(key, type) \
    { \
        "warm_" key, type, TPA_SUM, 0, "The part of " key " in warm steps; empty without steps" \
    }

/* The periods of the selection's warm steps; empty without steps. */
static inline tpa_cover tpa_warm_periods(tpa_job *job)
{
    tpa_measured_steps measured = job->linked->selected.steps;
    tpa_cover warm = {0};
    TPA_EACH (period, measured.periods)
        tpa_cover_add(job->arena, &warm, period->start, period->end);
    return warm;
}

/* A count or a time, and its part in warm steps. */
typedef struct {
    int64_t all, warm;
} tpa_warm_sum;

static inline void tpa_warm_add(tpa_warm_sum *sum, int64_t amount, bool is_warm)
{
    sum->all += amount;
    if (is_warm)
        sum->warm += amount;
}

static inline void tpa_warm_merge(tpa_warm_sum *sum, tpa_warm_sum part)
{
    sum->all += part.all;
    sum->warm += part.warm;
}

static inline void tpa_put_warm_sum(tpa_row row, const tpa_cover *warm, const char *key, const char *warm_key,
                                    tpa_warm_sum sum)
{
    tpa_put(row, key, sum.all);
    if (warm->count)
        tpa_put(row, warm_key, sum.warm);
}

/* `key` is a string literal. */
#define TPA_PUT_WARM(row, warm, key, sum) tpa_put_warm_sum(row, warm, key, "warm_" key, sum)

#endif
