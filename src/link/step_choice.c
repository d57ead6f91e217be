/* The steps that are measured, the main kind, and its typical and slowest step. */
#include "tpa/link/stages.h"

#include "tpa/link/selection.h"

/* A server's phase chooses steps. A phase of training is a part of each, even of one that skips it. */
static bool *select_steps(tpa_arena *arena, const tpa_linked *view)
{
    bool by_phase = tpa_is_serving(view->selected.filters.phase);
    bool *is_selected = TPA_NEW(arena, bool, view->steps.count);
    size_t count = 0;
    for (size_t i = 1; i < view->steps.count; i++) {
        const tpa_step *step = &view->steps.items[i];
        is_selected[i] = (by_phase ? tpa_is_selected : tpa_is_chosen)(view, step->track, step->span.start);
        count += is_selected[i];
    }
    for (size_t i = 0; count + 1 < view->steps.count && i < view->work.count; i++)
        if (tpa_is_work_selected(view, &view->work.items[i]))
            is_selected[tpa_step_of(view, &view->work.items[i])] = true;
    is_selected[0] = false;
    return is_selected;
}

static void find_measured(const tpa_steps *steps, tpa_measured_steps *measured)
{
    bool has_warm = false;
    for (size_t i = 1; i < steps->count; i++)
        has_warm |= measured->is_selected[i] && steps->items[i].status >= TPA_STEADY;
    _Static_assert(TPA_UNTIMED < TPA_COLD && TPA_COLD < TPA_STEADY && TPA_STEADY < TPA_SLOW,
                   "warm comes last");
    tpa_step_status least = has_warm ? TPA_STEADY : TPA_COLD;
    for (size_t i = 1; i < steps->count; i++)
        measured->is_measured[i] = measured->is_selected[i] && steps->items[i].status >= least;
}

static void find_main_kind(tpa_arena *arena, const tpa_steps *steps, tpa_measured_steps *measured)
{
    int64_t *times = TPA_NEW(arena, int64_t, steps->count);
    uint32_t main_kind = 0;
    for (size_t i = 1; i < steps->count; i++) {
        uint32_t kind = steps->items[i].kind;
        if (!measured->is_measured[i])
            continue;
        times[kind] += tpa_period_of(&steps->items[i]);
        if (!main_kind || times[kind] > times[main_kind])
            main_kind = kind;
    }
    for (size_t i = 1; i < steps->count; i++) {
        measured->is_main[i] = measured->is_measured[i] && steps->items[i].kind == main_kind;
        measured->main_count += measured->is_main[i];
    }
    measured->main_time = times[main_kind];
    tpa_release(times);
}

static void join_periods(tpa_arena *arena, const tpa_steps *steps, tpa_measured_steps *measured)
{
    for (size_t i = 1; i < steps->count; i++)
        if (measured->is_measured[i])
            TPA_PUSH(arena, measured->periods, steps->items[i].period);
    TPA_SORT(measured->periods, tpa_by_leading_integer, NULL);
    size_t kept = 0;
    TPA_EACH (period, measured->periods) {
        tpa_period *last = kept ? &measured->periods.items[kept - 1] : NULL;
        if (last && period->start <= last->end)
            last->end = tpa_max(last->end, period->end);
        else
            measured->periods.items[kept++] = *period;
    }
    measured->periods.count = kept;
    TPA_EACH (period, measured->periods)
        measured->time += period->end - period->start;
}

static tpa_measured_steps measure(tpa_arena *arena, const tpa_steps *steps, bool *is_selected)
{
    tpa_measured_steps measured = {.is_measured = TPA_NEW(arena, bool, steps->count),
                                   .is_main = TPA_NEW(arena, bool, steps->count)};
    measured.is_selected = is_selected;
    find_measured(steps, &measured);
    find_main_kind(arena, steps, &measured);
    join_periods(arena, steps, &measured);
    return measured;
}

static tpa_period extent_of_selected(const tpa_linked *view)
{
    tpa_period extent = {INT64_MAX, INT64_MIN};
    TPA_EACH (work, view->work)
        if (tpa_is_work_selected(view, work))
            extent = (tpa_period){tpa_min(extent.start, work->event->span.start),
                                  tpa_max(extent.end, work->event->span.end)};
    return extent;
}

static bool leaves_out_work(const tpa_linked *view, const bool *is_selected)
{
    static const double least_share = 0.01; /* of the time that stays; less moves no figure */
    size_t count = 0;
    for (size_t device = 0; device < view->devices.count; device++)
        count += view->selected.device_work[device].count;
    if (count == view->work.count)
        return false;
    bool has_steps = view->steps.count > 1;
    tpa_period extent = has_steps ? (tpa_period){0} : extent_of_selected(view);
    double kept = 0, lost = 0;
    TPA_EACH (work, view->work) {
        int64_t start = work->event->span.start;
        if (tpa_is_work_selected(view, work))
            kept += (double)tpa_work_time(work);
        else if (has_steps ? is_selected[tpa_step_of(view, work)]
                           : start > extent.start && start < extent.end)
            lost += (double)tpa_work_time(work);
    }
    return lost > least_share * kept;
}

tpa_measured_steps tpa_measure_steps(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_measured_steps steps = measure(arena, &linked->steps, select_steps(arena, linked));
    steps.lack_work = linked->trace->recording->is_thinned || leaves_out_work(linked, steps.is_selected);
    return steps;
}

typedef struct {
    int64_t period;
    const tpa_step *step;
} timed_step;

static tpa_step_name name_of(const tpa_linked *linked, const tpa_step *step)
{
    tpa_step_name name = {step->number, 1};
    for (const tpa_step *earlier = &linked->steps.items[1]; earlier < step; earlier++)
        name.repeat += earlier->number == step->number &&
                       linked->tracks[earlier->track].process == linked->tracks[step->track].process;
    return name;
}

bool tpa_choose_step(const tpa_linked *whole, tpa_step_choice choice, tpa_step_name *name, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    bool *all = TPA_NEW(arena, bool, whole->steps.count);
    for (size_t i = 1; i < whole->steps.count; i++)
        all[i] = true;
    tpa_measured_steps measured = measure(arena, &whole->steps, all);
    TPA_VEC(timed_step) steps = {0};
    for (size_t i = 1; i < whole->steps.count; i++)
        if (measured.is_main[i])
            TPA_PUSH(arena, steps,
                     (timed_step){tpa_period_of(&whole->steps.items[i]), &whole->steps.items[i]});
    TPA_SORT(steps, tpa_by_leading_integer, NULL);
    if (steps.count)
        *name = name_of(
            whole, steps.items[choice == TPA_SLOWEST_STEP ? steps.count - 1 : (steps.count - 1) / 2].step);
    tpa_arena_free(arena);
    return steps.count ||
           tpa_fail_as(error, TPA_ERROR_NO_SUCH_SPAN, "--step: the trace has no step with a period");
}
