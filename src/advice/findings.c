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

/* Where both change the same thing, the one that saves more holds. */
static tpa_run_scenario combined(const tpa_advisor *a, tpa_run_scenario one, tpa_run_scenario other)
{
    const tpa_joined_run *run = a->run->joined;
    tpa_run_scenario both = {NULL, one.ranks ? one.ranks : other.ranks,
                             one.transfers ? one.transfers : other.transfers,
                             one.meetings > other.meetings ? one.meetings : other.meetings};
    if (one.ranks && other.ranks) {
        tpa_rank_savings *ranks = TPA_NEW(a->run->arena, tpa_rank_savings, run->ranks.count);
        for (size_t i = 0; i < run->ranks.count; i++)
            for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
                for (tpa_work_side side = 0; side < TPA_WORK_SIDES; side++)
                    ranks[i].shares[phase][side] =
                        fmax(one.ranks[i].shares[phase][side], other.ranks[i].shares[phase][side]);
        both.ranks = ranks;
    }
    if (one.transfers && other.transfers) {
        float *transfers = TPA_NEW(a->run->arena, float, run->graphs.calls.count);
        for (size_t i = 0; i < run->graphs.calls.count; i++)
            transfers[i] = fmaxf(one.transfers[i], other.transfers[i]);
        both.transfers = transfers;
    }
    return both;
}

static double saving_of(const tpa_advisor *a, const char *name, tpa_run_scenario scenario)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_variant variant = tpa_load_variant(scratch, a->run->report, &a->run->joined->graphs, name);
    scenario.variant = &variant;
    double saving = tpa_price(a->run->joined, scenario).saving;
    tpa_arena_free(scratch);
    return saving;
}

double tpa_price_run_fix(tpa_advisor *a, tpa_run_scenario fix)
{
    if (tpa_is_asked_for(a))
        a->run->fixes = combined(a, a->run->fixes, fix);
    a->priced = (tpa_finding){.saving = saving_of(a, a->finder->kind, fix), .scenario = fix};
    return a->priced.saving;
}

static tpa_finding words_in(tpa_row row)
{
    return (tpa_finding){tpa_get_text_if_any(row, "title"), tpa_get_text_if_any(row, "evidence"),
                         tpa_get_text_if_any(row, "place"), tpa_get_text_if_any(row, "remedy"),
                         tpa_get_text_if_any(row, "table"), tpa_get_text_if_any(row, "subject")};
}

static bool is_priced_as(tpa_row row, const char *kind)
{
    return tpa_equal(tpa_get_text(row, "kind"), kind) && !tpa_known(row, "stored_title");
}

tpa_finding *tpa_list_from_ranks(tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, "rank_findings");
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row most = tpa_row_at(rows, i);
        if (!is_priced_as(most, a->finder->kind))
            continue;
        if (!tpa_is_worth_saying(a, tpa_price_run_fix(a, (tpa_run_scenario){0})))
            return NULL;
        tpa_finding found = words_in(most);
        if (a->ranks > 1 && found.evidence)
            found.evidence =
                tpa_format(a->arena, "On rank %" PRId64 ": %s", tpa_get(most, "rank"), found.evidence);
        tpa_add_finding(a, found);
        return &TPA_LAST(a->found);
    }
    return NULL;
}

bool tpa_is_of_stragglers_alone(const tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, "rank_findings");
    if (!tpa_has_finding(a, "straggler"))
        return false;
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row row = tpa_row_at(rows, i);
        uint32_t place = tpa_map_get(&a->run->joined->rank_places, (uint64_t)tpa_get(row, "rank"));
        bool is_slow = false;
        for (tpa_phase phase = 0; place && phase < TPA_PHASE_COUNT; phase++)
            is_slow |= a->run->stragglers[place - 1].shares[phase][TPA_ON_HOST] > 0;
        if (is_priced_as(row, a->finder->kind) && !is_slow)
            return false;
    }
    return true;
}

