/* Peak memory and what held it, and GPU use and memory over time. */
#include "job.h"

#include <inttypes.h>

enum { BINS = 120 };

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

static const tpa_column timeline_columns[] = {
    {"bin", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "One of 120 equal parts of each rank's GPU window"},
    {"start_us", TPA_TIME, TPA_MIN, TPA_BRIEF, "Its start, from the rank's first event"},
    {"span_us", TPA_TIME, TPA_MAX, 0, "Its length"},
    {"window_us", TPA_TIME, TPA_SUM, 0, "Its length, summed over devices"},
    {"busy_us", TPA_TIME, TPA_SUM, 0, "Time with any event running, summed over devices"},
    {"busy_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_BAR, "Busy time as a share of the window", "busy_us",
     "window_us"},
    {"allocated_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF, "The most memory allocated on any GPU"},
};

static const tpa_schema timeline = {"timeline", "Timeline", "GPU use and memory over time",
                                    TPA_COLUMNS(timeline_columns), TPA_ASCENDING};

typedef struct {
    int64_t time;
    const tpa_allocation *allocation;
    uint32_t track;
    bool selected;
} sample;

typedef struct {
    int64_t device;
    TPA_VEC(sample) samples; /* in time order */
} history;

typedef TPA_VEC(history) histories;

static histories gather_histories(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    histories all = {0};
    tpa_map positions = {.arena = job->arena};
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        TPA_EACH (allocation, linked->trace->tracks.items[track].allocations) {
            uint32_t position = tpa_map_get(&positions, (uint64_t)allocation->device);
            if (!position || position > all.count) {
                TPA_PUSH(job->arena, all, (history){allocation->device});
                tpa_map_put(&positions, (uint64_t)allocation->device, position = (uint32_t)all.count);
            }
            TPA_PUSH(job->arena, all.items[position - 1].samples,
                     (sample){allocation->time, allocation, track,
                              tpa_is_selected(linked, track, allocation->time)});
        }
    }
    TPA_EACH (device, all)
        TPA_SORT(device->samples, tpa_by_leading_integer, NULL);
    return all;
}

static const char *outermost_op(const tpa_linked *linked, const tpa_stacks *stacks)
{
    TPA_EACH (open, stacks->ops.open)
        if (!tpa_is_marker_name(tpa_text_of(linked, open->span->name)))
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
static void add_owners(tpa_job *job, tpa_row peak_row, const char *device, const sample *first,
                       const sample *peak)
{
    const tpa_linked *linked = job->linked;
    tpa_map seen = {.arena = job->arena};
    TPA_VEC(const sample *) live = {0};
    for (size_t i = (size_t)(peak - first) + 1; i-- > 0;) {
        const tpa_allocation *allocation = first[i].allocation;
        if (allocation->bytes > 0 && allocation->address && !tpa_map_get(&seen, allocation->address))
            TPA_PUSH(job->arena, live, &first[i]);
        tpa_map_put(&seen, allocation->address, 1);
    }
    tpa_stacks *threads = TPA_NEW(job->arena, tpa_stacks, linked->trace->tracks.count);
    int64_t earlier = peak->allocation->allocated;
    for (size_t i = live.count + 1; i-- > 0;) {
        const sample *block = i ? live.items[i - 1] : peak;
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

static void add_peak(tpa_job *job, const history *device)
{
    const sample *peak = NULL;
    int64_t reserved = -1, count = 0;
    TPA_EACH (s, device->samples) {
        if (!s->selected)
            continue;
        peak = !peak || s->allocation->allocated > peak->allocation->allocated ? s : peak;
        reserved = tpa_max(reserved, s->allocation->reserved);
        count += s->allocation->bytes > 0;
    }
    if (!peak)
        return;
    const char *name =
        device->device == TPA_HOST_MEMORY ? "cpu" : tpa_format(job->arena, "%" PRId64, device->device);
    tpa_row row = tpa_job_row(job, &memory);
    tpa_put_text(row, "device", name);
    tpa_put(row, "peak_allocated_bytes", peak->allocation->allocated);
    tpa_put_real(row, "peak_reserved_bytes", reserved > 0 ? (double)reserved : NAN);
    tpa_put(row, "peak_at_us", peak->time - tpa_time_origin(job->linked));
    tpa_put(row, "allocation_count", count);
    add_owners(job, row, name, device->samples.items, peak);
    tpa_row_commit(row);
}

typedef struct {
    int64_t first, width, devices;
    int64_t busy[BINS], allocated[BINS];
} bins;

static void bin_work(bins *b, tpa_work_list list)
{
    int64_t reach = b->first;
    b->devices += list.count != 0;
    TPA_EACH (work, list) {
        for (reach = tpa_max(reach, (*work)->event->span.start); reach < (*work)->event->span.end;) {
            int64_t bin = (reach - b->first) / b->width,
                    until = tpa_min((*work)->event->span.end, b->first + (bin + 1) * b->width);
            b->busy[bin] += until - reach;
            reach = until;
        }
    }
}

static void bin_memory(bins *b, const history *device)
{
    int64_t level = -1;
    size_t next = 0;
    for (int64_t bin = 0; bin < BINS; bin++) {
        int64_t start = b->first + bin * b->width;
        for (; next < device->samples.count && device->samples.items[next].time < start; next++)
            level = device->samples.items[next].allocation->allocated;
        b->allocated[bin] = tpa_max(b->allocated[bin], level);
        for (; next < device->samples.count && device->samples.items[next].time < start + b->width; next++) {
            level = device->samples.items[next].allocation->allocated;
            b->allocated[bin] = tpa_max(b->allocated[bin], level);
        }
    }
}

static void add_timeline(tpa_job *job, histories all)
{
    const tpa_linked *linked = job->linked;
    bins b = {.first = INT64_MAX};
    int64_t last = INT64_MIN, origin = tpa_time_origin(linked);
    TPA_EACH (work, linked->work) {
        b.first = work->selected ? tpa_min(b.first, work->event->span.start) : b.first;
        last = work->selected ? tpa_max(last, work->event->span.end) : last;
    }
    if (last <= b.first)
        return;
    b.width = (last - b.first) / BINS + 1;
    memset(b.allocated, -1, sizeof b.allocated);
    for (uint32_t device = 0; device < linked->devices.count; device++)
        bin_work(&b, tpa_device_work(job->arena, linked, device, true));
    TPA_EACH (device, all)
        if (device->device != TPA_HOST_MEMORY)
            bin_memory(&b, device);
    for (int64_t bin = 0; bin < BINS && b.first + bin * b.width < last; bin++) {
        int64_t start = b.first + bin * b.width, span = tpa_min(b.width, last - start);
        tpa_row row = tpa_job_row(job, &timeline);
        tpa_put(row, "bin", bin);
        tpa_put(row, "start_us", start - origin);
        tpa_put(row, "span_us", span);
        tpa_put_real(row, "window_us", (double)span * (double)b.devices);
        tpa_put(row, "busy_us", b.busy[bin]);
        tpa_put_real(row, "allocated_bytes", b.allocated[bin] < 0 ? NAN : (double)b.allocated[bin]);
        tpa_row_commit(row);
    }
}

static void run(tpa_job *job)
{
    histories all = gather_histories(job);
    TPA_EACH (device, all)
        add_peak(job, device);
    add_timeline(job, all);
}

const tpa_analysis tpa_memory_analysis = {run, {&memory, &memory_owners, &timeline}};
