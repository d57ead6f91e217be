/* The sentences of a report: its opening, its paragraphs and its notes. */
#include "text.h"
#include "tpa/table/fields.h"

#include <math.h>

static const char *lead_of(const char *key)
{
    if (tpa_equal(key, "place"))
        return "    Where: ";
    return tpa_equal(key, "remedy") ? "    Try:   " : "    ";
}

static void print_joint_saving(const tpa_terminal *t, const tpa_table *findings)
{
    static const double rounding_pct = 2;
    double together = tpa_summary_value(t->report, "recoverable_pct"), apart = 0;
    if (!(together > 0))
        return;
    for (size_t i = 0; i < findings->row_count; i++)
        apart += fmax(0, tpa_get_real_by_key(tpa_row_at(findings, i), "elapsed_pct"));
    bool exceeds_sum = !findings->omitted_rows && together > apart + rounding_pct;
    fprintf(t->out, ": together up to %.0f%%%s",
            fmin(100, together * tpa_warm_scale(tpa_row_at(findings, 0))),
            exceeds_sum ? ", as each lets the others gain more" : "");
}

void tpa_print_paragraphs(const tpa_terminal *t, const tpa_table *table, size_t limit, size_t whole)
{

    size_t total = table->row_count + table->omitted_rows;
    tpa_print_styled(t, TPA_BOLD, table->schema->title);
    if (table == tpa_table_in(t->report, FINDINGS_TABLE) && total > 1)
        print_joint_saving(t, table);
    if (total > limit)
        tpa_print_styled(
            t, TPA_DIM, tpa_format(t->arena, " (%zu of %zu; --table %s)", limit, total, table->schema->name));
    else if (total > whole)
        tpa_print_styled(t, TPA_DIM, tpa_format(t->arena, " (in full: --table %s)", table->schema->name));
    fputc('\n', t->out);
    for (size_t i = 0; i < table->row_count && i < limit; i++) {
        const tpa_cell *cells = tpa_row_at(table, i).cells;
        const char *heading = tpa_prose_heading(t->arena, tpa_row_at(table, i));
        tpa_print_wrapped(t, "33", tpa_format(t->arena, "%2zu. ", i + 1), heading);
        for (size_t column = 0; i < whole && column < table->columns.count; column++) {
            const char *key = table->columns.items[column].key;
            if (tpa_prose_is_body(table, column) && cells[column].known)
                tpa_print_wrapped(t, NULL, lead_of(key), cells[column].text);
        }
    }
}

static void print_summary(const tpa_terminal *t)
{
    tpa_row row = tpa_summary(t->report);
    fputc('\n', t->out);
    for (size_t i = 0; i < row.table->columns.count; i++) {
        const tpa_column *column = &row.table->columns.items[i];
        if (row.cells[i].known)
            fprintf(t->out, "  %-26s %s\n", column->key,
                    tpa_printable(t->arena, tpa_present_cell(t->arena, column, row.cells[i])));
    }
}

void tpa_print_opening(const tpa_terminal *t)
{
    const tpa_report *report = t->report;
    tpa_strings subject = tpa_present_subject(t->arena, report);
    TPA_EACH (line, subject)
        tpa_print_wrapped(t, TPA_DIM, "", *line);
    TPA_EACH (line, report->headlines) {
        bool is_first = line == report->headlines.items;
        tpa_print_wrapped(t, is_first ? TPA_BOLD : NULL, "", *line);
        if (is_first && !t->view->chosen)
            tpa_print_budget(t);
    }
    if (t->view->with_warnings)
        TPA_EACH (warning, report->warnings)
            tpa_print_wrapped(t, NULL, "Warning: ", warning->message);
    if (tpa_has_string(&t->view->also, "summary"))
        print_summary(t);
}

void tpa_print_notes(const tpa_terminal *t)
{
    TPA_EACH (note, t->report->notes)
        tpa_print_wrapped(t, NULL, "Note: ", *note);
}
