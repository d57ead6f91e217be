#include "tpa/analysis/analysis.h"

tpa_row tpa_job_row(tpa_job *job, const tpa_schema *schema)
{
    tpa_row row = tpa_row_begin(tpa_report_table(job->report, schema));
    if (schema->flags & TPA_PER_RANK)
        tpa_put(row, "rank", job->origin.rank);
    return row;
}

bool tpa_job_wants(const tpa_job *job, const tpa_schema *schema)
{
    return tpa_has_string(&job->options->tables, schema->name);
}

const void *tpa_made_once(tpa_job *job, tpa_shared_result *shared,
                          const void *(*make)(tpa_arena *, const tpa_linked *))
{
    pthread_mutex_lock(&shared->lock);
    if (!shared->made)
        shared->made = make(job->results_arena, job->linked);
    pthread_mutex_unlock(&shared->lock);
    return shared->made;
}
