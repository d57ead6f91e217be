/* Merging the tables of ranks, and deriving columns when a table is finished. */
#include "store.h"

#include "tpa/base/text.h"

#include <math.h>

static const tpa_column spread_columns[] = {
    {"rank_count", TPA_INTEGER, TPA_SUM, 0, "Ranks that have this row"},
    {"rank_min_us", TPA_TIME, TPA_MIN, TPA_BRIEF, "The row's time on the rank where it is least"},
    {"rank_max_us", TPA_TIME, TPA_MAX, TPA_BRIEF, "The row's time on the rank where it is most"},
    {"slowest_rank", TPA_INTEGER, TPA_HEAVIEST, 0, "The rank where the row's time is most"},
};

static int measure_in(const tpa_row row)
{
    for (size_t i = 0; i < row.table->columns.count; i++)
        if ((row.table->columns.items[i].flags & TPA_MEASURE) && row.cells[i].known)
            return (int)i;
    return -1;
}

void tpa_table_add_spread(tpa_table *table)
{
    int measure = tpa_table_measure(table);
    if ((table->schema->flags & (TPA_PER_RANK | TPA_STATE | TPA_PROSE)) || measure < 0 ||
        table->columns.items[measure].type != TPA_TIME || table->columns.count > table->schema->column_count)
        return;
    for (size_t i = 0; i < TPA_COUNT(spread_columns); i++)
        tpa_table_widen(table, spread_columns[i]);
}

void tpa_table_merge(tpa_table *into, const tpa_table *part, int64_t rank)
{
    if (part->columns.count > into->columns.count)
        tpa_table_add_spread(into);
    for (size_t i = 0; i < part->row_count; i++) {
        tpa_row from = tpa_row_at(part, i), row = tpa_row_begin(into);
        for (size_t column = 0; column < part->columns.count; column++)
            tpa_put_cell(row, column, from.cells[column]);
        int measure = measure_in(from);
        if (into->columns.count > part->columns.count && rank >= 0 && measure >= 0) {
            tpa_put(row, "rank_count", 1);
            tpa_put(row, "rank_min_us", from.cells[measure].integer);
            tpa_put(row, "rank_max_us", from.cells[measure].integer);
            tpa_put(row, "slowest_rank", rank);
        }
        tpa_row_commit(row);
    }
    into->omitted_rows += part->omitted_rows;
}

/* A share may name no column, and is then of the measure. */
static void derive(tpa_table *table, const tpa_column *column)
{
    const char *of = column->of ? column->of : table->columns.items[tpa_table_measure(table)].key;
    double total = 0;
    for (size_t i = 0; column->role != TPA_RATIO && i < table->row_count; i++) {
        tpa_row row = tpa_row_at(table, i);
        if (tpa_known_by_key(row, of) &&
            !((table->schema->flags & TPA_TREE) && tpa_known_by_key(row, "parent")))
            total += tpa_get_real_by_key(row, of);
    }
    for (size_t i = 0; i < table->row_count; i++) {
        tpa_row row = tpa_row_at(table, i);
        double whole = column->role == TPA_RATIO ? tpa_get_real_by_key(row, column->per) : total;
        if (column->role == TPA_OF_PARENT && tpa_known_by_key(row, "parent"))
            whole = tpa_get_real_by_key(tpa_row_parent(row), of);
        double scale = column->scale != 0 ? column->scale : column->type == TPA_PERCENT ? 100 : 1;
        tpa_put_real(row, column->key, tpa_get_real_by_key(row, of) / whole * scale);
    }
}

void tpa_table_finish(tpa_table *table)
{
    /* A saved report cannot tell a disputed cell from an unknown one, so a finished table does not. */
    for (size_t i = 0; i < table->row_count * table->columns.count; i++)
        table->store->cells.items[i].disputed = false;
    TPA_EACH (column, table->columns)
        if (column->role >= TPA_RATIO)
            derive(table, column);
    tpa_table_order(table);
}
