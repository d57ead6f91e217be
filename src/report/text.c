/* What the terminal shows of a report, and in which order. */
#include "text.h"

/* Rows of a table that the user named, without --top: about a screen. */
enum { CHOSEN_ROWS = 40 };

static void print_table(const tpa_terminal *t, const tpa_table *table, size_t limit)
{
    fputc('\n', t->out);
    if (table->schema->flags & TPA_PROSE)
        tpa_print_paragraphs(t, table, limit, limit);
    else
        tpa_print_table(t, table, limit, t->view->chosen);
}

/* 0 for a table that is left out. */
static size_t row_limit(const tpa_terminal *t, const tpa_table *table)
{
    const tpa_view *view = t->view;
    bool is_whole = tpa_has_string(&view->also, table->schema->name);
    if (!view->chosen && !is_whole && !tpa_is_brief(t->report, table))
        return 0;
    if (view->top)
        return tpa_top_limit(table, view->top);
    if (is_whole)
        return SIZE_MAX;
    return view->chosen ? CHOSEN_ROWS : table->schema->brief_rows;
}

static void print_all(const tpa_terminal *t)
{
    tpa_text left_out = {.arena = t->arena};
    tpa_print_opening(t);
    TPA_EACH (table, t->report->tables) {
        if ((*table)->schema->flags & TPA_STATE)
            continue;
        if (row_limit(t, *table))
            print_table(t, *table, row_limit(t, *table));
        else
            tpa_append_item(&left_out, ", ", (*table)->schema->name);
    }
    if (t->view->chosen || (!t->report->notes.count && !left_out.length))
        return;
    fputc('\n', t->out);
    tpa_print_notes(t);
    if (left_out.length)
        tpa_print_wrapped(t, TPA_DIM, "More with --table: ", left_out.data);
    if (!tpa_is_analysis(t->report))
        tpa_print_next_commands(t);
}

void tpa_write_text(const tpa_report *report, const tpa_view *view, FILE *out)
{
    tpa_terminal t = {report, view, tpa_arena_new(), out};
    if (tpa_is_analysis(report) && !view->chosen && !view->top) {
        tpa_print_first_screen(&t);
        TPA_EACH (table, report->tables)
            if (tpa_has_string(&view->also, (*table)->schema->name))
                print_table(&t, *table, SIZE_MAX);
    } else {
        print_all(&t);
    }
    tpa_arena_free(t.arena);
}
