/* JSON for machines only: rows are arrays, and each distinct text is stored once. */
#include "json.h"
#include "present.h"

void tpa_append_compact_rows(tpa_text *text, const tpa_table *table, tpa_indices rows, tpa_pool *strings)
{
    tpa_append(text, "[", 1);
    TPA_EACH (row, rows) {
        const tpa_cell *cells = tpa_row_at(table, *row).cells;
        tpa_append_comma(text, "[");
        for (size_t i = 0; i < table->columns.count; i++) {
            tpa_type type = table->columns.items[i].type;
            tpa_append(text, ",", i > 0);
            if (!cells[i].known)
                tpa_append_string(text, "null");
            else if (type == TPA_TEXT)
                tpa_append_exact(text, TPA_INTEGER,
                                 (tpa_cell){.integer = tpa_intern_string(strings, cells[i].text)});
            else
                tpa_append_exact(text, type, cells[i]);
        }
        tpa_append(text, "]", 1);
    }
    tpa_append(text, "]", 1);
}

void tpa_append_compact_strings(tpa_text *text, const tpa_pool *strings, size_t longest)
{
    tpa_append(text, "[", 1);
    for (uint32_t id = 0; id < tpa_pool_count(strings); id++) {
        tpa_append_comma(text, "");
        tpa_append_json(text, tpa_present_shortened(text->arena, tpa_pool_get(strings, id), longest));
    }
    tpa_append(text, "]", 1);
}

static void append_table(tpa_text *text, const tpa_table *table, tpa_pool *strings)
{
    tpa_append_member(text, "", table->schema->name);
    tpa_append_string(text, "{\"columns\":[");
    TPA_EACH (column, table->columns) {
        tpa_append_comma(text, "");
        tpa_append_json(text, column->key);
    }
    tpa_append_string(text, "],\"rows\":");
    tpa_append_compact_rows(text, table, tpa_leading_rows(text->arena, table, SIZE_MAX), strings);
    tpa_append_string(text, "}");
}

void tpa_append_compact_report(tpa_text *text, const tpa_report *report)
{
    tpa_pool *strings = tpa_pool_new(text->arena);
    tpa_append_json_head(text, report);
    tpa_append_format(text, ",\"state\":{\"version\":%d},\"tables\":{", TPA_STATE_VERSION);
    append_table(text, report->summary, strings);
    TPA_EACH (table, report->tables)
        if (!((*table)->schema->flags & TPA_ON_REQUEST))
            append_table(text, *table, strings);
    tpa_append_string(text, "},\"strings\":");
    tpa_append_compact_strings(text, strings, SIZE_MAX);
    tpa_append_string(text, "}");
}
