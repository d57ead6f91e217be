/* A small report that has every type of cell and some hostile text. */
#ifndef TPA_TESTS_UNIT_WRITERS_SAMPLE_H
#define TPA_TESTS_UNIT_WRITERS_SAMPLE_H

#include "support.h"

#include "tpa/report/writers.h"

#include <stdlib.h>

#define HOSTILE "=cmd|'x' \"q\" </script><b>\x1b[31m _x0041_ \xEF\xBF\xBF é"

static const tpa_column summary_columns[] = {
    {"gpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "GPU time"},
    {"gpu_event_count", TPA_INTEGER, TPA_SUM, 0, "Events"},
    {"model", TPA_TEXT, TPA_SAME, 0, "The GPU"},
};
static const tpa_column kernel_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_LONG, "Full name"},
    {"short_name", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Short name"},
    {"category", TPA_TEXT, TPA_SAME, 0, "Category"},
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Calls"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "GPU time"},
    {"share_pct", TPA_PERCENT, TPA_SHARE, TPA_BRIEF | TPA_BAR, "Share"},
    {"flop", TPA_FLOP, TPA_SUM, 0, "Work"},
    {"gb_per_s", TPA_REAL, TPA_SUM, 0, "Bandwidth"},
    {"graphed", TPA_FLAG, TPA_MAX, 0, "In a graph"},
    {"unused_bytes", TPA_BYTES, TPA_SUM, 0, "Never known"},
};
static const tpa_column category_columns[] = {
    {"category", TPA_TEXT, TPA_KEY, TPA_BRIEF, "Category"},
    {"count", TPA_INTEGER, TPA_SUM, 0, "Calls"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "GPU time"},
};
static const tpa_column tree_columns[] = {
    {"path", TPA_TEXT, TPA_KEY, 0, "Path"},
    {"parent", TPA_TEXT, TPA_SAME, 0, "Parent"},
    {"depth", TPA_INTEGER, TPA_SAME, 0, "Depth"},
    {"label", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Label"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "GPU time"},
};
static const tpa_column finding_columns[] = {
    {"kind", TPA_TEXT, TPA_KEY, 0, "Kind"},
    {"title", TPA_TEXT, TPA_KEY, 0, "Title"},
    {"remedy", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Remedy"},
    {"recoverable_us", TPA_TIME, TPA_SUM, TPA_MEASURE, "Gain"},
};
static const tpa_column clock_columns[] = {
    {"base_ns", TPA_INTEGER, TPA_KEY, 0, "Base"},
    {"start_us", TPA_TIME, TPA_MIN, 0, "Start"},
};
static const tpa_column detail_columns[] = {
    {"detail", TPA_TEXT, TPA_KEY, TPA_HEADING, "Instance"},
    {"position", TPA_INTEGER, TPA_KEY, 0, "Position"},
    {"delta_us", TPA_TIME, TPA_SUM, TPA_SIGNED | TPA_BAR, "Change"},
};

static const tpa_schema summary = {"summary", "Summary", "Totals", TPA_COLUMNS(summary_columns)};
static const tpa_schema kernels = {"kernels", "Kernels", "By name", TPA_COLUMNS(kernel_columns),
                                   .brief_rows = 2};
static const tpa_schema categories = {"categories", "Categories", "By kind", TPA_COLUMNS(category_columns)};
static const tpa_schema tree = {"module_tree", "Modules",      "Nested", TPA_COLUMNS(tree_columns),
                                TPA_TREE,      .brief_rows = 3};
static const tpa_schema findings = {"findings", "Findings",     "Advice", TPA_COLUMNS(finding_columns),
                                    TPA_PROSE,  .brief_rows = 3};
static const tpa_schema clocks = {"clocks", "Clocks", "State", TPA_COLUMNS(clock_columns), TPA_STATE};
static const tpa_schema details = {"module_detail", "Detail", "In order", TPA_COLUMNS(detail_columns),
                                   TPA_ASCENDING};
static const tpa_schema events = {"events", "Events", "Each one", TPA_COLUMNS(clock_columns), TPA_ON_REQUEST};
static const tpa_schema *const schemas[] = {&findings, &categories, &kernels, &tree,
                                            &details,  &clocks,     &events,  NULL};

static inline tpa_row add_kernel(tpa_report *report, const char *name, const char *category, int64_t ns)
{
    tpa_row row = tpa_row_begin(tpa_report_table(report, &kernels));
    tpa_put_text(row, "name", name);
    tpa_put_text(row, "short_name", name);
    tpa_put_text(row, "category", category);
    tpa_put(row, "count", 1200);
    tpa_put(row, "time_us", ns);
    return tpa_row_commit(row);
}

static inline void add_module(tpa_report *report, const char *parent, const char *path, int64_t ns)
{
    tpa_row row = tpa_row_begin(tpa_report_table(report, &tree));
    tpa_put_text(row, "path", path);
    tpa_put_text(row, "parent", parent);
    tpa_put(row, "depth", (int64_t)strlen(path) / 2);
    tpa_put_text(row, "label", path + strlen(path) - 1);
    tpa_put(row, "time_us", ns);
    tpa_row_commit(row);
}

static inline tpa_report *sample_report(void)
{
    tpa_report *report = tpa_report_new("analyze", &summary);
    TPA_PUSH(report->arena, report->inputs, "run.json.gz");
    TPA_PUSH(report->arena, report->selection, (tpa_setting){"step", "2-3"});
    TPA_HEADLINE(report, "The GPU is *busy*, says @someone.");
    TPA_NOTE(report, "No shapes.");
    tpa_report_warn(report, "truncated", 3, "The file is cut off.");
    tpa_put(tpa_summary(report), "gpu_time_us", 12348001);

    tpa_row row = add_kernel(report, "gemm", "gemm", 12345000);
    tpa_put_real(row, "flop", 1.2345678901234567e21);
    tpa_put_real(row, "gb_per_s", -0.000123);
    tpa_put(row, "graphed", 1);
    tpa_put_real(add_kernel(report, HOSTILE, "other", 3000), "flop", 9007199254740991.0);
    add_kernel(report, "copy", "memory", 1);
    add_kernel(report, "copy", "elementwise", 0);

    add_module(report, NULL, "M", 100);
    add_module(report, "M", "M/A", 60);
    add_module(report, "M/A", "M/A/X", 1);
    add_module(report, "M", "M/B", 40);

    row = tpa_row_begin(tpa_report_table(report, &categories));
    tpa_put_text(row, "category", "gemm");
    tpa_put(row, "time_us", 12345000);
    tpa_row_commit(row);
    row = tpa_row_begin(tpa_report_table(report, &findings));
    tpa_put_text(row, "kind", "launch_bound");
    tpa_put_text(row, "title", "Launches are slow");
    tpa_put_text(row, "remedy", "Use [graphs](x)");
    tpa_put(row, "recoverable_us", 1500000);
    tpa_row_commit(row);
    row = tpa_row_begin(tpa_report_table(report, &clocks));
    tpa_put(row, "base_ns", 1735000000123456789);
    tpa_put(row, "start_us", -1735000000123456789);
    tpa_row_commit(row);
    tpa_report_finish(report, schemas);
    return report;
}

/* Collects what a writer prints. */
typedef struct {
    FILE *file;
    char *text;
    size_t length;
} capture;

static inline FILE *start_capture(capture *output)
{
    output->file = open_memstream(&output->text, &output->length);
    assert_non_null(output->file);
    return output->file;
}

/* The text lives as long as the arena. */
static inline const char *end_capture(capture *output, tpa_arena *arena)
{
    assert_int_equal(fclose(output->file), 0);
    const char *text = tpa_copy_string(arena, output->text, output->length);
    free(output->text);
    return text;
}

static inline const char *as_json(const tpa_report *report)
{
    capture output;
    tpa_write_json(report, NULL, start_capture(&output));
    return end_capture(&output, report->arena);
}

static inline void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no `%s` in:\n%.4000s", part, text);
}

static inline void assert_lacks(const char *text, const char *part)
{
    if (strstr(text, part))
        fail_msg("`%s` in:\n%.4000s", part, text);
}

#endif
