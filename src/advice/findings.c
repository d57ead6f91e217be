/* The findings table: it prices the ranks' scenarios and the run's own, and lists what matters. */
#include "advisor.h"

#include "tpa/analysis/analysis.h"
#include "tpa/base/sort.h"

#include <inttypes.h>
#include <math.h>

static const tpa_column columns[] = {
    {"kind", TPA_TEXT, TPA_KEY, 0,
     "A fixed name, such as launch_bound, data_loading or exposed_communication"},
    {"title", TPA_TEXT, TPA_KEY, TPA_BRIEF, "What is wrong"},
    {"evidence", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The figures that show it"},
    {"place", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The op, module and source line"},
    {"remedy", TPA_TEXT, TPA_SAME, TPA_BRIEF, "What to try"},
    {"recoverable_us", TPA_TIME, TPA_MAX, TPA_BRIEF | TPA_MEASURE,
     "What its remedy saves a rank in the simulator, over all warm steps or without any, over the selection; "
     "empty for memory"},
    {"elapsed_pct", TPA_PERCENT, TPA_SAME, 0,
     "That as a share of the elapsed time of the same steps or selection"},
    {"warm_pct", TPA_PERCENT, TPA_SAME, 0,
     "The same as a share of what is left of that time without start-up"},
    {"order", TPA_INTEGER, TPA_SAME, 0, "Counts from 0: a failure first, then the largest savings"},
    {"table", TPA_TEXT, TPA_SAME, 0, "The table that holds the evidence"},
    {"subject", TPA_TEXT, TPA_SAME, 0, "The name that picks its row there"},
};

static const tpa_schema findings = {
    "findings", "Findings",     "What to fix first", TPA_COLUMNS(columns), TPA_PROSE | TPA_ASCENDING,
    "order",    .brief_rows = 3};

static const tpa_column summary[] = {
    {"recoverable_pct", TPA_PERCENT, TPA_SAME, 0,
     "What the remedies of all findings save together, as elapsed_pct is for one"},
};

static void add_excuses(const tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, RANK_FINDINGS_TABLE);
    tpa_strings said = {0};
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row row = tpa_row_at(rows, i);
        if (!tpa_known(row, RANK_FINDINGS_NOTE) || !tpa_known(row, RANK_FINDINGS_KIND) ||
            tpa_has_string(&said, tpa_get_text(row, RANK_FINDINGS_KIND)))
            continue;
        TPA_PUSH(a->arena, said, tpa_get_text(row, RANK_FINDINGS_KIND));
        if (a->ranks > 1)
            TPA_NOTE(a->run->report, "On rank %" PRId64 ": %s", tpa_get(row, RANK_FINDINGS_RANK),
                     tpa_get_text(row, RANK_FINDINGS_NOTE));
        else
            TPA_NOTE(a->run->report, "%s", tpa_get_text(row, RANK_FINDINGS_NOTE));
    }
}

/* Of a mean rank. */
static double start_up_time(const tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, RANK_FINDINGS_TABLE);
    double time = 0;
    for (size_t i = 0; i < tpa_row_count(rows); i++)
        if (tpa_equal(tpa_get_text(tpa_row_at(rows, i), RANK_FINDINGS_KIND), "start_up"))
            time += (double)tpa_get_by_key(tpa_row_at(rows, i), "saving_us") / a->ranks;
    return fmin(time, a->elapsed);
}

static int by_weight(const void *a, const void *b, const void *context)
{
    const tpa_finding *x = a, *y = b;
    (void)context;
    if (x->is_urgent != y->is_urgent)
        return TPA_ORDER(y->is_urgent, x->is_urgent);
    return TPA_ORDER(fmax(0, y->saving), fmax(0, x->saving));
}

static void add_row(const tpa_advisor *a, const tpa_finding *found)
{
    tpa_row row = tpa_row_begin(tpa_report_table(a->run->report, &findings));
    tpa_put(row, "order", found - a->found.items);
    tpa_put_text(row, "kind", found->kind);
    tpa_put_words(row, found);
    tpa_put_real(row, "recoverable_us", found->saving);
    tpa_put_real(row, "elapsed_pct", 100 * found->saving / a->elapsed);
    tpa_put_real(row, "warm_pct", 100 * found->saving / fmax(a->elapsed - a->start_up, found->saving));
    tpa_row_commit(row);
}

static void price_all_together(const tpa_advisor *a)
{
    tpa_run_scenario all = {0};
    size_t count = 0;
    TPA_EACH (found, a->found) {
        all = tpa_combine_scenarios(a, all, found->scenario);
        count += !isnan(found->saving);
    }
    if (tpa_has_string(&a->options->fixes, TPA_ALL_FIXES))
        a->run->fixes = tpa_combine_scenarios(a, a->run->fixes, all);
    if (count)
        tpa_put_real(tpa_summary(a->report), "recoverable_pct",
                     100 * tpa_run_saving(a, TPA_ALL_FIXES, all) / a->elapsed);
}

static void conclude(tpa_run_results *run)
{
    tpa_report_remove(run->report, tpa_table_in(run->report, FINDINGS_TABLE));
    tpa_put_real(tpa_summary(run->report), "recoverable_pct", NAN);
    tpa_advisor a = tpa_advisor_of(run->arena, run->report, run->options, run->joined);
    a.run = run;
    a.start_up = start_up_time(&a);
    add_excuses(&a);
    for (a.finder = tpa_finders; a.finder->kind; a.finder++) {
        a.priced = (tpa_finding){0};
        if (!a.finder->is_not_about_time &&
            (!run->joined || tpa_get(tpa_summary(run->report), SUMMARY_IS_THINNED) ||
             (a.finder->is_of_collectives && !run->joined->graphs.calls.count)))
            continue;
        if (a.finder->in_run)
            a.finder->in_run(&a);
        else if (!a.finder->is_not_about_time)
            tpa_list_from_ranks(&a);
    }
    size_t priced_count = a.found.count;
    tpa_add_stored_findings(&a);
    if (run->joined && a.found.count == priced_count)
        price_all_together(&a);
    TPA_SORT(a.found, by_weight, NULL);
    TPA_EACH (found, a.found)
        add_row(&a, found);
}

const tpa_analysis tpa_findings_analysis = {tpa_advise_rank,
                                            {&findings, &tpa_rank_findings_schema},
                                            conclude,
                                            TPA_SUMMARY(summary),
                                            .stands_alone = true};
