/* The step time of a run: its warm steps by kind, and the budget of the main kind. All of it follows from the
 * steps table, so it is right for any set of ranks and saved reports. */
#include "step_host.h"

#include "tpa/analysis/budget.h"
#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <math.h>

/* A slope through fewer steps, or over a smaller share of the context, is noise. */
enum { FEWEST_FOR_SLOPE = 5 };
static const double least_context_range = 0.05;
static const double ns_per_s = 1e9;

static const tpa_column summary_columns[] = {
    {"step_us", TPA_TIME, TPA_UNMERGED, TPA_BRIEF, "The mean period of the main kind's warm steps"},
    {"step_p99_us", TPA_TIME, TPA_UNMERGED, 0, "Their 99th percentile"},
    {"warm_step_count", TPA_INTEGER, TPA_UNMERGED, 0,
     "Their number, on the rank that has most; 0 where only cold steps are selected, which then stand in"},
    {"step_phase", TPA_TEXT, TPA_UNMERGED, 0, "The main kind's phase"},
    {"step_batch", TPA_INTEGER, TPA_UNMERGED, 0, "The main kind's batch"},
    {"tokens_per_s", TPA_REAL, TPA_UNMERGED, TPA_BRIEF,
     "The main kind's tokens over its periods, on the mean rank"},
};

static const tpa_column kind_columns[] = {
    TPA_KIND_COLUMNS(TPA_BRIEF),
    {"steps", TPA_INTEGER, TPA_MAX, TPA_BRIEF | TPA_COMPARED, "Warm steps, on the rank that has most"},
    {"period_us", TPA_TIME, TPA_UNMERGED, TPA_BRIEF | TPA_MEASURE | TPA_BAR, "Their mean period"},
    {"median_us", TPA_TIME, TPA_UNMERGED, TPA_BRIEF, "Their median period"},
    {"p99_us", TPA_TIME, TPA_UNMERGED, TPA_BRIEF, "Their 99th percentile"},
    {"min_us", TPA_TIME, TPA_MIN, 0, "Their shortest period"},
    {"tokens", TPA_REAL, TPA_UNMERGED, TPA_BRIEF, "Their mean tokens, where marked"},
    {"tokens_per_s", TPA_REAL, TPA_UNMERGED, TPA_BRIEF | TPA_COMPARED,
     "Tokens over periods, on the mean rank"},
    {"context", TPA_REAL, TPA_UNMERGED, TPA_BRIEF | TPA_COMPARED, "Their mean context, where marked"},
    {"min_context", TPA_REAL, TPA_MIN, 0, "The shortest"},
    {"max_context", TPA_REAL, TPA_MAX, 0, "The longest"},
    {"per_1000_context_us", TPA_TIME, TPA_UNMERGED, TPA_BRIEF,
     "What 1,000 more tokens of context add to a step, by least squares, where that is clear"},
    {"total_us", TPA_TIME, TPA_SUM, 0, "The sum of their periods, over all ranks"},
    {"is_main", TPA_FLAG, TPA_SAME, 0, "This kind takes most time, and gives the summary's step time"},
};

static const tpa_schema step_kinds = {"step_kinds",
                                      "Kinds of step",
                                      "Warm steps by phase and batch",
                                      TPA_COLUMNS(kind_columns),
                                      TPA_NEEDS_COMPANY | TPA_DIFFED,
                                      "total_us",
                                      6};

