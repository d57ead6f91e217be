/* The ranks that the others wait for. */
#include "tpa/ranks/across_ranks.h"

#include "finders.h"
#include "tpa/base/sort.h"
#include "tpa/rules/traits.h"

#include <inttypes.h>
#include <math.h>

static bool marks_step(const tpa_advisor *a, const char *name)
{
    return tpa_table_lookup(tpa_advisor_table(a, STEPS_TABLE), STEPS_NAME, name).cells != NULL;
}

static const char *activity_in(const tpa_advisor *a, tpa_row gap)
{
    const char *activity = tpa_get_text(gap, GAPS_ANNOTATION);
    if (!activity || marks_step(a, activity))
        activity = tpa_get_text(gap, GAPS_HOST_ACTIVITY);
    return activity && !marks_step(a, activity) && *activity != '(' ? activity : NULL;
}

/* What the rank's host does in its GPU's longest gaps for at least `least` longer than the other ranks' hosts
 * do on average; NULL for nothing. */
static const char *unusual_host_activity(const tpa_advisor *a, int64_t rank, double least)
{
    const tpa_table *gaps = tpa_advisor_table(a, GAPS_TABLE);
    tpa_pool *names = tpa_pool_new(a->arena);
    double *excess = TPA_NEW(a->arena, double, tpa_row_count(gaps) + 1);
    for (size_t i = 0; i < tpa_row_count(gaps); i++) {
        tpa_row gap = tpa_row_at(gaps, i);
        const char *activity = activity_in(a, gap);
        double weight = tpa_get(gap, GAPS_RANK) == rank ? 1 : -1 / (a->ranks - 1);
        if (activity)
            excess[tpa_intern_string(names, activity)] += weight * (double)tpa_get(gap, GAPS_IDLE_US);
    }
    uint32_t best = 0;
    for (uint32_t id = 1; id < tpa_pool_count(names); id++)
        best = excess[id] > excess[best] ? id : best;
    return best && excess[best] >= least ? tpa_pool_get(names, best) : NULL;
}

static tpa_integers ranks_in(const tpa_advisor *a, const tpa_table *stragglers)
{
    tpa_integers ranks = {0}, distinct = {0};
    for (size_t i = 0; i < stragglers->row_count; i++)
        TPA_PUSH(a->arena, ranks, tpa_get(tpa_row_at(stragglers, i), STRAGGLERS_RANK));
    TPA_SORT(ranks, tpa_by_leading_integer, NULL);
    TPA_EACH (rank, ranks)
        if (!distinct.count || TPA_LAST(distinct) != *rank)
            TPA_PUSH(a->arena, distinct, *rank);
    return distinct;
}

/* The rows of one phase and side share their cost. */
static tpa_row worst_of(const tpa_table *stragglers)
{
    tpa_row worst = tpa_row_at(stragglers, 0);
    for (size_t i = 1; i < stragglers->row_count; i++) {
        tpa_row row = tpa_row_at(stragglers, i);
        if (tpa_get(row, STRAGGLERS_COST_US) == tpa_get(worst, STRAGGLERS_COST_US) &&
            tpa_get(row, STRAGGLERS_EXCESS_US) > tpa_get(worst, STRAGGLERS_EXCESS_US))
            worst = row;
    }
    return worst;
}

static tpa_row row_of_rank(const tpa_advisor *a, int64_t rank)
{
    const tpa_table *ranks = tpa_advisor_table(a, RANKS_TABLE);
    for (size_t i = 0; i < tpa_row_count(ranks); i++)
        if (tpa_get(tpa_row_at(ranks, i), RANKS_RANK) == rank)
            return tpa_row_at(ranks, i);
    return (tpa_row){0};
}

/* A rank that is last nearly every time, step after step, explains its peers' waiting even where the next
 * slowest leaves little to gain. Returns that waiting, or 0. */
