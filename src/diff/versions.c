/* Sides that different versions of tpa analysed. What only tpa changed is no change, so a figure that it
 * derives is compared only where the reports show that both versions derived it alike. */
#include "differ.h"

#include "tpa/table/fields.h"
#include <math.h>
#include <stdlib.h>

/* Shares of event counts that differ by less are equal but for rounding. */
static const double share_rounding = 1e-9;

static long method_of(const tpa_report *report)
{
    const char *method = tpa_find_setting(&report->built_in_rules, "method");
    /* The first release recorded no rules, and the second no method. */
    return method ? strtol(method, NULL, 10) : report->built_in_rules.count != 0;
}

static bool agree_on(const tpa_report *a, const tpa_report *b, const char *key)
{
    return tpa_known_by_key(tpa_summary(a), key) && tpa_known_by_key(tpa_summary(b), key) &&
           tpa_get_by_key(tpa_summary(a), key) == tpa_get_by_key(tpa_summary(b), key);
}

/* No two runs agree to the nanosecond on both the sum and the span of their events. */
static bool are_one_recording(const tpa_report *a, const tpa_report *b)
{
    if (!agree_on(a, b, "gpu_event_count") || !agree_on(a, b, "gpu_time_us"))
        return false;
    if (tpa_get(tpa_summary(a), SUMMARY_GPU_EVENT_COUNT))
        return agree_on(a, b, "window_us");
    return agree_on(a, b, "cpu_op_time_us") && agree_on(a, b, "elapsed_us");
}

/* A step of the main kind, else the last that launched work. */
static tpa_row sample_step(const tpa_report *report)
{
    const tpa_table *steps = tpa_table_in(report, STEPS_TABLE);
    tpa_row sample = {0};
    for (size_t i = 0; i < tpa_row_count(steps) && !tpa_get(sample, STEPS_IS_MAIN); i++)
        if (tpa_known(tpa_row_at(steps, i), STEPS_STEP) && tpa_get(tpa_row_at(steps, i), STEPS_COUNT))
            sample = tpa_row_at(steps, i);
    return sample;
}

/* The same marker bounds the steps of both, or else they hold as many events. */
static bool are_cut_alike(const tpa_report *a, const tpa_report *b)
{
    tpa_row x = sample_step(a), y = sample_step(b);
    const char *a_name = tpa_get_text(x, STEPS_NAME), *b_name = tpa_get_text(y, STEPS_NAME);
    if (!a_name || !b_name || tpa_get(x, STEPS_IS_INFERRED) || tpa_get(y, STEPS_IS_INFERRED))
        return tpa_get(x, STEPS_COUNT) == tpa_get(y, STEPS_COUNT);
    size_t stem = strcspn(a_name, "0123456789");
    return strncmp(a_name, b_name, stem) == 0 || tpa_get(x, STEPS_COUNT) == tpa_get(y, STEPS_COUNT);
}

static size_t files_left_out(const tpa_report *report)
{
    size_t count = 0;
    TPA_EACH (warning, report->warnings)
        count += tpa_equal(warning->code, "doubled_rank");
    return count;
}

/* Why even the older side's totals may be of other events than this version would take; NULL when they are
 * not. */
static const char *other_events(const tpa_differ *d, const tpa_report *newer)
{
    const tpa_report *older = d->older->report;
    const char *profiler = tpa_get_text(tpa_summary(newer), SUMMARY_PROFILER);
    if (!method_of(older) && !tpa_get(tpa_summary(older), SUMMARY_GPU_EVENT_COUNT) && profiler &&
        !tpa_equal(profiler, "pytorch"))
        return "read the GPU events of PyTorch's profiler alone";
    if (files_left_out(older) > files_left_out(newer))
        return "left out files that it took for repeated ranks";
    if (d->are_steps_unlike && tpa_find_setting(&older->selection, "step"))
        return "gave --step other steps";
    return NULL;
}

