/* Adding a row, and what each role means when it meets another with the same keys. */
#include "store.h"

#include <math.h>
#include <string.h>

static double squares_of(tpa_row row, const tpa_column *column)
{
    double count = tpa_get_real_by_key(row, column->per), deviation = tpa_get_real_by_key(row, column->key);
    return count == 1 ? 0 : deviation * deviation * (count - 1);
}

static double pooled_deviation(tpa_row a, tpa_row b, const tpa_column *column)
{
    double n = tpa_get_real_by_key(a, column->per), m = tpa_get_real_by_key(b, column->per);
    if (!(n > 0) || !(m > 0))
        return tpa_get_real_by_key(n > 0 ? a : b, column->key);
    double apart = tpa_get_real_by_key(a, column->of) / n - tpa_get_real_by_key(b, column->of) / m;
    return sqrt((squares_of(a, column) + squares_of(b, column) + apart * apart * n * m / (n + m)) /
                (n + m - 1));
}

static void merge_cell(const tpa_column *column, tpa_cell *held, tpa_cell part, bool part_is_heavier)
{
    if (column->role == TPA_UNMERGED) {
        *held = (tpa_cell){0};
    } else if (column->role == TPA_HEAVIEST) {
        *held = part_is_heavier ? part : *held;
    } else if (held->disputed || part.disputed ||
               (column->role == TPA_SAME && held->known && part.known && held->integer != part.integer)) {
        *held = (tpa_cell){.disputed = true};
    } else if (!held->known || !part.known) {
        *held = part.known ? part : *held;

    } else if (column->role == TPA_SUM && column->type >= TPA_REAL) {
        held->real += part.real;
        held->disputed = !isfinite(held->real);
        held->known = !held->disputed;
    } else if (column->role == TPA_SUM) {
        held->disputed = __builtin_add_overflow(held->integer, part.integer, &held->integer);
        held->known = !held->disputed;
    } else if (column->role == TPA_MIN || column->role == TPA_MAX) {
        bool smaller = column->type >= TPA_REAL ? part.real < held->real : part.integer < held->integer;
        *held = smaller == (column->role == TPA_MIN) ? part : *held;
    }
}

static void absorb(tpa_row row, tpa_row draft, bool draft_is_heavier)
{
    /* Deviations go first: they need the sums as they were. */
    TPA_EACH (column, row.table->columns)
        if (column->role == TPA_DEVIATION)
            tpa_put_real(row, column->key, pooled_deviation(row, draft, column));
    for (size_t i = 0; i < row.table->columns.count; i++)
        if (row.table->columns.items[i].role != TPA_DEVIATION)
            merge_cell(&row.table->columns.items[i], &row.cells[i], draft.cells[i], draft_is_heavier);
}

static double weight_of(tpa_row row)
{
    for (size_t i = 0; i < row.table->columns.count; i++)
        if ((row.table->columns.items[i].flags & TPA_MEASURE) && row.cells[i].known)
            return fabs(tpa_cell_number(row.table->columns.items[i].type, row.cells[i]));
    return 0;
}

void tpa_row_append(tpa_row draft)
{
    tpa_table *table = draft.table;
    struct tpa_table_store *store = table->store;
    size_t number = table->row_count, width = table->columns.count;
    table->row_count++;
    TPA_RESERVE(table->arena, store->cells, table->row_count * width);
    TPA_RESERVE(table->arena, store->weights, table->row_count);
    memcpy(store->cells.items + number * width, draft.cells, width * sizeof *draft.cells);
    store->weights.items[number] = weight_of(draft);
}

tpa_row tpa_row_commit(tpa_row draft)
{
    tpa_table *table = draft.table;
    struct tpa_table_store *store = table->store;
    size_t number = tpa_row_number_of(draft), width = table->columns.count;
    double weight = weight_of(draft);
    if (number < table->row_count) {
        /* Between ranks of equal weight the lower wins, in whatever order they come. */
        tpa_row held = tpa_row_at(table, number);
        bool wins_tie = weight == store->weights.items[number] && width > table->schema->column_count &&
                        tpa_get_by_key(draft, "slowest_rank") < tpa_get_by_key(held, "slowest_rank");
        absorb(held, draft, weight > store->weights.items[number] || wins_tie);
        store->weights.items[number] = fmax(weight, store->weights.items[number]);
    } else {
        tpa_row_append(draft);
    }
    return tpa_row_at(table, number);
}
