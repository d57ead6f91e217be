/* The members that every form of the JSON report starts with. */
#include "json.h"
#include "present.h"
#include "text.h"

static void append_strings(tpa_text *text, const char *key, tpa_strings strings)
{
    tpa_append_member(text, "\n  ", key);
    tpa_append_string(text, "[");
    TPA_EACH (string, strings) {
        tpa_append_comma(text, "\n    ");
        tpa_append_json(text, *string);
    }
    tpa_append_string(text, strings.count ? "\n  ]" : "]");
}

void tpa_append_json_cell(tpa_text *text, tpa_type type, tpa_cell cell)
{
    if (!cell.known)
        tpa_append(text, "null", 4);
    else if (type == TPA_TEXT)
        tpa_append_json(text, cell.text);
    else
        tpa_append_exact(text, type, cell);
}

void tpa_append_json_row(tpa_text *text, tpa_row row, const char *first, const char *rest)
{
    tpa_append(text, "{", 1);
    for (size_t i = 0; i < row.table->columns.count; i++) {
        const tpa_column *column = &row.table->columns.items[i];
        tpa_append_member(text, i ? rest : first, column->key);
        tpa_append_json_cell(text, column->type, row.cells[i]);
    }
}

static void append_settings(tpa_text *text, const char *space, const char *key, tpa_settings settings)
{
    tpa_append_member(text, space, key);
    tpa_append_string(text, "{");
    TPA_EACH (setting, settings) {
        tpa_append_member(text, setting == settings.items ? "" : " ", setting->key);
        tpa_append_json(text, setting->value);
    }
    tpa_append_string(text, "}");
}

static void append_warnings(tpa_text *text, const tpa_report *report)
{
    tpa_append_string(text, ",\n  \"warnings\": [");
    TPA_EACH (warning, report->warnings) {
        tpa_append_comma(text, "\n    {\"code\": ");
        tpa_append_json(text, warning->code);
        tpa_append_member(text, " ", "message");
        tpa_append_json(text, warning->message);
        tpa_append_format(text, ", \"count\": %lld}", (long long)warning->count);
    }
    tpa_append_string(text, report->warnings.count ? "\n  ]" : "]");
}

void tpa_append_json_head(tpa_text *text, const tpa_report *report)
{
    tpa_append_format(text, "{\n  \"tpa_report\": %d,\n  \"command\": ", TPA_REPORT_VERSION);
    tpa_append_json(text, report->command);
    append_strings(text, "inputs", report->inputs);
    if (report->labels.count)
        append_strings(text, "labels", report->labels);
    append_settings(text, "\n  ", "selection", report->selection);
    tpa_append_format(text, ",\n  \"complete\": %s,\n  \"omitted_rows\": {",
                      report->complete ? "true" : "false");
    TPA_EACH (table, report->tables) {
        if (!(*table)->omitted_rows)
            continue;
        tpa_append_member(text, "\n    ", (*table)->schema->name);
        tpa_append_format(text, "%zu", (*table)->omitted_rows);
    }
    tpa_append_string(text, text->data[text->length - 1] == '{' ? "}" : "\n  }");
    append_strings(text, "headlines", report->headlines);
    tpa_append_member(text, "\n  ", "summary");
    tpa_append_json_row(text, tpa_summary(report), "\n    ", "\n    ");
    tpa_append_string(text, "\n  }");
    append_warnings(text, report);
    append_strings(text, "notes", report->notes);
}

void tpa_append_json_commands(tpa_text *text, const tpa_report *report, const tpa_view *view)
{
    tpa_next_commands commands = {0};
    if (view)
        commands = tpa_find_next_commands(&(tpa_terminal){report, view, text->arena});
    tpa_append_string(text, ",\n  \"next_commands\": [");
    TPA_EACH (next, commands) {
        tpa_append_comma(text, "\n    {\"command\": ");
        tpa_append_json(text, next->command);
        tpa_append_member(text, " ", "reason");
        tpa_append_json(text, next->reason);
        tpa_append_string(text, "}");
    }
    tpa_append_string(text, commands.count ? "\n  ]" : "]");
}

void tpa_open_json_state(tpa_text *text, const tpa_report *report)
{
    tpa_append_format(text, ",\n  \"state\": {\"version\": %d", TPA_STATE_VERSION);
    append_settings(text, " ", "own_rules", report->own_rules);
    append_settings(text, " ", "built_in_rules", report->built_in_rules);
}
