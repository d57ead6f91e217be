#include "tpa/analysis/memory_history.h"

#include "tpa/base/sort.h"
#include "tpa/link/correlate.h"

#include <inttypes.h>
#include <math.h>

static int by_time(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(((const tpa_memory_sample *)a)->allocation->time,
                     ((const tpa_memory_sample *)b)->allocation->time);
}

static const void *gather(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_memory_histories all = {0};
    tpa_map positions = {.arena = arena};
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        TPA_EACH (allocation, linked->trace->tracks.items[track].allocations) {
            uint32_t position = tpa_map_get(&positions, (uint64_t)allocation->device);
            if (!position || position > all.count) {
                TPA_PUSH(arena, all, (tpa_memory_history){allocation->device});
                tpa_map_put(&positions, (uint64_t)allocation->device, position = (uint32_t)all.count);
            }
            TPA_PUSH(
                arena, all.items[position - 1].samples,
                (tpa_memory_sample){allocation, track, tpa_is_selected(linked, track, allocation->time)});
        }
    }
    TPA_EACH (device, all) {
        TPA_FIT(arena, device->samples);
        TPA_SORT(device->samples, by_time, NULL);
    }
    return memcpy(TPA_NEW(arena, tpa_memory_histories, 1), &all, sizeof all);
}

tpa_memory_histories tpa_gather_memory(tpa_job *job)
{
    return *(const tpa_memory_histories *)tpa_made_once(job, &job->results->memory, gather);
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

double tpa_memory_capacity(const tpa_linked *linked, const tpa_memory_history *device)
{
    const tpa_fingerprint *gpu =
        device->device == TPA_HOST_MEMORY ? NULL : tpa_fingerprint_of(linked->trace, device->device);
    return gpu && gpu->memory_bytes > 0 ? (double)gpu->memory_bytes : NAN;
}

uint32_t *tpa_find_releases(tpa_arena *arena, const tpa_memory_history *device)
{
    uint32_t count = (uint32_t)device->samples.count, *releases = TPA_NEW(arena, uint32_t, count);
    tpa_map later = {.arena = arena};
    for (uint32_t i = count; i-- > 0;) {
        uint64_t address = device->samples.items[i].allocation->address;
        uint32_t next = tpa_map_get(&later, address);
        releases[i] = next ? next - 1 : count;
        tpa_map_put(&later, address, i + 1);
    }
    return releases;
}

tpa_owner_finder tpa_owner_finder_new(tpa_job *job)
{
    return (tpa_owner_finder){job, TPA_NEW(job->arena, tpa_stacks, job->linked->trace->tracks.count)};
}

tpa_block_owner tpa_owner_of_block(tpa_owner_finder *finder, const tpa_memory_sample *block)
{
    const tpa_linked *linked = finder->job->linked;
    tpa_stacks *stacks = &finder->threads[block->track];
    if (!stacks->linked)
        *stacks = tpa_stacks_of(finder->job->arena, linked, block->track);
    tpa_place place = tpa_stacks_seek(stacks, block->allocation->time);
    TPA_EACH (open, stacks->ops.open)
        if (!tpa_has_trait(linked, TPA_OF_OP, open->span->name, TPA_IS_MARKER))
            return (tpa_block_owner){tpa_text_of(linked, open->span->name), place};
    return (tpa_block_owner){"(no op)", place};
}
