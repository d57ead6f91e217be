/* The runs as a history: where the step time changed and why, and the verdict on the last run. */
#include "comparison.h"
#include "gate.h"
#include "levels.h"

#include "tpa/base/map.h"
#include "tpa/table/fields.h"

#include <math.h>

/* The runs before the last that make the usual level. A change becomes usual once it has lasted five. */
enum { USUAL_RUNS = 9 };
/* Fewer runs have no noise to speak of. */
enum { FEWEST_FOR_HISTORY = 4 };
/* Runs that differ by more are a sweep of some setting, and no repetitions. */
static const double widest_noise = 0.25;
enum { MOST_TOLD_CHANGES = 3 };

static const tpa_column change_columns[] = {
    {"order", TPA_INTEGER, TPA_KEY, 0, "The run's"},
    {"label", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The first run at the new level"},
    {"before_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The median of the level before"},
    {"after_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The median of the new level"},
    {"delta_pct", TPA_PERCENT, TPA_SAME, TPA_BRIEF | TPA_SIGNED, "The change between them"},
    {"cause", TPA_TEXT, TPA_SAME, TPA_BRIEF, "What a diff of the two median runs blames"},
    {"measure", TPA_TEXT, TPA_SAME, 0, "Step time and its kind; with under two warm steps, the GPU's work"},
    {"previous", TPA_TEXT, TPA_SAME, 0, "The last run at the old level"},
    {"a_path", TPA_TEXT, TPA_SAME, TPA_LONG, "The median run before", .heading = "Path before"},
    {"b_path", TPA_TEXT, TPA_SAME, TPA_LONG, "The median run after", .heading = "Path after"},
};

const tpa_schema tpa_changes_schema = {"changes",
                                       "Changes",
                                       "Each run from which the step time stays changed",
                                       TPA_COLUMNS(change_columns),
                                       TPA_ASCENDING | TPA_NEEDS_COMPANY,
                                       .brief_rows = 12};

/* `gate` may be NULL. NULL on failure. */
static tpa_report *diff_runs(const tpa_comparison *c, size_t a, size_t b, const tpa_gate *gate,
                             tpa_error *error)
{
    const tpa_compare_options *from = c->options;
    const tpa_report *before = from->fetch(from->context, a, error);
    const tpa_report *after = before ? from->fetch(from->context, b, error) : NULL;
    tpa_report *diff = NULL;
    if (after) {
        int64_t steps[] = {tpa_get(tpa_summary(before), SUMMARY_STEP_COUNT),
                           tpa_get(tpa_summary(after), SUMMARY_STEP_COUNT)};
        tpa_diff_options options = {{c->runs.items[a].label, c->runs.items[b].label},
                                    steps[0] && steps[1] && steps[0] != steps[1],
                                    .has_own_labels = true,
                                    .gate = gate ? *gate : (tpa_gate){0}};
        diff = tpa_diff(before, after, &options, error);
    }
    from->release(from->context, a);
    from->release(from->context, b);
    return diff;
}

static const char *measure_of(const tpa_comparison *c, const tpa_series *series)
{
    return series->kind ? tpa_format(c->arena, "%s (%s)", series->measure, series->kind) : series->measure;
}

/* NULL, with a note, where the two cannot be compared. */
static const char *find_cause(const tpa_comparison *c, size_t a, size_t b)
{
    tpa_error error = {""};
    tpa_report *diff = diff_runs(c, a, b, NULL, &error);
    const char *cause = NULL;
    if (diff && c->runs.items[a].has_steps && !tpa_known(tpa_summary(diff), SUMMARY_STEP_DELTA_US))
        tpa_fail(&error,
                 "different versions of tpa cut their steps differently; save them again from their traces");
    else if (diff)
        cause = tpa_get_text_by_key(tpa_summary(diff), "cause");
    if (*error.message)
        TPA_NOTE(c->report, "%s and %s differ, but cannot be compared: %s.", c->runs.items[a].label,
                 c->runs.items[b].label, error.message);
    else
        cause = tpa_format(c->arena, "%s", cause ? cause : "no kernel or wait stands out");
    tpa_report_free(diff);
    return cause;
}

/* A run is named once, for the first series in which it is a change. */
static void add_change(tpa_comparison *c, const tpa_series *series, tpa_level_change change)
{
    const tpa_point *first = &series->points.items[change.at];
    tpa_row row = tpa_row_begin(tpa_report_table(c->report, &tpa_changes_schema));
    tpa_put(row, "order", first->run);
    const char *cause = tpa_row_find(row).cells ? NULL : find_cause(c, change.before.run, change.after.run);
    if (!cause)
        return;
    tpa_put_text(row, "label", c->runs.items[first->run].label);
    tpa_put_text(row, "previous", c->runs.items[first[-1].run].label);
    tpa_put_real(row, "before_us", change.before.time);
    tpa_put_real(row, "after_us", change.after.time);
    tpa_put_real(row, "delta_pct", 100 * (change.after.time / change.before.time - 1));
    tpa_put_text(row, "cause", cause);
    tpa_put_text(row, "measure", measure_of(c, series));
    tpa_put_text(row, "a_path", c->runs.items[change.before.run].path);
    tpa_put_text(row, "b_path", c->runs.items[change.after.run].path);
    tpa_row_commit(row);
}

static void add_changes(tpa_comparison *c, const tpa_series *series)
{
    tpa_level_changes changes = tpa_find_level_changes(c->arena, series);
    TPA_EACH (change, changes)
        add_change(c, series, *change);
}

static void state_changes(tpa_comparison *c)
{
    tpa_table *changes = tpa_report_table(c->report, &tpa_changes_schema);
    tpa_table_finish(changes);
    tpa_put(tpa_summary(c->report), "change_count", (int64_t)changes->row_count);
    for (size_t i = changes->row_count; i-- > 0 && i + MOST_TOLD_CHANGES >= changes->row_count;) {
        tpa_row row = tpa_row_at(changes, i);
        TPA_HEADLINE(c->report, "From %s on, the %s changes by %+.1f%%: %s -> %s. Cause: %s.",
                     tpa_get_text_by_key(row, "label"), tpa_get_text_by_key(row, "measure"),
                     tpa_get_real_by_key(row, "delta_pct"),
                     tpa_format_time(c->arena, tpa_get_real_by_key(row, "before_us")),
                     tpa_format_time(c->arena, tpa_get_real_by_key(row, "after_us")),
                     tpa_get_text_by_key(row, "cause"));
    }
}

/* The latest points before the last run. */
static size_t usual_points(const tpa_comparison *c, const tpa_series *series, const tpa_point **first)
{
    size_t end = series->points.count;
    end -= end && TPA_LAST(series->points).run == c->runs.count - 1;
    size_t count = end < USUAL_RUNS ? end : USUAL_RUNS;
    *first = count ? series->points.items + end - count : NULL;
    return count;
}

static void put_pair(tpa_comparison *c, size_t a, size_t b)
{
    tpa_put_text(tpa_summary(c->report), "a_path", c->runs.items[a].path);
    tpa_put_text(tpa_summary(c->report), "b_path", c->runs.items[b].path);
}

/* One run cannot show that a change stays, but it is the one that people ask about. */
static void state_last_run(tpa_comparison *c, const tpa_series *series, double noise)
{
    const tpa_point *earlier, *last = &TPA_LAST(series->points);
    size_t count = usual_points(c, series, &earlier);
    tpa_point usual = tpa_median_point(c->arena, earlier, count);
    if (last->run != c->runs.count - 1 || !tpa_stands_out(series, noise, usual.time, last->time) ||
        !tpa_stands_out(series, noise, last[-1].time, last->time))
        return;
    const char *cause = find_cause(c, usual.run, last->run);
    if (!cause)
        return;
    TPA_HEADLINE(
        c->report,
        "The last run, %s, is %+.1f%% from the usual %s; the next will show whether that stays. Cause: %s.",
        TPA_LAST(c->runs).label, 100 * (last->time / usual.time - 1), tpa_format_time(c->arena, usual.time),
        cause);
    put_pair(c, usual.run, last->run);
}

void tpa_tell_history(tpa_comparison *c, const tpa_series *usual)
{
    if (usual->points.count < FEWEST_FOR_HISTORY)
        return;
    add_changes(c, usual);
    /* A server has dozens of kinds that come and go, among which chance would find a change. */
    TPA_EACH (series, c->series)
        if (series != usual && series->points.count >= FEWEST_FOR_HISTORY &&
            (series->main_count >= FEWEST_FOR_HISTORY || 2 * series->points.count > c->runs.count))
            add_changes(c, series);
    double noise = tpa_noise_of(c->arena, usual);
    tpa_put_real(tpa_summary(c->report), "noise_pct", noise < widest_noise ? 100 * noise : NAN);
    state_last_run(c, usual, noise);
    state_changes(c);
    if (noise < widest_noise)
        TPA_HEADLINE(c->report, "In the order given, the %s varies by %.1f%% from run to run%s.",
                     measure_of(c, usual), 100 * noise,
                     tpa_get_by_key(tpa_summary(c->report), "change_count") ? "" : ", and no change stays");
}

typedef struct {
    size_t count;
    const char *reason; /* of the run nearest to the usual level that gave this verdict */
    size_t run;
    double distance;
} votes;

enum { PASS, FAIL, INCOMPARABLE, VERDICT_COUNT };
static const char *const verdicts[VERDICT_COUNT] = {"pass", "fail", "incomparable"};

static void add_vote(tpa_comparison *c, tpa_point point, double usual, votes tally[VERDICT_COUNT])
{
    tpa_error error = {""};
    tpa_report *diff = diff_runs(c, point.run, c->runs.count - 1, &c->options->gate, &error);
    size_t verdict = diff ? 0 : INCOMPARABLE;
    while (verdict < INCOMPARABLE &&
           !tpa_equal(verdicts[verdict], tpa_get_text(tpa_summary(diff), SUMMARY_VERDICT)))
        verdict++;
    const char *reason = diff ? tpa_get_text(tpa_summary(diff), SUMMARY_VERDICT_REASON) : error.message;
    votes *own = &tally[verdict];
    if (!own->count++ || fabs(point.time - usual) <= own->distance)
        *own = (votes){own->count, reason ? tpa_format(c->arena, "%s", reason) : NULL, point.run,
                       fabs(point.time - usual)};
    tpa_report_free(diff);
}

bool tpa_are_ranks_of_one_job(const tpa_comparison *c)
{
    tpa_map seen = {.arena = c->arena};
    TPA_EACH (run, c->runs)
        if (run->rank >= 0 && run->job == c->runs.items[0].job)
            tpa_map_put(&seen, (uint64_t)run->rank, 1);
    return c->runs.count > 1 && seen.count == c->runs.count;
}

/* The gate of tpa diff judges the last run against each usual run, and the majority decides. For any one
 * figure that is a gate against its median, and no figure is held to a night on which it happened to be
 * lucky. */
void tpa_judge_last_run(tpa_comparison *c, const tpa_series *usual)
{
    const tpa_compared_run *last = &TPA_LAST(c->runs);
    const tpa_point *earlier = NULL;
    size_t count = last->time > 0 ? usual_points(c, &c->series.items[last->series], &earlier) : 0;
    bool has_like_runs = count > 0;
    if (!has_like_runs && usual)
        count = usual_points(c, usual, &earlier);
    if (tpa_are_ranks_of_one_job(c)) {
        tpa_put_verdict(c->report, verdicts[INCOMPARABLE], "these are ranks, not runs");
        return;
    }
    if (!last->is_read || !count) {
        tpa_put_verdict(c->report, verdicts[INCOMPARABLE],
                        last->is_read ? "no earlier run is whole and has a time"
                                      : tpa_format(c->arena, "%s could not be read", last->label));
        return;
    }
    double level = tpa_median_point(c->arena, earlier, count).time;
    votes tally[VERDICT_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        add_vote(c, earlier[i], level, tally);
    size_t verdict = 2 * tally[FAIL].count > count    ? FAIL
                     : 2 * tally[PASS].count >= count ? PASS
                                                      : INCOMPARABLE;
    const char *reason = tally[verdict].reason;
    if (verdict == FAIL && count > 1)
        reason = tpa_format(c->arena, "%s; it fails against %zu of the %zu runs before it", reason,
                            tally[FAIL].count, count);
    tpa_put_real(tpa_summary(c->report), "usual_us", level);
    if (has_like_runs)
        tpa_put_real(tpa_summary(c->report), "last_us", last->time);
    if (verdict != PASS)
        put_pair(c, tally[verdict].run, c->runs.count - 1);
    tpa_put_verdict(c->report, verdicts[verdict], reason);
}
