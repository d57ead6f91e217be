/* Host time: ops, Python functions, annotations and API calls. */
#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"
#include "tpa/link/compiling.h"

#define NESTED_COLUMNS(what) \
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The " what}, TPA_COUNT_COLUMN("Calls"), \
        {"self_cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, \
         "Host time outside the " what "s inside it"}, \
        TPA_SHARE_COLUMN, \
        {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Host time with the " what "s inside it"}, \
    { \
        "mean_cpu_us", TPA_TIME, TPA_RATIO, 0, "Host time per call", "cpu_time_us", "count" \
    }

/* Filled only in a trace without GPU events, whose first screen shows these tables. */
#define STEP_COLUMNS \
    TPA_STEP_COLUMN("count", TPA_REAL), TPA_STEP_COLUMN("self_cpu_time_us", TPA_TIME), \
        TPA_STEP_COLUMN("cpu_time_us", TPA_TIME)

static const tpa_column op_columns[] = {NESTED_COLUMNS("op"), STEP_COLUMNS};
static const tpa_column function_columns[] = {NESTED_COLUMNS("function"), STEP_COLUMNS};

static const tpa_schema cpu_ops = {
    "cpu_ops",       "Host ops", "Host time by op", TPA_COLUMNS(op_columns), TPA_DIFFED | TPA_WITHOUT_GPU,
    .brief_rows = 12};
static const tpa_schema python_functions = {
    "python_functions",
    "Python functions",
    "Host time by Python frame; built when named, or when there are no GPU events",
    TPA_COLUMNS(function_columns),
    TPA_WITHOUT_GPU,
    .brief_rows = 10};

static const tpa_column annotation_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The annotation"},
    TPA_COUNT_COLUMN("Instances"),
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE,
     "Host time; nested instances of one name count once"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_COMPARED,
     "GPU time launched inside it, by its thread or an autograd thread; for a step, by any thread"},
    TPA_STEP_COLUMN("time_us", TPA_TIME),
};

static const tpa_schema annotations = {
    "annotations", "Annotations",  "Host-side user annotations", TPA_COLUMNS(annotation_columns),
    TPA_DIFFED,    .brief_rows = 3};

static const tpa_column call_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The runtime or driver call"},
    TPA_COUNT_COLUMN("Calls"),
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Host time, blocked or not"},
    {"mean_cpu_us", TPA_TIME, TPA_RATIO, TPA_BRIEF, "Host time per call", "cpu_time_us", "count"},
    {"max_cpu_us", TPA_TIME, TPA_MAX, 0, "The longest call"},
};

static const tpa_schema runtime_calls = {"runtime_calls",           "Runtime calls", "Host time by API call",
                                         TPA_COLUMNS(call_columns), TPA_DIFFED,      .brief_rows = 3};

typedef struct {
    uint32_t name;
    int64_t count, time, self, longest, gpu_time;
    int64_t main_count, main_time, main_self, main_gpu_time; /* in the main steps */
    int64_t reach;                                           /* the latest end so far on the thread... */
    uint32_t track;                                          /* ...with this number, plus one */
} name_sums;

typedef struct {
    tpa_sparse positions; /* by name, plus one */
    TPA_VEC(name_sums) list;
} sums_by_name;

static sums_by_name new_sums(const tpa_job *job)
{
    sums_by_name all = {tpa_sparse_new(job->arena, tpa_pool_count(job->linked->trace->strings))};
    TPA_RESERVE(job->arena, all.list, 1);
    return all;
}

/* Valid until the next call. */
static name_sums *sums_of(sums_by_name *all, uint32_t name)
{
    uint64_t *position = tpa_sparse_at(&all->positions, name);
    if (!*position) {
        TPA_PUSH(all->positions.arena, all->list, (name_sums){name});
        *position = all->list.count;
    }
    return &all->list.items[*position - 1];
}

/* Commits a row per name that occurred, and returns their totals. */
static name_sums add_rows(tpa_job *job, const tpa_schema *schema, const sums_by_name *all)
{
    name_sums total = {0};
    TPA_EACH (sums, all->list) {
        if (!sums->count)
            continue;
        tpa_row row = tpa_job_row(job, schema);
        tpa_put_text(row, "name", tpa_text_of(job->linked, sums->name));
        tpa_put(row, "count", sums->count);
        tpa_put(row, "cpu_time_us", sums->time);
        if (schema == &runtime_calls)
            tpa_put(row, "max_cpu_us", sums->longest);
        else if (schema != &annotations)
            tpa_put(row, "self_cpu_time_us", sums->self);
        else if (job->linked->work.count)
            tpa_put(row, "time_us", sums->gpu_time);
        if (schema == &annotations && job->linked->work.count)
            tpa_put_per_step(row, job->linked, "step_time_us", (double)sums->main_gpu_time);
        if (sums->main_count) {
            tpa_put_per_step(row, job->linked, "step_count", (double)sums->main_count);
            tpa_put_per_step(row, job->linked, "step_cpu_time_us", (double)sums->main_time);
            tpa_put_per_step(row, job->linked, "step_self_cpu_time_us", (double)sums->main_self);
        }
        tpa_row_commit(row);
        total.count += sums->count;
        total.self += sums->self;
    }
    return total;
}

