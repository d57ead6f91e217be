/* What CUPTI recorded of each kernel: its launch shape and occupancy, and range counters. */
#include "tpa/analysis/columns.h"
#include "tpa/base/json_tree.h"
#include "tpa/base/sort.h"

#include <inttypes.h>
#include <math.h>

static const tpa_column occupancy_columns[] = {
    TPA_KERNEL_COLUMNS,
    TPA_COUNT_COLUMN("Runs with a recorded occupancy"),
    TPA_TIME_COLUMN,
    {"occupancy_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_BAR,
     "The profiler's estimate of achieved occupancy, weighted by time", "occupied_us", "estimated_us"},
    {"estimated_us", TPA_TIME, TPA_SUM, 0, "Time in the runs for which the profiler could estimate it"},
    {"occupied_us", TPA_TIME, TPA_SUM, 0, "Each run's time multiplied by its occupancy, summed"},
    {"underfilled_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time in runs with fewer blocks than the GPU has SMs"},
    {"grid", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "The grid with most time"},
    {"block", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "Its block"},
    {"registers", TPA_INTEGER, TPA_MAX, 0, "Registers per thread"},
    {"shared_memory_bytes", TPA_BYTES, TPA_MAX, 0, "Shared memory per block"},
};

static const tpa_schema occupancy = {"occupancy", "Occupancy",
                                     "Launch shape and occupancy by kernel; ROCm records none",
                                     TPA_COLUMNS(occupancy_columns)};

static const tpa_column counter_columns[] = {
    TPA_KERNEL_COLUMNS,
    {"op", TPA_TEXT, TPA_KEY, TPA_BRIEF,
     "The op of the launch in the same position; empty when their numbers differ"},
    {"counter", TPA_TEXT, TPA_KEY, TPA_BRIEF,
     "The counter; flop weighs the add, multiply and fused multiply-add counters"},
    TPA_COUNT_COLUMN("Ranges or samples"),
    {"total", TPA_REAL, TPA_SUM, TPA_BRIEF, "The sum of its values"},
    {"mean", TPA_REAL, TPA_RATIO, TPA_BRIEF, "Per range or sample", "total", "count"},
};

static const tpa_schema counters = {"counters",
                                    "Counters",
                                    "Hardware counters: CUPTI's ranges by kernel, and samples by GPU",
                                    TPA_COLUMNS(counter_columns),
                                    TPA_WITHOUT_GPU,
                                    "total",
                                    6};

/* Bytes. Kineto overlooks that a kernel can opt in to more, and gives such kernels an occupancy of 0. */
enum { DEFAULT_SHARED_MEMORY = 48 << 10 };

static void add_occupancy(tpa_job *job)
{
    const tpa_trace *trace = job->linked->trace;
    TPA_EACH (site, job->linked->selected.sites) {
        tpa_span event = {.args = site->key.event_args};
        double percent = tpa_arg_number(trace, &event, TPA_ARG_OCCUPANCY);
        if (!(percent >= 0 && percent <= 100))
            continue;
        tpa_row row = tpa_job_row(job, &occupancy);
        tpa_put_kernel(row, job->linked, site->key.kernel);
        tpa_put(row, "count", site->count);
        tpa_put(row, "time_us", site->time);
        if (percent > 0 || !(tpa_arg_number(trace, &event, TPA_ARG_SHARED_MEMORY) > DEFAULT_SHARED_MEMORY)) {
            tpa_put(row, "estimated_us", site->time);
            tpa_put_real(row, "occupied_us", (double)site->time * percent / 100);
        }
        tpa_put(row, "underfilled_us",
                tpa_arg_number(trace, &event, TPA_ARG_BLOCKS_PER_SM) < 1 ? site->time : 0);
        tpa_put_text(row, "grid", tpa_arg_text(trace, &event, TPA_ARG_GRID));
        tpa_put_text(row, "block", tpa_arg_text(trace, &event, TPA_ARG_BLOCK));
        tpa_put_real(row, "registers", tpa_arg_number(trace, &event, TPA_ARG_REGISTERS));
        tpa_put_real(row, "shared_memory_bytes", tpa_arg_number(trace, &event, TPA_ARG_SHARED_MEMORY));
        tpa_row_commit(row);
    }
}