static const tpa_column budget_columns[] = {
    {"order", TPA_INTEGER, TPA_SAME, 0, "Busy parts first, then idle ones"},
    {"part", TPA_TEXT, TPA_KEY, TPA_BRIEF,
     "ideal, above_ideal, unmodelled, recomputation, exposed_communication or exposed_copies; idle time for "
     "data_loading, between_steps, host, kernel_gaps, profiler, start_up or other_wait"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Time in a mean step; adds up to step_us"},
    TPA_SHARE_COLUMN,
    {"is_idle", TPA_FLAG, TPA_SAME, 0, "The GPU runs nothing"},
};

static const tpa_schema step_budget = {"step_budget",
                                       "Step budget",
                                       "Where a warm step of the main kind goes",
                                       TPA_COLUMNS(budget_columns),
                                       TPA_DIFFED | TPA_ASCENDING | TPA_BUDGET,
                                       "order",
                                       TPA_BUDGET_PART_COUNT};

typedef struct {
    TPA_VEC(tpa_row) rows; /* of steps */
    double total;
} kind;

typedef TPA_VEC(kind) kind_list;

static bool is_warm(tpa_row step)
{
    return tpa_known(step, STEPS_PERIOD_US) &&
           !tpa_equal(tpa_get_text(step, STEPS_STATUS), tpa_step_status_name(TPA_COLD));
}

/* The warm steps, or the cold ones where there is no other. */
static kind_list gather_kinds(tpa_arena *arena, const tpa_table *steps)
{
    bool has_warm = false;
    for (size_t i = 0; i < tpa_row_count(steps); i++)
        has_warm |= is_warm(tpa_row_at(steps, i));
    tpa_pool *keys = tpa_pool_new(arena), *phases = tpa_pool_new(arena);
    kind_list kinds = {0};
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        tpa_row step = tpa_row_at(steps, i);
        if (!tpa_known(step, STEPS_PERIOD_US))
            continue;
        tpa_put(step, "is_main", false);
        if (has_warm && !is_warm(step))
            continue;
        const char *phase = tpa_get_text(step, STEPS_PHASE);
        int64_t key[] = {phase ? tpa_intern_string(phases, phase) : 0, tpa_known(step, STEPS_BATCH),
                         tpa_get(step, STEPS_BATCH), tpa_get(step, STEPS_IS_DRAFT)};
        uint32_t index = TPA_GROUP(keys, key);
        if (index >= kinds.count)
            TPA_PUSH(arena, kinds, (kind){0});
        TPA_PUSH(arena, kinds.items[index].rows, step);
        kinds.items[index].total += tpa_get_real(step, STEPS_PERIOD_US);
    }
    return kinds;
}

/* NAN where a step lacks the value. */
static double mean_of(const kind *k, const char *key)
{
    double sum = 0;
    TPA_EACH (step, k->rows)
        sum += tpa_get_real_by_key(*step, key);
    return sum / (double)k->rows.count;
}

static int64_t most_on_a_rank(tpa_arena *arena, const kind *k)
{
    tpa_map counts = {.arena = arena};
    int64_t most = 0;
    TPA_EACH (step, k->rows) {
        uint64_t rank = (uint64_t)tpa_get(*step, STEPS_RANK);
        tpa_map_put(&counts, rank, tpa_map_get(&counts, rank) + 1);
        most = tpa_max(most, tpa_map_get(&counts, rank));
    }
    return most;
}

