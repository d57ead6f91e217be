/* One row per GPU event, with its whole launch chain. */
#include "tpa/analysis/event_rows.h"

static void add_row(void *table, const tpa_cell *cells)
{
    tpa_row row = tpa_row_begin(table);
    for (size_t i = 0; i < tpa_events_schema.column_count; i++)
        tpa_put_cell(row, i, cells[i]);
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    if (!tpa_job_wants(job, &tpa_events_schema))
        return;
    uint64_t columns = (UINT64_C(1) << tpa_events_schema.column_count) - 1;
    tpa_list_gpu_events(job->linked, job->origin.rank, (tpa_last_ids){0},
                        (tpa_row_sink){columns, add_row, tpa_report_table(job->report, &tpa_events_schema)});
}

const tpa_analysis tpa_events_analysis = {run, {&tpa_events_schema}, .is_slow = true};
