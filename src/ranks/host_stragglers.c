/* Waiting in collectives on the host. All ranks leave one together, so the rank that spent least time in it
 * came last, whatever their clocks say. */
#include "traced_calls.h"

#include "tpa/base/sort.h"
#include "tpa/ranks/across_ranks.h"
#include "tpa/simulate/joined.h"
#include "tpa/table/fields.h"

#include <math.h>

/* A straggler causes this share of all the waiting; and hosts are noisy, so this share of the elapsed time.
 */
static const double least_share_of_waiting = 0.75, least_share_of_elapsed = 0.1;

typedef struct {
    double wait, caused, worst_caused;
    int64_t last_count;
} sums;

static bool are_alike(const tpa_traced_group *group)
{
    const tpa_traced_member *first = group->members.items;
    TPA_EACH (member, group->members) {
        if (member->calls.count != first->calls.count)
            return false;
        for (size_t i = 0; i < first->calls.count; i++)
            if (!tpa_equal(member->calls.items[i].kind, first->calls.items[i].kind))
                return false;
    }
    return group->members.count > 1 && first->calls.count;
}

static double time_in(const tpa_traced_member *member, size_t first, size_t end)
{
    double time = 0;
    for (size_t i = first; i < end; i++)
        time += (double)member->calls.items[i].time;
    return time;
}

static void add_stretch(const tpa_traced_group *group, size_t first, size_t end, sums *ranks)
{
    const tpa_traced_member *members = group->members.items;
    size_t last = 0;
    for (size_t i = 1; i < group->members.count; i++)
        last = time_in(&members[i], first, end) < time_in(&members[last], first, end) ? i : last;
    double caused = 0;
    for (size_t i = 0; i < group->members.count; i++) {
        double wait = time_in(&members[i], first, end) - time_in(&members[last], first, end);
        ranks[i].wait += wait;
        caused += wait / (double)(group->members.count - 1);
    }
    ranks[last].last_count++;
    ranks[last].caused += caused;
    ranks[last].worst_caused = fmax(ranks[last].worst_caused, caused);
}

static void fill_ranks(tpa_arena *arena, const tpa_table *table, const tpa_traced_group *group,
                       bool lacks_ranks)
{
    sums *ranks = TPA_NEW(arena, sums, group->members.count);
    for (size_t i = 0; i < group->members.items->calls.count; i++)
        add_stretch(group, i, i + 1, ranks);
    for (size_t i = 0; i < group->members.count; i++) {
        tpa_row row = tpa_row_at(table, i);
        tpa_put_real(row, "wait_us", ranks[i].wait);
        tpa_put_real(row, "wait_is_lower_bound", lacks_ranks ? true : NAN);
        tpa_put(row, "last_count", ranks[i].last_count);
        tpa_put_real(row, "caused_wait_us", ranks[i].last_count ? ranks[i].caused : NAN);
    }
}

/* It is judged by whole steps, as some ranks leave a broadcast before the last has come. One bad moment, such
 * as a late start, makes no straggler. */
static void add_straggler(tpa_arena *arena, tpa_report *report, const tpa_traced_group *group)
{
    const tpa_traced_member *model = group->members.items;
    sums *ranks = TPA_NEW(arena, sums, group->members.count);
    int64_t steps = 0;
    for (size_t first = 0, end; first < model->calls.count; first = end) {
        int64_t step = model->calls.items[first].step;
        end = step == TPA_NO_STEP_NUMBER
                  ? first + 1
                  : (size_t)tpa_max((int64_t)first + 1, (int64_t)TPA_FIRST_ABOVE(model->calls, step));
        steps += step != TPA_NO_STEP_NUMBER;
        add_stretch(group, first, end, ranks);
    }
    double all = 0, elapsed = tpa_get_real(tpa_summary(report), SUMMARY_ELAPSED_US);
    for (size_t i = 0; i < group->members.count; i++)
        all += ranks[i].caused - ranks[i].worst_caused;
    for (size_t i = 0; i < group->members.count; i++) {
        double steady = ranks[i].caused - ranks[i].worst_caused;
        if (!(steady >= least_share_of_waiting * all &&
              steady - ranks[i].wait >= least_share_of_elapsed * elapsed))
            continue;
        tpa_row row = tpa_row_begin(tpa_report_table(report, &tpa_stragglers_schema));
        tpa_put(row, "rank", group->members.items[i].rank);
        tpa_put_text(row, "side", "host");
        tpa_put_real(row, "excess_us", (ranks[i].caused - ranks[i].wait) / (double)tpa_max(1, steps));
        tpa_put(row, "steps", steps);
        tpa_row_commit(row);
    }
}

void tpa_find_host_stragglers(tpa_arena *arena, tpa_report *report, const tpa_traced_group *group)
{
    tpa_report_remove(report, tpa_table_in(report, STRAGGLERS_TABLE));
    const tpa_table *table = tpa_table_in(report, RANKS_TABLE);
    if (!are_alike(group) || tpa_row_count(table) != group->members.count)
        return;
    fill_ranks(arena, table, group, tpa_lacks_ranks(report));
    add_straggler(arena, report, group);
}
