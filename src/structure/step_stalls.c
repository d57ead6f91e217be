/* What kept the GPU waiting in a step's period, as far as that tells a cold step from a warm one. */
#include "step_stages.h"

/* Nanoseconds. Loading a kernel takes about this long, and launching a loaded one far less. */
enum { SHORTEST_FIRST_USE = 300000 };

static size_t first_starting(const tpa_work_list *list, int64_t time)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->items[middle]->event->span.start < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_gap(const tpa_linked *linked, tpa_stalls *stalls, tpa_period gap, const tpa_work *next)
{
    int64_t length = gap.end - gap.start;
    if (length <= 0)
        return;
    int64_t start_up = tpa_windows_overlap(&linked->start_up, 0, gap.start, gap.end);
    const tpa_kernel *kernel = next ? tpa_kernel_of(linked, next) : NULL;
    bool is_new = kernel && kernel->kind == TPA_KERNEL && kernel->first_run == next;
    stalls->in_long_gaps += length >= TPA_SHORTEST_STALL ? length : 0;
    stalls->start_up += start_up;
    /* Where no frame shows a compiler, only the loading of its result is recorded. */
    stalls->first_use += (is_new || start_up) && length >= SHORTEST_FIRST_USE ? length : start_up;
}

/* An autotuner's trials are start-up too, so they do not end a gap. False when the device ran nothing. */
static bool find_stalls(const tpa_linked *linked, const tpa_work_list *list, tpa_period period,
                        tpa_stalls *stalls)
{
    int64_t reach = period.start;
    size_t first = first_starting(list, period.start), end = first_starting(list, period.end);
    for (size_t i = first; i < end; i++) {
        const tpa_work *work = list->items[i];
        if (tpa_is_start_up_work(linked, work))
            continue;
        add_gap(linked, stalls, (tpa_period){reach, work->event->span.start}, work);
        reach = tpa_max(reach, work->event->span.end);
    }
    add_gap(linked, stalls, (tpa_period){reach, period.end}, NULL);
    return first < end;
}

tpa_stalls tpa_stalls_in(const tpa_linked *linked, tpa_period period)
{
    tpa_stalls least = {0};
    if (!linked->work.count)
        add_gap(linked, &least, period, NULL);
    bool has_any = false;
    TPA_EACH (device, linked->devices) {
        tpa_stalls own = {0};
        if (!find_stalls(linked, &device->work, period, &own))
            continue;
        if (!has_any || own.in_long_gaps < least.in_long_gaps)
            least = own;
        has_any = true;
    }
    return least;
}
