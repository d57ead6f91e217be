/* The first sentences of a diff: what changed, by how much, and what makes the comparison unfair. */
#include "differ.h"

#include "tpa/advice/headlines.h"
#include "tpa/advice/step_phrases.h"
#include "tpa/analysis/budget.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>

/* Reasons are named until they hold this share of all the movement, and no more than so many. */
static const double enough_explained = 0.85;
enum { MOST_NAMED = 3 };
/* Percent of a side's GPU time outside its steps, by which the sides must differ to be told. */
static const double notable_outside_pct = 1;

typedef struct {
    const char *label;
    int64_t delta;
} reason;

typedef TPA_VEC(reason) reason_list;

static const char *timed(const tpa_differ *d, const char *key)
{
    return tpa_format_time(d->arena, tpa_get_real_by_key(tpa_summary(d->report), key));
}

static const char *signed_time(const tpa_differ *d, double ns)
{
    return tpa_format(d->arena, "%s%s", ns > 0 ? "+" : "", tpa_format_time(d->arena, ns));
}

static reason_list reasons_in(const tpa_differ *d, const char *table_name, const char *key)
{
    const tpa_table *table = tpa_report_find(d->report, table_name);
    reason_list reasons = {0};
    for (size_t i = 0; i < tpa_row_count(table); i++)
        TPA_PUSH(d->arena, reasons,
                 (reason){tpa_get_text_by_key(tpa_row_at(table, i), key),
                          tpa_get_by_key(tpa_row_at(table, i), "delta_us")});
    return reasons;
}

/* Kernels are one reason, since how much of them is modelled depends on how each side was recorded. */
static reason_list reasons_in_budget(const tpa_differ *d, tpa_budget_part end)
{
    reason_list rows = reasons_in(d, "step_budget", "part"), reasons = {0};
    TPA_PUSH(d->arena, reasons, (reason){"kernels", 0});
    TPA_EACH (row, rows) {
        tpa_budget_part part = tpa_budget_part_named(row->label);
        if (part < TPA_BUDGET_RECOMPUTATION)
            reasons.items[0].delta += row->delta;
        else if (part < end)
            TPA_PUSH(d->arena, reasons, (reason){tpa_budget_labels[part].phrase, row->delta});
    }
    return reasons;
}

static int largest_first(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(imaxabs(((const reason *)b)->delta), imaxabs(((const reason *)a)->delta));
}

/* " Mostly X +1 ms, Y -2 ms." */
static const char *main_reasons(const tpa_differ *d, reason_list reasons)
{
    tpa_text text = {.arena = d->arena};
    double total = 0, named = 0;
    TPA_SORT(reasons, largest_first, NULL);
    TPA_EACH (item, reasons)
        total += fabs((double)item->delta);
    for (size_t i = 0; i < reasons.count && i < MOST_NAMED && named < enough_explained * total; i++) {
        const reason *item = &reasons.items[i];
        tpa_append_format(&text, "%s%s %s", i ? ", " : " Mostly ", item->label ? item->label : "?",
                          signed_time(d, (double)item->delta));
        named += fabs((double)item->delta);
    }
    return text.length ? tpa_format(d->arena, "%s.", text.data) : "";
}

static const char *change_phrase(const tpa_differ *d, double before, double delta)
{
    if (delta == 0)
        return "no change";
    if (before > 0)
        return tpa_format(d->arena, "%s, %+.1f%%", signed_time(d, delta), 100 * delta / before);
    return signed_time(d, delta);
}

static void state_times(const tpa_differ *d, const char *what, double a, double b, const char *reasons)
{
    if (!isnan(b - a) && (a != 0 || b != 0))
        TPA_HEADLINE(d->report, "%s: %s -> %s (%s).%s", what, tpa_format_time(d->arena, a),
                     tpa_format_time(d->arena, b), change_phrase(d, a, b - a), reasons);
}

static double figure(const tpa_differ *d, int side, const char *key)
{
    return tpa_get_real_by_key(tpa_summary(d->report), tpa_side_key(d->arena, side, key));
}

static void state_change(const tpa_differ *d, const char *what, const char *key, const char *reasons)
{
    state_times(d, what, figure(d, 0, key), figure(d, 1, key), reasons);
}

/* Says why the step time does not lead. */
static void state_lone_steps(const tpa_differ *d)
{
    bool is_lone[] = {tpa_has_lone_step(d->sides[0].report), tpa_has_lone_step(d->sides[1].report)};
    const char *who = is_lone[0] && is_lone[1] ? "Each side" : d->sides[is_lone[1]].name;
    TPA_HEADLINE(
        d->report,
        "%s has under two warm steps, so its step time may be that of the recording's start: record more.",
        who);
    for (int side = 0; side < 2; side++)
        if (!tpa_get(tpa_summary(d->sides[side].report), SUMMARY_WARM_STEP_COUNT))
            TPA_HEADLINE(d->report, "%s has only cold steps.", d->sides[side].name);
}

