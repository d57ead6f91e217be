#include "tpa/simulate/scenario.h"

#include "tpa/link/timing.h"

#include <math.h>

tpa_scenario tpa_scenario_new(tpa_arena *arena, const tpa_schedule *schedule)
{
    return (tpa_scenario){arena, schedule, .host_kept = 1, .unblocked.arena = arena};
}

void tpa_scale_work(tpa_scenario *scenario, const tpa_work *work, double factor)
{
    const tpa_linked *linked = scenario->schedule->linked;
    size_t index = (size_t)(work - linked->work.items);
    if (factor == 1 || !linked->selected.passes_filters[index])
        return;
    if (!scenario->kept) {
        scenario->kept = tpa_resize(scenario->arena, NULL, linked->work.count, sizeof(float));
        for (size_t i = 0; i < linked->work.count; i++)
            scenario->kept[i] = 1;
    }
    scenario->kept[index] *= (float)factor;
}

void tpa_remove_host_time(tpa_scenario *scenario, uint32_t track, const tpa_cover *times)
{
    if (!times->count)
        return;
    if (!scenario->removed)
        scenario->removed =
            TPA_NEW(scenario->arena, tpa_cover, scenario->schedule->linked->trace->tracks.count);
    tpa_cover *removed = &scenario->removed[scenario->schedule->leader[track]], before = *removed;
    *removed = tpa_cover_union(scenario->arena, &before, times);
    tpa_release(before.items);
}

void tpa_unblock(tpa_scenario *scenario, const tpa_wait *wait)
{
    tpa_map_put(&scenario->unblocked, wait->end, 1);
}

void tpa_add_scenario(tpa_scenario *scenario, const tpa_scenario *other)
{
    const tpa_linked *linked = scenario->schedule->linked;
    for (size_t i = 0; other->kept && i < linked->work.count; i++)
        tpa_scale_work(scenario, &linked->work.items[i], other->kept[i]);
    for (uint32_t track = 0; other->removed && track < linked->trace->tracks.count; track++)
        tpa_remove_host_time(scenario, track, &other->removed[track]);
    TPA_EACH (wait, scenario->schedule->waits)
        if (tpa_map_get(&other->unblocked, wait->end))
            tpa_unblock(scenario, wait);
    scenario->host_kept *= other->host_kept;
}

static int64_t scaled(int64_t time, double factor)
{
    return factor == 1 ? time : llround((double)time * factor);
}

int64_t tpa_work_saving(const tpa_scenario *scenario, const tpa_work *work)
{
    int64_t time = tpa_exclusive_time(scenario->schedule->linked, work);
    return time - scaled(time, tpa_kept_share(scenario, work));
}

bool tpa_changes_host(const tpa_scenario *scenario)
{
    return scenario->host_kept != 1 || scenario->removed || scenario->unblocked.count;
}

static int64_t host_saving(const tpa_scenario *scenario, uint32_t track, int64_t start, int64_t length)
{
    const tpa_schedule *schedule = scenario->schedule;
    tpa_phase only = schedule->linked->selected.filters.phase;
    if (length <= 0 || (only && tpa_phase_at(schedule->linked, track, start + length - 1) != only))
        return 0;
    int64_t removed = scenario->removed
                          ? tpa_covered(&scenario->removed[schedule->leader[track]], start, start + length)
                          : 0;
    return length - scaled(length - removed, scenario->host_kept);
}

int64_t tpa_scenario_delay(const tpa_scenario *scenario, uint32_t from, uint32_t to, int64_t delay,
                           bool is_binding)
{
    const tpa_schedule *schedule = scenario->schedule;
    const tpa_node *start = &schedule->graph.nodes.items[from], *end = &schedule->graph.nodes.items[to];
    if (tpa_is_gpu_time(&schedule->graph, from, to, delay) && scenario->kept)
        delay = scaled(delay, scenario->kept[start->subject]);
    if (!tpa_changes_host(scenario))
        return delay;
    if (end->on_gpu) {
        if (!is_binding || end->kind != TPA_EDGE_LAUNCH)
            return delay;
        const tpa_linked_call *launch = schedule->linked->work.items[end->subject].launch;
        return delay - host_saving(scenario, launch->track, start->time,
                                   tpa_host_part_of_launch(launch, start->time, end->time));
    }
    if (start->on_gpu && scenario->unblocked.count && tpa_map_get(&scenario->unblocked, to))
        return TPA_NO_DEPENDENCY;
    bool is_host_work = end->kind == TPA_EDGE_HOST && (is_binding || !start->on_gpu);
    return is_host_work ? delay - host_saving(scenario, end->subject, start->time, delay) : delay;
}
