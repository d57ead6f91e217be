/* Collectives that mostly wait for the last rank, where no straggler or pipeline explains that. */
#include "finders.h"

#include <inttypes.h>
#include <math.h>

/* Ranks never arrive quite together, so their waiting must be this share of the elapsed time. */
static const double least_share = 0.1;

tpa_row tpa_mostly_last_rank(const tpa_advisor *a)
{
    const tpa_table *ranks = tpa_advisor_table(a, RANKS_TABLE);
    int64_t all = tpa_table_sum(ranks, RANKS_LAST_COUNT);
    for (size_t i = 0; i < tpa_row_count(ranks); i++)
        if (2 * tpa_get(tpa_row_at(ranks, i), RANKS_LAST_COUNT) > all)
            return tpa_row_at(ranks, i);
    return (tpa_row){0};
}

const char *tpa_last_phrase(const tpa_advisor *a, tpa_row rank)
{
    return tpa_format(a->arena, "Rank %" PRId64 " is last at %" PRId64 " of %" PRId64 " collectives",
                      tpa_get(rank, RANKS_RANK), tpa_get(rank, RANKS_LAST_COUNT),
                      tpa_table_sum(tpa_advisor_table(a, RANKS_TABLE), RANKS_LAST_COUNT));
}

static const char *remedy_for(const tpa_advisor *a)
{
    if (tpa_get(tpa_summary(a->report), SUMMARY_STEP_COUNT) < 2)
        return "The ranks may only have started this recording at different times: record several steps.";
    return "Give the ranks equal work (batch sizes, sequence lengths, expert loads), and run pauses such as "
           "garbage collection at the same step on all.";
}

void tpa_find_late_ranks(tpa_advisor *a)
{
    const tpa_finding *straggler = tpa_has_finding(a, "straggler");
    double waiting = tpa_sum_per_rank(a, COMMUNICATION_EXPOSED_WAIT_US);
    double exposed = tpa_sum_per_rank(a, COMMUNICATION_EXPOSED_US);
    bool is_shown = waiting > exposed / 2 && !a->run->joined->is_pipeline &&
                    !(straggler && tpa_mostly_last_rank(a).cells);
    if (!is_shown && !tpa_is_asked_for(a))
        return;
    double saving = tpa_price_run_fix(a, (tpa_run_scenario){.meetings = TPA_MEET_ON_TIME});
    if (!is_shown || saving - (straggler ? straggler->saving : 0) < least_share * a->elapsed)
        return;
    const char *at_least = tpa_has_partial_calls(a->run->joined) ? "at least " : "";
    /* The path across the ranks has a rank's late start as a wait with no cause. */
    tpa_row late_start =
        tpa_table_lookup(tpa_advisor_table(a, CRITICAL_PATH_TABLE), CRITICAL_PATH_CLASS, "unexplained_wait");
    if (tpa_get_real(late_start, CRITICAL_PATH_TIME_US) > waiting / 2) {
        TPA_HEADLINE(
            a->run->report,
            "%s%.0f%% of the exposed communication is waiting, mostly for a late start, so it is no finding.",
            *at_least ? "At least " : "", 100 * waiting / exposed);
        return;
    }
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence, "Of %s of exposed communication, %s%s is waiting, not transfer.",
                      tpa_timed(a, exposed), at_least, tpa_timed(a, waiting));
    tpa_row last = tpa_mostly_last_rank(a);
    if (last.cells)
        tpa_append_format(&evidence, " %s.", tpa_last_phrase(a, last));
    tpa_add_finding(a, (tpa_finding){.title = "Ranks reach their collectives at different times",
                                     .evidence = evidence.data,
                                     .remedy = remedy_for(a),
                                     .table = "ranks"});
}
