/* How each device spent its time, and its ceilings. */
#include "tpa/analysis/columns.h"
#include "tpa/analysis/coverage.h"

static const tpa_column device_columns[] = {
    TPA_RANK_COLUMN,
    {"device", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The device's number in the trace"},
    {"name", TPA_TEXT, TPA_SAME, 0, "Its name in the trace"},
    {"model", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its row of the datasheet"},
    {"model_is_inferred", TPA_FLAG, TPA_SAME, 0, "The row was found by fingerprint, not by name"},
    TPA_TIME_COLUMN,
    {"busy_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Time with any event running"},
    {"idle_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The rest of the window"},
    {"window_us", TPA_TIME, TPA_SUM, 0, "Its last end minus its first start"},
    {"busy_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_BAR, "Busy time as a share of the window", "busy_us",
     "window_us"},
    {"compute_us", TPA_TIME, TPA_SUM, 0, "Time with a kernel running that is not communication"},
    {"comm_us", TPA_TIME, TPA_SUM, 0, "Time with a communication kernel running"},
    {"exposed_comm_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Communication with no compute kernel beside it"},
    {"copy_us", TPA_TIME, TPA_SUM, 0, "Time with a copy or memset running"},
    {"exposed_copy_us", TPA_TIME, TPA_SUM, 0, "Copies and memsets with no kernel beside them"},
    {"peak_gb_per_s", TPA_REAL, TPA_SAME, 0, "The datasheet's memory bandwidth"},
};

static const tpa_schema devices = {"devices", "Devices", "Busy and idle time of each GPU",
                                   TPA_COLUMNS(device_columns), TPA_ADDS_UP | TPA_PER_RANK | TPA_ASCENDING};

static void add_device(tpa_job *job, uint32_t index, int64_t *busy_sum, int64_t *window_sum)
{
    const tpa_linked *linked = job->linked;
    tpa_union busy = TPA_EMPTY_UNION, kernels = busy, compute = busy, communication = busy, copies = busy;
    int64_t time = 0;
    tpa_work_list list = linked->selected.device_work[index];
    TPA_EACH (work, list) {
        const tpa_span *span = &(*work)->event->span;
        const tpa_kernel *kernel = tpa_kernel_of(linked, *work);
        time += tpa_duration(span);
        tpa_union_add(&busy, span);
        tpa_union_add(kernel->kind == TPA_KERNEL ? &kernels : &copies, span);
        if (kernel->kind == TPA_KERNEL)
            tpa_union_add(kernel->family == TPA_FAMILY_COMMUNICATION ? &communication : &compute, span);
    }
    if (!list.count)
        return;
    const tpa_linked_device *device = &linked->devices.items[index];
    tpa_row row = tpa_job_row(job, &devices);
    tpa_put(row, "device", device->id);
    tpa_put_text(row, "name", device->name);
    if (device->gpu) {
        tpa_put_text(row, "model", device->gpu->id);
        tpa_put(row, "model_is_inferred", device->inferred);
        tpa_put_real(row, "peak_gb_per_s", device->gpu->gb_per_s);
    }
    tpa_put(row, "time_us", time);
    tpa_put(row, "busy_us", busy.length);
    tpa_put(row, "idle_us", busy.reach - busy.first - busy.length);
    tpa_put(row, "window_us", busy.reach - busy.first);
    tpa_put(row, "compute_us", compute.length);
    tpa_put(row, "comm_us", communication.length);
    tpa_put(row, "exposed_comm_us", kernels.length - compute.length);
    tpa_put(row, "copy_us", copies.length);
    tpa_put(row, "exposed_copy_us", busy.length - kernels.length);
    tpa_row_commit(row);
    *busy_sum += busy.length;
    *window_sum += busy.reach - busy.first;
}

static void run(tpa_job *job)
{
    int64_t busy = 0, window = 0;
    for (uint32_t device = 0; device < job->linked->devices.count; device++)
        add_device(job, device, &busy, &window);
    tpa_put(tpa_summary(job->report), "busy_us", busy);
    tpa_put(tpa_summary(job->report), "window_us", window);
}

const tpa_analysis tpa_devices_analysis = {run, {&devices}};