static void add_excuses(const tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, "rank_findings");
    tpa_strings said = {0};
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row row = tpa_row_at(rows, i);
        if (!tpa_known(row, "note") || !tpa_known(row, "kind") ||
            tpa_has_string(&said, tpa_get_text(row, "kind")))
            continue;
        TPA_PUSH(a->arena, said, tpa_get_text(row, "kind"));
        if (a->ranks > 1)
            TPA_NOTE(a->run->report, "On rank %" PRId64 ": %s", tpa_get(row, "rank"),
                     tpa_get_text(row, "note"));
        else
            TPA_NOTE(a->run->report, "%s", tpa_get_text(row, "note"));
    }
}

/* Those that the run has not found again. */
static void add_stored_findings(tpa_advisor *a)
{
    const tpa_table *rows = tpa_advisor_table(a, "rank_findings");
    size_t priced_count = a->found.count;
    for (size_t i = 0; i < tpa_row_count(rows); i++) {
        tpa_row row = tpa_row_at(rows, i);
        tpa_finding stored = words_in(row), *same = NULL;
        stored.kind = tpa_get_text(row, "kind");
        if (!tpa_known(row, "stored_title"))
            continue;
        TPA_EACH (found, a->found)
            if (tpa_equal(found->kind, stored.kind) &&
                (found < a->found.items + priced_count || tpa_equal(found->title, stored.title)))
                same = found;
        if (!same) {
            TPA_PUSH(a->arena, a->found, stored);
            same = &TPA_LAST(a->found);
        }
        if (same >= a->found.items + priced_count)
            same->saving += tpa_per_rank(a, row, "stored_us");
        TPA_NOTE(a->run->report, "Some findings are as an earlier tpa saved them. To have them simulated, "
                                 "analyze the traces again.");
    }
}

void tpa_keep_stored_findings(tpa_report *report)
{
    const tpa_table *stored = tpa_report_find(report, "findings");
    bool has_graphs = tpa_report_find(report, "rank_graphs") != NULL;
    for (size_t i = 0, count = tpa_report_find(report, "rank_findings") ? 0 : tpa_row_count(stored);
         i < count; i++) {
        tpa_row from = tpa_row_at(stored, i);
        const tpa_finder *finder = tpa_finder_of(tpa_get_text(from, "kind"));
        if (finder && (finder->is_not_about_time || (finder->is_of_collectives && has_graphs)))
            continue;
        tpa_finding words = words_in(from);
        tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_rank_findings_schema));
        tpa_put(row, "rank", tpa_get(tpa_row_at(tpa_report_find(report, "ranks"), 0), "rank"));
        tpa_put_text(row, "kind", tpa_get_text(from, "kind"));
        tpa_put_text(row, "stored_title", words.title);
        tpa_put_real(row, "stored_us",
                     tpa_get_real(from, "recoverable_us") * tpa_get_real(tpa_summary(report), "rank_count"));
        tpa_put_words(row, &words);
        tpa_row_commit(row);
    }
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
    tpa_row_commit(row);
}

static void price_all_together(const tpa_advisor *a)
{
    tpa_run_scenario all = {0};
    size_t count = 0;
    TPA_EACH (found, a->found) {
        all = combined(a, all, found->scenario);
        count += !isnan(found->saving);
    }
    if (tpa_has_string(&a->options->fixes, TPA_ALL_FIXES))
        a->run->fixes = combined(a, a->run->fixes, all);
    if (count)
        tpa_put_real(tpa_summary(a->report), "recoverable_pct",
                     100 * saving_of(a, TPA_ALL_FIXES, all) / a->elapsed);
}

static void conclude(tpa_run_results *run)
{
    tpa_report_remove(run->report, tpa_report_find(run->report, "findings"));
    tpa_put_real(tpa_summary(run->report), "recoverable_pct", NAN);
    tpa_advisor a = tpa_advisor_of(run->arena, run->report, run->options, run->joined);
    a.run = run;
    add_excuses(&a);
    for (a.finder = tpa_finders; a.finder->kind; a.finder++) {
        a.priced = (tpa_finding){0};
        if (!a.finder->is_not_about_time &&
            (!run->joined || (a.finder->is_of_collectives && !run->joined->graphs.calls.count)))
            continue;
        if (a.finder->in_run)
            a.finder->in_run(&a);
        else if (!a.finder->is_not_about_time)
            tpa_list_from_ranks(&a);
    }
    size_t priced_count = a.found.count;
    add_stored_findings(&a);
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
