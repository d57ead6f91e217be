/* Splitting each period by what its GPU did. Where events overlap, the time goes to the compute kernel that
 * started first, else to communication, else to a copy. */
#include "tpa/analysis/budget.h"

#include "tpa/base/sort.h"
#include "tpa/schedule/idle.h"

#include "part_floors.h"

#include <assert.h>
#include <math.h>

/* A GPU with under this share of the busiest one's time takes no part in the steps, and would only dilute
 * them. */
static const double least_device_share = 0.05;

typedef struct {
    const tpa_linked *linked;
    tpa_budget *budgets;
    const tpa_period *proper; /* by step, like the next */
    double *ideal;            /* of the kernels whose time is in TPA_BUDGET_ABOVE_IDEAL so far */
    const tpa_idle_index *idle;
    int64_t *longest_events; /* by device */
    tpa_indices steps;       /* the timed steps of one process, whose periods follow one another */
} splitter;

/* The union of some of a device's events, which arrive in start order. */
typedef struct {
    int64_t reach;
    size_t next_step; /* in `steps`: the earlier ones end before the reach */
} cover;

/* The part of a stretch that lies in one period. */
typedef struct {
    int64_t start, end;
    uint32_t step;
} piece;

/* Moves the cover on towards `end`, from `start` if it has not got there. False when no period is left in
 * that. */
static inline bool advance(const splitter *s, cover *c, int64_t start, int64_t end, piece *found)
{
    c->reach = tpa_max(c->reach, start);
    while (c->reach < end && c->next_step < s->steps.count) {
        uint32_t step = s->steps.items[c->next_step];
        tpa_period period = s->linked->steps.items[step].period;
        if (period.start >= end)
            break;
        *found = (piece){tpa_max(c->reach, period.start), tpa_min(end, period.end), step};
        c->next_step += period.end <= end;
        c->reach = tpa_max(c->reach, found->end);
        if (found->start < found->end)
            return true;
    }
    c->reach = tpa_max(c->reach, end);
    return false;
}

/* NAN when unknown. A helper, such as a split-K reduction, shares its op's estimate and has no part of it. */
static double ideal_time(const tpa_linked *linked, const tpa_work *work)
{
    if (!tpa_claim_of(linked, work).owner)
        return NAN;
    if (tpa_is_avoidable(linked, work->part))
        return 0;
    double flop = tpa_work_flop(linked, work), bytes = tpa_work_bytes(linked, work);
    if (isnan(flop) && isnan(bytes))
        flop = bytes = 0;
    return tpa_floor_of_work(linked, work, flop, bytes).ideal;
}

static void add_compute(splitter *s, cover *compute, const tpa_work *work)
{
    const tpa_span *event = &work->event->span;
    double ideal = ideal_time(s->linked, work);
    tpa_budget_part part = isnan(ideal) ? TPA_BUDGET_UNMODELLED : TPA_BUDGET_ABOVE_IDEAL;
    if (work->launch && work->launch->recomputed)
        part = TPA_BUDGET_RECOMPUTATION;
    double uncovered = (double)(event->end - tpa_max(event->start, compute->reach));
    for (piece p; advance(s, compute, event->start, event->end, &p);) {
        s->budgets[p.step].parts[part] += p.end - p.start;
        if (part == TPA_BUDGET_ABOVE_IDEAL)
            s->ideal[p.step] += ideal * (double)(p.end - p.start) / uncovered;
    }
}

static void add_cover(splitter *s, cover *c, const tpa_span *event, tpa_budget_part part)
{
    for (piece p; advance(s, c, event->start, event->end, &p);)
        s->budgets[p.step].parts[part] += p.end - p.start;
}

static void add_idle(splitter *s, piece gap, const tpa_work *next, tpa_budget_part of_host)
{
    if (gap.start >= gap.end)
        return;
    int64_t times[TPA_IDLE_CAUSE_COUNT] = {0}, *parts = s->budgets[gap.step].parts;
    tpa_split_idle(s->idle, gap.start, gap.end, next, times);
    _Static_assert(TPA_IDLE_CAUSE_COUNT == 7, "each cause has a part below");
    parts[of_host] += times[TPA_IDLE_HOST] + times[TPA_IDLE_LAUNCH_DELAY];
    parts[TPA_BUDGET_DATA_LOADING] += times[TPA_IDLE_DATA_LOADING];
    parts[TPA_BUDGET_PROFILER] += times[TPA_IDLE_PROFILER];
    parts[TPA_BUDGET_START_UP] += times[TPA_IDLE_START_UP];
    parts[TPA_BUDGET_KERNEL_GAPS] += times[TPA_IDLE_KERNEL_GAP];
    parts[TPA_BUDGET_OTHER_WAIT] += times[TPA_IDLE_UNEXPLAINED];
}

