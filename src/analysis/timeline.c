/* GPU use and memory over time. Each rank bins its own window; a run's ranks then move to one axis. */
#include "tpa/analysis/memory_history.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { BINS = 120, UNKNOWN_BYTES = -1 };

/* Nanoseconds: over three years. It keeps the sums of a damaged report within 64 bits. */
static const long double longest_shift = 1e17;

static const tpa_column timeline_columns[] = {
    {"bin", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "One of 120 equal parts, from the first GPU event to the last"},
    {"start_us", TPA_TIME, TPA_MIN, TPA_BRIEF, "Its start, from the first event of any rank"},
    {"span_us", TPA_TIME, TPA_MAX, 0, "Its length"},
    {"window_us", TPA_TIME, TPA_SUM, 0, "Its length within each rank's GPU window, summed over devices"},
    {"busy_us", TPA_TIME, TPA_SUM, 0,
     "Time with any event running, summed over devices; across ranks, spread evenly within a rank's own "
     "bins"},
    {"busy_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_BAR, "Busy time as a share of the window", "busy_us",
     "window_us"},
    {"allocated_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF, "The most memory allocated on any GPU"},
};

static const tpa_schema timeline = {"timeline", "GPU use over time", "GPU use and memory over time",
                                    TPA_COLUMNS(timeline_columns), TPA_ASCENDING};

/* All are keys, so that the recordings of one rank keep their own rows. */
static const tpa_column rank_columns[] = {
    TPA_RANK_COLUMN,
    {"origin_ns", TPA_TEXT, TPA_KEY, 0,
     "Its first event on its clock; text, because a double would round it"},
    {"start_us", TPA_TIME, TPA_KEY, 0, "The start of its GPU window, from its first event"},
    {"end_us", TPA_TIME, TPA_KEY, 0, "The end of that window"},
    {"devices", TPA_INTEGER, TPA_KEY, 0, "Devices with events"},
    {"bins", TPA_TEXT, TPA_KEY, 0, "Each bin's busy nanoseconds and allocated bytes"},
};

static const tpa_schema rank_bins = {"rank_bins", "Rank bins", "Each rank's own timeline",
                                     TPA_COLUMNS(rank_columns), TPA_STATE | TPA_PER_RANK | TPA_ASCENDING};

typedef struct {
    int64_t start, end;
    int64_t busy[BINS], allocated[BINS];
    double window[BINS];
} bins;

static bins empty_bins(int64_t start, int64_t end)
{
    bins all = {start, end};
    for (size_t bin = 0; bin < BINS; bin++)
        all.allocated[bin] = UNKNOWN_BYTES;
    return all;
}

static int64_t width_of(const bins *all)
{
    return (all->end - all->start) / BINS + 1;
}

/* The last bins may be cut short, or empty. */
static int64_t edge_of(const bins *all, int64_t bin)
{
    return tpa_min(all->start + bin * width_of(all), all->end);
}

static int64_t bin_at(const bins *all, int64_t time)
{
    return (time - all->start) / width_of(all);
}

static void add_work(bins *all, tpa_work_list list, int64_t origin)
{
    int64_t reach = all->start;
    TPA_EACH (work, list) {
        int64_t end = (*work)->event->span.end - origin;
        for (reach = tpa_max(reach, (*work)->event->span.start - origin); reach < end;) {
            int64_t bin = bin_at(all, reach), until = tpa_min(end, edge_of(all, bin + 1));
            all->busy[bin] += until - reach;
            reach = until;
        }
    }
}

static void add_memory(bins *all, const tpa_memory_history *device, int64_t origin)
{
    const tpa_memory_sample *next = device->samples.items, *end = next + device->samples.count;
    int64_t level = tpa_max(0, next->allocation->allocated - next->allocation->bytes);
    for (int64_t bin = 0; bin < BINS; bin++) {
        for (; next < end && next->allocation->time - origin < edge_of(all, bin); next++)
            level = next->allocation->allocated;
        all->allocated[bin] = tpa_max(all->allocated[bin], level);
        for (; next < end && next->allocation->time - origin < edge_of(all, bin + 1); next++) {
            level = next->allocation->allocated;
            all->allocated[bin] = tpa_max(all->allocated[bin], level);
        }
    }
}

static void put_bins(tpa_report *report, const bins *all)
{
    for (int64_t bin = 0; edge_of(all, bin) < all->end; bin++) {
        tpa_row row = tpa_row_begin(tpa_report_table(report, &timeline));
        tpa_put(row, "bin", bin);
        tpa_put(row, "start_us", edge_of(all, bin));
        tpa_put(row, "span_us", edge_of(all, bin + 1) - edge_of(all, bin));
        tpa_put_real(row, "window_us", all->window[bin]);
        tpa_put(row, "busy_us", all->busy[bin]);
        if (all->allocated[bin] != UNKNOWN_BYTES)
            tpa_put_real(row, "allocated_bytes", (double)all->allocated[bin]);
        tpa_row_commit(row);
    }
}

static void save_bins(tpa_job *job, const bins *all, int64_t origin, int64_t devices)
{
    tpa_text list = {.arena = job->arena};
    for (size_t bin = 0; bin < BINS; bin++)
        tpa_append_format(&list, "%s%" PRId64 " %" PRId64, bin ? " " : "", all->busy[bin],
                          all->allocated[bin]);
    tpa_row row = tpa_job_row(job, &rank_bins);
    tpa_put_text(row, "origin_ns",
                 tpa_format(job->arena, "%" PRId64, origin + job->linked->trace->recording->base_time));
    tpa_put(row, "start_us", all->start);
    tpa_put(row, "end_us", all->end);
    tpa_put(row, "devices", devices);
    tpa_put_text(row, "bins", list.data);
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    int64_t origin = tpa_time_origin(linked), first = INT64_MAX, last = INT64_MIN, devices = 0;
    for (size_t device = 0; device < linked->devices.count; device++) {
        devices += linked->selected.device_work[device].count > 0;
        TPA_EACH (work, linked->selected.device_work[device]) {
            first = tpa_min(first, (*work)->event->span.start);
            last = tpa_max(last, (*work)->event->span.end);
        }
    }
    if (last <= first)
        return;
    bins all = empty_bins(first - origin, last - origin);
    for (size_t device = 0; device < linked->devices.count; device++)
        add_work(&all, linked->selected.device_work[device], origin);
    for (int64_t bin = 0; bin < BINS; bin++)
        all.window[bin] = (double)(edge_of(&all, bin + 1) - edge_of(&all, bin)) * (double)devices;
    tpa_memory_histories memory = tpa_gather_memory(job);
    TPA_EACH (device, memory)
        if (device->device != TPA_HOST_MEMORY && device->samples.count)
            add_memory(&all, device, origin);
    put_bins(job->report, &all);
    save_bins(job, &all, origin, devices);
}

/* When a recording's first event came, and its rank's first, with the estimated lead of the clock taken out.
 */
typedef struct {
    int64_t rank;
    long double origin, rank_origin; /* wide enough for any difference, and exact */
} recording_time;

static const recording_time *recording_times(tpa_arena *arena, const tpa_table *ranks, const tpa_table *saved)
{
    tpa_map rank_rows = {.arena = arena};
    for (uint32_t i = 0; i < tpa_row_count(ranks); i++)
        tpa_map_put(&rank_rows, (uint64_t)tpa_get(tpa_row_at(ranks, i), RANKS_RANK), i + 1);
    recording_time *times = TPA_NEW(arena, recording_time, saved->row_count);
    for (size_t i = 0; i < saved->row_count; i++) {
        tpa_row row = tpa_row_at(saved, i);
        recording_time *time = &times[i];
        time->rank = tpa_get(row, RANK_BINS_RANK);
        uint32_t own = tpa_map_get(&rank_rows, (uint64_t)time->rank);
        if (tpa_known(row, RANK_BINS_ORIGIN_NS))
            time->origin = strtoll(tpa_get_text(row, RANK_BINS_ORIGIN_NS), NULL, 10);
        if (own)
            time->origin -= tpa_get(tpa_row_at(ranks, own - 1), RANKS_CLOCK_OFFSET_US);
        /* Rows are in the order of their keys. */
        bool is_later = i > 0 && times[i - 1].rank == time->rank;
        time->rank_origin = is_later ? times[i - 1].rank_origin : time->origin;
    }
    return times;
}

/* By row of `saved`: when its first event came, after the first of all. A rank that began after the earliest
 * had ended was not recorded with it, and starts at 0. */
static const int64_t *recording_shifts(tpa_arena *arena, const tpa_report *report, const tpa_table *saved)
{
    const recording_time *times = recording_times(arena, tpa_table_in(report, RANKS_TABLE), saved);
    const recording_time *earliest = times;
    for (size_t i = 0; i < saved->row_count; i++)
        if (times[i].origin < earliest->origin)
            earliest = &times[i];
    long double earliest_end = earliest->origin;
    for (size_t i = 0; i < saved->row_count; i++)
        if (times[i].rank == earliest->rank)
            earliest_end =
                fmaxl(earliest_end, times[i].origin + tpa_get(tpa_row_at(saved, i), RANK_BINS_END_US));
    int64_t *shifts = TPA_NEW(arena, int64_t, saved->row_count);
    for (size_t i = 0; i < saved->row_count; i++) {
        long double zero = times[i].rank_origin <= earliest_end ? earliest->origin : times[i].rank_origin;
        shifts[i] = (int64_t)fmaxl(0, fminl(times[i].origin - zero, longest_shift));
    }
    return shifts;
}

/* Shares each of the rank's bins out exactly among those of `all` that it overlaps. False when the row,
 * which may come from a file, is not what save_bins writes. */
static bool add_rank(bins *all, tpa_row row, int64_t shift)
{
    bins own = {tpa_get(row, RANK_BINS_START_US) + shift, tpa_get(row, RANK_BINS_END_US) + shift};
    const char *numbers = tpa_get_text(row, RANK_BINS_BINS);
    if (!numbers || own.start >= own.end)
        return false;
    for (int64_t source = 0; source < BINS; source++) {
        char *rest;
        int64_t busy = strtoll(numbers, &rest, 10), allocated = strtoll(rest, &rest, 10);
        int64_t start = edge_of(&own, source), end = edge_of(&own, source + 1);
        double devices = (double)tpa_get(row, RANK_BINS_DEVICES);
        if (rest == numbers || busy < 0 || (double)busy > devices * (double)(end - start))
            return false;
        numbers = rest;
        while (start < end) {
            int64_t bin = bin_at(all, start), until = tpa_min(end, edge_of(all, bin + 1));
            int64_t share = (int64_t)((long double)busy * (until - start) / (end - start));
            if (__builtin_add_overflow(all->busy[bin], share, &all->busy[bin]))
                return false;
            all->window[bin] += devices * (double)(until - start);
            all->allocated[bin] = tpa_max(all->allocated[bin], allocated);
            busy -= share;
            start = until;
        }
    }
    return true;
}

/* Reports of tpa 0.1 lack rank_bins. With one of those among the ranks, the bins stay merged by number. */
static void conclude(tpa_run_results *results)
{
    tpa_report *report = results->report;
    const tpa_table *saved = tpa_report_find(report, rank_bins.name);
    if (tpa_row_count(saved) < 2)
        return;
    const int64_t *shifts = recording_shifts(report->arena, report, saved);
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (size_t i = 0; i < saved->row_count; i++) {
        first = tpa_min(first, tpa_get(tpa_row_at(saved, i), RANK_BINS_START_US) + shifts[i]);
        last = tpa_max(last, tpa_get(tpa_row_at(saved, i), RANK_BINS_END_US) + shifts[i]);
    }
    bins all = empty_bins(first, last);
    for (size_t i = 0; i < saved->row_count; i++)
        if (!add_rank(&all, tpa_row_at(saved, i), shifts[i]))
            return;
    const tpa_table *merged = tpa_report_find(report, timeline.name);
    long double busy = 0;
    for (size_t bin = 0; bin < BINS; bin++)
        busy += all.busy[bin];
    if (busy != tpa_table_sum(merged, TIMELINE_BUSY_US))
        return;
    tpa_report_remove(report, merged);
    put_bins(report, &all);
}

const tpa_analysis tpa_timeline_analysis = {run, {&timeline, &rank_bins}, conclude, .stands_alone = true};