static double steady_waiting(const tpa_advisor *a, tpa_row worst)
{
    static const double nearly_always = 0.8;
    tpa_row rank = row_of_rank(a, tpa_get(worst, STRAGGLERS_RANK));
    double all = (double)tpa_table_sum(tpa_advisor_table(a, RANKS_TABLE), RANKS_LAST_COUNT);
    if (tpa_get(worst, STRAGGLERS_STEPS) < 2 || (double)tpa_get(rank, RANKS_LAST_COUNT) < nearly_always * all)
        return 0;
    return (double)(tpa_get(rank, RANKS_CAUSED_WAIT_US) - tpa_get(rank, RANKS_WAIT_US));
}

static const char *evidence_of(const tpa_advisor *a, tpa_row worst, const char *work, double saving)
{
    tpa_text text = {.arena = a->arena};
    tpa_append_format(&text, "Rank %" PRId64 "'s %s takes %s%s, against %s on its peers.",
                      tpa_get(worst, STRAGGLERS_RANK), work,
                      tpa_timed(a, tpa_get_real(worst, STRAGGLERS_WORK_US)),
                      tpa_get(worst, STRAGGLERS_STEPS) ? " a step" : "",
                      tpa_timed(a, tpa_get_real(worst, STRAGGLERS_PEERS_US)));
    tpa_row rank = row_of_rank(a, tpa_get(worst, STRAGGLERS_RANK));
    double caused = steady_waiting(a, worst);
    if (caused > 0)
        tpa_append_format(
            &text, " It is last at %" PRId64 " collectives, and the others wait %s longer than it does.",
            tpa_get(rank, RANKS_LAST_COUNT), tpa_timed(a, caused));
    if (saving < caused / 2)
        tpa_append_string(&text, " A simulation with it as fast as they are gains much less, because other "
                                 "work then sets the pace.");
    if (tpa_has_partial_calls(a->run->joined))
        tpa_append_string(&text, " If a missing rank is as slow, mending this one gains nothing.");
    return text.data;
}

void tpa_find_straggler(tpa_advisor *a)
{
    const tpa_table *stragglers = tpa_advisor_table(a, STRAGGLERS_TABLE);
    if (!a->run->stragglers || !tpa_row_count(stragglers))
        return;
    tpa_row worst = worst_of(stragglers);
    double saving = tpa_price_run_fix(a, (tpa_run_scenario){.ranks = a->run->stragglers});
    if (!(saving > 0 && tpa_is_worth_saying(a, fmax(saving, steady_waiting(a, worst)))))
        return;
    tpa_integers ranks = ranks_in(a, stragglers);
    int64_t rank = tpa_get(worst, STRAGGLERS_RANK);
    bool on_host = tpa_equal(tpa_get_text(worst, STRAGGLERS_SIDE), "host");
    const char *phase = tpa_get_text(worst, STRAGGLERS_PHASE);
    const char *work =
        tpa_format(a->arena, "%s%s%s work", phase ? phase : "", phase ? " " : "", on_host ? "host" : "GPU");
    double excess =
        tpa_get_real(worst, STRAGGLERS_EXCESS_US) * (double)tpa_max(1, tpa_get(worst, STRAGGLERS_STEPS));
    const char *activity = on_host ? unusual_host_activity(a, rank, excess / 2) : NULL;
    const char *suspects =
        on_host ? "Look for other work on its CPU cores, a wrong NUMA node, or work that only it does"
                : "Look for a throttled or shared GPU, or for more data on it than on its peers";
    tpa_add_finding(
        a, (tpa_finding){
               .title = tpa_format(a->arena,
                                   ranks.count > 1 ? "Ranks %s keep the others waiting"
                                                   : "Rank %s keeps the others waiting",
                                   tpa_rank_list(a->arena, ranks)),
               .evidence = evidence_of(a, worst, work, saving),
               .place = activity ? tpa_format(a->arena, "%s; in its GPU's longest gaps the host is in %s",
                                              work, activity)
                                 : work,
               .remedy = tpa_format(
                   a->arena, "%s. tpa diff of a peer's trace and rank %" PRId64 "'s shows what is slower.",
                   suspects, rank),

               .table = tpa_stragglers_schema.name});
}
