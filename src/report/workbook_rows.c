/* A table's rows as the XML of a sheet. Text and styles stand in other parts, and rows hold only their
 * numbers, so nothing here needs escaping. */
#include "present.h"
#include "workbook.h"

#include "tpa/base/sort.h"

#include <math.h>

enum { DEEPEST_OUTLINE = 7, PROSE_MARGIN_LETTERS = 4, PROSE_PADDING_POINTS = 6 };

#define APPEND_LITERAL(xml, literal) tpa_append(xml, literal, sizeof(literal) - 1)

bool tpa_book_is_tree_label(const tpa_table *table, const tpa_column *column)
{
    return (table->schema->flags & TPA_TREE) && tpa_equal(column->key, "label");
}

static int64_t depth_of(tpa_row row)
{
    return row.table->schema->flags & TPA_TREE ? tpa_max(tpa_get(row, "depth"), 0) : 0;
}

/* NULL for a number. */
static const char *text_of(const tpa_column *column, tpa_cell cell)
{
    if (column->type == TPA_FLAG)
        return tpa_present_flag(cell);
    return column->type == TPA_TEXT ? cell.text : NULL;
}

static tpa_column_styles add_styles(tpa_book *book, const tpa_table *table, const tpa_column *column)
{
    tpa_column_styles styles = {0};
    if (column->type == TPA_TEXT && (table->schema->flags & TPA_PROSE))
        styles.by_trend[TPA_NEUTRAL] = lxw_format_get_xf_index(tpa_book_style(book, TPA_STYLE_WRAPPED));
    if (column->type == TPA_TEXT || column->type == TPA_FLAG)
        return styles;
    tpa_trend last = column->flags & TPA_SIGNED ? TPA_FALL : TPA_NEUTRAL;
    for (tpa_trend trend = TPA_NEUTRAL; trend <= last; trend++)
        styles.by_trend[trend] = lxw_format_get_xf_index(tpa_book_number_style(book, column, trend));
    return styles;
}

void tpa_book_reserve_rows(tpa_book *book, lxw_worksheet *sheet, tpa_sheet *plan)
{
    const tpa_table *table = plan->table;
    plan->part = tpa_book_part_of(book, sheet);
    plan->styles = TPA_NEW(book->arena, tpa_column_styles, plan->columns.count);
    for (size_t i = 0; i < plan->columns.count; i++)
        plan->styles[i] = add_styles(book, table, &table->columns.items[plan->columns.items[i]]);
    if (table->schema->flags & TPA_TREE)
        tpa_book_add_indents(book);
    if (table->schema->flags & TPA_PROSE) {
        plan->line_letters = TPA_WIDEST_TEXT - PROSE_MARGIN_LETTERS;
        plan->row_padding = PROSE_PADDING_POINTS;
    }

    int64_t deepest = 0;
    TPA_EACH (number, plan->rows)
        deepest = tpa_max(deepest, depth_of(tpa_row_at(table, *number)));
    /* From this row libxlsxwriter learns the sheet's extent, and the depth of its outline. */
    lxw_row_col_options outline = {.level = (uint8_t)tpa_min(deepest, DEEPEST_OUTLINE)};
    tpa_book_check(book, worksheet_set_row_opt(sheet, (lxw_row_t)(TPA_HEADER_ROW + plan->rows.count),
                                               LXW_DEF_ROW_HEIGHT, NULL, &outline));
}

void tpa_book_share_rows(tpa_book *book, const tpa_sheet *plan)
{
    TPA_EACH (number, plan->rows) {
        tpa_row row = tpa_row_at(plan->table, *number);
        TPA_EACH (column, plan->columns) {
            const char *text = text_of(&plan->table->columns.items[*column], row.cells[*column]);
            if (row.cells[*column].known && text)
                tpa_book_share_text(book, text);
        }
    }
}

static const char *longest_text(tpa_row row)
{
    const char *longest = "";
    TPA_EACH (column, row.table->columns) {
        const char *text = tpa_get_text(row, column->key);
        longest = text && strlen(text) > strlen(longest) ? text : longest;
    }
    return longest;
}

