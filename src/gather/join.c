/* A column's role says how it merges between ranks, which run side by side. Recordings follow each other, so
 * a few columns need another rule. */
#include "join.h"

#include "tpa/gather/run.h"
#include "tpa/table/fields.h"

typedef enum {
    ADDS_UP,      /* the longest among ranks, but the sum over time; of a table with one row */
    COUNTS_ONCE,  /* a sum over ranks; likewise */
    OF_MAIN_KIND, /* describes a step of the main kind, so one recording gives it; likewise */
    MOMENT,       /* counts from the rank's first event */
} join_rule;

static const struct {
    const char *table, *column;
    join_rule rule;
} rules[] = {
    {"summary", "elapsed_us", ADDS_UP},
    {"summary", "step_count", ADDS_UP},
    {"summary", "rank_count", COUNTS_ONCE},
    {"summary", "stepping_rank_count", OF_MAIN_KIND},
    {"summary", "step_floor_us", OF_MAIN_KIND},
    {"summary", "step_floor_bound", OF_MAIN_KIND},
    {"summary", "step_weight_bytes", OF_MAIN_KIND},
    {"summary", "step_min_weight_bytes", OF_MAIN_KIND},
    {"summary", "step_cache_bytes", OF_MAIN_KIND},
    {"summary", "mfu_pct", OF_MAIN_KIND},
    {"summary", "mfu_source", OF_MAIN_KIND},
    {"summary", "mfu_is_lower_bound", OF_MAIN_KIND},
    {"ranks", "elapsed_us", ADDS_UP},
    {"steps", "start_us", MOMENT},
    {"gaps", "start_us", MOMENT},
    {"events", "start_us", MOMENT},
    {"events", "launch_start_us", MOMENT},
    {"replays", "start_us", MOMENT},
    {"memory", "peak_at_us", MOMENT},
    {"failed_allocations", "start_us", MOMENT},
};

static tpa_table *table_of(const tpa_report *report, const char *name)
{
    return tpa_equal(name, "summary") ? report->summary : tpa_report_find(report, name);
}

int64_t tpa_main_step_time(const tpa_linked *linked)
{
    const bool *is_main = linked->selected.steps.is_main;
    int64_t time = 0;
    for (size_t i = 1; i < linked->steps.count; i++)
        if (is_main[i] && linked->steps.items[i].status != TPA_COLD)
            time += tpa_period_of(&linked->steps.items[i]);
    return time;
}

static double main_time(const tpa_run_part *part)
{
    const tpa_table *steps = part->is_saved ? tpa_table_in(part->report, STEPS_TABLE) : NULL;
    double time = (double)part->main_step_time;
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        tpa_row step = tpa_row_at(steps, i);
        if (tpa_get(step, STEPS_IS_MAIN) &&
            !tpa_equal(tpa_get_text(step, STEPS_STATUS), tpa_step_status_name(TPA_COLD)))
            time += (double)tpa_get(step, STEPS_PERIOD_US);
    }
    return time;
}

static void shift(tpa_table *table, const char *column, int64_t by)
{
    for (size_t i = 0; i < table->row_count; i++) {
        tpa_row row = tpa_row_at(table, i);
        int64_t sum;
        if (tpa_known_by_key(row, column) && !__builtin_add_overflow(tpa_get_by_key(row, column), by, &sum))
            tpa_put(row, column, sum);
    }
}

static void forget(tpa_table *table, const char *column)
{
    tpa_put_cell(tpa_row_at(table, 0), (size_t)tpa_column_index(table, column), (tpa_cell){0});
}

static void forget_steps(tpa_report *report)
{
    TPA_EACH (table, report->tables)
        for (size_t column = 0; column < (*table)->columns.count; column++)
            for (size_t i = 0; (*table)->columns.items[column].flags & TPA_OF_STEP && i < (*table)->row_count;
                 i++)
                tpa_put_cell(tpa_row_at(*table, i), column, (tpa_cell){0});
}

/* Changes the two so that merging by the columns' roles gives the right result. */
static void prepare(tpa_report *rank, tpa_report *later, int64_t delay, bool later_has_main_kind)
{
    forget_steps(later_has_main_kind ? rank : later);
    for (size_t i = 0; i < TPA_COUNT(rules); i++) {
        tpa_table *earlier = table_of(rank, rules[i].table), *table = table_of(later, rules[i].table);
        const char *column = rules[i].column;
        if (!tpa_row_count(table) || (!tpa_row_count(earlier) && rules[i].rule != MOMENT))
            continue;
        switch (rules[i].rule) {
        case ADDS_UP:
            shift(table, column, tpa_get_by_key(tpa_row_at(earlier, 0), column));
            break;
        case COUNTS_ONCE:
            forget(table, column);
            break;
        case OF_MAIN_KIND:
            forget(later_has_main_kind ? earlier : table, column);
            break;
        case MOMENT:
            shift(table, column, delay);
            break;
        }
    }
}

void tpa_join_recordings(const tpa_run_part *parts, size_t count)
{
    tpa_report *rank = parts[0].report;
    double most_main_time = count > 1 ? main_time(parts) : 0;
    for (const tpa_run_part *part = parts + 1; part < parts + count; part++) {
        tpa_report *later = part->report;
        bool has_main_kind = main_time(part) > most_main_time;
        if (has_main_kind)
            most_main_time = main_time(part);
        /* A saved report does not say when it began. */
        prepare(rank, later, parts[0].is_saved || part->is_saved ? 0 : part->start - parts[0].start,
                has_main_kind);
        tpa_report_inherit(rank, later);
        tpa_table_merge(rank->summary, later->summary, -1);
        TPA_EACH (table, later->tables) {
            tpa_table *joined = tpa_report_table(rank, (*table)->schema);
            if (!joined->row_count || !(joined->schema->flags & TPA_FIRST_RANK))
                tpa_table_merge(joined, *table, -1);
        }
        tpa_report_finish(rank, tpa_analysis_schemas(rank->arena));
        tpa_report_free(later);
    }
}