/* `next` ends the gap, and is NULL after the device's last event. */
static void add_gap(splitter *s, cover *busy, const tpa_work *next)
{
    for (piece gap; advance(s, busy, INT64_MIN, next ? next->event->span.start : INT64_MAX, &gap);) {
        tpa_budget *budget = &s->budgets[gap.step];
        if (gap.end - gap.start > budget->longest_gap) {
            budget->longest_gap = gap.end - gap.start;
            budget->after_gap = next;
        }
        tpa_period inside = s->proper[gap.step];
        int64_t launched = next && next->launch ? next->launch->call->span.start : inside.start;
        bool is_outside = launched < inside.start || launched > inside.end;
        int64_t cut = is_outside ? gap.end : tpa_min(gap.end, tpa_max(gap.start, inside.start));
        add_idle(s, (piece){gap.start, cut, gap.step}, next, TPA_BUDGET_BETWEEN_STEPS);
        add_idle(s, (piece){cut, gap.end, gap.step}, next, TPA_BUDGET_HOST);
    }
}

/* The first of the device's events that may reach that time. */
static size_t first_reaching(const splitter *s, size_t device, int64_t time)
{
    const tpa_work_list *list = &s->linked->devices.items[device].work;
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->items[middle]->event->span.start + s->longest_events[device] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Leaves all kernels' time in TPA_BUDGET_COMMUNICATION, and all busy time in TPA_BUDGET_COPIES. */
static void split_device(splitter *s, size_t device)
{
    const tpa_work_list *list = &s->linked->devices.items[device].work;
    int64_t start = s->linked->steps.items[s->steps.items[0]].period.start;
    cover compute = {INT64_MIN}, kernels = compute, busy = compute;
    for (size_t i = first_reaching(s, device, start); i < list->count; i++) {
        const tpa_work *work = list->items[i];
        const tpa_kernel *kernel = tpa_kernel_of(s->linked, work);
        add_gap(s, &busy, work);
        if (work->event->span.start >= s->linked->steps.items[TPA_LAST(s->steps)].period.end)
            return;
        add_cover(s, &busy, &work->event->span, TPA_BUDGET_COPIES);
        if (kernel->kind != TPA_KERNEL)
            continue;
        add_cover(s, &kernels, &work->event->span, TPA_BUDGET_COMMUNICATION);
        if (kernel->family != TPA_FAMILY_COMMUNICATION)
            add_compute(s, &compute, work);
    }
    add_gap(s, &busy, NULL);
}

static void settle(splitter *s, uint32_t step, int64_t device_count)
{
    int64_t *parts = s->budgets[step].parts;
    parts[TPA_BUDGET_COPIES] -= parts[TPA_BUDGET_COMMUNICATION];
    for (tpa_budget_part part = 0; part < TPA_BUDGET_COMPUTE_END; part++)
        parts[TPA_BUDGET_COMMUNICATION] -= parts[part];
    /* Caches let kernels beat the datasheet. */
    parts[TPA_BUDGET_IDEAL] = llround(fmin(s->ideal[step], (double)parts[TPA_BUDGET_ABOVE_IDEAL]));
    parts[TPA_BUDGET_ABOVE_IDEAL] -= parts[TPA_BUDGET_IDEAL];
    int64_t period = tpa_period_of(&s->linked->steps.items[step]), rounded_off = period;
    for (tpa_budget_part part = 0; part < TPA_BUDGET_PART_COUNT; part++) {
        parts[part] /= device_count;
        rounded_off -= parts[part];
        assert(parts[part] >= 0);
    }
    assert(rounded_off >= 0 && rounded_off < TPA_BUDGET_PART_COUNT);
    tpa_balance_parts(parts, period);
}

static void split_on_host(splitter *s, uint32_t step)
{
    tpa_period period = s->linked->steps.items[step].period;
    int64_t *parts = s->budgets[step].parts;
    parts[TPA_BUDGET_START_UP] = tpa_windows_overlap(&s->linked->start_up, 0, period.start, period.end);
    parts[TPA_BUDGET_HOST] = period.end - period.start - parts[TPA_BUDGET_START_UP];
}

/* `times` has the process's GPU time by device. */
static void split_process(splitter *s, const int64_t *times)
{
    int64_t most = 0, device_count = 0;
    for (size_t device = 0; device < s->linked->devices.count; device++)
        most = tpa_max(most, times[device]);
    for (size_t device = 0; device < s->linked->devices.count; device++) {
        if ((double)times[device] < least_device_share * (double)most)
            continue;
        split_device(s, device);
        device_count++;
    }
    TPA_EACH (step, s->steps) {
        if (device_count)
            settle(s, *step, device_count);
        else
            split_on_host(s, *step);
    }
}

static bool runs_the_model(const tpa_linked *linked, const tpa_work *work)
{
    tpa_family family = tpa_kernel_of(linked, work)->family;
    return tpa_replay_of(linked, work) || family == TPA_FAMILY_GEMM || family == TPA_FAMILY_CONV ||
           family == TPA_FAMILY_MOE;
}

tpa_period *tpa_steps_proper(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_period *proper = TPA_NEW(arena, tpa_period, linked->steps.count);
    for (size_t i = 0; i < linked->steps.count; i++)
        proper[i] = (tpa_period){INT64_MAX, INT64_MIN};
    bool serves = false;
    TPA_EACH (step, linked->steps)
        serves |= tpa_is_serving(step->phase);
    for (const tpa_work *work = linked->work.items; serves && work < linked->work.items + linked->work.count;
         work++) {
        uint32_t step = tpa_step_of(linked, work);
        if (!work->launch || !tpa_is_serving(linked->steps.items[step].phase) ||
            !runs_the_model(linked, work))
            continue;
        proper[step].start = tpa_min(proper[step].start, work->launch->call->span.start);
        proper[step].end = tpa_max(proper[step].end, work->launch->call->span.start);
    }
    for (size_t i = 1; i < linked->steps.count; i++)
        if (proper[i].start == INT64_MAX)
            proper[i] = (tpa_period){linked->steps.items[i].span.start, linked->steps.items[i].span.end};
    return proper;
}

/* Finds the longest events. Returns by process, for those with steps, their GPU time by device. */
static int64_t **survey_devices(tpa_arena *arena, const splitter *s)
{
    const tpa_linked *linked = s->linked;
    int64_t **times = TPA_NEW(arena, int64_t *, linked->trace->tracks.count);
    TPA_EACH (window, linked->step_windows)
        if (!times[window->owner])
            times[window->owner] = TPA_NEW(arena, int64_t, linked->devices.count);
    TPA_EACH (work, linked->work) {
        uint32_t step = tpa_step_of(linked, work), device = linked->tracks[work->track].device;
        s->longest_events[device] = tpa_max(s->longest_events[device], tpa_work_time(work));
        if (step)
            times[linked->tracks[linked->steps.items[step].track].process][device] += tpa_work_time(work);
    }
    return times;
}

tpa_budget *tpa_budget_steps(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_arena *scratch = tpa_arena_new();
    splitter s = {linked,
                  TPA_NEW(arena, tpa_budget, linked->steps.count),
                  tpa_steps_proper(scratch, linked),
                  TPA_NEW(scratch, double, linked->steps.count),
                  tpa_index_idle(scratch, linked),
                  TPA_NEW(scratch, int64_t, linked->devices.count)};
    int64_t **times = survey_devices(scratch, &s);
    TPA_EACH (window, linked->step_windows) {
        if (linked->steps.items[window->item].status != TPA_UNTIMED)
            TPA_PUSH(scratch, s.steps, window->item);
        if (window != &TPA_LAST(linked->step_windows) && window[1].owner == window->owner)
            continue;
        if (s.steps.count)
            split_process(&s, times[window->owner]);
        s.steps.count = 0;
    }
    tpa_arena_free(scratch);
    return s.budgets;
}