static void append_attribute(tpa_text *xml, const char *opening, int64_t value)
{
    tpa_append_string(xml, opening);
    tpa_append_decimal(xml, value, 0);
    APPEND_LITERAL(xml, "\"");
}

static void open_row(tpa_text *xml, const tpa_sheet *plan, tpa_row row, int64_t line)
{
    append_attribute(xml, "<row r=\"", line);
    double height = plan->line_letters
                        ? tpa_book_row_height(longest_text(row), plan->line_letters, plan->row_padding)
                        : 0;
    if (height > LXW_DEF_ROW_HEIGHT)
        tpa_append_format(xml, " ht=\"%.0f\" customHeight=\"1\"", height);
    if (depth_of(row))
        append_attribute(xml, " outlineLevel=\"", tpa_min(depth_of(row), DEEPEST_OUTLINE));
    APPEND_LITERAL(xml, ">");
}

/* A spreadsheet holds a percentage as a fraction. */
static void append_number(tpa_text *xml, tpa_type type, tpa_cell cell)
{
    /* Cells hold millionths, which a double can count exactly up to here. */
    static const double most_exact_percent = 1e9;
    if (type != TPA_PERCENT)
        tpa_append_exact(xml, type, cell);
    else if (fabs(cell.real) < most_exact_percent)
        tpa_append_decimal(xml, llround(cell.real * 1e6), 8);
    else
        tpa_append_format(xml, "%.17g", cell.real / 100);
}

/* What follows the cell's address. */
static void append_content(const tpa_book *book, const tpa_column *column, tpa_cell cell,
                           const tpa_column_styles *styles, tpa_text *xml)
{
    const char *text = text_of(column, cell);
    if (text) {
        if (styles->by_trend[TPA_NEUTRAL])
            append_attribute(xml, " s=\"", styles->by_trend[TPA_NEUTRAL]);
        APPEND_LITERAL(xml, " t=\"s\"><v>");
        tpa_append_decimal(xml, tpa_book_string_number(book, text), 0);
        APPEND_LITERAL(xml, "</v></c>");
    } else if (tpa_book_is_too_long(column, cell)) {
        APPEND_LITERAL(xml, " t=\"inlineStr\"><is><t>");
        tpa_append_exact(xml, column->type, cell);
        APPEND_LITERAL(xml, "</t></is></c>");
    } else {
        append_attribute(xml, " s=\"", styles->by_trend[tpa_book_trend(column, cell)]);
        APPEND_LITERAL(xml, "><v>");
        append_number(xml, column->type, cell);
        APPEND_LITERAL(xml, "</v></c>");
    }
}

static void append_row(const tpa_book *book, const tpa_sheet *plan, size_t index, tpa_text *xml)
{
    tpa_row row = tpa_row_at(plan->table, plan->rows.items[index]);
    int64_t line = TPA_HEADER_ROW + 2 + (int64_t)index; /* the file counts from 1 */
    open_row(xml, plan, row, line);
    for (size_t i = 0; i < plan->columns.count; i++) {
        const tpa_column *column = &plan->table->columns.items[plan->columns.items[i]];
        tpa_cell cell = row.cells[plan->columns.items[i]];
        if (!cell.known)
            continue;
        tpa_column_styles styles = plan->styles[i];
        if (tpa_book_is_tree_label(plan->table, column))
            styles.by_trend[TPA_NEUTRAL] = book->indent_styles[tpa_min(depth_of(row), TPA_DEEPEST_INDENT)];
        char letters[LXW_MAX_COL_NAME_LENGTH];
        lxw_col_to_name(letters, (lxw_col_t)i, false);
        APPEND_LITERAL(xml, "<c r=\"");
        append_attribute(xml, letters, line);
        append_content(book, column, cell, &styles, xml);
    }
    APPEND_LITERAL(xml, "</row>");
}

void tpa_book_append_rows(const tpa_book *book, const tpa_sheet *plan, size_t first, size_t end,
                          tpa_text *xml)
{
    for (size_t index = first; index < end; index++)
        append_row(book, plan, index, xml);
}
