/* Which sheets a workbook has, what they are called, and what each shows. */
#include "packed.h"
#include "present.h"
#include "workbook.h"

#include <ctype.h>
#include <strings.h>

enum {
    LONGEST_NAME = 31,
    MOST_ROWS = LXW_ROW_MAX - 3, /* below the title, the caption and the header */
    MOST_DETAIL_SHEETS = 200,    /* each may hold a file open */
};

static bool is_taken(const tpa_book *book, const char *name)
{
    static const char *const reserved[] = {
        "", "History", TPA_SUMMARY_SHEET, TPA_COLUMNS_SHEET, TPA_CHART_SHEET, TPA_STATE_SHEET};
    for (size_t i = 0; i < TPA_COUNT(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return true;
    TPA_EACH (sheet, book->sheets)
        if (strcasecmp(name, sheet->name) == 0)
            return true;
    return false;
}

/* Plain ASCII, since Excel compares names without case in any script. A long title loses its middle:
 * its end tells the sheets of one module apart. */
static const char *sheet_name(tpa_book *book, const char *title)
{
    tpa_text plain = {.arena = book->arena};
    tpa_append_string(&plain, "");
    for (; *title; title++) {
        bool allowed = (unsigned char)*title < 0x80 && (isalnum(*title) || strchr(" _-.,()+", *title));
        if ((*title & 0xC0) != 0x80)
            tpa_append(&plain, allowed ? title : "-", 1);
    }
    for (int attempt = 1;; attempt++) {
        const char *suffix = attempt > 1 ? tpa_format(book->arena, " %d", attempt) : "";
        int room = LONGEST_NAME - (int)strlen(suffix), tail = 12;
        const char *name = plain.length <= (size_t)room
                               ? tpa_format(book->arena, "%s%s", plain.data, suffix)
                               : tpa_format(book->arena, "%.*s..%s%s", room - tail - 2, plain.data,
                                            plain.data + plain.length - tail, suffix);
        if (!is_taken(book, name))
            return name;
    }
}

static bool has_value(const tpa_sheet *sheet, size_t column)
{
    TPA_EACH (row, sheet->rows)
        if (tpa_row_at(sheet->table, *row).cells[column].known)
            return true;
    return false;
}

/* `title_column` is left out, since the sheet's title says it. */
static void add_sheet(tpa_book *book, const tpa_table *table, const char *title, tpa_indices rows,
                      int title_column)
{
    tpa_sheet sheet = {table, sheet_name(book, title), title, rows, .total_rows = rows.count};
    sheet.total_rows += title_column < 0 ? table->omitted_rows : 0;
    sheet.rows.count = rows.count < MOST_ROWS ? rows.count : MOST_ROWS;
    for (int last = 0; last <= 1; last++) {
        for (size_t i = 0; i < table->columns.count; i++) {
            const tpa_column *column = &table->columns.items[i];
            bool is_link = tpa_is_tree_link(table, i);
            if (last == ((column->flags & TPA_LONG) || is_link) && (int)i != title_column &&
                !(is_link && tpa_equal(column->key, "parent")) && has_value(&sheet, i))
                TPA_PUSH(book->arena, sheet.columns, (uint32_t)i);
        }
    }
    if (sheet.columns.count)
        TPA_PUSH(book->arena, book->sheets, sheet);
}

/* A sheet for each value of the `detail` column. False when the table is better left whole. */
static bool add_detail_sheets(tpa_book *book, const tpa_table *table)
{
    tpa_pool *titles = tpa_pool_new(book->arena);
    tpa_indices *parts = TPA_NEW(book->arena, tpa_indices, MOST_DETAIL_SHEETS + 1);
    for (size_t i = 0; i < table->row_count; i++) {
        const char *title = tpa_get_text(tpa_row_at(table, i), "detail");
        uint32_t id = title ? tpa_intern_string(titles, title) : 0;
        if (!id || id > MOST_DETAIL_SHEETS)
            return false;
        TPA_PUSH(book->arena, parts[id], (uint32_t)i);
    }
    for (uint32_t id = 1; id < tpa_pool_count(titles); id++)
        add_sheet(book, table, tpa_pool_get(titles, id), parts[id], tpa_column_index(table, "detail"));
    return true;
}

void tpa_book_plan(tpa_book *book)
{
    TPA_EACH (table, book->report->tables) {
        const tpa_schema *schema = (*table)->schema;
        bool in_parts = tpa_equal(schema->name, "module_detail") && !(*table)->omitted_rows;
        if (!(schema->flags & TPA_STATE) && !(in_parts && add_detail_sheets(book, *table)))
            add_sheet(book, *table, schema->title, tpa_leading_rows(book->arena, *table, SIZE_MAX), -1);
    }
}
