/* The findings table: it runs the finders, and keeps what matters most. */
#include "tpa/advice/findings.h"

#include "tpa/analysis/analysis.h"
#include "tpa/base/sort.h"

#include <assert.h>
#include <math.h>

/* Written by the build, in no order; ends with NULL. */
extern const tpa_finder *const tpa_finder_registry[];

/* More would not be read. */
enum { MOST_FINDINGS = 6 };

static const tpa_column columns[] = {
    {"kind", TPA_TEXT, TPA_KEY, 0,
     "A fixed name, such as launch_bound, data_loading or exposed_communication"},
    {"title", TPA_TEXT, TPA_KEY, TPA_BRIEF, "What is wrong"},
    {"evidence", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The figures that show it"},
    {"place", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The op, module and source line"},
    {"remedy", TPA_TEXT, TPA_SAME, TPA_BRIEF, "What to try"},
    {"recoverable_us", TPA_TIME, TPA_MAX, TPA_BRIEF | TPA_MEASURE,
     "An estimate of the most time that a fix could save a rank, over all warm steps or without any, over "
     "the selection; empty for memory"},
    {"elapsed_pct", TPA_PERCENT, TPA_SAME, 0,
     "That as a share of the elapsed time of the same steps or selection"},
    {"order", TPA_INTEGER, TPA_SAME, 0, "Counts from 0: a failure first, then the largest savings"},
    {"table", TPA_TEXT, TPA_SAME, 0, "The table that holds the evidence"},
    {"subject", TPA_TEXT, TPA_SAME, 0, "The name that picks its row there"},
};

static const tpa_schema findings = {
    "findings", "Findings",     "What to fix first", TPA_COLUMNS(columns), TPA_PROSE | TPA_ASCENDING,
    "order",    .brief_rows = 3};

static int by_position(const void *a, const void *b, const void *context)
{
    const tpa_finder *const *x = a, *const *y = b;
    (void)context;
    assert(*x == *y || (*x)->position != (*y)->position);
    return TPA_ORDER((*x)->position, (*y)->position);
}

static void run_finders(tpa_advisor *a)
{
    TPA_VEC(const tpa_finder *) finders = {0};
    for (const tpa_finder *const *finder = tpa_finder_registry; *finder; finder++)
        TPA_PUSH(a->arena, finders, *finder);
    TPA_SORT(finders, by_position, NULL);
    TPA_EACH (finder, finders)
        (*finder)->find(a);
}

static int by_weight(const void *a, const void *b, const void *context)
{
    const tpa_finding *x = a, *y = b;
    (void)context;
    if (x->is_urgent != y->is_urgent)
        return TPA_ORDER(y->is_urgent, x->is_urgent);
    return TPA_ORDER(fmax(0, y->recoverable), fmax(0, x->recoverable));
}

static void add_row(const tpa_advisor *a, const tpa_finding *found)
{
    tpa_row row = tpa_row_begin(tpa_report_table(a->run, &findings));
    tpa_put(row, "order", found - a->found->items);
    tpa_put_text(row, "kind", found->kind);
    tpa_put_text(row, "title", found->title);
    tpa_put_text(row, "evidence", found->evidence);
    tpa_put_text(row, "place", found->place);
    tpa_put_text(row, "remedy", found->remedy);
    tpa_put_text(row, "table", found->table);
    tpa_put_text(row, "subject", found->subject);
    tpa_put_real(row, "recoverable_us", found->recoverable);
    tpa_put_real(row, "elapsed_pct", 100 * found->recoverable / a->elapsed);
    tpa_row_commit(row);
}

static void conclude(tpa_report *run)
{
    tpa_report_remove(run, tpa_report_find(run, "findings"));
    tpa_advisor a = tpa_advisor_of(tpa_arena_new(), run);
    run_finders(&a);
    TPA_SORT(*a.found, by_weight, NULL);
    for (size_t i = 0; i < a.found->count && i < MOST_FINDINGS; i++)
        add_row(&a, &a.found->items[i]);
    tpa_arena_free(a.arena);
}

const tpa_analysis tpa_findings_analysis = {100, NULL, {&findings}, conclude};
