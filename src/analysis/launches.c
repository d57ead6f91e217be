/* What launching costs, how far the host runs ahead, and kernels too short to be worth a launch. */

#include "tpa/analysis/columns.h"
#include "tpa/analysis/coverage.h"
#include "tpa/schedule/schedule.h"

enum {
    /* Nanoseconds: HTA's limits for a slow launch call, and for a long delay after one. */
    SLOW_CALL = 50000,
    LONG_DELAY = 100000,
    /* A few of the queue's entries are event records, which have no GPU event. */
    NEARLY_FULL_QUEUE = TPA_QUEUE_ENTRIES - 24,
};

static const tpa_column launch_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The call"},
    TPA_COUNT_COLUMN("Calls that launched GPU work"),
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Their duration"},
    {"mean_cpu_us", TPA_TIME, TPA_RATIO, TPA_BRIEF, "Per call", "cpu_time_us", "count"},
    {"time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The GPU time that they launched"},
    {"delay_us", TPA_TIME, TPA_SUM, 0, "From each call's end to its work's start, if that is later, summed"},
    {"mean_delay_us", TPA_TIME, TPA_RATIO, TPA_BRIEF, "Per call", "delay_us", "count"},
    {"max_delay_us", TPA_TIME, TPA_MAX, 0, "The longest delay"},
    {"costly_count", TPA_INTEGER, TPA_SUM, TPA_BRIEF,
     "Calls of up to 50 us that took longer than their work"},
    {"slow_count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Calls over 50 us"},
    {"delayed_count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Delays over 100 us"},
};

static const tpa_schema launches = {"launches", "Launches", "Launch cost and delay by call",
                                    TPA_COLUMNS(launch_columns), TPA_DIFFED};

