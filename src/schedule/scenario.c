#include "tpa/schedule/scenario.h"

#include "tpa/link/timing.h"

tpa_scenario tpa_scenario_new(tpa_arena *arena, const tpa_schedule *schedule)
{
    return (tpa_scenario){arena, schedule, .host_kept = 1};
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

void tpa_scale_data_loading(tpa_scenario *scenario, double factor)
{
    const tpa_schedule *schedule = scenario->schedule;
    size_t count = schedule->linked->trace->tracks.count;
    for (size_t track = 0; factor != 1 && track < count; track++) {
        tpa_cover loading = schedule->idle->threads[track].data_loading;
        if (!loading.count)
            continue;
        if (scenario->removed)
            loading =
                tpa_cover_without(scenario->arena, &loading, &scenario->removed[schedule->leader[track]]);
        if (!scenario->loading)
            scenario->loading = TPA_NEW(scenario->arena, tpa_cover, count);
        scenario->loading[track] = loading;
    }
    scenario->loading_growth = factor;
}

void tpa_unblock(tpa_scenario *scenario, const tpa_wait *wait)
{
    if (!scenario->unblocked)
        scenario->unblocked =
            TPA_NEW(scenario->arena, uint8_t, scenario->schedule->graph.nodes.count / CHAR_BIT + 1);
    scenario->unblocked[wait->end / CHAR_BIT] |= 1U << wait->end % CHAR_BIT;
}

void tpa_add_scenario(tpa_scenario *scenario, const tpa_scenario *other)
{
    const tpa_linked *linked = scenario->schedule->linked;
    for (size_t i = 0; other->kept && i < linked->work.count; i++)
        tpa_scale_work(scenario, &linked->work.items[i], other->kept[i]);
    for (uint32_t track = 0; other->removed && track < linked->trace->tracks.count; track++)
        tpa_remove_host_time(scenario, track, &other->removed[track]);
    TPA_EACH (wait, scenario->schedule->waits)
        if (tpa_is_unblocked(other, wait->end))
            tpa_unblock(scenario, wait);
    scenario->host_kept *= other->host_kept;
}

int64_t tpa_work_saving(const tpa_scenario *scenario, const tpa_work *work)
{
    int64_t time = tpa_exclusive_time(scenario->schedule->linked, work);
    return time - tpa_scaled_time(time, tpa_kept_share(scenario, work));
}
