/* A table as a sheet, and the sheet that explains the columns. */
#include "present.h"
#include "workbook.h"

#include <math.h>

enum {
    SAMPLED_ROWS = 200,
    WIDEST_LONG_TEXT = 90,
    MEANING_WIDTH = 100,
};

/* In characters. Every number counts, since one that doesn't fit is shown as ###. */
static double content_width(const tpa_sheet *plan, size_t index)
{
    const tpa_column *column = &plan->table->columns.items[index];
    double widest = 0, largest = 1;
    for (size_t i = 0; i < plan->rows.count && (column->type != TPA_TEXT || i < SAMPLED_ROWS); i++) {
        tpa_row row = tpa_row_at(plan->table, plan->rows.items[i]);
        double indent =
            tpa_book_is_tree_label(plan->table, column) ? 1.5 * tpa_get_real_by_key(row, "depth") : 0;
        if (column->type != TPA_TEXT)
            largest = fmax(largest, fabs(tpa_cell_number(column->type, row.cells[index])));
        else if (row.cells[index].known)
            widest = fmax(widest, fmax(indent, 0) + (double)strnlen(row.cells[index].text, WIDEST_LONG_TEXT));
    }
    if (column->type == TPA_TEXT)
        return fmin(widest * 1.05, column->flags & TPA_LONG ? WIDEST_LONG_TEXT : TPA_WIDEST_TEXT);
    double digits = floor(log10(fmax(1, column->type == TPA_TIME ? largest / 1000 : largest))) + 1;
    return (column->type == TPA_FLOP ? 10 : digits * 4 / 3 + 4) + (column->flags & TPA_BAR ? 5 : 0);
}

/* The least width at which the heading wraps to two lines. */
static double heading_width(const char *heading)
{
    size_t length = strlen(heading), best = length;
    for (const char *space = heading; (space = strchr(space, ' ')); space++) {
        size_t before = (size_t)(space - heading), after = length - before - 1;
        size_t longer = before > after ? before : after;
        best = longer < best ? longer : best;
    }
    return (double)best * 1.1 + 2;
}

static void add_bars(tpa_book *book, lxw_worksheet *sheet, const tpa_sheet *plan, lxw_col_t position)
{
    bool is_change = plan->table->columns.items[plan->columns.items[position]].flags & TPA_SIGNED;
    lxw_conditional_format bars = {.type = LXW_CONDITIONAL_DATA_BAR,
                                   .bar_color = is_change ? 0xF6C9B0 : 0xB4D3EC,
                                   .bar_negative_color = 0xB0E2D0,
                                   .bar_solid = true,
                                   .bar_no_border = true};
    lxw_row_t last = (lxw_row_t)(TPA_HEADER_ROW + plan->rows.count);
    tpa_book_check(
        book, worksheet_conditional_format_range(sheet, TPA_HEADER_ROW + 1, position, last, position, &bars));
}

static void write_caption(tpa_book *book, lxw_worksheet *sheet, const char *title, const char *caption,
                          tpa_style style)
{
    worksheet_set_row(sheet, 0, 24, NULL);
    tpa_book_text(book, sheet, 0, 0, title, tpa_book_style(book, TPA_STYLE_TITLE));
    tpa_book_text(book, sheet, 1, 0, caption, tpa_book_style(book, style));
}

