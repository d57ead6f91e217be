/* Many runs in, one report out. */
#include "comparison.h"
#include "differ.h"

#include "tpa/table/fields.h"

#include <math.h>

/* Warnings of one code, such as the same flaw in every night's trace, are told for so many runs. */
enum { MOST_WARNED_RUNS = 5 };

static const tpa_column summary_columns[] = {
    {"run_count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Runs"},
    {"marked_count", TPA_INTEGER, TPA_SUM, TPA_BRIEF,
     "Those that are unreadable, damaged or unlike the others"},
    {"noise_pct", TPA_PERCENT, TPA_SAME, TPA_BRIEF,
     "The deviation of the step time from run to run; empty with under four like runs"},
    {"change_count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Runs from which the step time stays changed"},
    {"usual_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "With --fail-above: the median step time of the nine like runs before the last"},
    {"last_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The last run's"},
    {"verdict", TPA_TEXT, TPA_SAME, 0,
     "With --fail-above: pass, fail, or incomparable where the last run may only seem fast"},
    {"verdict_reason", TPA_TEXT, TPA_SAME, 0, "Why the last run did not pass"},
    {"a_path", TPA_TEXT, TPA_SAME, TPA_LONG, "With b_path, the two runs most worth a diff",
     .heading = "Path to diff"},
    {"b_path", TPA_TEXT, TPA_SAME, TPA_LONG, "The slower of them, or the last run", .heading = "Against"},
};

static const tpa_schema summary = {"summary", "Summary", "The runs as a whole", TPA_COLUMNS(summary_columns)};

const tpa_schema *const tpa_compare_schemas[] = {&summary,
                                                 &tpa_changes_schema,
                                                 &tpa_runs_schema,
                                                 &tpa_run_kinds_schema,
                                                 &tpa_matrix_schemas[TPA_BUDGET_MATRIX],
                                                 &tpa_matrix_schemas[TPA_PARTS_MATRIX],
                                                 &tpa_matrix_schemas[TPA_CATEGORIES_MATRIX],
                                                 &tpa_matrix_schemas[TPA_KERNELS_MATRIX],
                                                 NULL};

tpa_comparison *tpa_comparison_new(const tpa_compare_options *options)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_comparison *c = TPA_NEW(arena, tpa_comparison, 1);
    *c = (tpa_comparison){options, tpa_report_new("compare", &summary), arena,
                          .series_names = tpa_pool_new(arena)};
    tpa_begin_matrices(c);
    return c;
}

/* Past the limit, the last one told counts for the rest. */
static void add_warning(tpa_comparison *c, const char *label, const tpa_warning *warning)
{
    size_t count = 0;
    TPA_EACH (told, c->report->warnings) {
        if (!tpa_equal(told->code, warning->code) || ++count <= MOST_WARNED_RUNS)
            continue;
        told->count += warning->count;
        return;
    }
    if (count < MOST_WARNED_RUNS)
        tpa_report_copy_warning(c->report, tpa_format(c->arena, "%s: ", label), warning);
    else
        tpa_report_copy_warning(
            c->report, "",
            &(tpa_warning){
                warning->code,
                tpa_format(c->arena, "further runs have the warning %s, from %s on", warning->code, label),
                warning->count});
}

static int64_t lone_rank(const tpa_report *report)
{
    const tpa_table *ranks = report ? tpa_table_in(report, RANKS_TABLE) : NULL;
    tpa_row row = tpa_row_at(ranks, 0);
    return tpa_row_count(ranks) == 1 && tpa_get(row, RANKS_WORLD_SIZE) > 1 ? tpa_get(row, RANKS_RANK) : -1;
}

static uint64_t job_of(const tpa_report *report)
{
    const char *gpu = tpa_gpu_of(report);
    return tpa_mix((uint64_t)tpa_get(tpa_row_at(tpa_table_in(report, RANKS_TABLE), 0), RANKS_WORLD_SIZE),
                   gpu ? tpa_hash(gpu, strlen(gpu)) : 0);
}

void tpa_comparison_add(tpa_comparison *c, const tpa_report *report, const char *failure)
{
    size_t index = c->runs.count;
    const tpa_warning unreadable = {"unreadable_run", failure, 1},
                      *loss = report ? tpa_lost_data(report) : &unreadable;
    tpa_compared_run run = {tpa_report_text(c->report, c->options->labels.items[index]),
                            tpa_report_text(c->report, c->options->paths.items[index]),
                            loss ? tpa_report_text(c->report, loss->message) : NULL,
                            .is_read = report != NULL,
                            .is_damaged = loss != NULL,
                            .rank = lone_rank(report),
                            .job = report ? job_of(report) : 0,
                            .has_steps = report && tpa_known(tpa_summary(report), SUMMARY_STEP_US)};
    TPA_PUSH(c->arena, c->runs, run);
    tpa_add_run(c, report);
    if (!report) {
        add_warning(c, run.label, &unreadable);
        return;
    }
    tpa_add_to_matrices(c, index, report);
    TPA_EACH (warning, report->warnings)
        add_warning(c, run.label, warning);
}

