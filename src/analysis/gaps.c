/* The times that a whole device stood idle, and what the host did meanwhile. */
#include "gap_activity.h"
#include "tpa/analysis/columns.h"
#include "tpa/analysis/pauses.h"
#include "tpa/base/sort.h"
#include "tpa/schedule/idle.h"
#include "warm.h"

enum {
    /* Rows of gaps, per rank. */
    MOST_GAPS = 20,
    /* Nanoseconds. Even slow Python launches an op's work sooner after the last: this is other work. */
    SHORTEST_PAUSE = 500000,
};

static const tpa_column cause_columns[] = {
    {"cause", TPA_TEXT, TPA_KEY, TPA_BRIEF,
     "host, data_loading, profiler or start_up until the next event was launched; then launch_delay, "
     "kernel_gap or unexplained_wait"},
    {"idle_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE,
     "Time with a whole device idle, summed over devices"},
    TPA_SHARE_COLUMN,
    TPA_WARM_COLUMN("idle_us", TPA_TIME),
};

static const tpa_schema idle_causes = {
    "idle_causes", "Idle time by cause",
    "Why devices stood idle, from the selection's start to their last event", TPA_COLUMNS(cause_columns)};

static const tpa_column gap_columns[] = {
    TPA_RANK_COLUMN,
    {"device", TPA_INTEGER, TPA_KEY, 0, "The device"},
    {"start_us", TPA_TIME, TPA_KEY, TPA_BRIEF, "Its start, from the rank's first event"},
    {"idle_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_BAR, "Its length"},
    {"host_activity", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "The innermost span that covers half of it, on the thread that launched the next event"},
    {"on_other_thread", TPA_FLAG, TPA_SAME, 0,
     "That thread has none, so it is from another of the process; else empty"},
    {"annotation", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The innermost such annotation"},
    {"source", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The application's frame in the middle of it"},
    {"module", TPA_TEXT, TPA_SAME, 0, "The module in the middle of it"},
    {"next_kernel", TPA_TEXT, TPA_SAME, 0, "The event that ended it"},
    {"cause", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its main cause, as in idle_causes"},
};

static const tpa_schema gaps = {"gaps", "Longest gaps",
                                "The 20 longest times of each rank with a device idle",
                                TPA_COLUMNS(gap_columns), TPA_PER_RANK};

static const tpa_column pause_columns[] = {
    {"host_activity", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The innermost span that covers half of a pause"},
    {"on_other_thread", TPA_FLAG, TPA_MAX, 0, "As in gaps, for any of them"},
    {"source", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The application's frame in the middle of it"},
    {"is_start_up", TPA_FLAG, TPA_KEY, TPA_BRIEF,
     "It is in the op or call that first runs a kernel; or without steps, before all GPU work"},
    TPA_COUNT_COLUMN("Pauses"),
    {"idle_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_BAR, "Their length, summed over devices"},
    {"annotation", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF,
     "The innermost annotation that covers half of the longest"},
    {"module", TPA_TEXT, TPA_HEAVIEST, 0, "The module in the middle of it"},
    TPA_WARM_COLUMN("count", TPA_INTEGER),
    TPA_WARM_COLUMN("idle_us", TPA_TIME),
};

static const tpa_schema pauses = {
    "pauses", "Host pauses",
    "Host work of 0.5 ms or more that a device waited for, apart from data loading and the profiler",
    TPA_COLUMNS(pause_columns)};

typedef struct {
    int64_t start, end;
    const tpa_work *next;
    bool is_pause, is_first; /* is_first: on its device */
    bool is_new_kernel;      /* the next has not run on the device before */
} gap;

typedef struct {
    tpa_job *job;
    const tpa_idle_index *index;
    tpa_cover warm;
    tpa_pauses *pauses;
    gap longest[MOST_GAPS]; /* longest first */
    size_t longest_count;
    TPA_VEC(gap) found;
    int64_t idle[TPA_IDLE_CAUSE_COUNT], warm_idle[TPA_IDLE_CAUSE_COUNT];
    uint32_t *last_device; /* by kernel: the last device, plus one, on which it was seen */
} finder;

static void offer(finder *f, const gap *found)
{
    size_t at = f->longest_count;
    for (; at > 0 && f->longest[at - 1].end - f->longest[at - 1].start < found->end - found->start; at--)
        if (at < MOST_GAPS)
            f->longest[at] = f->longest[at - 1];
    if (at < MOST_GAPS)
        f->longest[at] = *found;
    f->longest_count += f->longest_count < MOST_GAPS;
}

static void add_causes(finder *f, const gap *g)
{
    tpa_split_idle(f->index, g->start, g->end, g->next, f->idle);
    for (size_t i = TPA_FIRST_ABOVE(f->warm, g->end - 1); i-- > 0 && f->warm.items[i].end > g->start;)
        tpa_split_idle(f->index, tpa_max(g->start, f->warm.items[i].start),
                       tpa_min(g->end, f->warm.items[i].end), g->next, f->warm_idle);
}

static void find_pauses(finder *f, gap whole)
{
    int64_t handed_over = tpa_handed_over_at(whole.next, whole.start);
    if (handed_over - whole.start < SHORTEST_PAUSE)
        return;
    tpa_arena *scratch = tpa_arena_new();
    tpa_cover own = {0};
    tpa_cover_add(scratch, &own, whole.start, handed_over);
    tpa_remove_holdups(scratch, &own, &f->index->threads[whole.next->launch->track]);
    TPA_EACH (part, own)
        if (part->end - part->start >= SHORTEST_PAUSE)
            TPA_PUSH(f->job->arena, f->found,
                     (gap){part->start, part->end, whole.next, true, whole.is_first, whole.is_new_kernel});
    tpa_arena_free(scratch);
}

int64_t tpa_first_gap_start(const tpa_linked *linked, const tpa_work *first)
{
    if (!first->launch || linked->selected.filters.phase)
        return INT64_MAX;
    int64_t start = first->launch->call->span.start;
    const tpa_window *window =
        tpa_window_at(&linked->selected.windows, linked->tracks[first->launch->track].process, start);
    if (window)
        return window->start;
    const tpa_track *track = &linked->trace->tracks.items[first->launch->track];
    if (track->ops.count)
        start = tpa_min(start, track->ops.items[0].span.start);
    if (track->annotations.count)
        start = tpa_min(start, track->annotations.items[0].start);
    return start;
}

/* Gaps are those of all the device's work, so that a filter does not turn busy time into idle time. */
static void find_gaps(finder *f, const tpa_linked_device *device)
{
    const tpa_linked *linked = f->job->linked;
    int64_t reach = INT64_MIN;
    bool has_begun = false;
    uint32_t number = (uint32_t)(device - linked->devices.items) + 1;
    TPA_EACH (work, device->work) {
        const tpa_span *span = &(*work)->event->span;
        if (tpa_is_work_selected(linked, *work)) {
            gap found = {has_begun ? reach : tpa_max(reach, tpa_first_gap_start(linked, *work)), span->start,
                         *work, .is_first = reach == INT64_MIN,
                         .is_new_kernel = f->last_device[(*work)->kernel] != number};
            if (found.start < found.end) {
                offer(f, &found);
                add_causes(f, &found);
                find_pauses(f, found);
            }
            has_begun = true;
        }
        reach = tpa_max(reach, span->end);
        f->last_device[(*work)->kernel] = number;
    }
}

static tpa_period period_of(const gap *g)
{
    return (tpa_period){g->start, g->end};
}

static void add_gap(const finder *f, const gap *g, tpa_host_view *host)
{
    const tpa_linked *linked = f->job->linked;
    const tpa_linked_call *launch = g->next->launch;
    tpa_row row = tpa_job_row(f->job, &gaps);
    tpa_put(row, "device", linked->trace->tracks.items[g->next->track].device);
    tpa_put(row, "start_us", g->start - tpa_time_origin(linked));
    tpa_put(row, "idle_us", g->end - g->start);
    tpa_put_text(row, "next_kernel", tpa_kernel_of(linked, g->next)->short_name);
    tpa_put_text(row, "cause", tpa_main_idle_cause(f->index, g->start, g->end, g->next));
    if (launch && launch->call->span.end > g->start)
        tpa_put_activity(host, row, period_of(g), launch, false);
    else
        tpa_put_text(row, "host_activity", launch ? "(already launched)" : "(no launch)");
    tpa_row_commit(row);
}

/* Libraries load, tune and allocate on an op's first use. */
static bool looks_like_start_up(const tpa_linked *linked, const gap *g, tpa_host_view *host)
{
    if (g->is_first && linked->steps.count == 1)
        return true;
    return g->is_new_kernel && !tpa_replay_of(linked, g->next) &&
           tpa_is_in_library(host, period_of(g), g->next->launch);
}

static void add_pause(const finder *f, const gap *g, tpa_host_view *host)
{
    tpa_warm_sum time = {g->end - g->start, tpa_covered(&f->warm, g->start, g->end)},
                 count = {1, time.warm > 0};
    tpa_row row = tpa_job_row(f->job, &pauses);

    TPA_PUT_WARM(row, &f->warm, "count", count);
    TPA_PUT_WARM(row, &f->warm, "idle_us", time);
    tpa_put_activity(host, row, period_of(g), g->next->launch, true);
    uint32_t track = g->next->launch->track;
    TPA_PUSH(f->job->results_arena, f->pauses->list,
             (tpa_pause){g->start, g->end, track, looks_like_start_up(f->job->linked, g, host)});
    tpa_put(row, "is_start_up", TPA_LAST(f->pauses->list).is_start_up);
    tpa_row_commit(row);
}

static void add_cause_rows(const finder *f)
{
    for (tpa_idle_cause cause = 0; cause < TPA_IDLE_CAUSE_COUNT; cause++) {
        if (!f->idle[cause])
            continue;
        tpa_row row = tpa_job_row(f->job, &idle_causes);
        tpa_put_text(row, "cause", tpa_idle_cause_name(cause));
        TPA_PUT_WARM(row, &f->warm, "idle_us", ((tpa_warm_sum){f->idle[cause], f->warm_idle[cause]}));
        tpa_row_commit(row);
    }
}

static int by_middle(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(tpa_middle_of(period_of(a)), tpa_middle_of(period_of(b)));
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    finder f = {job, tpa_index_idle(job->arena, linked), tpa_warm_periods(job)};
    job->results->pauses = f.pauses = TPA_NEW(job->results_arena, tpa_pauses, 1);
    f.last_device = TPA_NEW(job->arena, uint32_t, linked->kernels.count);
    TPA_EACH (device, linked->devices)
        find_gaps(&f, device);
    add_cause_rows(&f);
    for (size_t i = 0; i < f.longest_count; i++)
        TPA_PUSH(job->arena, f.found, f.longest[i]);
    TPA_SORT(f.found, by_middle, NULL);
    tpa_host_view *host = tpa_host_view_new(job);
    TPA_EACH (g, f.found) {
        if (g->is_pause)
            add_pause(&f, g, host);
        else
            add_gap(&f, g, host);
    }
}

const tpa_analysis tpa_gaps_analysis = {run, {&idle_causes, &gaps, &pauses}};