static void write_header(tpa_book *book, lxw_worksheet *sheet, const tpa_sheet *plan)
{
    const tpa_table *table = plan->table;
    lxw_col_t count = (lxw_col_t)plan->columns.count;
    worksheet_autofilter(sheet, TPA_HEADER_ROW, 0, (lxw_row_t)(TPA_HEADER_ROW + plan->rows.count), count - 1);
    worksheet_print_area(sheet, 0, 0, (lxw_row_t)(TPA_HEADER_ROW + plan->rows.count), count - 1);
    bool starts_with_name = table->columns.items[plan->columns.items[0]].type == TPA_TEXT;
    worksheet_freeze_panes(sheet, TPA_HEADER_ROW + 1, starts_with_name);
    if (plan->rows.count < plan->total_rows)
        write_caption(book, sheet, plan->title,
                      tpa_format(book->arena,
                                 "Only the first %zu of %zu rows are here. A CSV file without --top has all.",
                                 plan->rows.count, plan->total_rows),
                      TPA_STYLE_ALERT);
    else
        write_caption(book, sheet, plan->title, table->schema->help, TPA_STYLE_CAPTION);

    /* Two lines of heading, and one for the filter's button. */
    worksheet_set_row(sheet, TPA_HEADER_ROW, 45, NULL);
    for (lxw_col_t i = 0; i < count; i++) {
        const tpa_column *column = &table->columns.items[plan->columns.items[i]];
        const char *heading = tpa_book_heading(book, column);
        double width = fmax(content_width(plan, plan->columns.items[i]), heading_width(heading)) + 2;
        bool is_text = column->type == TPA_TEXT || column->type == TPA_FLAG;
        worksheet_set_column(sheet, i, i, ceil(fmin(width, WIDEST_LONG_TEXT)), NULL);
        tpa_book_text(book, sheet, TPA_HEADER_ROW, i, heading,
                      tpa_book_style(book, is_text ? TPA_STYLE_TEXT_HEADER : TPA_STYLE_NUMBER_HEADER));
        if ((column->flags & TPA_BAR) && !is_text)
            add_bars(book, sheet, plan, i);
    }
}

void tpa_book_write_table(tpa_book *book, const tpa_sheet *plan)
{
    lxw_worksheet *sheet = tpa_book_add_sheet(book, plan->name);
    if (plan->group->color)
        worksheet_set_tab_color(sheet, plan->group->color);
    if (plan->table->schema->flags & TPA_TREE) /* a parent stands above its children */
        worksheet_outline_settings(sheet, true, false, true, false);
    write_header(book, sheet, plan);
    tpa_book_write_rows(book, sheet, plan);
}

/* The sheets of one table stand together, and are explained once. */
static bool is_shown(const tpa_book *book, const tpa_sheet *first, uint32_t column)
{
    for (const tpa_sheet *plan = first; plan <= &TPA_LAST(book->sheets) && plan->table == first->table;
         plan++)
        TPA_EACH (shown, plan->columns)
            if (*shown == column)
                return true;
    return false;
}

void tpa_book_write_glossary(tpa_book *book)
{
    static const char *const headings[] = {"Sheet", "Column", "Meaning", "Key in JSON and CSV"};
    static const double widths[TPA_COUNT(headings)] = {30, 28, MEANING_WIDTH, 40};
    lxw_worksheet *sheet = tpa_book_add_sheet(book, TPA_COLUMNS_SHEET);
    worksheet_freeze_panes(sheet, TPA_HEADER_ROW + 1, 0);
    write_caption(book, sheet, "What each column means",
                  "Times are in microseconds, and a GB is 10^9 bytes. An empty cell is unknown, not zero.",
                  TPA_STYLE_CAPTION);
    for (size_t i = 0; i < TPA_COUNT(headings); i++) {
        worksheet_set_column(sheet, (lxw_col_t)i, (lxw_col_t)i, widths[i], NULL);
        tpa_book_text(book, sheet, TPA_HEADER_ROW, i, headings[i],
                      tpa_book_style(book, TPA_STYLE_TEXT_HEADER));
    }
    size_t row = TPA_HEADER_ROW + 1;
    TPA_EACH (plan, book->sheets) {
        const tpa_table *table = plan->table;
        if (plan > book->sheets.items && plan[-1].table == table)
            continue;
        for (uint32_t i = 0; i < table->columns.count; i++) {
            const tpa_column *column = &table->columns.items[i];
            if (!is_shown(book, plan, i))
                continue;
            if (strlen(column->help) >= MEANING_WIDTH)
                tpa_book_fit_row(sheet, row, column->help, MEANING_WIDTH, 0);
            tpa_book_text(book, sheet, row, 0, table->schema->title, NULL);
            tpa_book_text(book, sheet, row, 1, tpa_book_heading(book, column), NULL);
            tpa_book_text(book, sheet, row, 2, column->help, tpa_book_style(book, TPA_STYLE_WRAPPED));
            tpa_book_text(book, sheet, row++, 3, column->key, NULL);
        }
    }
}