void tpa_reconcile_versions(tpa_differ *d)
{
    const tpa_report *a = d->sides[0].report, *b = d->sides[1].report;
    if (!tpa_unlike_setting(&a->built_in_rules, &b->built_in_rules, NULL))
        return;
    int older = b->is_saved && (!a->is_saved || method_of(b) < method_of(a));
    if (are_one_recording(a, b)) {
        d->is_one_recording = true;
        d->sides[older].report = d->sides[!older].report;
        TPA_NOTE(
            d->report,
            "Both sides are one recording. %s was saved by a tpa with other built-in rules, so %s's figures "
            "stand for both.",
            d->sides[older].name, d->sides[!older].name);
        return;
    }
    d->older = &d->sides[older];
    d->are_steps_unlike = !are_cut_alike(a, b);
    const char *reason = other_events(d, d->sides[!older].report);
    if (reason) {
        d->sides[older].report = d->blank = tpa_report_new("analyze", a->summary->schema);
        TPA_EACH (filter, (older ? b : a)->selection)
            tpa_report_set(d->blank, &d->blank->selection, filter->key, filter->value);
        TPA_HEADLINE(d->report,
                     "Nothing can be compared: the tpa that saved %s %s. Save it again from its trace.",
                     d->sides[older].name, reason);
        return;
    }
    TPA_NOTE(d->report,
             "%s was saved by another tool, or by a tpa with other built-in rules. Save it again from its "
             "trace to "
             "compare all that tpa derives%s.",
             d->sides[older].name, d->are_steps_unlike ? ", such as its steps" : "");
}

/* The share of A's GPU events that would have to change rows for a table to look as in B; NAN when unknown.
 */
static double moved_share(const tpa_differ *d, const char *name)
{
    tpa_table *a = tpa_report_find(d->sides[0].report, name), *b = tpa_report_find(d->sides[1].report, name);
    if (!a || !b || tpa_column_index(a, "count") < 0)
        return NAN;
    double a_total = (double)tpa_sum_by_key(a, "count"), b_total = (double)tpa_sum_by_key(b, "count"),
           moved = 0;
    for (size_t i = 0; i < a->row_count; i++) {
        tpa_row row = tpa_row_at(a, i), wanted = tpa_row_begin(b);
        for (size_t column = 0; column < a->schema->column_count; column++)
            tpa_put_cell(wanted, column, row.cells[column]);
        moved += fdim((double)tpa_get_by_key(row, "count") / a_total,
                      (double)tpa_get_by_key(tpa_row_find(wanted), "count") / b_total);
    }
    return a_total > 0 && b_total > 0 ? moved : NAN;
}

static bool is_derived_alike(const tpa_differ *d, const tpa_schema *schema)
{
    /* These only sum events under their recorded names. */
    static const char *const recorded[] = {"kernels", "ranks",       "copies",
                                           "cpu_ops", "annotations", "runtime_calls"};
    for (size_t i = 0; i < TPA_COUNT(recorded); i++)
        if (tpa_equal(schema->name, recorded[i]))
            return true;
    if (tpa_equal(schema->name, "step_kinds"))
        return !d->are_steps_unlike;
    /* Events that moved between rows, by more than the kernels themselves changed, were moved by tpa. */
    return (schema->flags & TPA_ADDS_UP) &&
           moved_share(d, schema->name) <= moved_share(d, "kernels") + share_rounding;
}

void tpa_drop_unlike_tables(const tpa_differ *d, tpa_schemas schemas)
{
    tpa_text dropped = {.arena = d->arena};
    for (; d->older && *schemas; schemas++) {
        const tpa_table *diffed = tpa_report_find(d->report, (*schemas)->name);
        if (!((*schemas)->flags & TPA_DIFFED) || !diffed || is_derived_alike(d, *schemas))
            continue;
        tpa_append_item(&dropped, ", ", (*schemas)->name);
        tpa_report_remove(d->report, diffed);
    }
    if (dropped.length)
        TPA_NOTE(d->report, "Not compared, because the versions may derive them differently: %s.",
                 dropped.data);
}
