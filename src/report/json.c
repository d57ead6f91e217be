/* The JSON report, a row to a line. */
#include "json.h"
#include "packed.h"

#include "tpa/report/writers.h"

enum { FLUSH_BYTES = 1 << 16 };

/* Keeps the last byte, which tells whether a comma is due. */
static void flush_most(tpa_text *text, FILE *out)
{
    char last = text->data[text->length - 1];
    fwrite(text->data, 1, text->length - 1, out);
    tpa_text_clear(text);
    tpa_append(text, &last, 1);
}

static void write_tables(tpa_text *text, const tpa_report *report, FILE *out)
{
    tpa_append_string(text, "\"tables\": {");
    TPA_EACH (table, report->tables) {
        if ((*table)->schema->flags & TPA_STATE)
            continue;
        tpa_append_member(text, "\n    ", (*table)->schema->name);
        tpa_append_string(text, "[");
        for (size_t i = 0; i < (*table)->row_count; i++) {
            tpa_append_comma(text, "\n      ");
            tpa_append_json_row(text, tpa_row_at(*table, i), "", " ");
            tpa_append(text, "}", 1);
            if (text->length > FLUSH_BYTES)
                flush_most(text, out);
        }
        tpa_append_string(text, "\n    ]");
    }
    tpa_append_string(text, "\n  }");
}

void tpa_write_json(const tpa_report *report, const tpa_view *view, FILE *out)
{
    tpa_text text = {.arena = tpa_arena_new()};
    tpa_append_json_head(&text, report);
    tpa_append_json_commands(&text, report, view);
    tpa_append_string(&text, ",\n  ");
    write_tables(&text, report, out);
    tpa_open_json_state(&text, report);
    tpa_append_format(&text, ",\n    \"packed\": \"%s\"}\n}\n", tpa_pack_state(text.arena, report).data);
    fwrite(text.data, 1, text.length, out);
    tpa_arena_free(text.arena);
}