static void state_step_time(const tpa_differ *d)
{
    const char *kinds[] = {tpa_main_kind_phrase(d->arena, d->sides[0].report),
                           tpa_main_kind_phrase(d->arena, d->sides[1].report)};
    bool is_same = tpa_equal(kinds[0], kinds[1]);
    bool is_lone = tpa_has_lone_step(d->sides[0].report) || tpa_has_lone_step(d->sides[1].report);
    const char *kind = is_same ? tpa_format(d->arena, " (%s)", kinds[0]) : "";
    if (is_lone) {
        reason_list work = reasons_in_budget(d, TPA_BUDGET_BUSY_END);
        state_change(d, tpa_format(d->arena, "GPU work in a step%s", kind), "step_busy_us",
                     work.count > 1 ? main_reasons(d, work) : "");
    }
    state_change(d, tpa_format(d->arena, "Step time%s", kind), "step_us",
                 main_reasons(d, reasons_in_budget(d, TPA_BUDGET_PART_COUNT)));
    if (is_lone)
        state_lone_steps(d);
    if (!is_same && kinds[0] && kinds[1])
        TPA_HEADLINE(d->report, "These steps are not alike: %s in %s, and %s in %s.", kinds[0],
                     d->sides[0].name, kinds[1], d->sides[1].name);
    tpa_row summary = tpa_summary(d->report);
    if (tpa_known(summary, SUMMARY_STEP_WITHIN_NOISE) && tpa_get(summary, SUMMARY_STEP_DELTA_US))
        TPA_HEADLINE(d->report, "Steps vary by %s in %s and %s in %s, so that change is %s the noise.",
                     timed(d, "a_period_stddev_us"), d->sides[0].name, timed(d, "b_period_stddev_us"),
                     d->sides[1].name, tpa_get(summary, SUMMARY_STEP_WITHIN_NOISE) ? "within" : "beyond");
}

/* What the host does after the last kernel says when the recording was stopped, and nothing of the program.
 */
static void state_elapsed(const tpa_differ *d, const char *what)
{
    tpa_row summary = tpa_summary(d->report);
    if (!tpa_get(summary, SUMMARY_A_GPU_TIME_US) && !tpa_get(summary, SUMMARY_B_GPU_TIME_US)) {
        state_change(d, what, "elapsed_us", main_reasons(d, reasons_in(d, "cpu_ops", "name")));
        return;
    }
    reason_list reasons = reasons_in(d, "critical_path", "class");
    for (size_t i = 0; i < reasons.count; i++) {
        tpa_row row = tpa_row_at(tpa_table_in(d->report, CRITICAL_PATH_TABLE), i);
        reasons.items[i].delta -= llround(tpa_tail_of(d, 1, row) - tpa_tail_of(d, 0, row));
    }
    double tails[] = {tpa_tail_of(d, 0, (tpa_row){0}), tpa_tail_of(d, 1, (tpa_row){0})};
    state_times(d,
                tails[0] > 0 || tails[1] > 0 ? tpa_format(d->arena, "%s, to the last GPU event", what) : what,
                figure(d, 0, "elapsed_us") - tails[0], figure(d, 1, "elapsed_us") - tails[1],
                main_reasons(d, reasons));
}

static double time_outside_steps(const tpa_side *side)
{
    const tpa_table *steps = tpa_table_in(side->report, STEPS_TABLE);
    double outside = 0;
    for (size_t i = 0; i < tpa_row_count(steps); i++) {
        tpa_row step = tpa_row_at(steps, i);
        outside += tpa_known(step, STEPS_STEP) ? 0 : tpa_get_real(step, STEPS_TIME_US);
    }
    return outside / side->divisor;
}

/* Loading weights, or a queue left from before the recording, says nothing of a step's speed. */
static void caution_outside_steps(const tpa_differ *d)
{
    double outside[] = {time_outside_steps(&d->sides[0]), time_outside_steps(&d->sides[1])};
    int side = outside[1] > outside[0];
    double whole = figure(d, side, "gpu_time_us"), change = outside[1] - outside[0];
    if (100 * fabs(change) >= notable_outside_pct * whole && change != 0)
        TPA_HEADLINE(d->report,
                     "%.0f%% of %s's GPU time is in no step, which makes %s of that change: --step 0-999999 "
                     "leaves it out.",
                     100 * outside[side] / whole, d->sides[side].name, signed_time(d, change));
}

