/* The kernels that explain a change, and what to do about it. */
#include "differ.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_CAUSES = 5 };
/* Advice is for what grew by this share of A's GPU time, or of its step or critical path. */
static const double least_kernel_growth = 0.01, least_path_growth = 0.02;

static const tpa_column cause_columns[] = {
    {"order", TPA_INTEGER, TPA_KEY, 0, "Largest first"},
    {"cause", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The kernel, or the pair of kernels"},
    {"change", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "replaced, more calls, fewer calls, slower, faster, new or gone"},
    TPA_DELTA_COLUMNS,
};

const tpa_schema tpa_causes_schema = {"causes", "Causes",
                                      "The five largest changes in GPU time, and the rest",
                                      TPA_COLUMNS(cause_columns), TPA_ASCENDING | TPA_BUDGET};

static const tpa_column advice_columns[] = {
    {"title", TPA_TEXT, TPA_KEY, TPA_BRIEF, "What got worse"},
    {"remedy", TPA_TEXT, TPA_SAME, TPA_BRIEF, "What to try"},
    {"delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_SIGNED,
     "By how much; empty for what is worth fixing in B anyway"},
};

const tpa_schema tpa_advice_schema = {
    "advice", "What to do", "What to do about B", TPA_COLUMNS(advice_columns), TPA_PROSE, .brief_rows = 3};

typedef struct {
    const char *name, *change;
    int64_t a_time, b_time;
} cause;

typedef TPA_VEC(cause) cause_list;

static int largest_first(const void *a, const void *b, const void *context)
{
    const cause *x = a, *y = b;
    (void)context;
    return TPA_ORDER(imaxabs(y->b_time - y->a_time), imaxabs(x->b_time - x->a_time));
}

static const char *change_of(tpa_row kernel)
{
    int64_t by_count = tpa_get(kernel, KERNELS_COUNT_EFFECT_US),
            by_speed = tpa_get(kernel, KERNELS_SPEED_EFFECT_US);
    if (!tpa_equal(tpa_get_text(kernel, KERNELS_STATUS), "changed"))
        return tpa_get_text(kernel, KERNELS_STATUS);
    if (imaxabs(by_count) > imaxabs(by_speed))
        return by_count > 0 ? "more calls" : "fewer calls";
    return by_speed > 0 ? "slower" : "faster";
}

/* A kernel that a replacement names is told there, and not again by itself. */
static cause_list gather_causes(const tpa_differ *d)
{
    const tpa_table *replacements = tpa_table_in(d->report, REPLACEMENTS_TABLE),
                    *kernels = tpa_table_in(d->report, KERNELS_TABLE);
    cause_list causes = {0};
    for (size_t i = 0; i < tpa_row_count(replacements); i++) {
        tpa_row row = tpa_row_at(replacements, i);
        if (tpa_known(row, REPLACEMENTS_BASIS))
            TPA_PUSH(d->arena, causes,
                     (cause){tpa_format(d->arena, "%s -> %s", tpa_get_text(row, REPLACEMENTS_GONE_SHORT_NAME),
                                        tpa_get_text(row, REPLACEMENTS_NEW_SHORT_NAME)),
                             "replaced", tpa_get(row, REPLACEMENTS_A_TIME_US),
                             tpa_get(row, REPLACEMENTS_B_TIME_US)});
    }
    for (size_t i = 0; i < tpa_row_count(kernels); i++) {
        tpa_row row = tpa_row_at(kernels, i);
        const char *name = tpa_canonical_name(d->arena, tpa_get_text(row, KERNELS_NAME));
        if (name && tpa_get(row, KERNELS_DELTA_US) && !tpa_pool_find(d->told, name, strlen(name)))
            TPA_PUSH(d->arena, causes,
                     (cause){tpa_get_text(row, KERNELS_SHORT_NAME), change_of(row),
                             tpa_get(row, KERNELS_A_TIME_US), tpa_get(row, KERNELS_B_TIME_US)});
    }
    TPA_SORT(causes, largest_first, NULL);
    causes.count = causes.count < MOST_CAUSES ? causes.count : MOST_CAUSES;
    return causes;
}

static void add_causes(const tpa_differ *d, cause_list causes)
{
    cause rest = {"(everything else)", NULL, tpa_get(tpa_summary(d->report), SUMMARY_A_GPU_TIME_US),
                  tpa_get(tpa_summary(d->report), SUMMARY_B_GPU_TIME_US)};
    for (size_t i = 0; causes.count && i <= causes.count; i++) {
        cause item = i < causes.count ? causes.items[i] : rest;
        tpa_row row = tpa_row_begin(tpa_report_table(d->report, &tpa_causes_schema));
        tpa_put(row, "order", (int64_t)i);
        tpa_put_text(row, "cause", item.name);
        tpa_put_text(row, "change", item.change);
        tpa_put(row, "a_time_us", item.a_time);
        tpa_put(row, "b_time_us", item.b_time);
        tpa_put(row, "delta_us", item.b_time - item.a_time);
        tpa_row_commit(row);
        rest.a_time -= item.a_time;
        rest.b_time -= item.b_time;
    }
}

static void advise(const tpa_differ *d, const char *title, const char *remedy, double delta)
{
    tpa_row row = tpa_row_begin(tpa_report_table(d->report, &tpa_advice_schema));
    tpa_put_text(row, "title", title);
    tpa_put_text(row, "remedy", remedy);
    tpa_put_real(row, "delta_us", delta);
    tpa_row_commit(row);
}

static void advise_on_kernels(const tpa_differ *d, cause_list causes)
{
    static const tpa_setting remedies[] = {
        {"replaced", "Check the backend choice and tuning. --table replacements shows where it runs."},
        {"more calls", "--table ops,module_types shows who launches the extra calls."},
        {"slower", "Compare shapes (--table op_shapes); if they agree, check clocks and other streams."},
        {"new", "--table ops shows what launches it."}};
    tpa_row summary = tpa_summary(d->report);
    /* More steps launch more of everything. */
    bool is_fair = tpa_get(summary, SUMMARY_PER_STEP) ||
                   tpa_get(summary, SUMMARY_A_STEP_COUNT) == tpa_get(summary, SUMMARY_B_STEP_COUNT) ||
                   !tpa_diffs_steps(d);
    /* Where the total did not grow, a kernel that did has only taken over from others. */
    if (tpa_get(summary, SUMMARY_WITHIN_NOISE) || !is_fair || tpa_get(summary, SUMMARY_DELTA_US) <= 0)
        return;
    TPA_EACH (item, causes) {
        double growth = (double)(item->b_time - item->a_time);
        for (size_t i = 0; i < TPA_COUNT(remedies); i++)
            if (tpa_equal(item->change, remedies[i].key) &&
                growth > least_kernel_growth * tpa_get_real(summary, SUMMARY_A_GPU_TIME_US))
                advise(d, tpa_format(d->arena, "%s: %s", item->name, item->change), remedies[i].value,
                       growth);
    }
}

/* By the step's budget, else by the critical path. */
static void advise_on_waits(const tpa_differ *d)
{
    static const struct {
        const char *part, *path_class, *title, *remedy;
    } waits[] = {
        {"data_loading", "data_loading", "data loading",
         "Restore the data loader's workers and prefetching."},
        {"host", "host", "the host", "See --table cpu_ops,syncs,runtime_calls."},
        {"between_steps", "", "the host between steps",
         "See --table between_steps, and compare the engine's scheduling options."},
        {"exposed_communication", "gpu_communication", "communication",
         "See --table collective_summary, and look for a straggler."},
    };
    bool by_step = tpa_diffs_steps(d);
    const tpa_table *table = tpa_report_find(d->report, by_step ? "step_budget" : "critical_path");
    if (tpa_get(tpa_summary(d->report), SUMMARY_STEP_WITHIN_NOISE))
        return;
    for (size_t i = 0; i < TPA_COUNT(waits); i++) {
        tpa_row row = by_step ? tpa_table_lookup(table, STEP_BUDGET_PART, waits[i].part)
                              : tpa_table_lookup(table, CRITICAL_PATH_CLASS, waits[i].path_class);
        double delta = tpa_get_real_by_key(row, "delta_us");
        if (delta > least_path_growth * (double)tpa_sum_by_key(table, "a_time_us"))
            advise(d,
                   tpa_format(d->arena, "%s waits longer for %s", by_step ? "A step" : "The run",
                              waits[i].title),
                   waits[i].remedy, delta);
    }
}

static void add_advice(const tpa_differ *d, cause_list causes)
{
    advise_on_kernels(d, causes);
    advise_on_waits(d);
    tpa_row finding = tpa_row_at(tpa_table_in(d->sides[1].report, FINDINGS_TABLE), 0);
    if (tpa_known(finding, FINDINGS_TITLE))
        advise(d,
               tpa_format(d->arena, "Most worth fixing in %s: %s", d->sides[1].name,
                          tpa_get_text(finding, FINDINGS_TITLE)),
               tpa_get_text(finding, FINDINGS_REMEDY), NAN);
}

void tpa_explain_diff(tpa_differ *d)
{
    cause_list causes = gather_causes(d);

    add_causes(d, causes);
    if (!d->is_one_recording && !d->blank)
        add_advice(d, causes);
}
