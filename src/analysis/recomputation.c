/* The GPU time of forward work that runs again in the backward pass. */
#include "tpa/analysis/analysis.h"

static const tpa_column summary_columns[] = {
    {"recompute_us", TPA_TIME, TPA_SUM, 0,
     "GPU time of forward work that runs again in the backward pass; empty without a backward pass"},
};

static void run(tpa_job *job)
{
    int64_t time = 0;
    TPA_EACH (site, job->linked->selected.sites)
        time += site->key.recomputed ? site->time : 0;
    if (job->linked->backward_windows.count && job->linked->work.count)
        tpa_put(tpa_summary(job->report), "recompute_us", time);
}

const tpa_analysis tpa_recomputation_analysis = {run, TPA_SUMMARY(summary_columns)};
