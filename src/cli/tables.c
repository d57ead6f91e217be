/* tpa tables */
#include "listing.h"

#include "tpa/advice/check.h"
#include "tpa/analysis/model.h"
#include "tpa/diff/compare.h"
#include "tpa/gather/run.h"
#include "tpa/project/project.h"
#include "tpa/query/inspect.h"
#include "tpa/query/query.h"

static const tpa_column column_columns[] = {
    {"command", TPA_TEXT, TPA_KEY, 0, "The command"},
    {"table", TPA_TEXT, TPA_KEY, 0, "The table"},
    {"about", TPA_TEXT, TPA_SAME, TPA_HEADING, "What it holds"},
    {"column", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The key"},
    {"meaning", TPA_TEXT, TPA_SAME, TPA_BRIEF, "What it holds"},
};

static const tpa_schema columns = {"columns", "Tables and columns", "Every table and column",
                                   TPA_COLUMNS(column_columns), .brief_rows = SIZE_MAX};

static void add_columns(const arguments *args, tpa_report *report, const char *command_name,
                        tpa_schemas schemas)
{
    for (; *schemas; schemas++) {
        const tpa_schema *schema = *schemas;
        bool is_wanted = (!args->operands.count && !args->tables.count) ||
                         tpa_has_string(&args->operands, schema->name) ||
                         tpa_has_string(&args->tables, schema->name);
        for (size_t i = 0; is_wanted && !(schema->flags & TPA_STATE) && i < schema->column_count; i++) {
            tpa_row row = tpa_row_begin(tpa_report_table(report, &columns));
            tpa_put_text(row, "command", command_name);
            tpa_put_text(row, "table", schema->name);
            tpa_put_text(row, "about",
                         tpa_format(report->arena, "%s %s: %s.%s%s", command_name, schema->name, schema->help,
                                    schema->flags & TPA_ADDS_UP ? " Adds up to the GPU time." : "",
                                    schema->flags & TPA_ON_REQUEST ? " Built only when named." : ""));
            tpa_put_text(row, "column", schema->columns[i].key);
            tpa_put_text(row, "meaning", schema->columns[i].help);
            tpa_row_commit(row);
        }
    }
}

static int run(const arguments *args, tpa_error *error)
{
    tpa_report *report = begin_listing(args);
    add_columns(args, report, "analyze", (const tpa_schema *const[]){tpa_summary_schema(), NULL});
    add_columns(args, report, "analyze", tpa_analysis_schemas(args->arena));
    add_columns(args, report, "diff", tpa_diff_schemas(args->arena));
    add_columns(args, report, "compare", tpa_compare_schemas);
    add_columns(args, report, "project", tpa_project_schemas);
    add_columns(args, report, "check", tpa_check_schemas);
    add_columns(args, report, "model", tpa_model_schemas);
    add_columns(args, report, "query", tpa_query_schemas);
    add_columns(args, report, "inspect", tpa_inspect_schemas);
    return emit_listing(
        args, report,
        report->tables.count || tpa_fail(error, "there is no such table; tpa tables lists them all"), error);
}

const tpa_command tables_command = {
    .position = 130,
    .name = "tables",
    .bit = FOR_TABLES,
    .operands = "[NAME...]",
    .summary = "Every table and column",
    .most = SIZE_MAX,
    .examples = "tpa tables op_shapes\n",
    .run = run,
};
