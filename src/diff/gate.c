#include "gate.h"

#include "tpa/advice/step_phrases.h"
#include "tpa/table/fields.h"

/* B may hold this much less work than A, as the ends of two windows never cut the same kernels. */
static const double work_tolerance = 0.02;
/* Kernels, or FLOPs, speak for a side's work once they cover this share of its GPU time. */
static const double telling_share = 0.5;

typedef struct {
    const char *name, *meaning, *key;
} gate_metric;

typedef struct {
    const tpa_differ *d;
    const tpa_report *a, *b;
    const char *a_name, *b_name;
    const tpa_gate *gate;
    const gate_metric *metric;
    tpa_gate_kinds kinds;
} judge;

static const gate_metric metrics[] = {{"gpu", "GPU time", "gpu_time_us"},
                                      {"elapsed", "elapsed time", "elapsed_us"},
                                      {"step", "step time", "step_us"}};

static double figure(const judge *j, int side, const char *key)
{
    double value = tpa_get_real_by_key(tpa_summary(j->d->report), tpa_side_key(j->d->arena, side, key));
    return tpa_equal(key, "elapsed_us") ? value - tpa_tail_of(j->d, side, (tpa_row){0}) : value;
}

/* Each function from here on that returns text gives its reason, or NULL when there is none. */
static const char *above_limit(const judge *j, const char *what, double before, double after)
{
    if (!(before > 0 && after > 0 && 100 * (after - before) > j->gate->limit_pct * before))
        return NULL;
    return tpa_format(j->d->arena, "%s's %s is %.2f%% above %s's, and the limit is %g%%", j->b_name, what,
                      100 * (after - before) / before, j->a_name, j->gate->limit_pct);
}

static const char *too_slow(const judge *j)
{
    const char *reason =
        above_limit(j, j->metric->meaning, figure(j, 0, j->metric->key), figure(j, 1, j->metric->key));
    if (reason || j->gate->metric)
        return reason;
    const tpa_shared_kind *worst = j->kinds.shared.items;
    TPA_EACH (kind, j->kinds.shared)
        if (kind->times[1] / kind->times[0] > worst->times[1] / worst->times[0])
            worst = kind;
    if (!worst)
        return NULL;
    const char *what =
        tpa_format(j->d->arena, "%s (%s)", worst->measure, worst->name ? worst->name : "mean step");
    return above_limit(j, what, worst->times[0], worst->times[1]);
}

static const char *lacks_figure(const judge *j)
{
    for (int side = 0; side < 2; side++)
        if (!(figure(j, side, j->metric->key) > 0))
            return tpa_format(j->d->arena, "%s has no %s to compare", j->d->sides[side].label,
                              j->metric->meaning);
    return NULL;
}

static const char *lost_data(const judge *j)
{
    const tpa_warning *loss = tpa_lost_data(j->b);
    return loss ? tpa_format(j->d->arena, "%s has lost data (%s)", j->b_name, loss->code) : NULL;
}

static const char *fewer_gpus(const judge *j)
{
    if (figure(j, 1, "rank_count") < figure(j, 0, "rank_count"))
        return tpa_format(j->d->arena, "%s has fewer ranks than %s", j->b_name, j->a_name);
    size_t a_count = tpa_row_count(tpa_table_in(j->a, DEVICES_TABLE)),
           b_count = tpa_row_count(tpa_table_in(j->b, DEVICES_TABLE));
    if (b_count && b_count < a_count)
        return tpa_format(j->d->arena, "%s has fewer GPUs than %s (%zu against %zu)", j->b_name, j->a_name,
                          b_count, a_count);
    return NULL;
}

/* Sides may take other steps, instances or ranks, as long as B takes no fewer. */
static const char *other_filters(const judge *j)
{
    static const char *const counted[] = {"step", "rank", "instance", NULL};
    const char *filter = tpa_unlike_setting(&j->a->selection, &j->b->selection, counted);
    if (!tpa_find_setting(&j->a->selection, "instance") && tpa_find_setting(&j->b->selection, "instance"))
        filter = "instance";
    return filter ? tpa_format(j->d->arena, "the sides were not filtered by the same --%s", filter) : NULL;
}

static const char *steps_phrase(const judge *j, const tpa_report *side)
{
    const char *kind = tpa_main_kind_phrase(j->d->arena, side);
    if (kind)
        return kind;
    return tpa_get(tpa_summary(side), SUMMARY_STEP_COUNT) ? "steps with no phase or batch" : "no steps";
}

static const char *other_kinds(const judge *j)
{
    const char *a_kind = steps_phrase(j, j->a), *b_kind = steps_phrase(j, j->b);
    if (j->kinds.has_steps && !j->kinds.shared.count)
        return tpa_format(j->d->arena, "no kind of step is on both sides (%s has %s; %s has %s)", j->a_name,
                          a_kind, j->b_name, b_kind);
    if (tpa_equal(j->gate->metric, "step") && !tpa_equal(a_kind, b_kind))
        return tpa_format(j->d->arena, "the step times are of different kinds (%s has %s; %s has %s)",
                          j->a_name, a_kind, j->b_name, b_kind);
    bool has_fewer_tokens = j->kinds.has_steps;
    TPA_EACH (kind, j->kinds.shared)
        has_fewer_tokens &= kind->tokens[1] < (1 - work_tolerance) * kind->tokens[0];
    return has_fewer_tokens
               ? tpa_format(j->d->arena, "%s's steps hold fewer tokens than %s's", j->b_name, j->a_name)
               : NULL;
}

