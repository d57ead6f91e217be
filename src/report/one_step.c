/* A report's tables for one warm step of a mean rank, as its headline is. Sums over the recording would let
 * the loading of weights or a cold step lead them. */
#include "text.h"

#include "tpa/table/fields.h"

#include <math.h>
#include <string.h>

static const char prefix[] = "step_";

/* The key of the step's time: on the GPU, or in a trace without one on the host. NULL when it has neither. */
static const char *step_time_key(const tpa_table *table)
{
    static const char *const keys[] = {"step_time_us", "step_cpu_time_us"};
    for (size_t i = 0; i < TPA_COUNT(keys); i++) {
        int column = tpa_column_index(table, keys[i]);
        if (column >= 0 && !tpa_column_is_empty(table, (size_t)column))
            return keys[i];
    }
    return NULL;
}

static void add_row(tpa_table *to, tpa_row from, double ranks)
{
    tpa_row row = tpa_row_begin(to);
    for (size_t i = 0; i < to->columns.count; i++)
        tpa_put_cell(row, i, from.cells[i]);
    TPA_EACH (column, to->columns)
        if (column->flags & TPA_OF_STEP)
            tpa_put_real(row, column->key + strlen(prefix), tpa_get_real_by_key(from, column->key) / ranks);
    tpa_row_commit(row);
}

/* A count is rounded for showing, so a mean must not be derived from it. One that rounds to 0 is left out. */
static void mend_counts(tpa_table *table, const tpa_column *ratio)
{
    int count = tpa_column_index(table, tpa_format(table->arena, "%s%s", prefix, ratio->per));
    int sum = tpa_column_index(table, tpa_format(table->arena, "%s%s", prefix, ratio->of));
    for (size_t i = 0; count >= 0 && sum >= 0 && ratio->type == TPA_TIME && i < table->row_count; i++) {
        tpa_row row = tpa_row_at(table, i);
        tpa_put_real(row, ratio->key,
                     tpa_get_real_by_key(row, table->columns.items[sum].key) /
                         tpa_get_real_by_key(row, table->columns.items[count].key));
        if (!tpa_get_by_key(row, ratio->per))
            tpa_put_real(row, ratio->per, NAN);
    }
}

static tpa_table *table_of_one_step(const tpa_table *whole, double ranks)
{
    tpa_table *table = tpa_table_new(whole->schema);
    const char *key = step_time_key(whole);
    bool is_by_rank = whole->schema->flags & TPA_PER_RANK;
    for (size_t i = 0; i < whole->row_count; i++)
        if (is_by_rank || tpa_get_by_key(tpa_row_at(whole, i), key) > 0)
            add_row(table, tpa_row_at(whole, i), is_by_rank ? 1 : ranks);
    tpa_table_finish(table);
    TPA_EACH (column, table->columns)
        if (column->role == TPA_RATIO)
            mend_counts(table, column);
    return table;
}

/* Work whose launch the trace lacks is in a step's period and its bar, but is not the step's own. */
bool tpa_steps_own_their_work(const tpa_report *report)
{
    double ranks = tpa_summary_value(report, "stepping_rank_count");
    const tpa_table *budget = tpa_table_in(report, STEP_BUDGET_TABLE);
    double own = (double)tpa_sum_by_key(tpa_table_in(report, KERNELS_TABLE), "step_time_us") / ranks,
           busy = 0;
    for (size_t i = 0; !report->selection.count && i < tpa_row_count(budget); i++)
        if (!tpa_get(tpa_row_at(budget, i), STEP_BUDGET_IS_IDLE))
            busy += tpa_get_real(tpa_row_at(budget, i), STEP_BUDGET_TIME_US);
    return own > busy / 2;
}

bool tpa_shows_one_step(const tpa_report *report)
{
    /* The rows that a cut table lacks may be the very ones of the step. */
    return tpa_summary_value(report, "stepping_rank_count") > 0 && report->complete &&
           (!(tpa_summary_value(report, "gpu_event_count") > 0) || tpa_steps_own_their_work(report));
}

const tpa_report *tpa_of_one_step(const tpa_report *report)
{
    if (!tpa_shows_one_step(report))
        return report;
    double ranks = tpa_summary_value(report, "stepping_rank_count");
    tpa_arena *arena = tpa_arena_new();
    tpa_report *one_step = TPA_NEW(arena, tpa_report, 1);
    *one_step = *report;
    one_step->arena = arena;
    one_step->tables.items = TPA_NEW(arena, tpa_table *, report->tables.count);
    for (size_t i = 0; i < report->tables.count; i++) {
        tpa_table *table = report->tables.items[i];
        /* No screen shows every module by its path, and they are many. */
        bool is_replaced = step_time_key(table) && !tpa_equal(table->schema->name, "modules");
        one_step->tables.items[i] = is_replaced ? table_of_one_step(table, ranks) : table;
    }
    return one_step;
}

bool tpa_is_of_one_step(const tpa_report *one_step, const tpa_report *whole, const char *table)
{
    return tpa_report_find(one_step, table) != tpa_report_find(whole, table);
}

void tpa_free_one_step(const tpa_report *one_step, const tpa_report *whole)
{
    if (one_step == whole)
        return;
    for (size_t i = 0; i < whole->tables.count; i++)
        if (one_step->tables.items[i] != whole->tables.items[i])
            tpa_table_free(one_step->tables.items[i]);
    tpa_arena_free(one_step->arena);
}