typedef struct {
    int64_t end;
    uint32_t sums; /* its name's position plus one, or 0 when it is not selected */
    bool is_main;
} open_span;

typedef TPA_VEC(open_span) open_spans;

/* Gives the time from `now` to `next` to the open spans, innermost first, and closes those that end by then.
 */
static void advance(sums_by_name *all, open_spans *open, int64_t now, int64_t next)
{
    for (; open->count; open->count--) {
        open_span top = TPA_LAST(*open);
        int64_t until = tpa_max(now, tpa_min(top.end, next));
        if (top.sums)
            all->list.items[top.sums - 1].self += until - now;
        if (top.is_main)
            all->list.items[top.sums - 1].main_self += until - now;
        now = until;
        if (top.end > next)
            return;
    }
}

/* A frame that outlasts the step, as the loop's own does, is not the step's. */
static bool is_in_main_step(const tpa_linked *linked, uint32_t track, const tpa_span *span)
{
    const tpa_window *step = tpa_window_at(&linked->step_windows, linked->tracks[track].process, span->start);
    return step && span->end <= step->end && linked->selected.steps.main_count &&
           linked->selected.steps.is_main[step->item];
}

/* Each moment goes to the span that began last, so spans that overlap without nesting still count once. */
static name_sums add_nested(tpa_job *job, const tpa_schema *schema, tpa_lane lane)
{
    const tpa_linked *linked = job->linked;
    sums_by_name all = new_sums(job);
    open_spans open = {0};
    size_t size = tpa_lane_size(lane);
    bool takes_all = tpa_takes_all_host_events(linked);
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        const char *spans = linked->trace->tracks.items[track].lanes[lane].items;
        int64_t now = INT64_MIN;
        for (size_t i = 0; i < linked->trace->tracks.items[track].lanes[lane].count; i++) {
            const tpa_span *span = (const tpa_span *)(spans + i * size);
            if (lane == TPA_LANE_OPS && tpa_is_fake_op(linked, track, span))
                continue;
            advance(&all, &open, now, span->start);
            now = span->start;
            open_span opened = {span->end, 0};
            if (takes_all || tpa_is_selected(linked, track, span->start)) {
                name_sums *own = sums_of(&all, span->name);
                own->count++;
                own->time += tpa_duration(span);
                opened.sums = (uint32_t)(own - all.list.items) + 1;
                opened.is_main = !linked->work.count && is_in_main_step(linked, track, span);
                own->main_count += opened.is_main;
                own->main_time += opened.is_main ? tpa_duration(span) : 0;
            }
            TPA_PUSH(job->arena, open, opened);
        }
        advance(&all, &open, now, INT64_MAX);
    }
    return add_rows(job, schema, &all);
}

static void add_calls(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    sums_by_name all = new_sums(job);
    bool takes_all = tpa_takes_all_host_events(linked);
    size_t next = 0; /* of the linked calls, whose own verdict holds */
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        TPA_EACH (call, linked->trace->tracks.items[track].calls) {
            if (!takes_all) {
                bool is_linked = next < linked->calls.count && linked->calls.items[next].call == call;
                if (is_linked ? !linked->selected.calls[next++]
                              : !tpa_is_selected(linked, track, call->span.start))
                    continue;
            }
            name_sums *own = sums_of(&all, call->span.name);
            own->count++;
            own->time += tpa_duration(&call->span);
            own->longest = tpa_max(own->longest, tpa_duration(&call->span));
        }
    }
    add_rows(job, &runtime_calls, &all);
}

/* The selected GPU time that some threads launched, by the launch's start. */
typedef struct {
    int64_t start;
    int64_t time; /* once summed: that of this launch and all before it */
} launch;

typedef TPA_VEC(launch) launch_history;

typedef struct {
    launch_history thread;
    launch_history process,
        autograd; /* on a process's first track: of all its threads, and its autograd threads */
} launch_histories;

static void sum_up(launch_history *history)
{
    TPA_SORT(*history, tpa_by_leading_integer, NULL);
    for (size_t i = 1; i < history->count; i++)
        history->items[i].time += history->items[i - 1].time;
}

static int64_t launched_before(const launch_history *history, int64_t time)
{
    size_t count = TPA_FIRST_ABOVE(*history, time - 1);
    return count ? history->items[count - 1].time : 0;
}

static int64_t launched_during(const launch_history *history, int64_t start, int64_t end)
{
    return launched_before(history, end) - launched_before(history, start);
}

/* Launches that no annotation's or step's start or end separates share an entry, which keeps the histories
 * short. */
