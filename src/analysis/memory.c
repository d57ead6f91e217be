/* Peak memory and what held it. */
#include "tpa/analysis/memory_history.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"
#include "tpa/link/cursor.h"

#include <math.h>

static const tpa_column memory_columns[] = {
    TPA_RANK_COLUMN,
    {"device", TPA_TEXT, TPA_KEY, TPA_BRIEF, "cpu, or a GPU's number"},
    {"peak_allocated_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF | TPA_MEASURE,
     "The most that the allocator had handed out"},
    {"peak_reserved_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF, "The most that it held from the device"},
    {"peak_at_us", TPA_TIME, TPA_SAME, 0, "When the peak came, from the rank's first event"},
    {"allocation_count", TPA_INTEGER, TPA_SUM, 0, "Allocations"},
    TPA_PLACE_COLUMNS(TPA_SAME, TPA_BRIEF),
};

static const tpa_schema memory = {"memory", "Memory", "Peak memory, and the allocation that reached it",
                                  TPA_COLUMNS(memory_columns), TPA_PER_RANK | TPA_ASCENDING};

static const tpa_column owner_columns[] = {
    {"device", TPA_TEXT, TPA_KEY, TPA_BRIEF, "cpu, or a GPU's number"},
    {"op", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The outermost op that allocated it"},
    {"type", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The type of the innermost module"},
    {"source", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The application's innermost Python frame"},
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Blocks"},
    {"bytes", TPA_BYTES, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_BAR, "Their size"},
};

static const tpa_schema memory_owners = {"memory_owners", "Memory at the peak",
                                         "What had allocated the blocks that were live at the peak",
                                         TPA_COLUMNS(owner_columns)};

static const char *outermost_op(const tpa_linked *linked, const tpa_stacks *stacks)
{
    TPA_EACH (open, stacks->ops.open)
        if (!tpa_has_trait(linked, TPA_OF_OP, open->span->name, TPA_IS_MARKER))
            return tpa_text_of(linked, open->span->name);
    return "(no op)";
}

static void add_owner(tpa_job *job, const char *device, const char *op, tpa_place place, int64_t bytes,
                      bool is_block)
{
    tpa_row row = tpa_job_row(job, &memory_owners);
    tpa_put_text(row, "device", device);
    tpa_put_text(row, "op", op);
    tpa_put_text(row, "type", tpa_text_of(job->linked, job->linked->modules.items[place.module].type));
    tpa_put_text(row, "source", tpa_source_text(job->arena, job->linked, place.source));
    tpa_put_real(row, "count", is_block ? 1 : NAN);
    tpa_put(row, "bytes", bytes);
    tpa_row_commit(row);
}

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
    tpa_stacks *threads = TPA_NEW(job->arena, tpa_stacks, linked->trace->tracks.count);
    int64_t earlier = peak->allocation->allocated;
    for (size_t i = live.count + 1; i-- > 0;) {
        const tpa_memory_sample *block = i ? live.items[i - 1] : peak;
        tpa_stacks *stacks = &threads[block->track];
        if (!stacks->linked)
            *stacks = tpa_stacks_of(job->arena, linked, block->track);
        tpa_place place = tpa_stacks_seek(stacks, block->time);
        if (i) {
            add_owner(job, device, outermost_op(linked, stacks), place, block->allocation->bytes, true);
            earlier -= tpa_min(earlier, block->allocation->bytes);
        } else {
            tpa_put_place(job, peak_row, place);
            tpa_put_text(peak_row, "op", outermost_op(linked, stacks));
        }
    }
    if (earlier > 0)
        add_owner(job, device, "(before the recording)", (tpa_place){0}, earlier, false);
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
    tpa_row row = tpa_job_row(job, &memory);
    tpa_put_text(row, "device", name);
    tpa_put(row, "peak_allocated_bytes", peak->allocation->allocated);
    tpa_put_real(row, "peak_reserved_bytes", reserved > 0 ? (double)reserved : NAN);
    tpa_put(row, "peak_at_us", peak->time - tpa_time_origin(job->linked));
    tpa_put(row, "allocation_count", count);
    add_owners(job, row, name, device->samples.items, peak);
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    tpa_memory_histories all = tpa_gather_memory(job);
    TPA_EACH (device, all)
        add_peak(job, device);
}

const tpa_analysis tpa_memory_analysis = {run, {&memory, &memory_owners}};
