/* Why streams stood idle. */
#include "tpa/schedule/idle.h"
#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"

static const tpa_column idle_columns[] = {
    TPA_RANK_COLUMN,
    {"device", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The device"},
    {"stream", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The stream"},
    TPA_COUNT_COLUMN("GPU events"),
    TPA_TIME_COLUMN,
    {"host_wait_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "Gaps before events that were launched after the stream fell idle"},
    {"kernel_wait_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Other gaps under 30 us"},
    {"other_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The remaining gaps: waits for other streams, mostly"},
};

static const tpa_schema idle = {"idle", "Idle time", "Each stream's idle time by cause",
                                TPA_COLUMNS(idle_columns), TPA_ADDS_UP | TPA_PER_RANK | TPA_ASCENDING};

typedef struct {
    int64_t count, time, host_wait, kernel_wait, other;
} stream_sums;

static void add_gap(stream_sums *sums, const tpa_work *next, int64_t idle_since)
{
    int64_t gap = tpa_max(0, next->event->span.start - idle_since);
    if (next->launch && next->launch->call->span.start > idle_since)
        sums->host_wait += gap;
    else if (gap < TPA_LONGEST_KERNEL_GAP)
        sums->kernel_wait += gap;
    else
        sums->other += gap;
}

/* Under --step or --annotation, the time before the first event is a gap too. */
static int64_t start_of_window(const tpa_linked *linked, const tpa_work *first)
{
    const tpa_linked_call *launch = first->launch;
    if (!launch || linked->selected.filters.phase)
        return first->event->span.start;
    const tpa_window *window = tpa_window_at(&linked->selected.windows, linked->tracks[launch->track].process,
                                             launch->call->span.start);
    return window ? window->start : first->event->span.start;
}

static void add_stream(tpa_job *job, uint32_t index)
{
    const tpa_linked *linked = job->linked;
    const tpa_track *track = &linked->trace->tracks.items[index];
    stream_sums sums = {0};
    int64_t reach = INT64_MIN;
    for (size_t i = 0; i < track->gpu.count; i++) {
        const tpa_work *work = &linked->work.items[linked->tracks[index].first_work + i];
        if (tpa_is_work_selected(linked, work)) {
            add_gap(&sums, work, sums.count++ ? reach : tpa_max(reach, start_of_window(linked, work)));
            sums.time += tpa_work_time(work);
        }
        reach = tpa_max(reach, work->event->span.end);
    }
    if (!sums.count)
        return;
    tpa_row row = tpa_job_row(job, &idle);
    tpa_put(row, "device", track->device);
    tpa_put(row, "stream", track->stream);
    tpa_put(row, "count", sums.count);
    tpa_put(row, "time_us", sums.time);
    tpa_put(row, "host_wait_us", sums.host_wait);
    tpa_put(row, "kernel_wait_us", sums.kernel_wait);
    tpa_put(row, "other_us", sums.other);
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    for (uint32_t track = 0; track < job->linked->trace->tracks.count; track++)
        add_stream(job, track);
}

const tpa_analysis tpa_idle_analysis = {run, {&idle}};
