/* tpa analyze */
#include "console.h"
#include "emit.h"
#include "run.h"

#include "tpa/gather/run.h"
#include "tpa/query/query.h"

typedef struct {
    const char *path;
    tpa_database *database;
    bool has_events;
} database_output;

static bool add_rank(void *context, const tpa_linked *linked, tpa_origin origin, tpa_error *error)
{
    database_output *output = context;
    output->has_events = true;
    return tpa_database_add_rank(output->database, linked, origin, error) ||
           tpa_fail_in(error, "%s", output->path);
}

static bool open_database(const arguments *args, database_output *output, tpa_error *error)
{
    const char *temporary = begin_output(args->arena, output->path, error);
    if (!temporary)
        return false;
    if (temporary == output->path)
        return tpa_fail(error, "%s: a database needs a regular file", output->path);
    output->database = tpa_database_new(temporary, error);
    return output->database || tpa_fail_in(error, "%s", output->path);
}

/* The database gets each rank's events while that rank is in memory, and every table before any is cut. */
static tpa_report *analyze_into_database(const arguments *args, tpa_schemas schemas, tpa_error *error)
{
    database_output output = {database_path(args)};
    if (!open_database(args, &output, error))
        return NULL;
    tpa_report *report = analyze_operands(args, schemas, &(tpa_rank_visitor){&output, add_rank}, error);
    if (report && !tpa_database_finish(output.database, report, error)) {
        tpa_fail_in(error, "%s", output.path);
        tpa_report_free(report);
        report = NULL;
    }
    if (report && !output.has_events && !args->quiet)
        say("%s: gpu_events and host_events are empty, as a saved report holds no events", output.path);
    tpa_database_free(output.database);
    return report;
}

static int run(const arguments *args, tpa_error *error)
{
    tpa_schemas schemas = tpa_analysis_schemas(args->arena);
    tpa_report *report = database_path(args) ? analyze_into_database(args, schemas, error)
                                             : analyze_operands(args, schemas, NULL, error);
    bool done = report && emit_report(args, report, error);
    tpa_report_free(report);
    return done ? 0 : EXIT_TROUBLE;
}

const tpa_command analyze_command = {
    .position = 10,
    .name = "analyze",
    .bit = FOR_ANALYZE,
    .operands = "TRACE...",
    .summary = "Where the time goes, and what to fix first",
    .fewest = 1,
    .most = SIZE_MAX,
    .examples = "tpa analyze trace.json.gz -o report.xlsx -o report.html\n"
                "tpa analyze trace.json.gz --step 3 --table kernels --top 20\n"
                "tpa analyze decode.json.gz --capture captures/ --detail-module Qwen3DecoderLayer\n"
                "tpa analyze ranks/ --table collectives\n",
    .run = run,
};
