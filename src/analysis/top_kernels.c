#include "top_kernels.h"

#include "tpa/analysis/columns.h"
#include "tpa/table/fields.h"

static const tpa_column columns[] = {
    {"row", TPA_TEXT, TPA_KEY, 0, "The name of a table, and the keys of its row"},
    {"kernel", TPA_TEXT, TPA_KEY, 0, "The full name"},
    TPA_TIME_COLUMN,
};

const tpa_schema tpa_part_kernels_schema = {"part_kernels", "Kernels of parts", "GPU time by part and kernel",
                                            TPA_COLUMNS(columns), TPA_STATE};
const tpa_schema tpa_module_kernels_schema = {"module_kernels", "Kernels of modules",
                                              "GPU time by kernel in module_types and module_tree",
                                              TPA_COLUMNS(columns), TPA_STATE};

static const char *name_of_row(tpa_arena *arena, tpa_row row)
{
    tpa_text name = {.arena = arena};
    tpa_append_string(&name, row.table->schema->name);
    TPA_EACH (column, row.table->columns)
        if (column->role == TPA_KEY && tpa_known_by_key(row, column->key))
            tpa_append_item(&name, "|", tpa_get_text_by_key(row, column->key));
    return name.data;
}

void tpa_add_row_kernel(tpa_job *job, const tpa_schema *state, tpa_row owner, uint32_t kernel, int64_t time)
{
    tpa_row row = tpa_job_row(job, state);
    tpa_put_text(row, "row", name_of_row(job->arena, owner));
    tpa_put_text(row, "kernel", tpa_text_of(job->linked, job->linked->kernels.items[kernel].name));
    tpa_put(row, "time_us", time);
    tpa_row_commit(row);
}

typedef struct {
    tpa_row kernel; /* of the table kernels */
    int64_t time;
} candidate;

typedef TPA_VEC(candidate) candidates;

typedef struct {
    tpa_report *run;
    tpa_arena *arena;
    tpa_pool *rows, *kernels, *categories; /* their names */
    tpa_row *kernel_rows;                  /* by a kernel's id */
    tpa_strings category_names;            /* by a category's id */
    TPA_VEC(candidates) of_rows;           /* by a row's id */
} chooser;

static uint32_t id_of(tpa_pool *pool, tpa_row row, const char *key)
{
    return tpa_known_by_key(row, key) ? tpa_intern_string(pool, tpa_get_text_by_key(row, key)) : 0;
}

static candidates *candidates_of(chooser *c, const char *row_name)
{
    uint32_t id = tpa_intern_string(c->rows, row_name);
    while (c->of_rows.count <= id)
        TPA_PUSH(c->arena, c->of_rows, (candidates){0});
    return &c->of_rows.items[id];
}

static void read_kernels(chooser *c, const tpa_table *kernels)
{
    c->kernel_rows = TPA_NEW(c->arena, tpa_row, kernels->row_count + 1);
    TPA_PUSH(c->arena, c->category_names, "");
    for (size_t i = 0; i < kernels->row_count; i++) {
        tpa_row kernel = tpa_row_at(kernels, i);
        const char *category = tpa_get_text(kernel, KERNELS_CATEGORY);
        c->kernel_rows[id_of(c->kernels, kernel, "name")] = kernel;
        if (id_of(c->categories, kernel, "category") == c->category_names.count)
            TPA_PUSH(c->arena, c->category_names, category);
        tpa_row owner =
            category ? tpa_table_lookup(tpa_table_in(c->run, CATEGORIES_TABLE), CATEGORIES_CATEGORY, category)
                     : (tpa_row){0};
        if (!owner.cells)
            continue;
        candidates *list = candidates_of(c, name_of_row(c->arena, owner));
        TPA_PUSH(c->arena, *list, (candidate){kernel, tpa_get(kernel, KERNELS_TIME_US)});
    }
}

static void read_state(chooser *c, const tpa_schema *schema)
{
    const tpa_table *state = tpa_report_find(c->run, schema->name);
    for (size_t i = 0; i < tpa_row_count(state); i++) {
        tpa_row row = tpa_row_at(state, i);
        const char *name = tpa_get_text_by_key(row, "kernel");
        uint32_t kernel = name ? tpa_pool_find(c->kernels, name, strlen(name)) : 0;
        if (!kernel || !tpa_known_by_key(row, "row"))
            continue;
        candidates *list = candidates_of(c, tpa_get_text_by_key(row, "row"));
        TPA_PUSH(c->arena, *list, (candidate){c->kernel_rows[kernel], tpa_get_by_key(row, "time_us")});
    }
}

static void put_mix(const chooser *c, tpa_row row, candidates list)
{
    int64_t *times = TPA_NEW(c->arena, int64_t, c->category_names.count);
    TPA_EACH (item, list)
        times[id_of(c->categories, item->kernel, "category")] += item->time;
    tpa_put_text(row, "category_mix", tpa_category_mix(c->arena, c->category_names, times));
}

static void choose(chooser *c, tpa_row row)
{
    candidates list = *candidates_of(c, name_of_row(c->arena, row));
    const candidate *top = NULL;
    double time = 0;
    TPA_EACH (item, list) {
        bool is_held =
            tpa_equal(tpa_get_text(item->kernel, KERNELS_SHORT_NAME), tpa_get_text_by_key(row, "top_kernel"));
        if (!top || item->time > top->time || (item->time == top->time && is_held))
            top = item;
        time += (double)item->time;
    }
    /* A rank that was saved without the state leaves time unaccounted for; the slowest rank's choice stays.
     */
    if (!top || time != tpa_get_real_by_key(row, row.table->columns.items[tpa_table_measure(row.table)].key))
        return;
    tpa_put_text(row, "top_kernel", tpa_get_text(top->kernel, KERNELS_SHORT_NAME));
    if (tpa_column_index(row.table, "category_mix") >= 0 &&
        tpa_get(tpa_summary(c->run), SUMMARY_RANK_COUNT) > 1)
        put_mix(c, row, list);
}

static void conclude(tpa_run_results *results)
{
    tpa_report *run = results->report;
    static const char *const tables[] = {"categories", "parts", "module_types", "module_tree"};
    const tpa_table *kernels = tpa_table_in(run, KERNELS_TABLE);
    if (!kernels)
        return;
    tpa_arena *arena = tpa_arena_new();
    chooser c = {run, arena, tpa_pool_new(arena), tpa_pool_new(arena), tpa_pool_new(arena)};
    read_kernels(&c, kernels);
    read_state(&c, &tpa_part_kernels_schema);
    read_state(&c, &tpa_module_kernels_schema);
    for (size_t i = 0; i < TPA_COUNT(tables); i++) {
        const tpa_table *table = tpa_report_find(run, tables[i]);
        for (size_t row = 0; row < tpa_row_count(table); row++)
            choose(&c, tpa_row_at(table, row));
    }
    tpa_arena_free(arena);
}

/* It concludes after the run's short names are settled. */
const tpa_analysis tpa_top_kernels_analysis = {
    NULL, {&tpa_part_kernels_schema, &tpa_module_kernels_schema}, conclude};
