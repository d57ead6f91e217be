/* Simulating a rank's remedies, and saving them in its report. A simulation takes one thread, so a remedy
 * whose price no finder needs waits to run beside one whose price is needed. */
#include "advisor.h"

typedef struct {
    const tpa_contracted_rank *rank;
    tpa_unsaved_fix fix;
    tpa_arena *arena;
    tpa_variant variant;
} simulation;

static void simulate(void *simulations, size_t index)
{
    simulation *own = (simulation *)simulations + index;
    own->variant = tpa_variant_of(own->arena, own->rank, &own->fix.scenario);
}

/* Simulates and saves the latest remedies, one for each thread. */
static void save_latest(tpa_rank_advice *rank)
{
    tpa_job *job = rank->job;
    size_t count = tpa_threads_up_to(job->options->threads, rank->unsaved.count);
    tpa_arena *scratch = tpa_arena_new();
    simulation *all = TPA_NEW(scratch, simulation, count);
    for (size_t i = 0; i < count; i++)
        all[i] = (simulation){job->results->contracted, rank->unsaved.items[--rank->unsaved.count],
                              tpa_arena_branch(scratch)};
    tpa_parallel(job->options->threads, count, simulate, all);
    for (size_t i = 0; i < count; i++) {
        tpa_save_variant(job->report, all[i].rank, all[i].fix.name, &all[i].variant);
        if (all[i].fix.owns_scenario)
            tpa_release(all[i].fix.scenario.kept);
    }
    tpa_arena_free(scratch);
}

static tpa_variant saved_variant(tpa_arena *arena, const tpa_advisor *a)
{
    return tpa_load_variant(arena, a->rank->job->report, &a->rank->alone.graphs, a->finder->kind);
}

/* Of the latest remedy, from the numbers as they are saved, so that a saved report gives the same. */
static double price_latest(const tpa_advisor *a, const float *transfers)
{
    save_latest(a->rank);
    tpa_arena *scratch = tpa_arena_new();
    tpa_variant saved = saved_variant(scratch, a);
    double saving = tpa_price(&a->rank->alone, (tpa_run_scenario){&saved, .transfers = transfers}).saving;
    tpa_arena_free(scratch);
    return saving;
}

bool tpa_price_fix_with(tpa_advisor *a, tpa_scenario *fix, const float *transfers, bool is_shown)
{
    tpa_rank_advice *rank = a->rank;
    if (!fix->kept && !tpa_changes_host(fix))
        return false;
    TPA_PUSH(a->arena, rank->unsaved, (tpa_unsaved_fix){*fix, a->finder->kind, .owns_scenario = !is_shown});
    if (is_shown)
        a->priced.saving = price_latest(a, transfers);
    bool is_listed = is_shown && tpa_is_worth_saying(a, a->priced.saving);
    if (is_listed && !rank->listed_count++)
        rank->first_listed = saved_variant(a->arena, a);
    if (is_listed)
        tpa_add_scenario(&rank->listed, fix);
    if (tpa_is_asked_for(a) || (is_listed && tpa_has_string(&a->options->fixes, TPA_ALL_FIXES)))
        tpa_add_scenario(rank->asked, fix);
    if (is_shown)
        tpa_release(fix->kept);
    fix->kept = NULL;
    return is_listed;
}

void tpa_save_fixes(const tpa_advisor *a)
{
    tpa_rank_advice *rank = a->rank;
    if (a->found.count && rank->listed_count == 1)
        tpa_save_variant(rank->job->report, rank->job->results->contracted, TPA_ALL_FIXES,
                         &rank->first_listed);
    else if (a->found.count)
        TPA_PUSH(a->arena, rank->unsaved, (tpa_unsaved_fix){rank->listed, TPA_ALL_FIXES});
    while (rank->unsaved.count)
        save_latest(rank);
}