static void put_percentiles(tpa_arena *arena, tpa_row row, const kind *k)
{
    size_t count = k->rows.count;
    int64_t *periods = TPA_NEW(arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        periods[i] = tpa_get(k->rows.items[i], STEPS_PERIOD_US);
    tpa_sort(periods, count, sizeof *periods, tpa_by_leading_integer, NULL);
    tpa_put(row, "min_us", periods[0]);
    tpa_put(row, "p99_us", periods[count - 1 - count / 100]);
    tpa_put(row, "median_us", tpa_median(periods, count));
}

/* The slope is given where it passes twice its standard error. */
static void put_context(tpa_row row, const kind *k)
{
    double mean = mean_of(k, "context"), least = mean, most = mean, mean_period = mean_of(k, "period_us");
    double xx = 0, xy = 0, yy = 0, count = (double)k->rows.count;
    TPA_EACH (step, k->rows) {
        double context = tpa_get_real(*step, STEPS_CONTEXT), period = tpa_get_real(*step, STEPS_PERIOD_US);
        least = fmin(least, context);
        most = fmax(most, context);
        xx += (context - mean) * (context - mean);
        xy += (context - mean) * (period - mean_period);
        yy += (period - mean_period) * (period - mean_period);
    }
    if (isnan(mean))
        return;
    tpa_put_real(row, "context", mean);
    tpa_put_real(row, "min_context", least);
    tpa_put_real(row, "max_context", most);
    if (count < FEWEST_FOR_SLOPE || most - least < least_context_range * mean)
        return;
    double slope = xy / xx, error = sqrt(fmax(yy - slope * xy, 0) / (count - 2) / xx);
    if (slope > 2 * error)
        tpa_put_real(row, "per_1000_context_us", 1000 * slope);
}

static tpa_row add_kind(tpa_arena *arena, tpa_report *run, const kind *k, bool is_main)
{
    tpa_row row = tpa_row_begin(tpa_report_table(run, &step_kinds)), first = k->rows.items[0];
    double period = mean_of(k, "period_us"), tokens = mean_of(k, "tokens");
    tpa_copy_kind(row, first);
    tpa_put(row, "steps", most_on_a_rank(arena, k));
    tpa_put_real(row, "period_us", period);
    tpa_put_real(row, "total_us", k->total);
    tpa_put_real(row, "tokens", tokens);
    tpa_put_real(row, "tokens_per_s", tokens / period * ns_per_s);
    tpa_put(row, "is_main", is_main);
    put_percentiles(arena, row, k);
    put_context(row, k);
    return tpa_row_commit(row);
}

static void add_budget(tpa_report *run, const kind *main_kind)
{
    int64_t parts[TPA_BUDGET_PART_COUNT];
    for (tpa_budget_part part = 0; part < TPA_BUDGET_PART_COUNT; part++) {
        double mean = mean_of(main_kind, tpa_budget_labels[part].column);
        parts[part] = mean > 0 ? llround(fmin(mean, main_kind->total)) : 0;
    }
    tpa_balance_parts(parts, tpa_get(tpa_summary(run), SUMMARY_STEP_US));
    for (tpa_budget_part part = 0; part < TPA_BUDGET_PART_COUNT; part++) {
        if (!parts[part])
            continue;
        tpa_row row = tpa_row_begin(tpa_report_table(run, &step_budget));
        tpa_put(row, "order", part);
        tpa_put_text(row, "part", tpa_budget_labels[part].name);
        tpa_put(row, "time_us", parts[part]);
        tpa_put(row, "is_idle", part >= TPA_BUDGET_BUSY_END);
        tpa_row_commit(row);
    }
    tpa_table_finish(tpa_report_table(run, &step_budget));
}

/* `row` is of step_kinds, and is no row at all without steps. */
static void fill_summary(tpa_report *run, tpa_row row, bool are_warm)
{
    tpa_row summary = tpa_summary(run);
    tpa_put_real(summary, "step_us", tpa_get_real(row, STEP_KINDS_PERIOD_US));
    tpa_put_real(summary, "step_p99_us", tpa_get_real(row, STEP_KINDS_P99_US));
    tpa_put_real(summary, "warm_step_count", tpa_get_real(row, STEP_KINDS_STEPS) * are_warm);
    tpa_put_text(summary, "step_phase", tpa_get_text(row, STEP_KINDS_PHASE));
    tpa_put_real(summary, "step_batch", tpa_get_real(row, STEP_KINDS_BATCH));
    tpa_put_real(summary, "tokens_per_s", tpa_get_real(row, STEP_KINDS_TOKENS_PER_S));
}

static void conclude(tpa_run_results *results)
{
    tpa_report *run = results->report;
    const tpa_schema *const derived[] = {&step_kinds, &step_budget, &tpa_between_steps_schema};
    for (size_t i = 0; i < TPA_COUNT(derived); i++)
        tpa_report_remove(run, tpa_report_table(run, derived[i]));
    fill_summary(run, (tpa_row){0}, false);
    tpa_arena *arena = tpa_arena_new();
    kind_list kinds = gather_kinds(arena, tpa_table_in(run, STEPS_TABLE));
    const kind *main_kind = kinds.items;
    TPA_EACH (k, kinds)
        if (k->total > main_kind->total)
            main_kind = k;
    TPA_EACH (k, kinds) {
        tpa_row row = add_kind(arena, run, k, k == main_kind);
        if (k != main_kind)
            continue;
        fill_summary(run, row, is_warm(k->rows.items[0]));
        add_budget(run, k);
        tpa_add_between_steps(run, k->rows.items[0], k->rows.count);
        TPA_EACH (step, k->rows)
            tpa_put(*step, "is_main", true);
    }
    tpa_table_finish(tpa_report_table(run, &step_kinds));
    tpa_arena_free(arena);
}

/* The tables stand near the top of a report, but are made first, as the findings and much else read them. */
const tpa_analysis tpa_step_kinds_analysis = {
    NULL, {&step_budget, &step_kinds}, TPA_SUMMARY(summary_columns)};
const tpa_analysis tpa_step_time_analysis = {NULL, {NULL}, conclude};
