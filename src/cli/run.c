#include "run.h"

#include "console.h"
#include "emit.h"
#include "option_use.h"
#include "targets.h"
#include "unused_rows.h"

#include "tpa/gather/numbering.h"
#include "tpa/gather/run.h"
#include "tpa/project/project.h"
#include "tpa/read/members.h"
#include "tpa/report/writers.h"
#include "tpa/table/fields.h"

#include <unistd.h>

typedef struct {
    const arguments *args;
    const setup *setup;
    const tpa_report *asked;
    const tpa_run_files *inputs;
    bool needs_events;
    tpa_dumps *dumps; /* NULL where events are needed */
} reading;

/* Fails when the options ask for more than the saved report holds. */
static bool check_saved(const reading *r, const tpa_report *saved, tpa_error *error)
{
    const arguments *args = r->args;
    const char *refused = option_needing_trace(r->setup, r->asked, saved);
    if (r->needs_events)
        return tpa_fail(error, "tpa %s needs a trace, and this is a saved report", args->command->name);
    if (refused)
        return tpa_fail(error, "--%s needs a trace: this is a saved report, and was not saved with that",
                        refused);
    if (args->rank.given && tpa_row_count(tpa_table_in(saved, RANKS_TABLE)) != 1)
        return tpa_fail(error, "--rank cannot take a saved report of several ranks apart");
    if (!saved->complete && (args->command->bit != FOR_ANALYZE || r->inputs->files.count > 1))
        return tpa_fail(error, "the report was cut by --top or --table, so it cannot stand for its trace");
    return true;
}

/* `name` is what messages call the file. */
static tpa_report *read_saved(const reading *r, const char *path, const char *name, tpa_error *error)
{
    tpa_report *saved = tpa_load_report(path, error);
    if (saved && check_saved(r, saved, error))
        return saved;
    tpa_report_free(saved);
    tpa_fail_in(error, "%s", name);
    return NULL;
}

/* Closes the descriptor. */
static tpa_report *read_kept(const reading *r, int descriptor, const char *name, tpa_error *error)
{
    if (descriptor < 0)
        return NULL;
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    tpa_report *saved = read_saved(r, path, name, error);
    close(descriptor);
    return saved;
}

/* A trace is read as it comes. A report is kept in a file first, as a workbook is read from its end. */
static void read_stream(const reading *r, tpa_input input, tpa_file_content *content, tpa_error *error)
{
    input.descriptor = open_input(input, error);
    if (input.descriptor < 0)
        return;
    if (!stream_holds_report(input.descriptor)) {
        *content = load_content(r->args, input, r->dumps, error);
        close(input.descriptor);
        return;
    }
    content->saved = read_kept(r, spool_stream(input.descriptor, error), input.path, error);
}

static bool read_file(const void *context, const tpa_run_file *file, bool takes_saved,
                      tpa_file_content *content, tpa_error *error)
{
    const reading *r = context;
    if (file->is_stream) {
        read_stream(r, input_of(file->path), content, error);
        return content->recording || content->saved || content->dump;
    }
    if (file->is_json_report)
        tpa_fail_as(error, TPA_ERROR_SAVED_REPORT, "%s: it is a saved report", file->path);
    else
        *content = load_content(r->args, input_of(file->path), r->dumps, error);
    if (!content->recording && !content->dump && takes_saved && error->code == TPA_ERROR_SAVED_REPORT)
        content->saved = read_saved(r, tpa_stored_path(file->path), file->path, error);
    return content->recording || content->saved || content->dump;
}

tpa_report *analyze_run(const arguments *args, const setup *s, tpa_run_files *inputs,
                        const tpa_rank_visitor *visitor, tpa_error *error)
{
    tpa_report *asked = describe_request(args, s);
    reading r = {args, s, asked, inputs, s->analysis.question || (visitor && visitor->skips_analyses)};
    r.dumps = r.needs_events ? NULL : tpa_dumps_new(s->traits);
    tpa_run_request request = {.files = inputs,
                               .reader = {&r, read_file},
                               .link = &s->link,
                               .step_choice = s->step_choice,
                               .analysis = &s->analysis,
                               .asked = asked,
                               .ranks = args->rank.ranges,
                               .visitor = visitor,
                               .dumps = r.dumps};
    tpa_group_by_worker(inputs);
    expect_bytes(inputs->bytes);
    tpa_report *report = tpa_gather_run(&request, error);
    tpa_dumps_free(r.dumps);
    tpa_report_free(asked);
    return report;
}

static tpa_report *gather_operands(const arguments *args, tpa_schemas schemas,
                                   const tpa_rank_visitor *visitor, struct tpa_question *question,
                                   tpa_error *error)
{
    tpa_run_files inputs = {0};
    if (!tpa_list_files(args->arena, &args->operands, &inputs, error) ||
        !check_request(args, &inputs, schemas, error))
        return NULL;
    setup s;
    bool is_ready =
        prepare_setup(args, NULL, &s, error) && (!question || find_target_gpus(s.datasheet, question, error));
    s.analysis.question = question;
    s.analysis.fixes = args->fixes;
    s.analysis.sets_precision = question && question->targets.count && question->targets.items->target.dtype;
    if (database_path(args))
        s.analysis.only_named_tables = false;
    if (args->command->bit == FOR_ANALYZE && writes_page(args))
        s.analysis.page_inputs = inputs.files.count;
    tpa_report *report = is_ready ? analyze_run(args, &s, &inputs, visitor, error) : NULL;
    if (report && !report->is_saved)
        name_unused_rows(args, &s, NULL, report);
    release_setup(&s);
    if (!report)
        return NULL;
    bool has_totals = !visitor || !visitor->skips_analyses;
    if (!check_options_used(args, &s, NULL, report, error) ||
        (has_totals &&
         !check_filters_passed(args, tpa_get(tpa_summary(report), SUMMARY_GPU_EVENT_COUNT), error))) {
        tpa_report_free(report);
        return NULL;
    }
    record_request(args, report);
    return report;
}

tpa_report *analyze_operands(const arguments *args, tpa_schemas schemas, const tpa_rank_visitor *visitor,
                             tpa_error *error)
{
    return gather_operands(args, schemas, visitor, NULL, error);
}

tpa_report *ask_operands(const arguments *args, tpa_schemas schemas, struct tpa_question *question,
                         tpa_error *error)
{
    return gather_operands(args, schemas, NULL, question, error);
}
