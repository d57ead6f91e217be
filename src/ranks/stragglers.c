/* Ranks that take longer than their peers for the same work. What they cost is what a simulation gains when
 * they are made like those peers, since a slow rank that nobody waits for costs nothing. */
#include "rank_profiles.h"
#include "tpa/ranks/across_ranks.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"

#include <math.h>

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The phase in which it is slow"},
    {"side", TPA_TEXT, TPA_KEY, TPA_BRIEF, "host or gpu"},
    {"work_us", TPA_TIME, TPA_SAME, TPA_BRIEF,
     "Its work there in a warm step, without communication or waiting: the mean, leaving out its worst step"},
    {"peers_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The median of that among its peers"},
    {"excess_us", TPA_TIME, TPA_SAME, TPA_BRIEF, "The difference"},
    {"steps", TPA_INTEGER, TPA_SAME, 0, "Steps that were compared; 0 where the whole recording was"},
    {"cost_us", TPA_TIME, TPA_MAX, TPA_BRIEF | TPA_MEASURE,
     "What a simulation of those steps saves when just this phase and side of all stragglers is like their "
     "peers'"},
    {"path_pct", TPA_PERCENT, TPA_SAME, TPA_BRIEF, "The share of the critical path that lies on this rank"},
};

const tpa_schema tpa_stragglers_schema = {"stragglers", "Stragglers",
                                          "Where ranks are slower than their peers", TPA_COLUMNS(columns)};

/* Of the measured time: less is not worth a simulation, or a row. */
static const double least_share = 0.005;
/* Of a straggler's excess: a smaller part of it gets no row. */
static const double least_part = 0.1;
/* The fewest ranks that cause this share of the whole cost are the stragglers. */
static const double explained_share = 0.5;

static int by_suspicion(const void *a, const void *b, const void *context)
{
    const tpa_rank_profile *x = a, *y = b;
    (void)context;
    int order = TPA_ORDER(fmin((double)y->path_time, y->excess), fmin((double)x->path_time, x->excess));
    order = order ? order : TPA_ORDER(y->excess, x->excess);
    return order ? order : TPA_ORDER(x->rank, y->rank);
}

/* Those that are slower than their peers, the likeliest to matter first. */
static tpa_rank_profiles find_suspects(const tpa_joined_run *run, double least)
{
    tpa_rank_profiles all = tpa_compare_ranks(run);
    tpa_rank_profiles suspects = {0};
    TPA_EACH (own, all)
        if (own->excess > least)
            TPA_PUSH(run->arena, suspects, *own);
    TPA_SORT(suspects, by_suspicion, NULL);
    return suspects;
}

enum { ALL_PARTS = -1 };

/* `only` is a phase times TPA_WORK_SIDES plus a side, or ALL_PARTS. NULL when nothing changes. */
static tpa_rank_savings *mend(const tpa_joined_run *run, tpa_rank_profiles suspects, int only)
{
    tpa_rank_savings *savings = TPA_NEW(run->arena, tpa_rank_savings, run->ranks.count);
    bool changes = false;
    TPA_EACH (own, suspects) {
        for (int i = 0; i < TPA_PHASE_COUNT * TPA_WORK_SIDES; i++) {
            const tpa_work_part *slow = &own->parts[i / TPA_WORK_SIDES][i % TPA_WORK_SIDES];
            double excess = tpa_excess_of(slow, (tpa_work_side)(i % TPA_WORK_SIDES));
            if (excess > 0 && (only == ALL_PARTS || only == i)) {
                savings[own->rank].shares[i / TPA_WORK_SIDES][i % TPA_WORK_SIDES] = excess / slow->total;
                changes = true;
            }
        }
    }
    if (!changes)
        tpa_release(savings);
    return changes ? savings : NULL;
}

static double cost_of(const tpa_joined_run *run, tpa_rank_profiles suspects, int only)
{
    tpa_rank_savings *savings = mend(run, suspects, only);
    double cost = savings ? tpa_price(run, (tpa_run_scenario){.ranks = savings}).saving : 0;
    tpa_release(savings);
    return cost;
}

static void add_rows(const tpa_joined_run *run, tpa_rank_profiles stragglers, tpa_phase phase,
                     tpa_work_side side)
{
    double cost = cost_of(run, stragglers, (int)(phase * TPA_WORK_SIDES + side)), path = 0;
    TPA_EACH (rank, run->ranks)
        path += (double)rank->path_time;
    TPA_EACH (own, stragglers) {
        const tpa_work_part *slow = &own->parts[phase][side];
        if (tpa_excess_of(slow, side) <= least_part * own->excess)
            continue;
        tpa_row row = tpa_row_begin(tpa_report_table(run->report, &tpa_stragglers_schema));
        tpa_put(row, "rank", run->ranks.items[own->rank].number);
        tpa_put_text(row, "phase", tpa_phase_name(phase));
        tpa_put_text(row, "side", side == TPA_ON_HOST ? "host" : "gpu");
        tpa_put(row, "work_us", slow->usual);
        tpa_put(row, "peers_us", slow->peers);
        tpa_put(row, "excess_us", slow->usual - slow->peers);
        tpa_put(row, "steps", own->has_steps ? slow->steps : 0);
        tpa_put_real(row, "cost_us", cost);
        tpa_put_real(row, "path_pct", 100 * (double)own->path_time / path);
        tpa_row_commit(row);
    }
}

const tpa_rank_savings *tpa_find_stragglers(const tpa_joined_run *run)
{
    double least = least_share * tpa_price(run, (tpa_run_scenario){0}).baseline;
    tpa_rank_profiles suspects = find_suspects(run, least);
    double whole = cost_of(run, suspects, ALL_PARTS);
    if (whole <= least)
        return NULL;
    /* Mending more ranks never gains less, so the fewest that suffice can be found by halving. */
    for (size_t too_few = 0; suspects.count - too_few > 1;) {
        tpa_rank_profiles fewer = {suspects.items, (too_few + suspects.count) / 2};
        if (cost_of(run, fewer, ALL_PARTS) >= explained_share * whole)
            suspects = fewer;
        else
            too_few = fewer.count;
    }
    for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
        for (tpa_work_side side = 0; side < TPA_WORK_SIDES; side++)
            add_rows(run, suspects, phase, side);
    return mend(run, suspects, ALL_PARTS);
}
