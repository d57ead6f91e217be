#include "tpa/table/caveats.h"

static const tpa_column warning_columns[] = {
    {"code", TPA_TEXT, TPA_KEY, 0, "The kind of damage or loss"},
    {"message", TPA_TEXT, TPA_KEY, 0, "What happened, and to which file"},
    {"count", TPA_INTEGER, TPA_SUM, 0, "How often"},
};

const tpa_schema tpa_warnings_schema = {"warnings", "Warnings", "Damage and lost data",
                                        TPA_COLUMNS(warning_columns)};

static const tpa_column selection_columns[] = {
    {"filter", TPA_TEXT, TPA_KEY, 0, "The option, without its dashes"},
    {"value", TPA_TEXT, TPA_SAME, 0, "Its value"},
};

const tpa_schema tpa_selection_schema = {"selection", "Selection", "The filters that were applied",
                                         TPA_COLUMNS(selection_columns)};

static tpa_table *list_warnings(const tpa_report *report)
{
    tpa_table *table = tpa_table_new(&tpa_warnings_schema);
    TPA_EACH (warning, report->warnings) {
        tpa_row row = tpa_row_begin(table);
        tpa_put_text(row, "code", warning->code);
        tpa_put_text(row, "message", warning->message);
        tpa_put(row, "count", warning->count);
        tpa_row_append(row);
    }
    return table;
}

static tpa_table *list_filters(const tpa_report *report)
{
    tpa_table *table = tpa_table_new(&tpa_selection_schema);
    TPA_EACH (filter, report->selection) {
        tpa_row row = tpa_row_begin(table);
        tpa_put_text(row, "filter", filter->key);
        tpa_put_text(row, "value", filter->value);
        tpa_row_append(row);
    }
    return table;
}

tpa_table *tpa_caveat_table(const tpa_report *report, const char *name)
{
    if (tpa_equal(name, tpa_warnings_schema.name))
        return list_warnings(report);
    return tpa_equal(name, tpa_selection_schema.name) ? list_filters(report) : NULL;
}
