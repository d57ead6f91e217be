/* How columns, cells and rows appear, whatever the format. */
#ifndef TPA_REPORT_PRESENT_H
#define TPA_REPORT_PRESENT_H

#include "tpa/table/report.h"

/* A known cell that is not text, so that it reads back the same: times as microseconds, flags as words. */
void tpa_append_exact(tpa_text *text, tpa_type type, tpa_cell cell);
const char *tpa_present_flag(tpa_cell cell);
/* A known cell for people: "12.3 ms", "+4.0%", "1,024". */
const char *tpa_present_cell(tpa_arena *arena, const tpa_column *column, tpa_cell cell);
/* "self_cpu_time_us" becomes "Self CPU time". */
const char *tpa_present_heading(tpa_arena *arena, const tpa_column *column);
/* "above_ideal" becomes "above ideal". Accepts NULL. */
const char *tpa_present_words(tpa_arena *arena, const char *key);
/* A value of the summary; NAN when it is unknown, or the report has no such column. */
double tpa_summary_value(const tpa_report *report, const char *key);
/* At most `limit` characters, the last an ellipsis if some were cut. */
const char *tpa_present_shortened(tpa_arena *arena, const char *text, size_t limit);
/* "Profile report", "Comparison" and the like. */
const char *tpa_present_title(const tpa_report *report);
/* The inputs, the sides of a diff and the selection, a line each. */
tpa_strings tpa_present_subject(tpa_arena *arena, const tpa_report *report);

/* The column that opens a TPA_PROSE row, or -1. */
int tpa_prose_title(const tpa_table *table);
/* The title of a TPA_PROSE row, with its measure. */
const char *tpa_prose_heading(tpa_arena *arena, tpa_row row);
/* Whether a column is among the sentences that follow the title. */
bool tpa_prose_is_body(const tpa_table *table, size_t column);
/* Whether a column only records the shape of a TPA_TREE, which indenting shows. */
bool tpa_is_tree_link(const tpa_table *table, size_t column);

/* The numbers of at most `limit` rows, in order: the first ones, or the heaviest branches of a tree. */
tpa_indices tpa_leading_rows(tpa_arena *arena, const tpa_table *table, size_t limit);
/* Whether the rows stand by their keys. A diff leaves them so where its times rank nothing. */
static inline bool tpa_is_unranked(const tpa_table *table)
{
    return (table->schema->flags & TPA_ASCENDING) && !table->schema->order &&
           tpa_column_index(table, "order") < 0;
}
/* How many rows --top leaves of the table. */
size_t tpa_top_limit(const tpa_table *table, size_t top);

/* How many times larger a finding's saving is as a share of the time without start-up. */
double tpa_warm_scale(tpa_row finding);

#endif