/* The series that most runs have for their main kind; of equals, the one with the earliest run. NULL for
 * none. */
static const tpa_series *usual_series(const tpa_comparison *c)
{
    const tpa_series *usual = NULL;
    TPA_EACH (series, c->series)
        if (series->main_count > (usual ? usual->main_count : 0))
            usual = series;
    return usual;
}

static const char *describe_series(const tpa_comparison *c, const tpa_series *series)
{
    return tpa_format(c->arena, "a %s%s%s on %s", series->measure, series->kind ? " of " : "",
                      series->kind ? series->kind : "", series->setting);
}

/* In a sweep every run differs by design, so only a majority makes the others unlike. */
static void mark_unlike_runs(tpa_comparison *c, const tpa_series *usual)
{
    if (2 * usual->points.count <= c->runs.count)
        return;
    TPA_EACH (run, c->runs)
        run->is_unlike = !run->is_damaged;
    TPA_EACH (point, usual->points)
        c->runs.items[point->run].is_unlike = false;
    TPA_EACH (run, c->runs)
        if (run->is_unlike)
            run->remark = tpa_format(c->arena, "it has %s, and most runs have %s",
                                     run->time > 0 ? describe_series(c, &c->series.items[run->series])
                                                   : "no time to compare",
                                     describe_series(c, usual));
}

static void put_statuses(tpa_comparison *c)
{
    enum { MOST_NOTED = 3 };
    int64_t marked = 0, unlike = 0;
    for (size_t i = 0; i < c->runs.count; i++) {
        const tpa_compared_run *run = &c->runs.items[i];
        if (!run->remark)
            continue;
        marked++;
        tpa_put_text(tpa_row_of_run(c, i), "status",
                     !run->is_read     ? "unreadable"
                     : run->is_damaged ? "damaged"
                                       : "unlike");
        tpa_put_text(tpa_row_of_run(c, i), "remark", run->remark);
        if (run->is_unlike && unlike++ < MOST_NOTED)
            TPA_NOTE(c->report, "%s is unlike the others: %s.", run->label, run->remark);
    }
    tpa_put(tpa_summary(c->report), "run_count", (int64_t)c->runs.count);
    tpa_put(tpa_summary(c->report), "marked_count", marked);
    if (marked)
        TPA_HEADLINE(c->report,
                     "%lld of %zu runs %s damaged or unlike the others, and left out of their history: see "
                     "the column status.",
                     (long long)marked, c->runs.count, marked == 1 ? "is" : "are");
}

static double figure_of(const tpa_comparison *c, size_t run, const char *key)
{
    return c->runs.items[run].is_damaged ? NAN : tpa_get_real_by_key(tpa_row_of_run(c, run), key);
}

/* The runs with the least and the most of a figure. False where under two have it. */
static bool find_extremes(const tpa_comparison *c, const char *key, size_t ends[2])
{
    size_t count = 0;
    for (size_t i = 0; i < c->runs.count; i++) {
        if (!(figure_of(c, i, key) > 0))
            continue;
        ends[0] = !count || figure_of(c, i, key) < figure_of(c, ends[0], key) ? i : ends[0];
        ends[1] = !count || figure_of(c, i, key) > figure_of(c, ends[1], key) ? i : ends[1];
        count++;
    }
    return count > 1;
}

static bool lacks_steps(tpa_row run)
{
    return !tpa_known_by_key(run, "step_count");
}

static bool has_lone_step(tpa_row run)
{
    return tpa_known_by_key(run, "step_us") && tpa_get_by_key(run, "warm_step_count") < TPA_FEWEST_FOR_PERIOD;
}

static bool any_run(const tpa_comparison *c, bool (*applies)(tpa_row run))
{
    for (size_t i = 0; i < c->runs.count; i++)
        if (!c->runs.items[i].is_damaged && applies(tpa_row_of_run(c, i)))
            return true;
    return false;
}

static void show_column(const tpa_comparison *c, const char *key)
{
    tpa_table *runs = tpa_row_of_run(c, 0).table;
    runs->columns.items[tpa_column_index(runs, key)].flags |= TPA_BRIEF;
}

