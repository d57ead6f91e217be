/* What the JSON report shares with its compact forms, in a workbook and in a page. */
#ifndef TPA_REPORT_JSON_H
#define TPA_REPORT_JSON_H

#include "tpa/report/writers.h"

/* The version of "state", and of the compact form. */
enum { TPA_STATE_VERSION = 3 };

/* Opens the document and writes its members from "tpa_report" to "notes". */
void tpa_append_json_head(tpa_text *text, const tpa_report *report);

/* Writes "next_commands". `view` may be NULL. */
void tpa_append_json_commands(tpa_text *text, const tpa_report *report, const tpa_view *view);
void tpa_append_json_cell(tpa_text *text, tpa_type type, tpa_cell cell);
/* Writes "state" with the report's rules, and leaves it open. */
void tpa_open_json_state(tpa_text *text, const tpa_report *report);
/* Leaves the object open. `first` and `rest` are the space before a member. */
void tpa_append_json_row(tpa_text *text, tpa_row row, const char *first, const char *rest);

/* The rows as arrays. Text is an id in `strings`. */
void tpa_append_compact_rows(tpa_text *text, const tpa_table *table, tpa_indices rows, tpa_pool *strings);
/* An array in which each id is a position. Text is cut to `longest` characters. */
void tpa_append_compact_strings(tpa_text *text, const tpa_pool *strings, size_t longest);

/* ",\n" or the like, unless a list has just been opened. */
static inline void tpa_append_comma(tpa_text *text, const char *space)
{
    if (!strchr("[{", text->data[text->length - 1]))
        tpa_append(text, ",", 1);
    tpa_append_string(text, space);
}

static inline void tpa_append_member(tpa_text *text, const char *space, const char *key)
{
    tpa_append_comma(text, space);
    tpa_append_json(text, key);
    tpa_append(text, ": ", 2);
}

#endif
