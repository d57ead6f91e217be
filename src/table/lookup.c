/* Finding and summing rows by their cells. */
#include "store.h"

#include "tpa/base/text.h"

tpa_row tpa_row_parent(tpa_row row)
{
    tpa_row wanted = tpa_row_begin(row.table);
    memcpy(wanted.cells, row.cells, row.table->columns.count * sizeof *row.cells);
    tpa_put_text(wanted, "path", tpa_get_text_by_key(row, "parent"));
    return tpa_known_by_key(wanted, "path") ? tpa_row_find(wanted) : (tpa_row){0};
}

int64_t tpa_sum_by_key(const tpa_table *table, const char *key)
{
    int64_t sum = 0;
    for (size_t i = 0; i < tpa_row_count(table); i++)
        sum += tpa_get_by_key(tpa_row_at(table, i), key);
    return sum;
}

tpa_row tpa_lookup_by_key(const tpa_table *table, const char *key, const char *text)
{
    for (size_t i = 0; i < tpa_row_count(table); i++)
        if (tpa_equal(tpa_get_text_by_key(tpa_row_at(table, i), key), text))
            return tpa_row_at(table, i);
    return (tpa_row){0};
}
