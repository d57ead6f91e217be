#include "tpa/analysis/memory_history.h"

#include "tpa/base/sort.h"

#include <inttypes.h>

tpa_memory_histories tpa_gather_memory(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    tpa_memory_histories all = {0};
    tpa_map positions = {.arena = job->arena};
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        TPA_EACH (allocation, linked->trace->tracks.items[track].allocations) {
            uint32_t position = tpa_map_get(&positions, (uint64_t)allocation->device);
            if (!position || position > all.count) {
                TPA_PUSH(job->arena, all, (tpa_memory_history){allocation->device});
                tpa_map_put(&positions, (uint64_t)allocation->device, position = (uint32_t)all.count);
            }
            TPA_PUSH(job->arena, all.items[position - 1].samples,
                     (tpa_memory_sample){allocation->time, allocation, track,
                                         tpa_is_selected(linked, track, allocation->time)});
        }
    }
    TPA_EACH (device, all)
        TPA_SORT(device->samples, tpa_by_leading_integer, NULL);
    return all;
}

const tpa_memory_sample *tpa_memory_peak(const tpa_memory_history *device)
{
    const tpa_memory_sample *peak = NULL;
    TPA_EACH (sample, device->samples)
        if (sample->selected && (!peak || sample->allocation->allocated > peak->allocation->allocated))
            peak = sample;
    return peak;
}

const char *tpa_memory_device_name(tpa_arena *arena, const tpa_memory_history *device)
{
    return device->device == TPA_HOST_MEMORY ? "cpu" : tpa_format(arena, "%" PRId64, device->device);
}
