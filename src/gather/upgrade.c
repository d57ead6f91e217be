/* Bringing a report of an earlier release up to date, once, so that no later code knows of its age. */
#include "tpa/advice/findings.h"
#include "tpa/gather/run.h"
#include "tpa/report/writers.h"
#include "tpa/table/fields.h"

/* Columns that a ratio rests on, and what stood for them before they existed. */
static const struct {
    const char *table; /* NULL for any that has the column */
    const char *column, *former;
    const char *beside; /* it is supplied only where this is known */
} successors[] = {
    {"summary", "utilization_time_us", "window_us", "compute_floor_us"},
    {NULL, "compute_rated_us", "modelled_time_us", "compute_floor_us"},
    {NULL, "memory_rated_us", "modelled_time_us", "memory_floor_us"},
    {"critical_path", "rank_sum_us", "time_us", "time_us"},
    {"collectives", "transfer_us", "latency_us", "latency_us"},
    {"collective_summary", "transfer_us", "latency_us", "latency_us"},
    {"module_tree", "exclusive_us", "time_us", "time_us"},
    {"occupancy", "estimated_us", "time_us", "occupied_us"},
};

static void supply_successors(const tpa_table *table)
{
    for (size_t i = 0; i < TPA_COUNT(successors); i++) {
        int column = tpa_column_index(table, successors[i].column);
        bool applies = !successors[i].table || tpa_equal(successors[i].table, table->schema->name);
        if (!applies || column < 0 || !tpa_column_is_empty(table, (size_t)column))
            continue;
        for (size_t j = 0; j < table->row_count; j++) {
            tpa_row row = tpa_row_at(table, j);
            if (tpa_known_by_key(row, successors[i].beside))
                tpa_put_real(row, successors[i].column, tpa_get_real_by_key(row, successors[i].former));
        }
    }
}

/* Earlier releases took every module that ran more than once for a layer. */
static void mark_layers(const tpa_table *tree)
{
    for (size_t i = 0; i < tpa_row_count(tree); i++)
        if (!tpa_known(tpa_row_at(tree, i), MODULE_TREE_IS_LAYER))
            tpa_put(tpa_row_at(tree, i), "is_layer", tpa_get(tpa_row_at(tree, i), MODULE_TREE_CALLS) > 1);
}

tpa_report *tpa_load_report(const char *path, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_report *report = tpa_read_saved(path, tpa_summary_schema(), tpa_analysis_schemas(arena), error);
    tpa_arena_free(arena);
    if (!report || tpa_equal(tpa_find_setting(&report->built_in_rules, "method"), TPA_METHOD))
        return report;
    supply_successors(report->summary);
    TPA_EACH (table, report->tables)
        supply_successors(*table);
    mark_layers(tpa_table_in(report, MODULE_TREE_TABLE));
    tpa_keep_stored_findings(report);
    return report;
}
