/* Ranks run different kernels, so each may have told like names apart in its own way. This does it again for
 * the run, and gives every table the same names. */
#include "tpa/analysis/analysis.h"
#include "tpa/table/fields.h"

static void rename_rows(tpa_table *table, const tpa_pool *full_names, const char *const *short_names)
{
    if (tpa_column_index(table, "short_name") < 0 || tpa_column_index(table, "name") < 0)
        return;
    for (size_t i = 0; i < table->row_count; i++) {
        tpa_row row = tpa_row_at(table, i);
        const char *name = tpa_get_text_by_key(row, "name");
        uint32_t id = name ? tpa_pool_find(full_names, name, strlen(name)) : 0;
        if (id)
            tpa_put_text(row, "short_name", short_names[id]);
    }
}

static void conclude(tpa_run_results *results)
{
    tpa_report *run = results->report;
    const tpa_table *kernels = tpa_table_in(run, KERNELS_TABLE);
    if (!kernels || tpa_get(tpa_summary(run), SUMMARY_RANK_COUNT) < 2)
        return;
    tpa_arena *arena = tpa_arena_new();
    tpa_pool *pool = tpa_pool_new(arena);
    const char **full_names = TPA_NEW(arena, const char *, kernels->row_count + 1),
               **short_names = TPA_NEW(arena, const char *, kernels->row_count + 1);
    for (size_t i = 0; i < kernels->row_count; i++) {
        const char *name = tpa_get_text(tpa_row_at(kernels, i), KERNELS_NAME);
        uint32_t id = name ? tpa_intern_string(pool, name) : 0;
        if (!id)
            continue;
        full_names[id] = name;
        bool is_kernel =
            tpa_equal(tpa_get_text(tpa_row_at(kernels, i), KERNELS_KIND), tpa_kind_name(TPA_KERNEL));
        short_names[id] = is_kernel ? tpa_short_name(arena, name) : tpa_pool_get(pool, id);
    }
    tpa_distinguish_names(arena, full_names + 1, short_names + 1, tpa_pool_count(pool) - 1);
    TPA_EACH (table, run->tables)
        rename_rows(*table, pool, short_names);
    tpa_arena_free(arena);
}

const tpa_analysis tpa_short_names_analysis = {NULL, {NULL}, conclude};