static void caution(const tpa_differ *d)
{
    tpa_row summary = tpa_summary(d->report);
    int64_t steps[] = {tpa_get(summary, SUMMARY_A_STEP_COUNT), tpa_get(summary, SUMMARY_B_STEP_COUNT)};
    int64_t ranks[] = {tpa_get(summary, SUMMARY_A_RANK_COUNT), tpa_get(summary, SUMMARY_B_RANK_COUNT)};
    if (steps[0] != steps[1] && steps[0] && steps[1] && !tpa_get(summary, SUMMARY_PER_STEP))
        TPA_HEADLINE(d->report,
                     "%s has %" PRId64 " steps and %s %" PRId64
                     ", so the totals are not alike: use --per-step.",
                     d->sides[0].name, steps[0], d->sides[1].name, steps[1]);
    if (ranks[0] != ranks[1] && (ranks[0] > 1 || ranks[1] > 1))
        TPA_HEADLINE(d->report,
                     "%s has %" PRId64 " ranks and %s %" PRId64
                     ", so their GPU times are not alike: use --rank.",
                     d->sides[0].name, ranks[0], d->sides[1].name, ranks[1]);
    for (int side = 0; side < 2; side++) {
        if (tpa_get(summary, SUMMARY_PER_STEP) && steps[0] != steps[1] &&
            tpa_mixes_phases(d->sides[side].report))
            TPA_HEADLINE(
                d->report,
                "The steps are of several phases, so a mean step depends on their mix: use --phase.");
        if (d->sides[side].is_misordered)
            TPA_HEADLINE(
                d->report,
                "%s's recorder put a graph's times on the wrong kernels: trust the totals, not the rows.",
                d->sides[side].name);
    }
}

static void state_devices(const tpa_differ *d)
{
    const char *devices[2];
    for (int side = 0; side < 2; side++) {
        tpa_row first = tpa_row_at(tpa_table_in(d->sides[side].report, DEVICES_TABLE), 0);
        if (!tpa_known(first, DEVICES_NAME) && !tpa_known(first, DEVICES_MODEL))
            return;
        devices[side] = tpa_device_phrase(d->arena, d->sides[side].report);
    }
    if (!tpa_equal(devices[0], devices[1]))
        TPA_HEADLINE(d->report, "%s ran on %s, %s on %s.", d->sides[0].name, devices[0], d->sides[1].name,
                     devices[1]);
}

/* Two recordings may hold different amounts of work, which is no change in speed. */
static const char *count_phrase(const tpa_differ *d)
{
    static const double most_of_it = 0.67;
    double delta = tpa_get_real(tpa_summary(d->report), SUMMARY_DELTA_US);
    double share = d->total.by_calls / delta;
    if (!(share >= most_of_it && share <= 1 / most_of_it))
        return "";
    return delta < 0 ? " That comes from fewer calls rather than faster ones."
                     : " That comes from more calls rather than slower ones.";
}

/* Of the categories, less what their kernels overlap. */
static reason_list reasons_in_categories(const tpa_differ *d)
{
    reason_list reasons = reasons_in(d, "categories", "category");
    TPA_EACH (item, reasons) {
        tpa_amounts amounts = tpa_amounts_under(d, PLACES_CATEGORY, item->label);
        item->delta -= llround(amounts.overlaps[1] - amounts.overlaps[0]);
    }
    return reasons;
}

static void state_gpu_time(const tpa_differ *d, const char *what)
{
    const double notable_overlap = 0.005; /* of a side's GPU time; less hardly moves the percentage */
    const double *overlaps = d->total.amounts.overlaps;
    double times[] = {figure(d, 0, "gpu_time_us"), figure(d, 1, "gpu_time_us")};
    const char *reasons = tpa_format(
        d->arena, "%s%s", tpa_has_misordered_side(d) ? "" : main_reasons(d, reasons_in_categories(d)),
        count_phrase(d));
    if (overlaps[0] > notable_overlap * times[0] || overlaps[1] > notable_overlap * times[1])
        state_times(d, tpa_format(d->arena, "%s, with overlap on a stream counted once", what),
                    times[0] - overlaps[0], times[1] - overlaps[1], reasons);
    else
        state_times(d, what, times[0], times[1], reasons);
}

void tpa_write_diff_headlines(const tpa_differ *d)
{
    tpa_row summary = tpa_summary(d->report);
    bool per_step = tpa_get(summary, SUMMARY_PER_STEP),
         has_gpu = tpa_get(summary, SUMMARY_A_GPU_TIME_US) || tpa_get(summary, SUMMARY_B_GPU_TIME_US);
    if (tpa_diffs_steps(d))
        state_step_time(d);
    /* Beside a step time it would mislead: it counts the cold start, and the queue before the selection. */
    if (!tpa_diffs_steps(d) || !has_gpu)
        state_elapsed(d, per_step ? "Elapsed time per step" : "Elapsed time");
    state_gpu_time(d, per_step ? "GPU time per step" : "GPU time");
    if (tpa_get(summary, SUMMARY_A_STEP_COUNT) && tpa_get(summary, SUMMARY_B_STEP_COUNT))
        caution_outside_steps(d);
    if (tpa_get(summary, SUMMARY_WITHIN_NOISE) && tpa_get(summary, SUMMARY_DELTA_US))
        TPA_HEADLINE(
            d->report,
            "A step's own GPU time changes by less than its noise: it varies by %s in %s and %s in %s.",
            timed(d, "a_step_stddev_us"), d->sides[0].name, timed(d, "b_step_stddev_us"), d->sides[1].name);
    state_devices(d);
    caution(d);
}