static const char *fewer_steps(const judge *j)
{
    double a_steps = figure(j, 0, "step_count"), b_steps = figure(j, 1, "step_count");
    if (tpa_get(tpa_summary(j->d->report), SUMMARY_PER_STEP) || tpa_equal(j->gate->metric, "step") ||
        !(b_steps > 0 && b_steps < a_steps))
        return NULL;
    return tpa_format(j->d->arena, "%s has fewer steps than %s (%.0f against %.0f); add --per-step",
                      j->b_name, j->a_name, b_steps, a_steps);
}

/* Fusing or replacing some kernels is no less work. Calling those with most of the time less often is. */
static bool calls_less(const tpa_table *kernels)
{
    double shared_time = 0, rarer_time = 0;
    for (size_t i = 0; i < tpa_row_count(kernels); i++) {
        tpa_row kernel = tpa_row_at(kernels, i);
        double a_count = tpa_get_real(kernel, KERNELS_A_COUNT),
               b_count = tpa_get_real(kernel, KERNELS_B_COUNT);
        double time = a_count > 0 && b_count > 0 ? tpa_get_real(kernel, KERNELS_A_TIME_US) : 0;
        shared_time += time;
        rarer_time += b_count < (1 - work_tolerance) * a_count ? time : 0;
    }
    return rarer_time > telling_share * shared_time;
}

static const char *less_work(const judge *j)
{
    if (j->kinds.has_steps)
        return NULL;
    if (calls_less(tpa_table_in(j->d->report, KERNELS_TABLE)))
        return tpa_format(
            j->d->arena,
            "there are no steps to compare, and %s holds less work: it calls the same kernels less often",
            j->b_name);
    tpa_row a = tpa_summary(j->a), b = tpa_summary(j->b);
    bool is_modelled = tpa_get_real(a, SUMMARY_MODELLED_PCT) > 100 * telling_share &&
                       tpa_get_real(b, SUMMARY_MODELLED_PCT) > 100 * telling_share;
    if (is_modelled && !j->d->older &&
        tpa_get_real(b, SUMMARY_FLOP) < (1 - work_tolerance) * tpa_get_real(a, SUMMARY_FLOP))
        return tpa_format(j->d->arena,
                          "there are no steps to compare, and %s holds less work: it has fewer FLOPs",
                          j->b_name);
    return NULL;
}

/* Where an older report hides the step time, a slower host shows only in the elapsed time. */
static const char *hidden_step_time(const judge *j)
{
    bool has_step_time = figure(j, 0, "step_us") > 0 || figure(j, 1, "step_us") > 0;
    if (j->gate->metric || !j->d->older || !has_step_time || tpa_diffs_steps(j->d))
        return NULL;
    const char *slower =
        above_limit(j, "elapsed time", figure(j, 0, "elapsed_us"), figure(j, 1, "elapsed_us"));
    return slower ? tpa_format(j->d->arena, "%s; to compare step times, save %s again from its trace", slower,
                               j->d->older->label)
                  : NULL;
}

static const char *seems_fast(const judge *j)
{
    static const char *(*const doubts[])(const judge *) = {lost_data,     lacks_figure,    fewer_gpus,
                                                           other_filters, other_kinds,     fewer_steps,
                                                           less_work,     hidden_step_time};
    const char *reason = NULL;
    for (size_t i = 0; i < TPA_COUNT(doubts) && !reason; i++)
        reason = doubts[i](j);
    return reason;
}

void tpa_put_verdict(tpa_report *report, const char *verdict, const char *reason)
{
    tpa_put_text(tpa_summary(report), "verdict", verdict);
    tpa_put_text(tpa_summary(report), "verdict_reason", reason);
    TPA_HEADLINE(report, "Verdict: %s%s%s.", verdict, reason ? ". Reason: " : "", reason ? reason : "");
}

void tpa_judge(const tpa_differ *d, const tpa_gate *gate)
{
    judge j = {d,       d->sides[0].report,    d->sides[1].report, d->sides[0].name, d->sides[1].name, gate,
               metrics, tpa_find_gate_kinds(d)};
    for (size_t i = 0; i < TPA_COUNT(metrics); i++)
        if (tpa_equal(gate->metric, metrics[i].name))
            j.metric = &metrics[i];
    const char *slowness = too_slow(&j), *doubt = seems_fast(&j);
    if (slowness)
        tpa_put_verdict(d->report, "fail", slowness);
    else
        tpa_put_verdict(d->report, doubt ? "incomparable" : "pass", doubt);
}
