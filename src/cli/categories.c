/* tpa categories */
#include "listing.h"

#include "tpa/rules/categories.h"

static const tpa_column rule_columns[] = {
    {"category", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The category"},
    {"pattern", TPA_TEXT, TPA_KEY, TPA_BRIEF, "PCRE2, ignoring case; the first match wins"},
};

static const tpa_schema rules = {"categories", "Rules, in order; --format csv has them whole",
                                 "Kernel categories", TPA_COLUMNS(rule_columns), .brief_rows = SIZE_MAX};

static int run(const arguments *args, tpa_error *error)
{
    tpa_report *report = begin_listing(args);
    tpa_rules *loaded = tpa_rules_load_all(args->categories, error);
    for (size_t i = 0; loaded && i < tpa_rules_count(loaded); i++) {
        const char *category, *pattern;
        tpa_rules_get(loaded, i, &category, &pattern);
        tpa_row row = tpa_row_begin(tpa_report_table(report, &rules));
        tpa_put_text(row, "category", category);
        tpa_put_text(row, "pattern", pattern);
        tpa_row_commit(row);
    }
    tpa_rules_free(loaded);
    return emit_listing(args, report, report->tables.count, error);
}

const tpa_command categories_command = {
    .position = 110,
    .name = "categories",
    .bit = FOR_CATEGORIES,
    .operands = "",
    .summary = "The rules that give kernels their categories",
    .examples = "tpa categories -o rules.csv\n",
    .run = run,
};
