/* Reading and writing one cell. */
#include "store.h"

#include <assert.h>
#include <math.h>

static size_t column_of(tpa_row row, const char *key)
{
    int column = tpa_column_index(row.table, key);
    assert(column >= 0);
    return (size_t)column;
}

void tpa_put_cell(tpa_row row, size_t column, tpa_cell cell)
{
    tpa_pool *strings = row.table->store->strings;
    if (cell.known && row.table->columns.items[column].type == TPA_TEXT)
        cell.text = tpa_pool_get(strings, tpa_intern_string(strings, cell.text));
    row.cells[column] = cell;
}

void tpa_put_text(tpa_row row, const char *key, const char *text)
{
    tpa_put_cell(row, column_of(row, key), (tpa_cell){.text = text, .known = text && *text});
}

void tpa_put(tpa_row row, const char *key, int64_t value)
{
    size_t column = column_of(row, key);
    if (row.table->columns.items[column].type >= TPA_REAL)
        row.cells[column] = (tpa_cell){.real = (double)value, .known = true};
    else
        row.cells[column] = (tpa_cell){.integer = value, .known = true};
}

void tpa_put_real(tpa_row row, const char *key, double value)
{
    size_t column = column_of(row, key);
    tpa_type type = row.table->columns.items[column].type;
    /* Cells hold what a saved report would show, so that merging one gives the same figures. */
    value = type == TPA_REAL || type == TPA_PERCENT ? round(value * 1e6) / 1e6 : round(value);
    if (!isfinite(value) || (type < TPA_REAL && fabs(value) >= 0x1p63))
        row.cells[column] = (tpa_cell){0};
    else if (type >= TPA_REAL)
        row.cells[column] = (tpa_cell){.real = value + 0.0, .known = true};
    else
        row.cells[column] = (tpa_cell){.integer = (int64_t)value, .known = true};
}

static tpa_cell cell_of(tpa_row row, const char *key, tpa_type *type)
{
    *type = TPA_TEXT;
    if (!row.cells)
        return (tpa_cell){0};
    size_t column = column_of(row, key);
    *type = row.table->columns.items[column].type;
    return row.cells[column];
}

double tpa_cell_number(tpa_type type, tpa_cell cell)
{
    if (!cell.known || type == TPA_TEXT)
        return NAN;
    return type >= TPA_REAL ? cell.real : (double)cell.integer;
}

const char *tpa_get_text_by_key(tpa_row row, const char *key)
{
    tpa_type type;
    tpa_cell cell = cell_of(row, key, &type);
    return cell.known && type == TPA_TEXT ? cell.text : NULL;
}

int64_t tpa_get_by_key(tpa_row row, const char *key)
{
    tpa_type type;
    tpa_cell cell = cell_of(row, key, &type);
    if (!cell.known || type == TPA_TEXT)
        return 0;
    return type >= TPA_REAL ? llround(cell.real) : cell.integer;
}

double tpa_get_real_by_key(tpa_row row, const char *key)
{
    tpa_type type;
    tpa_cell cell = cell_of(row, key, &type);
    return tpa_cell_number(type, cell);
}

bool tpa_known_by_key(tpa_row row, const char *key)
{
    tpa_type type;
    return cell_of(row, key, &type).known;
}

bool tpa_has_column(tpa_row row, const char *key)
{
    return row.cells && tpa_column_index(row.table, key) >= 0;
}

const char *tpa_get_text_if_any(tpa_row row, const char *key)
{
    return tpa_has_column(row, key) ? tpa_get_text_by_key(row, key) : NULL;
}
