/* Taking the host's work out of a scenario. Nothing here may cost each thread its process's whole history: a
 * server can start a thread for every request. */
#include "advisor.h"

#include "tpa/analysis/pauses.h"

static tpa_cover *covers_by_process(const tpa_advisor *a)
{
    return TPA_NEW(a->arena, tpa_cover, a->rank->linked->trace->tracks.count);
}

tpa_cover *tpa_pauses_by_process(const tpa_advisor *a, bool is_start_up)
{
    TPA_VEC(tpa_pause) chosen = {0};
    TPA_EACH (pause, a->rank->job->results->pauses->list)
        if (pause->is_start_up == is_start_up)
            TPA_PUSH(a->arena, chosen, *pause);
    TPA_SORT(chosen, tpa_by_leading_integer, NULL);
    tpa_cover *times = covers_by_process(a);
    TPA_EACH (pause, chosen)
        tpa_cover_add(a->arena, &times[a->rank->linked->tracks[pause->track].process], pause->start,
                      pause->end);
    tpa_release(chosen.items);
    return times;
}

/* The host's time in the cold steps, unless findings are measured on them. */
static tpa_cover *cold_steps_by_process(const tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    tpa_cover *times = covers_by_process(a);
    TPA_EACH (window, linked->step_windows)
        if (linked->steps.items[window->item].status == TPA_COLD && !a->rank->steps.is_measured[window->item])
            tpa_cover_add(a->arena, &times[window->owner], window->start,
                          tpa_min(window->end, linked->steps.items[window->item].period.end));
    return times;
}

/* No remedy shortens a process's start-up or its cold steps. */
static void remove_spared(const tpa_advisor *a, uint32_t process, tpa_cover *times)
{
    tpa_rank_advice *rank = a->rank;
    if (!rank->spared) {
        const tpa_cover *start_up = tpa_pauses_by_process(a, true), *cold = cold_steps_by_process(a);
        rank->spared = covers_by_process(a);
        for (size_t i = 0; i < rank->linked->trace->tracks.count; i++)
            rank->spared[i] = tpa_cover_union(a->arena, &start_up[i], &cold[i]);
    }
    tpa_cover_remove(a->arena, times, &rank->spared[process]);
}

/* One edge leads to a thread's first node, so of the times before that only their sum matters. */
static void remove_from_team(const tpa_advisor *a, tpa_scenario *fix, uint32_t track, const tpa_cover *times)
{
    const tpa_schedule *schedule = a->rank->schedule;
    uint32_t leader = schedule->leader[track];
    tpa_period life = schedule->lives[leader];
    if (life.start > life.end)
        return;
    TPA_EACH_IN_TEAM (member, schedule, track)
        life.start = tpa_min(life.start, tpa_first_holdup(&schedule->idle->threads[member]));
    tpa_cover own = tpa_cover_from(a->arena, times, life.start, life.end);
    TPA_EACH_IN_TEAM (member, schedule, track)
        tpa_remove_holdups(a->arena, &own, &schedule->idle->threads[member]);
    if (a->rank->listed.removed)
        tpa_cover_remove(a->arena, &own, &a->rank->listed.removed[leader]);
    tpa_remove_host_time(fix, track, &own);
    tpa_release(own.items);
}

void tpa_remove_own_work(const tpa_advisor *a, tpa_scenario *fix, uint32_t track, tpa_cover times)
{
    if (!times.count)
        return;
    remove_spared(a, a->rank->linked->tracks[track].process, &times);
    remove_from_team(a, fix, track, &times);
    tpa_release(times.items);
}

void tpa_remove_work_of_processes(const tpa_advisor *a, tpa_scenario *fix, tpa_cover *times,
                                  bool only_launching)
{
    const tpa_linked *linked = a->rank->linked;
    for (uint32_t process = 0; process < linked->trace->tracks.count; process++)
        if (times[process].count)
            remove_spared(a, process, &times[process]);
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        if (a->rank->schedule->leader[track] != track)
            continue;
        bool launches = false;
        TPA_EACH_IN_TEAM (member, a->rank->schedule, track)
            launches |= linked->tracks[member].launches;
        if (launches || !only_launching)
            remove_from_team(a, fix, track, &times[linked->tracks[track].process]);
    }
}