static const tpa_column queue_columns[] = {
    TPA_RANK_COLUMN,
    {"device", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The device"},
    {"stream", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The stream"},
    {"max_depth", TPA_INTEGER, TPA_MAX, TPA_BRIEF,
     "The most launches that waited at once; a graph counts as one"},
    {"mean_depth", TPA_REAL, TPA_SAME, TPA_BRIEF,
     "The mean over time, from the first launch to the last start"},
    {"empty_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time with none waiting"},
    {"full_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "Time with 1,000 or more waiting, about where CUDA blocks the host"},
};

static const tpa_schema queues = {"queues", "Queue depth", "How far the host ran ahead of each stream",
                                  TPA_COLUMNS(queue_columns), TPA_PER_RANK | TPA_ASCENDING};

static const tpa_column short_columns[] = {
    TPA_KERNEL_COLUMNS,
    {"op", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The innermost op"},
    TPA_COUNT_COLUMN("Runs under 10 us"),
    TPA_TIME_COLUMN,
    TPA_MEAN_COLUMN(TPA_BRIEF),
    {"source", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "Where most of that time comes from"},
};

static const tpa_schema short_kernels = {
    "short_kernels", "Short kernels", "Kernels that ran for under 10 us", TPA_COLUMNS(short_columns), 0,
    "count"};

/* What one call launched of the selected work. */
typedef struct {
    const tpa_span *call;
    int64_t time, first_start;
} launched;

typedef struct {
    uint32_t name;
    int64_t count, cpu_time, time, delay, longest_delay, costly, slow, delayed;
} launch_sums;

typedef struct {
    tpa_sparse positions; /* by name, plus one */
    TPA_VEC(launch_sums) list;
} sums_by_name;

static void count_launch(sums_by_name *all, const launched *work)
{
    uint64_t *position = tpa_sparse_at(&all->positions, work->call->name);
    if (!*position || !all->list.items) {
        TPA_PUSH(all->positions.arena, all->list, (launch_sums){work->call->name});
        *position = all->list.count;
    }
    launch_sums *sums = &all->list.items[*position - 1];
    int64_t delay = tpa_max(0, work->first_start - work->call->end), duration = tpa_duration(work->call);
    sums->count++;
    sums->cpu_time += duration;
    sums->time += work->time;
    sums->delay += tpa_min(delay, INT64_MAX - sums->delay);
    sums->longest_delay = tpa_max(sums->longest_delay, delay);
    sums->costly += work->time < duration && duration <= SLOW_CALL;
    sums->slow += duration > SLOW_CALL;
    sums->delayed += delay > LONG_DELAY;
}

/* Only the few calls that launch several events, such as graphs, need their work gathered first. */
static sums_by_name sum_launches(tpa_arena *arena, const tpa_linked *linked)
{
    sums_by_name all = {tpa_sparse_new(arena, tpa_pool_count(linked->trace->strings))};
    TPA_VEC(launched) gathered = {0};
    tpa_map by_call = {.arena = arena};
    TPA_EACH (work, linked->work) {
        if (!work->launch || !tpa_is_work_selected(linked, work))
            continue;
        launched own = {&work->launch->call->span, tpa_work_time(work), work->event->span.start};
        if (!work->launch->has_several) {
            count_launch(&all, &own);
            continue;
        }
        uint64_t call = (uint64_t)(work->launch - linked->calls.items);
        uint32_t number = tpa_map_get(&by_call, call);
        if (number && gathered.items) {
            launched *earlier = &gathered.items[number - 1];
            earlier->time += own.time;
            earlier->first_start = tpa_min(earlier->first_start, own.first_start);
        } else {
            TPA_PUSH(arena, gathered, own);
            tpa_map_put(&by_call, call, (uint32_t)gathered.count);
        }
    }
    TPA_EACH (each, gathered)
        count_launch(&all, each);
    return all;
}

static void add_launches(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    sums_by_name all = sum_launches(job->arena, linked);
    TPA_EACH (sums, all.list) {
        tpa_row row = tpa_job_row(job, &launches);
        tpa_put_text(row, "name", tpa_text_of(linked, sums->name));
        tpa_put(row, "count", sums->count);
        tpa_put(row, "cpu_time_us", sums->cpu_time);
        tpa_put(row, "time_us", sums->time);
        tpa_put(row, "delay_us", sums->delay);
        tpa_put(row, "max_delay_us", sums->longest_delay);
        tpa_put(row, "costly_count", sums->costly);
        tpa_put(row, "slow_count", sums->slow);
        tpa_put(row, "delayed_count", sums->delayed);
        tpa_row_commit(row);
    }
}

typedef struct {
    tpa_queue_sample last;
    int64_t first_time, deepest, empty, full;
    double area;
} queue_sums;

static void add_queue_sample(void *context, tpa_queue_sample sample)
{
    queue_sums *sums = context;
    if (!sums->deepest)
        sums->first_time = sums->last.time = sample.time;
    int64_t length = sample.time - sums->last.time;
    sums->area += (double)length * (double)sums->last.depth;
    if (!sums->last.depth)
        sums->empty += length;
    if (sums->last.depth >= NEARLY_FULL_QUEUE)
        sums->full += length;
    sums->deepest = tpa_max(sums->deepest, sample.depth);
    sums->last = sample;
}

static void add_queue(tpa_job *job, uint32_t track)
{
    queue_sums sums = {0};
    tpa_walk_queue(job->linked, track, add_queue_sample, &sums);
    if (!sums.deepest)
        return;
    tpa_row row = tpa_job_row(job, &queues);
    tpa_put(row, "device", job->linked->trace->tracks.items[track].device);
    tpa_put(row, "stream", job->linked->trace->tracks.items[track].stream);
    tpa_put(row, "max_depth", sums.deepest);
    tpa_put_real(row, "mean_depth", sums.area / (double)(sums.last.time - sums.first_time));
    tpa_put(row, "empty_us", sums.empty);
    tpa_put(row, "full_us", sums.full);
    tpa_row_commit(row);
}

static void add_short_kernels(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    typedef struct {
        int64_t count, sum;
    } short_runs;
    short_runs *by_site = TPA_NEW(job->arena, short_runs, linked->selected.sites.count);
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work) || work->kind != TPA_KERNEL ||
            tpa_work_time(work) >= TPA_SHORT_KERNEL)
            continue;
        short_runs *own = &by_site[tpa_site_of(linked, work) - linked->selected.sites.items];
        own->count++;
        own->sum += tpa_work_time(work);
    }
    for (size_t i = 0; i < linked->selected.sites.count; i++) {
        const tpa_site_key *site = &linked->selected.sites.items[i].key;
        if (!by_site[i].count)
            continue;
        tpa_row row = tpa_job_row(job, &short_kernels);
        tpa_put_kernel(row, linked, site->kernel);
        tpa_put_text(row, "op", tpa_text_of(linked, site->op_name));
        tpa_put(row, "count", by_site[i].count);
        tpa_put(row, "time_us", by_site[i].sum);
        tpa_put_text(row, "source", tpa_source_text(job->arena, linked, site->source));
        tpa_row_commit(row);
    }
}

static void run(tpa_job *job)
{
    add_launches(job);
    for (uint32_t track = 0; track < job->linked->trace->tracks.count; track++)
        add_queue(job, track);
    add_short_kernels(job);
}

const tpa_analysis tpa_launches_analysis = {run, {&launches, &queues, &short_kernels}};
