/* A trace's peak memory, and what held it. */
#include "tpa/analysis/memory_history.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/memory_tables.h"
#include "tpa/base/sort.h"

#include <math.h>

/* Going back from the peak, a block is live unless a later event had its address. Fills the peak's place. */
static void add_owners(tpa_job *job, tpa_row peak_row, const char *device, const tpa_memory_sample *first,
                       const tpa_memory_sample *peak)
{
    const tpa_linked *linked = job->linked;
    tpa_map seen = {.arena = job->arena};
    TPA_VEC(const tpa_memory_sample *) live = {0};
    for (size_t i = (size_t)(peak - first) + 1; i-- > 0;) {
        const tpa_allocation *allocation = first[i].allocation;
        if (allocation->bytes > 0 && allocation->address && !tpa_map_get(&seen, allocation->address))
            TPA_PUSH(job->arena, live, &first[i]);
        tpa_map_put(&seen, allocation->address, 1);
    }

    tpa_owner_finder finder = tpa_owner_finder_new(job);
    tpa_live_blocks blocks = {0};
    for (size_t i = live.count; i-- > 0;) {
        tpa_block_owner owner = tpa_owner_of_block(&finder, live.items[i]);
        TPA_PUSH(job->arena, blocks,
                 (tpa_live_block){live.items[i]->allocation->bytes, owner.op,
                                  tpa_text_of(linked, linked->modules.items[owner.place.module].type),
                                  tpa_source_text(job->arena, linked, owner.place.source)});
    }
    tpa_add_live_blocks(job->report, job->origin.rank, device, blocks, peak->allocation->allocated);
    tpa_block_owner owner = tpa_owner_of_block(&finder, peak);
    tpa_put_place(job, peak_row, owner.place);
    tpa_put_text(peak_row, "op", owner.op);
}

static void add_chart(tpa_job *job, const tpa_memory_history *device, const char *name)
{
    const uint32_t *releases = tpa_find_releases(job->arena, device);
    uint32_t *owners = TPA_NEW(job->arena, uint32_t, device->samples.count + 1);
    tpa_owner_finder finder = tpa_owner_finder_new(job);
    tpa_memory_ledger ledger = {.owners = tpa_pool_new(job->arena), .has_times = true};
    int64_t origin = tpa_time_origin(job->linked);
    for (size_t i = 0; i < device->samples.count; i++) {
        const tpa_memory_sample *sample = &device->samples.items[i];
        const tpa_allocation *allocation = sample->allocation;
        if (!sample->selected)
            continue;
        if (allocation->bytes > 0 && allocation->address) {
            tpa_block_owner owner = tpa_owner_of_block(&finder, sample);
            const char *source = tpa_source_text(job->arena, job->linked, owner.place.source);
            owners[i] = owners[releases[i]] = tpa_intern_string(ledger.owners, source ? source : owner.op);
            tpa_release((void *)source);
        }
        TPA_PUSH(job->arena, ledger.changes,
                 (tpa_memory_change){sample->allocation->time - origin, allocation->allocated,
                                     allocation->reserved, allocation->bytes, owners[i]});
    }
    tpa_add_memory_chart(job->report, job->origin.rank, name, &ledger);
}

static void add_peak(tpa_job *job, const tpa_memory_history *device)
{
    const tpa_memory_sample *peak = tpa_memory_peak(device);
    int64_t reserved = -1, count = 0;
    TPA_EACH (s, device->samples) {
        if (!s->selected)
            continue;
        reserved = tpa_max(reserved, s->allocation->reserved);
        count += s->allocation->bytes > 0;
    }
    if (!peak)
        return;
    const char *name = tpa_memory_device_name(job->arena, device);
    tpa_row row = tpa_job_row(job, &tpa_memory_schema);
    tpa_put_text(row, "device", name);
    tpa_put(row, "peak_allocated_bytes", peak->allocation->allocated);
    tpa_put_real(row, "peak_reserved_bytes", reserved > 0 ? (double)reserved : NAN);
    tpa_put(row, "peak_at_us", peak->allocation->time - tpa_time_origin(job->linked));
    tpa_put(row, "allocation_count", count);
    tpa_put_real(row, "capacity_bytes", tpa_memory_capacity(job->linked, device));
    add_owners(job, row, name, device->samples.items, peak);
    tpa_row_commit(row);
    if (job->options->page_inputs)
        add_chart(job, device, name);
}

static void run(tpa_job *job)
{
    tpa_memory_histories all = tpa_gather_memory(job);
    TPA_EACH (device, all)
        add_peak(job, device);
}

const tpa_analysis tpa_memory_analysis = {
    run,
    {&tpa_memory_schema, &tpa_memory_owners_schema, &tpa_memory_blocks_schema, &tpa_memory_chart_schema}};
