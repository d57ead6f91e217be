/* Allocations that failed for lack of memory. */
#include "tpa/analysis/columns.h"
#include "tpa/analysis/memory_tables.h"
#include "tpa/link/cursor.h"

#include <inttypes.h>

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    {"device", TPA_TEXT, TPA_KEY, TPA_BRIEF, "cpu, or a GPU's number"},
    TPA_PLACE_COLUMNS(TPA_KEY, TPA_BRIEF),
    TPA_COUNT_COLUMN("Failed allocations"),
    {"requested_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF | TPA_MEASURE, "The largest request"},
    {"allocated_bytes", TPA_BYTES, TPA_HEAVIEST, TPA_BRIEF, "What the allocator had handed out then"},
    {"reserved_bytes", TPA_BYTES, TPA_HEAVIEST, TPA_BRIEF, "What it held from the device then"},
    {"start_us", TPA_TIME, TPA_MIN, TPA_BRIEF, "The first failure, from the rank's first event"},
    {"device_free_bytes", TPA_BYTES, TPA_HEAVIEST, TPA_BRIEF,
     "What the driver had left then; from a snapshot"},
};

const tpa_schema tpa_failed_allocations_schema = {"failed_allocations", "Out of memory",
                                                  "Allocations that failed for lack of memory",
                                                  TPA_COLUMNS(columns), TPA_PER_RANK};

static void add_thread(tpa_job *job, uint32_t track, int64_t origin)
{
    const tpa_linked *linked = job->linked;
    tpa_stacks stacks = tpa_stacks_of(job->arena, linked, track);
    TPA_EACH (failure, linked->trace->tracks.items[track].failed_allocations) {
        if (!tpa_is_selected(linked, track, failure->time))
            continue;
        tpa_row row = tpa_job_row(job, &tpa_failed_allocations_schema);
        tpa_put_place(job, row, tpa_stacks_seek(&stacks, failure->time));
        const tpa_span *op = stacks.ops.open.count ? TPA_LAST(stacks.ops.open).span : NULL;
        if (op && !tpa_has_trait(linked, TPA_OF_OP, op->name, TPA_IS_MARKER))
            tpa_put_text(row, "op", tpa_text_of(linked, op->name));
        tpa_put_text(
            row, "device",
            failure->device == TPA_HOST_MEMORY ? "cpu" : tpa_format(job->arena, "%" PRId64, failure->device));
        tpa_put(row, "count", 1);
        tpa_put(row, "requested_bytes", failure->bytes);
        tpa_put(row, "allocated_bytes", failure->allocated);
        if (failure->reserved >= 0)
            tpa_put(row, "reserved_bytes", failure->reserved);
        tpa_put(row, "start_us", failure->time - origin);
        tpa_row_commit(row);
    }
}

static void run(tpa_job *job)
{
    int64_t origin = tpa_time_origin(job->linked);
    for (uint32_t track = 0; track < job->linked->trace->tracks.count; track++)
        if (job->linked->trace->tracks.items[track].failed_allocations.count)
            add_thread(job, track, origin);
}

const tpa_analysis tpa_failed_allocations_analysis = {run, {&tpa_failed_allocations_schema}};
