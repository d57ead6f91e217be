/* tpa compare */
#include "emit.h"
#include "files.h"
#include "gate.h"
#include "labels.h"
#include "option_use.h"
#include "run.h"
#include "unused_rows.h"

#include "tpa/base/threads.h"
#include "tpa/diff/compare.h"
#include "tpa/import/file_kind.h"
#include "tpa/read/members.h"
#include "tpa/report/writers.h"
#include "tpa/table/fields.h"

/* Runs are read side by side while their files come to less. A larger one fills the threads by itself. */
enum { BATCH_BYTES = 16 << 20 };
/* A run that is needed again is read again. That is slow for a trace, so the latest reports of traces are
 * kept, up to this many cells: 32 MB. */
enum { MOST_KEPT_CELLS = 2000000 };

typedef struct {
    tpa_run_files inputs;
    bool is_stream;
    tpa_report *report;
    size_t kept_cells;   /* 0 where the report is not kept */
    const char *failure; /* to list its files */
} compared_run;

typedef struct {
    const arguments *args;
    setup setup;
    tpa_compare_options options;
    compared_run *runs;
    tpa_strings repeats; /* reports in the folder that are left out */
    size_t batch_start, oldest_kept, kept_cells;
    tpa_error *errors; /* of a batch */
    bool has_trace;
    int64_t event_count;
} comparer;

static const tpa_report *fetch_run(void *context, size_t index, tpa_error *error)
{
    comparer *c = context;
    compared_run *run = &c->runs[index];
    if (!run->report && (run->report = analyze_run(c->args, &c->setup, &run->inputs, NULL, error)))
        record_request(c->args, run->report);
    return run->report;
}

static void release_run(void *context, size_t index)
{
    compared_run *run = &((comparer *)context)->runs[index];
    if (run->kept_cells || run->is_stream)
        return;
    tpa_report_free(run->report);
    run->report = NULL;
}

static void keep_or_release(comparer *c, size_t index)
{
    compared_run *run = &c->runs[index];
    if (run->report && !run->report->is_saved)
        TPA_EACH (table, run->report->tables)
            run->kept_cells += (*table)->row_count * (*table)->columns.count;
    c->kept_cells += run->kept_cells;
    for (; c->kept_cells > MOST_KEPT_CELLS && c->oldest_kept < index; c->oldest_kept++) {
        c->kept_cells -= c->runs[c->oldest_kept].kept_cells;
        c->runs[c->oldest_kept].kept_cells = 0;
        release_run(c, c->oldest_kept);
    }
    release_run(c, index);
}

static void read_in_batch(void *context, size_t offset)
{
    comparer *c = context;
    if (!c->runs[c->batch_start + offset].failure)
        fetch_run(c, c->batch_start + offset, &c->errors[offset]);
}

static void read_runs(comparer *c, tpa_comparison *comparison)
{
    size_t count = c->options.paths.count, widest = 2 * (size_t)tpa_threads_count(c->args->pool);
    c->errors = TPA_NEW(c->args->arena, tpa_error, widest);
    for (size_t end = 0; c->batch_start < count; c->batch_start = end) {
        uint64_t bytes = c->runs[end++].inputs.bytes;
        while (end < count && end - c->batch_start < widest &&
               (bytes += c->runs[end].inputs.bytes) <= BATCH_BYTES && !c->runs[end].is_stream)
            end++;
        tpa_parallel(c->args->pool, end - c->batch_start, read_in_batch, c);
        for (size_t i = c->batch_start; i < end; i++) {
            const compared_run *run = &c->runs[i];
            tpa_comparison_add(comparison, run->report,
                               run->failure ? run->failure : c->errors[i - c->batch_start].message);
            c->has_trace |= run->report && !run->report->is_saved;
            c->event_count += run->report ? tpa_get(tpa_summary(run->report), SUMMARY_GPU_EVENT_COUNT) : 0;
            keep_or_release(c, i);
        }
    }
}

/* Fills `all` with every run's files. */
static void list_files(comparer *c, tpa_run_files *all)
{
    tpa_arena *arena = c->args->arena;
    c->runs = TPA_NEW(arena, compared_run, c->options.paths.count);
    for (size_t i = 0; i < c->options.paths.count; i++) {
        compared_run *run = &c->runs[i];
        tpa_error error = {""};
        if (!tpa_list_files(arena, &(tpa_strings){c->options.paths.items + i, 1, 1}, &run->inputs, &error))
            run->failure = tpa_format(arena, "%s", error.message);
        TPA_EACH (file, run->inputs.files) {
            run->is_stream |= file->is_stream;
            TPA_PUSH(arena, all->files, *file);
        }
    }
}