static void state_extremes(tpa_comparison *c)
{
    const double round_factor = 3; /* from here on, a factor reads better than a percentage */
    size_t ends[2] = {0};
    tpa_setting figure = any_run(c, has_lone_step) ? (tpa_setting){"step_busy_us", "GPU work in a step"}
                                                   : (tpa_setting){"step_us", "Step time"};
    if (!find_extremes(c, figure.key, ends))
        figure = (tpa_setting){"gpu_time_us", "GPU time"};
    const char *key = figure.key;
    show_column(c, key);
    if (any_run(c, lacks_steps))
        show_column(c, "gpu_time_us");
    if (!find_extremes(c, key, ends))
        return;
    double least = figure_of(c, ends[0], key), most = figure_of(c, ends[1], key);
    const tpa_compared_run *fastest = &c->runs.items[ends[0]], *slowest = &c->runs.items[ends[1]];
    if (least == most) {
        TPA_HEADLINE(c->report, "%s: %s in every run.", figure.value, tpa_format_time(c->arena, least));
        return;
    }
    TPA_HEADLINE(c->report, "%s: from %s in %s to %s in %s (%s).", figure.value,
                 tpa_format_time(c->arena, least), fastest->label, tpa_format_time(c->arena, most),
                 slowest->label,
                 most < round_factor * least ? tpa_format(c->arena, "%+.1f%%", 100 * (most / least - 1))
                                             : tpa_format(c->arena, "%.1f times", most / least));
    if (!tpa_known_by_key(tpa_summary(c->report), "a_path") &&
        !tpa_get_by_key(tpa_summary(c->report), "change_count")) {
        tpa_put_text(tpa_summary(c->report), "a_path", fastest->path);
        tpa_put_text(tpa_summary(c->report), "b_path", slowest->path);
    }
    /* Among like runs it would only say the same again. */
    key = "tokens_per_s_per_gpu";
    if (c->series.items && fastest->series != slowest->series && find_extremes(c, key, ends))
        TPA_HEADLINE(c->report, "Tokens a second and GPU: most in %s, %.0f; fewest in %s, %.0f.",
                     c->runs.items[ends[1]].label, figure_of(c, ends[1], key), c->runs.items[ends[0]].label,
                     figure_of(c, ends[0], key));
}

/* Where a caveat holds for some runs, it names the first. */
static void note_runs(tpa_comparison *c, const char *lack, bool (*applies)(tpa_row run))
{
    size_t count = 0, first = 0;
    for (size_t i = c->runs.count; i-- > 0;)
        if (c->runs.items[i].is_read && applies(tpa_row_of_run(c, i))) {
            count++;
            first = i;
        }
    const char *who = count == 1
                          ? c->runs.items[first].label
                          : tpa_format(c->arena, "%s and %zu more", c->runs.items[first].label, count - 1);
    if (count)
        TPA_NOTE(c->report, "%s: %s.", count == c->runs.count ? "All runs" : who, lack);
}

static void conclude(tpa_comparison *c)
{
    const tpa_series *usual = usual_series(c);
    if (c->options->gate.is_wanted)
        tpa_judge_last_run(c, usual);
    if (usual) {
        mark_unlike_runs(c, usual);
        tpa_tell_history(c, usual);
    }
    state_extremes(c);
    put_statuses(c);
    tpa_finish_matrices(c);
    note_runs(c, "no steps, so parts, categories and kernels are totals for one GPU, and not of a step",
              lacks_steps);
    note_runs(c, "under two warm steps, so the step time may be that of the recording's start",
              has_lone_step);

    /* With one kind in each run, the table of runs says it all. */
    tpa_table *kinds = tpa_report_find(c->report, tpa_run_kinds_schema.name);
    if (kinds && tpa_sum_by_key(kinds, "is_main") == (int64_t)kinds->row_count) {
        tpa_schema *quiet = TPA_NEW(c->report->arena, tpa_schema, 1);
        *quiet = tpa_run_kinds_schema;
        quiet->brief_rows = 0;
        kinds->schema = quiet;
    }
    tpa_report_finish(c->report, tpa_compare_schemas);
}

tpa_report *tpa_comparison_finish(tpa_comparison *c, tpa_error *error)
{
    tpa_report *report = c->report;
    bool has_run = false;
    TPA_EACH (run, c->runs)
        has_run |= run->is_read;
    if (has_run) {
        if (tpa_are_ranks_of_one_job(c))
            TPA_HEADLINE(
                report,
                "Each of these is another rank, so they may be one run: tpa analyze reads them together.");
        conclude(c);
    } else {
        tpa_fail(error, "no run could be read; the first: %s",
                 c->runs.count ? c->runs.items[0].remark : "none was given");
        tpa_report_free(report);
        report = NULL;
    }
    tpa_arena_free(c->arena);
    return report;
}
