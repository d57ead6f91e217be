/* Putting rows in order. Ties fall to the keys, so the order never depends on how rows arrived. */
#include "store.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"

#include <math.h>

typedef struct {
    const tpa_table *table;
    int column;
    bool ascending, by_size;
} ordering;

static int compare_cells(tpa_type type, tpa_cell a, tpa_cell b)
{
    if (!a.known || !b.known)
        return b.known - a.known;
    if (type == TPA_TEXT)
        return a.text == b.text ? 0 : strverscmp(a.text, b.text);
    return type >= TPA_REAL ? TPA_ORDER(a.real, b.real) : TPA_ORDER(a.integer, b.integer);
}

static int compare_rows(const void *left, const void *right, const void *context)
{
    const ordering *by = context;
    const tpa_column *columns = by->table->columns.items;
    const tpa_cell *a = tpa_row_at(by->table, *(const uint32_t *)left).cells;
    const tpa_cell *b = tpa_row_at(by->table, *(const uint32_t *)right).cells;
    int order = 0;
    if (by->column >= 0) {
        tpa_type type = columns[by->column].type;
        tpa_cell x = a[by->column], y = b[by->column];
        if (by->ascending || type == TPA_TEXT || !x.known || !y.known)
            order = compare_cells(type, x, y);
        else if (by->by_size)
            order = TPA_ORDER(fabs(tpa_cell_number(type, y)), fabs(tpa_cell_number(type, x)));
        else
            order = compare_cells(type, y, x);
    }
    /* Rows that lack the ordering column stand by their measure. */
    for (size_t i = 0; !order && !by->ascending && i < by->table->columns.count; i++)
        if ((columns[i].flags & TPA_MEASURE) && a[i].known && b[i].known)
            order = compare_cells(columns[i].type, b[i], a[i]);
    for (size_t i = 0; !order && i < by->table->columns.count; i++)
        if (columns[i].role == TPA_KEY)
            order = compare_cells(columns[i].type, a[i], b[i]);
    return order;
}

static size_t number_of(tpa_row row)
{
    return (size_t)(row.cells - row.table->store->cells.items) / row.table->columns.count;
}

/* Rearranges sorted row numbers depth first. Slot `count` stands for the root, and 0 in a link for none. */
static void nest(tpa_table *table, uint32_t *order, tpa_arena *arena)
{
    size_t count = table->row_count, placed = 0;
    uint32_t *first_child = TPA_NEW(arena, uint32_t, count + 1), *sibling = TPA_NEW(arena, uint32_t, count);
    for (size_t i = count; i-- > 0;) {
        tpa_row row = tpa_row_at(table, order[i]), parent = tpa_row_parent(row);
        bool nested = parent.cells && tpa_get_by_key(parent, "depth") < tpa_get_by_key(row, "depth");
        uint32_t *head = &first_child[nested ? number_of(parent) : count];
        sibling[order[i]] = *head;
        *head = order[i] + 1;
    }
    tpa_indices pending = {0};
    TPA_PUSH(arena, pending, first_child[count]);
    while (pending.count) {
        uint32_t link = pending.items[--pending.count];
        if (!link)
            continue;
        order[placed++] = link - 1;
        TPA_PUSH(arena, pending, sibling[link - 1]);
        TPA_PUSH(arena, pending, first_child[link - 1]);
    }
}

static void sort_rows(tpa_table *table, ordering by)
{
    size_t count = table->row_count, width = table->columns.count;
    tpa_arena *scratch = tpa_arena_new();
    uint32_t *order = TPA_NEW(scratch, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        order[i] = (uint32_t)i;
    tpa_sort(order, count, sizeof *order, compare_rows, &by);
    if (table->schema->flags & TPA_TREE)
        nest(table, order, scratch);

    /* Follows each cycle of the permutation, so that a table of events needs no second copy. */
    tpa_cell *cells = table->store->cells.items, *held = TPA_NEW(scratch, tpa_cell, width);
    double *weights = table->store->weights.items;
    for (size_t start = 0; start < count; start++) {
        size_t at = start;
        double weight = weights[start];
        memcpy(held, cells + start * width, width * sizeof *held);
        while (order[at] != start) {
            size_t from = order[at];
            memcpy(cells + at * width, cells + from * width, width * sizeof *held);
            weights[at] = weights[from];
            order[at] = (uint32_t)at;
            at = from;
        }
        memcpy(cells + at * width, held, width * sizeof *held);
        weights[at] = weight;
        order[at] = (uint32_t)at;
    }
    tpa_arena_free(scratch);
    tpa_table_forget_index(table);
}

void tpa_table_order(tpa_table *table)
{
    const tpa_schema *schema = table->schema;
    bool ascending = schema->flags & TPA_ASCENDING;
    int column = ascending ? -1 : tpa_table_measure(table);
    if (schema->order)
        column = tpa_column_index(table, schema->order);
    sort_rows(table, (ordering){table, column, ascending, true});
}

void tpa_table_sort(tpa_table *table, size_t column)
{
    sort_rows(table, (ordering){table, (int)column, false, false});
}
