/* Running the analyses: per rank, then across ranks. */
#include "catalogue.h"
#include "tpa/base/sort.h"
#include "tpa/gather/run.h"
#include "tpa/table/fields.h"

static void finish(tpa_report *report)
{
    tpa_report_finish(report, tpa_analysis_schemas(report->arena));
}

static void fill_rank_row(tpa_report *report)
{
    tpa_row row = tpa_row_at(tpa_table_in(report, RANKS_TABLE), 0), summary = tpa_summary(report);
    const tpa_table *devices = tpa_table_in(report, DEVICES_TABLE);
    tpa_put(row, "time_us", tpa_get(summary, SUMMARY_GPU_TIME_US));
    tpa_put(row, "count", tpa_get(summary, SUMMARY_GPU_EVENT_COUNT));
    tpa_put_real(row, "elapsed_us", tpa_get_real(summary, SUMMARY_ELAPSED_US));
    static const char *const sums[] = {"busy_us", "compute_us", "exposed_comm_us", "idle_us"};
    for (size_t i = 0; i < TPA_COUNT(sums); i++)
        tpa_put(row, sums[i], tpa_sum_by_key(devices, sums[i]));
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

typedef struct {
    const tpa_analysis *analysis;
    tpa_job job;
    bool is_leaf;
} task;

typedef TPA_VEC(task) task_list;

/* One rank's analyses. A wave starts when those that it may read are done. The leaves, which neither read
 * nor are read, fill the threads that the others leave idle. */
typedef struct {
    tpa_arena *arena;
    tpa_job job; /* what all jobs have in common */
    tpa_analyses needed;
    tpa_report *report;
    tpa_error *error;
    bool failed;
} rank_work;

typedef struct {
    rank_work *rank;
    int number;
    task_list tasks, leaves;
    TPA_VEC(task *) queue;
    atomic_size_t tasks_left;
} wave;

static void take_results(rank_work *rank, task_list tasks)
{
    tpa_report *report = rank->report;
    TPA_EACH (own, tasks) {
        if (own->job.failed)
            *rank->error = own->job.error;
        rank->failed |= own->job.failed;
        merge_all_but_tables(report, own->job.report);
        TPA_EACH (table, own->job.report->tables) {
            if (tpa_report_find(report, (*table)->schema->name)) {
                tpa_table_merge(tpa_report_table(report, (*table)->schema), *table, -1);
                continue;
            }
            tpa_table_finish(*table);
            TPA_PUSH(report->arena, report->tables, *table);
            *table = NULL;
        }
        tpa_report_free(own->job.report);
    }
}

static void run_wave(rank_work *rank, int number);

/* The thread that ends a wave goes on with the next. */
static void run_task(void *context, size_t index)
{
    wave *w = context;
    task *own = w->queue.items[index];
    own->job.arena = tpa_arena_new();
    own->analysis->run(&own->job);
    tpa_arena_free(own->job.arena);
    if (own->is_leaf || --w->tasks_left)
        return;
    take_results(w->rank, w->tasks);
    if (!w->rank->failed)
        run_wave(w->rank, w->number + 1);
}

static void enqueue(wave *w, task_list tasks, bool slow)
{
    TPA_EACH (own, tasks)
        if (own->analysis->is_slow == slow)
            TPA_PUSH(w->rank->arena, w->queue, own);
}

static void run_wave(rank_work *rank, int number)
{
    wave w = {rank, number};
    bool has_later = false;
    TPA_EACH (analysis, rank->needed) {
        int own_wave = (*analysis)->run ? tpa_wave_of(*analysis) : -1;
        has_later |= own_wave > number;
        if (own_wave != number)
            continue;
        task own = {*analysis, rank->job};
        own.job.report = tpa_report_new("analyze", tpa_summary_schema());
        own.job.results_arena = tpa_arena_branch(rank->arena);
        own.is_leaf = !number && tpa_is_leaf(*analysis, rank->needed);
        task_list *list = own.is_leaf ? &w.leaves : &w.tasks;
        TPA_PUSH(rank->arena, *list, own);
    }
    /* The slow ones first, so that the others fill in around them. */
    for (int slow = 1; slow >= 0; slow--) {
        enqueue(&w, w.tasks, slow);
        enqueue(&w, w.leaves, slow);
    }
    w.tasks_left = w.tasks.count;
    tpa_parallel(rank->job.options->threads, w.queue.count, run_task, &w);
    take_results(rank, w.leaves);
    if (!w.tasks.count && has_later && !rank->failed)
        run_wave(rank, number + 1);
}

tpa_report *tpa_analyze_rank(const tpa_linked *linked, tpa_origin origin, const tpa_analysis_options *options,
                             tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_report *report = tpa_report_new("analyze", tpa_summary_schema());
    tpa_rank_results results = {report, .memory = {PTHREAD_MUTEX_INITIALIZER},
                                .module_sums = {PTHREAD_MUTEX_INITIALIZER},
                                .compiled_code = {PTHREAD_MUTEX_INITIALIZER}};
    origin.file = tpa_report_text(report, origin.file);
    rank_work rank = {arena,
                      {linked, options, origin, .results = &results},
                      tpa_needed_analyses(arena, options),
                      report,
                      error};
    run_wave(&rank, 0);
    tpa_arena_free(arena);
    if (rank.failed) {
        tpa_report_free(report);
        return NULL;
    }
    fill_rank_row(report);
    finish(report);
    return report;
}

static void fold(tpa_report *run, tpa_report *part)
{
    const tpa_table *ranks = tpa_table_in(part, RANKS_TABLE);
    int64_t rank = tpa_row_count(ranks) == 1 ? tpa_get(tpa_row_at(ranks, 0), RANKS_RANK) : -1;
    merge_all_but_tables(run, part);
    TPA_EACH (table, part->tables) {
        tpa_table *merged = tpa_report_table(run, (*table)->schema);
        if ((merged->schema->flags & TPA_FIRST_RANK) && merged->row_count) {
            if (tpa_get_by_key(tpa_row_at(merged, 0), "rank") < tpa_get_by_key(tpa_row_at(*table, 0), "rank"))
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
    if (tpa_get(tpa_summary(run), SUMMARY_RANK_COUNT) < 2) {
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
        int64_t missing =
            tpa_get(tpa_summary(run), SUMMARY_GPU_TIME_US) - tpa_sum_by_key(table, rows[i].time);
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

bool tpa_is_of_dumps(const tpa_report *report)
{
    return !tpa_known(tpa_summary(report), SUMMARY_RANK_COUNT) &&
           (tpa_known(tpa_summary(report), SUMMARY_DUMP_COUNT) || tpa_table_in(report, MEMORY_TABLE));
}

void tpa_conclude(tpa_report *run, const tpa_analysis_options *options)
{
    add_unowned_time(run);
    run->headlines.count = 0;
    finish(run);
    tpa_run_results results = {run, tpa_arena_new(), options};
    tpa_analyses order = tpa_in_concluding_order(results.arena, tpa_needed_analyses(results.arena, options));
    TPA_EACH (analysis, order)
        if ((*analysis)->conclude && (!tpa_is_of_dumps(run) || tpa_concludes_dumps(*analysis)))
            (*analysis)->conclude(&results);
    tpa_arena_free(results.arena);
    finish(run);
}