static bool choose_labels(comparer *c, tpa_error *error)
{
    const arguments *args = c->args;
    tpa_strings *labels = &c->options.labels;
    if (args->labels.count) {
        *labels = args->labels;
        if (labels->count != c->options.paths.count)
            return tpa_fail(error, "--labels has %zu names, and there are %zu runs; write --labels a,b,c",
                            labels->count, c->options.paths.count);
        const char *twice = repeated_label(args->arena, *labels);
        return !twice || tpa_fail(error, "--labels has '%s' twice", twice);
    }
    *labels = label_paths(args->arena, c->options.paths);
    bool needs_numbers = repeated_label(args->arena, *labels) || tpa_has_string(labels, "");
    for (size_t i = 0; needs_numbers && i < labels->count; i++)
        labels->items[i] = tpa_format(args->arena, "%s #%zu", labels->items[i], i + 1);
    return true;
}

static bool is_report(tpa_arena *arena, const char *path)
{
    return tpa_peek_at_file(arena, path).kind == TPA_FILE_REPORT;
}

/* Whether the report is one more file of a run: its trace, or an earlier report, has the same stem. */
static bool repeats_a_run(tpa_arena *arena, tpa_strings paths, tpa_strings stems, size_t index)
{
    for (size_t i = 0; i < paths.count; i++)
        if (i != index && tpa_equal(stems.items[i], stems.items[index]) &&
            (i < index || !is_report(arena, paths.items[i])))
            return true;
    return false;
}

/* People save reports beside their runs. Taken for runs, they would count a night twice, or be the last. */
static bool list_runs_in(comparer *c, const char *folder, tpa_error *error)
{
    tpa_arena *arena = c->args->arena;
    tpa_strings found = {0}, paths = {0}, stems = {0};
    if (!tpa_list_runs(arena, folder, &found, error))
        return false;
    TPA_EACH (path, found) {
        if (!is_report(arena, *path) || !tpa_is_other_commands_report(tpa_stored_path(*path))) {
            TPA_PUSH(arena, paths, *path);
            TPA_PUSH(arena, stems, stem_of(arena, *path));
        }
    }
    c->options.paths = paths.count ? (tpa_strings){0} : found; /* reading them says why they are no runs */
    for (size_t i = 0; i < paths.count; i++) {
        if (repeats_a_run(arena, paths, stems, i) && is_report(arena, paths.items[i]))
            TPA_PUSH(arena, c->repeats, paths.items[i]);
        else
            TPA_PUSH(arena, c->options.paths, paths.items[i]);
    }
    return true;
}

static bool choose_runs(comparer *c, tpa_error *error)
{
    const arguments *args = c->args;
    tpa_strings *paths = &c->options.paths;
    if (args->operands.count > 1)
        *paths = args->operands;
    else if (!list_runs_in(c, args->operands.items[0], error))
        return false;
    size_t stdin_count = 0;
    TPA_EACH (path, *paths)
        stdin_count += tpa_equal(*path, "-");
    return (stdin_count < 2 || tpa_fail(error, "only one run can be stdin")) && choose_labels(c, error);
}

static tpa_report *compare(comparer *c, tpa_error *error)
{
    const arguments *args = c->args;
    tpa_run_files all = {0};
    if (!check_gate(args, error) || !choose_runs(c, error))
        return NULL;
    list_files(c, &all);
    if (!check_request(args, &all, tpa_compare_schemas, error) ||
        !prepare_setup(args, NULL, &c->setup, error))
        return NULL;
    tpa_comparison *comparison = tpa_comparison_new(&c->options);
    read_runs(c, comparison);
    tpa_report *report = tpa_comparison_finish(comparison, error);
    if (!report || !check_filters_passed(args, c->event_count, error) ||
        !check_options_used(args, &c->setup, NULL, report, error)) {
        tpa_report_free(report);
        return NULL;
    }
    if (c->repeats.count)
        TPA_NOTE(report, "Skipped, as reports of runs that are there under the same name: %s%s.",
                 c->repeats.items[0], c->repeats.count > 1 ? " and more" : "");
    record_request(args, report);
    if (c->has_trace)
        name_unused_rows(args, &c->setup, NULL, report);
    return report;
}

static int run(const arguments *args, tpa_error *error)
{
    comparer c = {args};
    c.options =
        (tpa_compare_options){.gate = {args->fail_above.given, args->fail_above.value, args->fail_metric},
                              .context = &c,
                              .fetch = fetch_run,
                              .release = release_run};
    tpa_report *report = compare(&c, error);
    for (size_t i = 0; c.runs && i < c.options.paths.count; i++)
        tpa_report_free(c.runs[i].report);
    release_setup(&c.setup);
    int status = report && emit_report(args, report, error) ? status_of_verdict(report, error) : EXIT_TROUBLE;
    tpa_report_free(report);
    return status;
}

const tpa_command compare_command = {
    .position = 25,
    .name = "compare",
    .bit = FOR_COMPARE,
    .operands = "RUN...",
    .summary = "A sweep or a history in one table; each run a trace, a folder of ranks or a saved report",
    .fewest = 1,
    .most = SIZE_MAX,
    .examples = "tpa compare sweep/ -o sweep.html\n"
                "tpa compare tp1/ tp2/ tp4/ --labels one,two,four\n"
                "tpa compare nights/*.json --fail-above 5 --format md\n",
    .run = run,
};