static void add_counter(tpa_job *job, const tpa_span *range, const char *op, const char *counter,
                        double value)
{
    const char *name = tpa_text_of(job->linked, range->name);
    tpa_row row = tpa_job_row(job, &counters);
    tpa_put_text(row, "name", name);
    if (!tpa_known_by_key(tpa_row_find(row), "short_name"))
        tpa_put_text(row, "short_name", tpa_short_name(job->arena, name));
    tpa_put_text(row, "op", op);
    tpa_put_text(row, "counter", counter);
    tpa_put(row, "count", 1);
    tpa_put_real(row, "total", value);
    tpa_row_commit(row);
}

static void add_range(tpa_job *job, const tpa_span *range, const char *op)
{
    const char *text = tpa_arg_text(job->linked->trace, range, TPA_ARG_COUNTERS);
    cJSON *args = tpa_parse_json(text, strlen(text), NULL);
    double flop = NAN;
    for (const cJSON *arg = cJSON_IsObject(args) ? args->child : NULL; arg; arg = arg->next) {
        if (!cJSON_IsNumber(arg) || !strstr(arg->string, "__"))
            continue;
        add_counter(job, range, op, arg->string, arg->valuedouble);
        if (tpa_starts_with(arg->string, "smsp__sass_thread_inst_executed_op_") &&
            TPA_CONTAINS(arg->string, "add_pred_on.sum", "mul_pred_on.sum", "fma_pred_on.sum"))
            flop = fmax(flop, 0) + arg->valuedouble * (strstr(arg->string, "fma_") ? 2 : 1);
    }
    if (!isnan(flop))
        add_counter(job, range, op, "flop", flop);
    cJSON_Delete(args);
}

static int by_call_start(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER((*(const tpa_linked_call *const *)a)->call->span.start,
                     (*(const tpa_linked_call *const *)b)->call->span.start);
}

/* Ranges carry no correlation: the nth belongs to the nth kernel launch. */
static void add_counters(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    tpa_spans ranges = {0};
    TPA_VEC(const tpa_linked_call *) calls = {0};
    TPA_EACH (track, linked->trace->tracks)
        TPA_EACH (range, track->counters)
            TPA_PUSH(job->arena, ranges, *range);
    if (!ranges.count)
        return;
    TPA_EACH (call, linked->calls)
        if (call->kind == TPA_CALL_KERNEL)
            TPA_PUSH(job->arena, calls, call);
    TPA_SORT(ranges, tpa_by_leading_integer, NULL);
    TPA_SORT(calls, by_call_start, NULL);
    for (size_t i = 0; i < ranges.count; i++) {
        const tpa_linked_call *call = calls.count == ranges.count ? calls.items[i] : NULL;
        if (call ? tpa_is_call_selected(linked, call) : !linked->selected.windows.count)
            add_range(job, &ranges.items[i],
                      call ? tpa_text_of(linked, linked->ops.items[tpa_place_of_call(linked, call).op].name)
                           : NULL);
    }
}

/* Sampled counters belong to a device and a moment, not to a kernel. Under a filter, only those count that
 * were taken while the selected work ran. */
static void add_samples(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    int64_t first = INT64_MIN, last = INT64_MAX;
    if (linked->selected.windows.count) {
        first = INT64_MAX;
        last = INT64_MIN;
        TPA_EACH (work, linked->work) {
            if (tpa_is_work_selected(linked, work)) {
                first = tpa_min(first, work->event->span.start);
                last = tpa_max(last, work->event->span.end);
            }
        }
    }
    TPA_EACH (track, linked->trace->tracks) {
        if (!track->samples.count)
            continue;
        const char *device = tpa_format(job->arena, "(GPU %" PRId64 ")", track->device);
        TPA_EACH (sample, track->samples) {
            if (sample->time < first || sample->time > last)
                continue;
            tpa_row row = tpa_job_row(job, &counters);
            tpa_put_text(row, "name", device);
            tpa_put_text(row, "short_name", device);
            tpa_put_text(row, "counter", tpa_text_of(linked, sample->name));
            tpa_put(row, "count", 1);
            tpa_put_real(row, "total", sample->value);
            tpa_row_commit(row);
        }
    }
}

static void run(tpa_job *job)
{
    add_occupancy(job);
    add_counters(job);
    add_samples(job);
}

const tpa_analysis tpa_occupancy_analysis = {run, {&occupancy, &counters}};
