/* The list of analyses, and running them: per rank, then across ranks. */
#include "job.h"

#include "tpa/parallel.h"

/* In the order of the report. */
/* clang-format off */
#define ANALYSES(X) \
    X(findings) X(summary) X(devices) X(phases) X(kernels) X(roofline) X(modules) X(module_detail) \
    X(graphs) X(host) X(critical_path) X(idle) X(launches) X(copies) X(sequences) X(occupancy) \
    X(memory) X(collectives) X(events) X(places)
/* clang-format on */

#define DECLARE(name) extern const tpa_analysis tpa_##name##_analysis;
#define POINT_AT(name) &tpa_##name##_analysis,
ANALYSES(DECLARE)
static const tpa_analysis *const analyses[] = {ANALYSES(POINT_AT)};

tpa_schemas tpa_analysis_schemas(tpa_arena *arena)
{
    TPA_VEC(const tpa_schema *) schemas = {0};
    for (size_t i = 0; i < TPA_COUNT(analyses); i++)
        for (tpa_schemas table = analyses[i]->tables; *table; table++)
            TPA_PUSH(arena, schemas, *table);
    TPA_PUSH(arena, schemas, NULL);
    return schemas.items;
}

static void finish(tpa_report *report)
{
    tpa_report_finish(report, tpa_analysis_schemas(report->arena));
}

static void run_job(void *jobs, size_t turn)
{
    size_t index = turn % TPA_COUNT(analyses);
    tpa_job *job = (tpa_job *)jobs + index;
    if (!analyses[index]->run || analyses[index]->is_slow != (turn == index))
        return;
    job->arena = tpa_arena_new();
    analyses[index]->run(job);
    tpa_arena_free(job->arena);
}

static void merge_words(tpa_report *into, const tpa_report *part)
{
    tpa_report_inherit(into, part);
    tpa_table_merge(into->summary, part->summary, -1);
    into->complete &= part->complete;
}

tpa_report *tpa_analyze_rank(const tpa_linked *linked, tpa_origin origin, const tpa_analysis_options *options,
                             tpa_error *error)
{
    tpa_report *report = tpa_report_new("analyze", &tpa_summary_schema);
    tpa_job *jobs = TPA_NEW(report->arena, tpa_job, TPA_COUNT(analyses));
    origin.file = tpa_report_text(report, origin.file);
    for (size_t i = 0; i < TPA_COUNT(analyses); i++)
        jobs[i] = (tpa_job){linked, options, origin, tpa_report_new("analyze", &tpa_summary_schema)};
    tpa_parallel(2 * TPA_COUNT(analyses), options->threads, run_job, jobs);

    bool failed = false;
    for (tpa_job *job = jobs; job < jobs + TPA_COUNT(analyses); job++) {
        if (job->failed)
            *error = job->error;
        failed |= job->failed;
        merge_words(report, job->report);
        TPA_EACH (table, job->report->tables)
            TPA_PUSH(report->arena, report->tables, *table);
        job->report->tables.count = 0;
        tpa_report_free(job->report);
    }
    tpa_release(jobs);
    if (failed) {
        tpa_report_free(report);
        return NULL;
    }
    tpa_fill_rank_row(report);
    finish(report);
    return report;
}

static void fold(tpa_report *run, tpa_report *part)
{
    const tpa_table *ranks = tpa_report_find(part, "ranks");
    int64_t rank = tpa_row_count(ranks) == 1 ? tpa_get(tpa_row_at(ranks, 0), "rank") : -1;
    merge_words(run, part);
    TPA_EACH (table, part->tables) {
        tpa_table *merged = tpa_report_table(run, (*table)->schema);
        if ((merged->schema->flags & TPA_FIRST_RANK) && merged->row_count) {
            if (tpa_get(tpa_row_at(merged, 0), "rank") < tpa_get(tpa_row_at(*table, 0), "rank"))
                continue;
            tpa_report_remove(run, merged);
            merged = tpa_report_table(run, (*table)->schema);
        }
        tpa_table_add_spread(merged);
        tpa_table_merge(merged, *table, rank);
    }
    tpa_report_free(part);
}

tpa_report *tpa_reduce(tpa_report *run, tpa_report *part)
{
    if (!run)
        return part;
    if (tpa_get(tpa_summary(run), "rank_count") < 2) {
        tpa_report *first = run;
        run = tpa_report_new("analyze", &tpa_summary_schema);
        fold(run, first);
    }
    fold(run, part);
    return run;
}

void tpa_renumber_rank(tpa_report *report, int64_t rank)
{
    TPA_EACH (table, report->tables) {
        for (size_t i = 0; ((*table)->schema->flags & TPA_PER_RANK) && i < (*table)->row_count; i++)
            tpa_put(tpa_row_at(*table, i), "rank", rank);
        tpa_table_finish(*table);
    }
}

/* A rank may lack a table that others have, having no modules, say. Its time must not go missing there. */
static void add_unowned_time(tpa_report *run)
{
    static const struct {
        const char *table, *key, *name, *time;
    } rows[] = {{"phases", "phase", "(no phase)", "time_us"},
                {"steps", "name", "(no step)", "time_us"},
                {"op_shapes", "name", "(no shapes)", "time_us"},
                {"module_types", "type", "(no module)", "self_time_us"},
                {"module_tree", "path", "(no module)", "self_time_us"},
                {"modules", "path", "(no module)", "self_time_us"}};
    for (size_t i = 0; i < TPA_COUNT(rows); i++) {
        tpa_table *table = tpa_report_find(run, rows[i].table);
        int64_t missing = tpa_get(tpa_summary(run), "gpu_time_us") - tpa_table_sum(table, rows[i].time);
        if (!table || missing <= 0)
            continue;
        tpa_row row = tpa_row_begin(table);
        tpa_put_text(row, rows[i].key, rows[i].name);
        tpa_put(row, "time_us", missing);
        tpa_put(row, rows[i].time, missing);
        if (table->schema->flags & TPA_TREE) {
            tpa_put_text(row, "label", rows[i].name);
            tpa_put(row, "depth", 0);
        }
        tpa_row_commit(row);
    }
}

void tpa_conclude(tpa_report *run)
{
    add_unowned_time(run);
    run->headlines.count = 0;
    finish(run);
    /* Last to first: the findings stand at the top, and rest on everything else. */
    for (size_t i = TPA_COUNT(analyses); i-- > 0;)
        if (analyses[i]->conclude)
            analyses[i]->conclude(run);
    finish(run);
}