static void note_launch(tpa_arena *arena, launch_history *history, int64_t boundary, int64_t time)
{
    if (history->count && TPA_LAST(*history).start == boundary)
        TPA_LAST(*history).time += time;
    else
        TPA_PUSH(arena, *history, (launch){boundary, time});
}

/* By track. */
static launch_histories *gather_launches(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    launch_histories *all = TPA_NEW(job->arena, launch_histories, linked->trace->tracks.count);
    tpa_integers boundaries = {0};
    TPA_EACH (track, linked->trace->tracks) {
        TPA_EACH (span, track->annotations) {
            TPA_PUSH(job->arena, boundaries, span->start);
            TPA_PUSH(job->arena, boundaries, span->end);
        }
    }
    TPA_EACH (step, linked->step_windows) {
        TPA_PUSH(job->arena, boundaries, step->start);
        TPA_PUSH(job->arena, boundaries, step->end);
    }
    TPA_SORT(boundaries, tpa_by_leading_integer, NULL);
    TPA_EACH (work, linked->work) {
        if (!work->launch || !tpa_is_work_selected(linked, work))
            continue;
        size_t passed = TPA_FIRST_ABOVE(boundaries, work->launch->call->span.start);
        if (!passed || !boundaries.items)
            continue;
        const tpa_linked_track *thread = &linked->tracks[work->launch->track];
        int64_t boundary = boundaries.items[passed - 1], time = tpa_work_time(work);
        note_launch(job->arena, &all[work->launch->track].thread, boundary, time);
        note_launch(job->arena, &all[thread->process].process, boundary, time);
        if (thread->is_autograd)
            note_launch(job->arena, &all[thread->process].autograd, boundary, time);
    }
    for (size_t track = 0; track < linked->trace->tracks.count; track++) {
        sum_up(&all[track].thread);
        sum_up(&all[track].process);
        sum_up(&all[track].autograd);
    }
    return all;
}

/* The GPU time launched in that part of the annotation, by the threads that work for it. */
static int64_t launched_in(const tpa_linked *linked, const launch_histories *all, uint32_t track,
                           const tpa_span *annotation, tpa_period part)
{
    const tpa_linked_track *thread = &linked->tracks[track];
    const tpa_window *step = tpa_window_at(&linked->step_windows, thread->process, annotation->start);
    if (step && linked->steps.items[step->item].span.name == annotation->name)
        return launched_during(&all[thread->process].process, part.start, part.end);
    int64_t time = launched_during(&all[track].thread, part.start, part.end);
    if (thread->launches && !thread->is_autograd)
        time += launched_during(&all[thread->process].autograd, part.start, part.end);
    return time;
}

static int64_t launched_in_main(const tpa_linked *linked, const launch_histories *all, uint32_t track,
                                const tpa_span *annotation, int64_t start)
{
    uint32_t process = linked->tracks[track].process;
    const tpa_window *last = tpa_window_before(&linked->step_windows, process, annotation->end - 1);
    int64_t time = 0;
    for (size_t i = last ? (size_t)(last - linked->step_windows.items) + 1 : 0; i-- > 0;) {
        const tpa_window *step = &linked->step_windows.items[i];
        tpa_period part = {tpa_max(start, step->start), tpa_min(annotation->end, step->end)};
        if (step->owner != process || step->end <= start)
            break;
        if (linked->selected.steps.is_main[step->item] && part.start < part.end)
            time += launched_in(linked, all, track, annotation, part);
    }
    return time;
}

static void add_annotations(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    sums_by_name all = new_sums(job);
    const launch_histories *launches = gather_launches(job);
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        TPA_EACH (span, linked->trace->tracks.items[track].annotations) {
            if (!tpa_is_selected(linked, track, span->start))
                continue;
            name_sums *own = sums_of(&all, span->name);
            if (own->track != track + 1) {
                own->track = track + 1;
                own->reach = span->start;
            }
            int64_t start = tpa_min(tpa_max(span->start, own->reach), span->end);
            own->count++;
            own->time += span->end - start;
            own->gpu_time += launched_in(linked, launches, track, span, (tpa_period){start, span->end});
            own->main_gpu_time += launched_in_main(linked, launches, track, span, start);
            own->reach = tpa_max(own->reach, span->end);
        }
    }
    add_rows(job, &annotations, &all);
}

static void run(tpa_job *job)
{
    name_sums ops = add_nested(job, &cpu_ops, TPA_LANE_OPS);
    tpa_put(tpa_summary(job->report), "cpu_op_count", ops.count);
    tpa_put(tpa_summary(job->report), "cpu_op_time_us", ops.self);
    if (!job->linked->work.count || tpa_job_wants(job, &python_functions))
        add_nested(job, &python_functions, TPA_LANE_FRAMES);
    add_annotations(job);
    add_calls(job);
}

const tpa_analysis tpa_host_analysis = {run, {&cpu_ops, &python_functions, &annotations, &runtime_calls}};
