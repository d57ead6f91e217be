/* Running the analyses: per rank, then across ranks. */
#include "tpa/base/sort.h"
#include "tpa/gather/run.h"

#include <assert.h>

/* Written by the build, in no order; ends with NULL. */
extern const tpa_analysis *const tpa_analysis_registry[];

/* Filled once, and constant from then on. */
static pthread_once_t catalogue_once = PTHREAD_ONCE_INIT;
static struct {
    tpa_arena *arena;
    TPA_VEC(const tpa_analysis *) analyses; /* by position */
    tpa_schema summary;
} catalogue;

static int by_position(const void *a, const void *b, const void *context)
{
    const tpa_analysis *const *x = a, *const *y = b;
    (void)context;
    assert(*x == *y || (*x)->position != (*y)->position);
    return TPA_ORDER((*x)->position, (*y)->position);
}

static void fill_catalogue(void)
{
    catalogue.arena = tpa_arena_new();
    for (const tpa_analysis *const *analysis = tpa_analysis_registry; *analysis; analysis++)
        TPA_PUSH(catalogue.arena, catalogue.analyses, *analysis);
    TPA_SORT(catalogue.analyses, by_position, NULL);
    TPA_VEC(tpa_column) columns = {0};
    TPA_EACH (analysis, catalogue.analyses)
        for (size_t i = 0; i < (*analysis)->summary_count; i++)
            TPA_PUSH(catalogue.arena, columns, (*analysis)->summary[i]);
    catalogue.summary =
        (tpa_schema){"summary", "Summary", "The totals of the selection", columns.items, columns.count};
}

const tpa_schema *tpa_summary_schema(void)
{
    pthread_once(&catalogue_once, fill_catalogue);
    return &catalogue.summary;
}

tpa_schemas tpa_analysis_schemas(tpa_arena *arena)
{
    TPA_VEC(const tpa_schema *) schemas = {0};
    pthread_once(&catalogue_once, fill_catalogue);
    TPA_EACH (analysis, catalogue.analyses)
        for (tpa_schemas table = (*analysis)->tables; *table; table++)
            TPA_PUSH(arena, schemas, *table);
    TPA_PUSH(arena, schemas, NULL);
    return schemas.items;
}

static void finish(tpa_report *report)
{
    tpa_report_finish(report, tpa_analysis_schemas(report->arena));
}

typedef struct {
    const tpa_analysis *analysis;
    tpa_job *job;
} task;

static void run_task(void *tasks, size_t index)
{
    const task *own = (task *)tasks + index;
    own->job->arena = tpa_arena_new();
    own->analysis->run(own->job);
    tpa_arena_free(own->job->arena);
}

static bool has_named_table(const tpa_analysis *analysis, const tpa_analysis_options *options)
{
    for (tpa_schemas table = analysis->tables; *table; table++)
        if (tpa_has_string(&options->tables, (*table)->name))
            return true;
    return false;
}

static bool is_needed(const tpa_analysis *analysis, const tpa_analysis_options *options)
{
    if (!options->only_named_tables || !analysis->stands_alone || has_named_table(analysis, options))
        return true;
    /* What is concluded from tables may rest on any of them. */
    TPA_EACH (other, catalogue.analyses)
        if ((*other)->conclude && !(*other)->run && has_named_table(*other, options))
            return true;
    return false;
}

/* `jobs` stands beside the analyses. The slow ones start first, so that the others fill in around them. */
static void run_jobs(const tpa_analysis_options *options, tpa_job *jobs)
{
    tpa_arena *arena = tpa_arena_new();
    TPA_VEC(task) tasks = {0};
    for (int slow = 1; slow >= 0; slow--)
        for (size_t i = 0; i < catalogue.analyses.count; i++)
            if (catalogue.analyses.items[i]->run && catalogue.analyses.items[i]->is_slow == slow &&
                is_needed(catalogue.analyses.items[i], options))
                TPA_PUSH(arena, tasks, (task){catalogue.analyses.items[i], &jobs[i]});
    tpa_parallel(options->threads, tasks.count, run_task, tasks.items);
    tpa_arena_free(arena);
}

static void fill_rank_row(tpa_report *report)
{
    tpa_row row = tpa_row_at(tpa_report_find(report, "ranks"), 0), summary = tpa_summary(report);
    const tpa_table *devices = tpa_report_find(report, "devices");
    tpa_put(row, "time_us", tpa_get(summary, "gpu_time_us"));
    tpa_put(row, "count", tpa_get(summary, "gpu_event_count"));
    tpa_put_real(row, "elapsed_us", tpa_get_real(summary, "elapsed_us"));
    static const char *const sums[] = {"busy_us", "compute_us", "exposed_comm_us", "idle_us"};
    for (size_t i = 0; i < TPA_COUNT(sums); i++)
        tpa_put(row, sums[i], tpa_table_sum(devices, sums[i]));
}

static void merge_all_but_tables(tpa_report *into, const tpa_report *part)
{
    tpa_report_inherit(into, part);
    tpa_table_merge(into->summary, part->summary, -1);
    into->complete &= part->complete;
    /* The notes of a concluded report are about its own totals, which no longer hold. */
    if (!part->headlines.count)
        TPA_EACH (note, part->notes)
            TPA_NOTE(into, "%s", *note);
}

tpa_report *tpa_analyze_rank(const tpa_linked *linked, tpa_origin origin, const tpa_analysis_options *options,
                             tpa_error *error)
{
    tpa_report *report = tpa_report_new("analyze", tpa_summary_schema());
    tpa_job *jobs = TPA_NEW(report->arena, tpa_job, catalogue.analyses.count);
    origin.file = tpa_report_text(report, origin.file);
    for (size_t i = 0; i < catalogue.analyses.count; i++)
        jobs[i] = (tpa_job){linked, options, origin, tpa_report_new("analyze", tpa_summary_schema())};
    run_jobs(options, jobs);

    bool failed = false;
    for (tpa_job *job = jobs; job < jobs + catalogue.analyses.count; job++) {
        if (job->failed)
            *error = job->error;
        failed |= job->failed;
        merge_all_but_tables(report, job->report);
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
    fill_rank_row(report);
    finish(report);
    return report;
}

static void fold(tpa_report *run, tpa_report *part)
{
    const tpa_table *ranks = tpa_report_find(part, "ranks");
    int64_t rank = tpa_row_count(ranks) == 1 ? tpa_get(tpa_row_at(ranks, 0), "rank") : -1;
    merge_all_but_tables(run, part);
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
        run = tpa_report_new("analyze", tpa_summary_schema());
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
    for (size_t i = catalogue.analyses.count; i-- > 0;)
        if (catalogue.analyses.items[i]->conclude)
            catalogue.analyses.items[i]->conclude(run);
    finish(run);
}
