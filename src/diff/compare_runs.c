/* A run's row, the rows of its kinds of step, and its points in the history. */
#include "comparison.h"
#include "differ.h"

#include "tpa/advice/step_phrases.h"
#include "tpa/analysis/budget.h"
#include "tpa/table/fields.h"

#include <math.h>
#include <stdlib.h>

#define LABEL_COLUMN \
    { \
        "label", TPA_TEXT, TPA_SAME, TPA_BRIEF, \
            "What tells its path from the others, or its name in --labels" \
    }
#define RATE_COLUMN \
    { \
        "tokens_per_s_per_gpu", TPA_REAL, TPA_SAME, TPA_BRIEF, \
            "A rank's tokens a second, over the GPUs that share them", .heading = "Tokens/s/GPU" \
    }

static const tpa_column run_columns[] = {
    {"order", TPA_INTEGER, TPA_KEY, 0, "Counts from 0, as the runs were given"},
    LABEL_COLUMN,
    {"status", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "unreadable, damaged, or unlike most runs; empty for the others"},
    {"gpu", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its row of the datasheet, else its name"},
    {"gpu_count", TPA_INTEGER, TPA_SAME, TPA_BRIEF,
     "The GPUs of the job, also where only some ranks are given", .heading = "GPUs"},
    {"phase", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The phase of its main kind of step"},
    {"batch", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "That kind's batch"},
    {"step_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The mean period of that kind's warm steps"},
    RATE_COLUMN,
    {"step_attainable_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "Such a step with every kernel at its attainable time", .heading = "Attainable"},
    {"mfu_pct", TPA_PERCENT, TPA_SAME, TPA_BRIEF, "Model FLOPs utilisation"},
    {"peak_memory_bytes", TPA_BYTES, TPA_SAME, TPA_BRIEF, "The most that any GPU had allocated",
     .heading = "Peak memory"},
    {"step_busy_us", TPA_TIME, TPA_SAME, 0, "The part of the step in which the GPU runs anything",
     .heading = "GPU work"},
    {"gpu_time_us", TPA_TIME, TPA_SAME, 0, "The sum of all GPU events' durations"},
    {"budget", TPA_TEXT, TPA_SAME, 0, "The largest pieces of a step; step_budget has them all"},
    {"top_finding_kind", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The kind of finding to fix first",
     .heading = "Fix first"},
    {"top_finding", TPA_TEXT, TPA_SAME, 0, "Its title"},
    {"top_finding_pct", TPA_PERCENT, TPA_SAME, 0, "What its remedy saves"},
    {"step_floor_us", TPA_TIME, TPA_SAME, 0, "The sum of the kernels' floors in a step"},
    {"step_count", TPA_INTEGER, TPA_SAME, 0, "Steps"},
    {"warm_step_count", TPA_INTEGER, TPA_SAME, 0, "The steps behind its step time"},
    {"elapsed_us", TPA_TIME, TPA_SAME, 0, "Elapsed time"},
    {"remark", TPA_TEXT, TPA_SAME, 0, "The reason for its status"},
    {"path", TPA_TEXT, TPA_SAME, TPA_LONG, "Where it was read from"},
};

const tpa_schema tpa_runs_schema = {
    "runs",        "Runs",          "One row for each run, in the order given", TPA_COLUMNS(run_columns),
    TPA_ASCENDING, .brief_rows = 24};

static const tpa_column kind_columns[] = {
    {"order", TPA_INTEGER, TPA_KEY, 0, "The run's"},
    LABEL_COLUMN,
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "For serving: prefill, decode or mixed"},
    {"batch", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "Requests, where marked"},
    {"is_draft", TPA_FLAG, TPA_KEY, 0, "Steps of the draft model of speculative decoding"},
    {"steps", TPA_INTEGER, TPA_SAME, TPA_BRIEF, "Warm steps"},
    {"step_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "Their mean period"},
    {"p99_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "Their 99th percentile"},
    RATE_COLUMN,
    {"is_main", TPA_FLAG, TPA_SAME, 0, "This kind stands for the run in the other tables"},
};

const tpa_schema tpa_run_kinds_schema = {
    "step_kinds",  "Kinds of step", "One row for each run and kind of step", TPA_COLUMNS(kind_columns),
    TPA_ASCENDING, .brief_rows = 12};

tpa_row tpa_row_of_run(const tpa_comparison *c, size_t run)
{
    return tpa_row_at(tpa_report_find(c->report, tpa_runs_schema.name), run);
}

/* NAN where no row has a value. */
static double largest_in(const tpa_report *report, tpa_field_id field)
{
    const tpa_table *table = tpa_table_in(report, tpa_table_of_field(field));
    double largest = NAN;
    for (size_t i = 0; i < tpa_row_count(table); i++)
        largest = fmax(largest, tpa_get_real(tpa_row_at(table, i), field));
    return largest;
}

static double gpus_of_job(const tpa_report *report)
{
    const char *tp = tpa_find_setting(&report->own_rules, "tp");
    double named = fmax(largest_in(report, RANKS_WORLD_SIZE), largest_in(report, PROCESS_GROUPS_SIZE));
    return fmax(fmax(named, tp ? strtod(tp, NULL) : NAN), (double)tpa_gpus_in(report));
}

/* How many GPUs work on each of a rank's tokens; NAN where they communicate, and nothing says how many they
 * are. */
static double gpus_per_token(const tpa_report *report)
{
    const tpa_table *groups = tpa_table_in(report, PROCESS_GROUPS_TABLE);
    double sharing = 1;
    bool has_roles = false;
    static const char *const roles[] = {"tensor", "pipeline", "context", "data", "sharded_data", "expert"};
    enum { SHARING_ROLES = 3 };
    for (size_t i = 0; i < TPA_COUNT(roles); i++) {
        tpa_row group = tpa_table_lookup(groups, PROCESS_GROUPS_ROLE, roles[i]);
        has_roles |= group.cells != NULL;
        sharing *= i < SHARING_ROLES ? fmax(1, tpa_get_real(group, PROCESS_GROUPS_SIZE)) : 1;
    }
    const char *tp = tpa_find_setting(&report->own_rules, "tp");
    if (tp || has_roles)
        return fmax(sharing, tp ? strtod(tp, NULL) : 1);
    bool is_serving = tpa_known(tpa_summary(report), SUMMARY_STEP_PHASE);
    bool shows_all_kernels =
        tpa_keeps_whole_steps(report, tpa_get_text(tpa_summary(report), SUMMARY_STEP_PHASE));
    bool communicates =
        tpa_table_lookup(tpa_table_in(report, CATEGORIES_TABLE), CATEGORIES_CATEGORY, "communication").cells;
    if (!is_serving || (shows_all_kernels && !communicates))
        return (double)tpa_gpus_in(report) / fmax(1, tpa_get_real(tpa_summary(report), SUMMARY_RANK_COUNT));
    /* An engine's own all-reduce records no group. Each replica of a server is a world of its own. */
    double replica = fmax(largest_in(report, RANKS_WORLD_SIZE), largest_in(report, PROCESS_GROUPS_SIZE));
    if (replica >= 1)
        return replica;
    return tpa_gpus_in(report) > 1 || !communicates ? (double)tpa_gpus_in(report) : NAN;
}

static double peak_memory(const tpa_report *report)
{
    const tpa_table *memory = tpa_table_in(report, MEMORY_TABLE);
    double peak = NAN;
    for (size_t i = 0; i < tpa_row_count(memory); i++)
        if (!tpa_equal(tpa_get_text(tpa_row_at(memory, i), MEMORY_DEVICE), "cpu"))
            peak = fmax(peak, tpa_get_real(tpa_row_at(memory, i), MEMORY_PEAK_ALLOCATED_BYTES));
    return peak;
}

/* "kernels 62%, the host 30%" */
static const char *describe_budget(tpa_arena *arena, const tpa_report *report)
{
    enum { MOST_NAMED = 2 };
    const double least_named_pct = 5;
    const tpa_table *budget = tpa_table_in(report, STEP_BUDGET_TABLE);
    double shares[TPA_BUDGET_PART_COUNT + 1] = {0};
    for (size_t i = 0; i < tpa_row_count(budget); i++) {
        tpa_budget_part part = tpa_budget_part_named(tpa_get_text(tpa_row_at(budget, i), STEP_BUDGET_PART));
        shares[part < TPA_BUDGET_RECOMPUTATION ? 0 : part] +=
            tpa_get_real(tpa_row_at(budget, i), STEP_BUDGET_SHARE_PCT);
    }
    tpa_text text = {.arena = arena};
    for (size_t named = 0; named < MOST_NAMED; named++) {
        size_t largest = 0;
        for (size_t part = 0; part < TPA_BUDGET_PART_COUNT; part++)
            largest = shares[part] > shares[largest] ? part : largest;
        if (shares[largest] >= least_named_pct)
            tpa_append_item(&text, ", ",
                            tpa_format(arena, "%s %.0f%%",
                                       largest ? tpa_budget_labels[largest].phrase : "kernels",
                                       shares[largest]));
        shares[largest] = 0;
    }
    return text.data;
}

static void put_figures(tpa_arena *arena, tpa_row row, const tpa_report *report)
{
    static const char *const copied[] = {"step_us",     "step_attainable_us", "step_floor_us",  "mfu_pct",
                                         "gpu_time_us", "elapsed_us",         "warm_step_count"};
    tpa_row summary = tpa_summary(report), finding = tpa_row_at(tpa_table_in(report, FINDINGS_TABLE), 0);
    for (size_t i = 0; i < TPA_COUNT(copied); i++)

        tpa_put_real(row, copied[i], tpa_get_real_by_key(summary, copied[i]));
    if (tpa_get(summary, SUMMARY_STEP_COUNT))
        tpa_put(row, "step_count", tpa_get(summary, SUMMARY_STEP_COUNT));
    tpa_put_text(row, "gpu", tpa_gpu_of(report));
    if (tpa_table_in(report, DEVICES_TABLE))
        tpa_put_real(row, "gpu_count", gpus_of_job(report));
    tpa_put_text(row, "phase", tpa_get_text(summary, SUMMARY_STEP_PHASE));
    tpa_put_real(row, "batch", tpa_get_real(summary, SUMMARY_STEP_BATCH));
    tpa_put_real(row, "tokens_per_s_per_gpu",
                 tpa_get_real(summary, SUMMARY_TOKENS_PER_S) / gpus_per_token(report));
    tpa_put_real(row, "peak_memory_bytes", peak_memory(report));
    tpa_put_real(row, "step_busy_us", tpa_busy_in_a_step(report));
    tpa_put_text(row, "budget", describe_budget(arena, report));
    tpa_put_text(row, "top_finding", tpa_get_text(finding, FINDINGS_TITLE));
    tpa_put_text(row, "top_finding_kind", tpa_get_text(finding, FINDINGS_KIND));
    tpa_put_real(row, "top_finding_pct", tpa_get_real(finding, FINDINGS_ELAPSED_PCT));
}

static void add_kind(tpa_comparison *c, const tpa_report *report, tpa_row kind)
{
    tpa_row row = tpa_row_begin(tpa_report_table(c->report, &tpa_run_kinds_schema));
    tpa_put(row, "order", (int64_t)c->runs.count - 1);
    tpa_put_text(row, "label", TPA_LAST(c->runs).label);
    tpa_put_text(row, "phase", tpa_get_text(kind, STEP_KINDS_PHASE));
    tpa_put_real(row, "batch", tpa_get_real(kind, STEP_KINDS_BATCH));
    tpa_put(row, "is_draft", tpa_get(kind, STEP_KINDS_IS_DRAFT));
    tpa_put(row, "steps", tpa_get(kind, STEP_KINDS_STEPS));
    tpa_put_real(row, "step_us", tpa_get_real(kind, STEP_KINDS_PERIOD_US));
    tpa_put_real(row, "p99_us", tpa_get_real(kind, STEP_KINDS_P99_US));
    tpa_put_real(row, "tokens_per_s_per_gpu",
                 tpa_get_real(kind, STEP_KINDS_TOKENS_PER_S) / gpus_per_token(report));
    tpa_put(row, "is_main", tpa_get(kind, STEP_KINDS_IS_MAIN));
    tpa_row_commit(row);
}

/* All but the kind of step that makes runs unlike. Which steps or ranks were taken does not. */
static const char *describe_setting(tpa_arena *arena, const tpa_report *report)
{
    tpa_text text = {.arena = arena};
    tpa_append_format(&text, "%.0f x %s", gpus_of_job(report),
                      tpa_gpu_of(report) ? tpa_gpu_of(report) : "GPU");
    TPA_EACH (filter, report->selection)
        if (!tpa_equal(filter->key, "step") && !tpa_equal(filter->key, "rank") &&
            !tpa_equal(filter->key, "instance"))
            tpa_append_format(&text, ", --%s %s", filter->key, filter->value);
    if (tpa_find_setting(&report->own_rules, "step-marker"))
        tpa_append_format(&text, ", --step-marker %s", tpa_find_setting(&report->own_rules, "step-marker"));
    return text.data;
}

/* `figure` has no points. A damaged run learns its series, but is no part of it. */
static void add_point(tpa_comparison *c, tpa_series figure, double time, bool is_main)
{
    if (!(time > 0))
        return;
    tpa_compared_run *run = &TPA_LAST(c->runs);
    char *name =
        tpa_format(c->arena, "%s\n%s\n%s", figure.measure, figure.kind ? figure.kind : "", figure.setting);
    uint32_t index = tpa_intern_string(c->series_names, name) - 1;
    if (index >= c->series.count) {
        figure.kind = figure.kind ? tpa_format(c->arena, "%s", figure.kind) : NULL;
        figure.setting = tpa_format(c->arena, "%s", figure.setting);
        TPA_PUSH(c->arena, c->series, figure);
    }
    if (is_main) {
        run->series = index;
        run->time = time;
    }
    if (run->is_damaged)
        return;
    c->series.items[index].main_count += is_main;
    TPA_PUSH(c->arena, c->series.items[index].points, (tpa_point){(uint32_t)c->runs.count - 1, time});
}

static double gpu_time_of_main_step(const tpa_report *report)
{
    const tpa_table *steps = tpa_table_in(report, STEPS_TABLE);
    double time = 0, count = 0;
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        bool is_main = tpa_get(tpa_row_at(steps, i), STEPS_IS_MAIN);
        time += is_main ? tpa_get_real(tpa_row_at(steps, i), STEPS_TIME_US) : 0;
        count += is_main;
    }
    return time / count;
}

static void add_kinds_and_points(tpa_comparison *c, tpa_arena *scratch, const tpa_report *report)
{
    const tpa_table *kinds = tpa_table_in(report, STEP_KINDS_TABLE);
    const char *setting = describe_setting(scratch, report);
    tpa_row summary = tpa_summary(report);
    for (size_t i = 0; i < tpa_row_count(kinds); i++) {
        tpa_row kind = tpa_row_at(kinds, i);
        const char *phase = tpa_get_text(kind, STEP_KINDS_PHASE);
        const char *name = tpa_kind_phrase(
            scratch, phase, tpa_known(kind, STEP_KINDS_BATCH) ? tpa_get(kind, STEP_KINDS_BATCH) : -1,
            tpa_get(kind, STEP_KINDS_IS_DRAFT));
        bool is_main = tpa_get(kind, STEP_KINDS_IS_MAIN);
        add_kind(c, report, kind);
        if (tpa_get(summary, SUMMARY_WARM_STEP_COUNT) &&
            tpa_get(kind, STEP_KINDS_STEPS) >= TPA_FEWEST_FOR_PERIOD && tpa_keeps_whole_steps(report, phase))
            add_point(c, (tpa_series){"step time", name, setting}, tpa_get_real(kind, STEP_KINDS_PERIOD_US),
                      is_main);
        else if (is_main && tpa_keeps_whole_steps(report, phase) && tpa_busy_in_a_step(report) > 0)
            add_point(c, (tpa_series){"GPU work in a step", name, setting}, tpa_busy_in_a_step(report), true);
        else if (is_main)
            add_point(c, (tpa_series){"GPU time of a step", name, setting}, gpu_time_of_main_step(report),
                      true);
    }
    if (kinds)
        return;
    if (tpa_get(summary, SUMMARY_GPU_TIME_US))
        add_point(c, (tpa_series){"GPU time", NULL, setting},
                  tpa_get_real(summary, SUMMARY_GPU_TIME_US) / (double)tpa_gpus_in(report), true);
    else
        add_point(c, (tpa_series){"elapsed time", NULL, setting}, tpa_get_real(summary, SUMMARY_ELAPSED_US),
                  true);
}

void tpa_add_run(tpa_comparison *c, const tpa_report *report)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_row row = tpa_row_begin(tpa_report_table(c->report, &tpa_runs_schema));
    tpa_put(row, "order", (int64_t)c->runs.count - 1);
    tpa_put_text(row, "label", TPA_LAST(c->runs).label);
    tpa_put_text(row, "path", TPA_LAST(c->runs).path);
    if (report) {
        put_figures(scratch, row, report);
        add_kinds_and_points(c, scratch, report);
    }
    tpa_row_commit(row);
    tpa_arena_free(scratch);
}
