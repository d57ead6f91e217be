/* GPU time by phase. */
#include "tpa/analysis/columns.h"

static const tpa_column phase_columns[] = {
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "prefill, decode or mixed; forward, backward or optimizer"},
    TPA_COUNT_COLUMN("GPU events"),
    TPA_TIME_COLUMN,
    TPA_SHARE_COLUMN,
    TPA_STEP_COLUMN("time_us", TPA_TIME),
};

static const tpa_schema phases = {"phases",
                                  "Phases",
                                  "GPU time by the phase in which it was launched",
                                  TPA_COLUMNS(phase_columns),
                                  TPA_ADDS_UP | TPA_DIFFED | TPA_NEEDS_COMPANY | TPA_BUDGET,
                                  .brief_rows = 7};

static void add_phases(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    if (!linked->is_training && linked->serving_steps.count == 1)
        return;
    TPA_EACH (site, linked->selected.sites) {
        tpa_row row = tpa_job_row(job, &phases);
        tpa_put_text(row, "phase", site->key.phase ? tpa_phase_name(site->key.phase) : "(no phase)");
        tpa_put(row, "count", site->count);
        tpa_put(row, "time_us", site->time);
        tpa_put_per_step(row, linked, "step_time_us", (double)site->main_time);
        tpa_row_commit(row);
    }
}

const tpa_analysis tpa_phases_analysis = {add_phases, {&phases}};
