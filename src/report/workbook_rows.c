/* A table's rows. */
#include "workbook.h"

#include "present.h"

#include "tpa/base/sort.h"

enum { DEEPEST_OUTLINE = 7, PROSE_MARGIN_LETTERS = 4, PROSE_PADDING_POINTS = 6, ROWS_PER_PROGRESS = 4096 };

bool tpa_book_is_tree_label(const tpa_table *table, const tpa_column *column)
{
    return (table->schema->flags & TPA_TREE) && tpa_equal(column->key, "label");
}

static const char *longest_text(tpa_row row)
{
    const char *longest = "";
    TPA_EACH (column, row.table->columns) {
        const char *text = tpa_get_text_by_key(row, column->key);
        longest = text && strlen(text) > strlen(longest) ? text : longest;
    }
    return longest;
}

static void write_row(tpa_book *book, lxw_worksheet *sheet, const tpa_sheet *plan, size_t index)
{
    const tpa_table *table = plan->table;
    tpa_row row = tpa_row_at(table, plan->rows.items[index]);
    size_t line = TPA_HEADER_ROW + 1 + index;
    bool is_prose = table->schema->flags & TPA_PROSE;
    int64_t depth = table->schema->flags & TPA_TREE ? tpa_max(tpa_get_by_key(row, "depth"), 0) : 0;
    if (is_prose)
        tpa_book_fit_row(sheet, line, longest_text(row), TPA_WIDEST_TEXT - PROSE_MARGIN_LETTERS,
                         PROSE_PADDING_POINTS);
    else if (depth)
        tpa_book_check(book, worksheet_set_row_opt(
                                 sheet, (lxw_row_t)line, LXW_DEF_ROW_HEIGHT, NULL,
                                 &(lxw_row_col_options){.level = (uint8_t)tpa_min(depth, DEEPEST_OUTLINE)}));
    for (size_t i = 0; i < plan->columns.count; i++) {
        const tpa_column *column = &table->columns.items[plan->columns.items[i]];
        tpa_cell cell = row.cells[plan->columns.items[i]];
        if (!cell.known)
            continue;
        if (column->type == TPA_FLAG)
            tpa_book_text(book, sheet, line, i, tpa_present_flag(cell), NULL);
        else if (column->type != TPA_TEXT)
            tpa_book_number(book, sheet, line, i, column, cell);
        else if (tpa_book_is_tree_label(table, column))
            tpa_book_text(book, sheet, line, i, cell.text, tpa_book_indent(book, depth));
        else
            tpa_book_text(book, sheet, line, i, cell.text,
                          is_prose ? tpa_book_style(book, TPA_STYLE_WRAPPED) : NULL);
    }
}

void tpa_book_write_rows(tpa_book *book, lxw_worksheet *sheet, const tpa_sheet *plan)
{
    for (size_t index = 0; index < plan->rows.count; index++) {
        write_row(book, sheet, plan, index);
        book->cells_written += plan->columns.count;
        if (index % ROWS_PER_PROGRESS == ROWS_PER_PROGRESS - 1 && book->options->show_progress)
            book->options->show_progress(book->cells_written, book->cell_count);
    }
}
