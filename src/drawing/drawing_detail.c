/* The windows of detail: where a large trace keeps its short host spans, and a huge one every GPU event. */
#include "drawing.h"

#include "tpa/base/sort.h"

enum {
    BINS_SHARE = 4,       /* one part in so many of the allowance may go to bins */
    MIDDLE_EVENTS = 5000, /* about a step's worth, where there are no steps */
    MOST_BINS = 8192,     /* a few to a pixel, until the reader zooms in */
    SPANS_BESIDE_STREAMS =
        3 /* in a bin of a device: about what layers, idle time and the critical path take */
};

/* The selected GPU events of all devices in start order, and how many may still be drawn in detail. */
typedef struct {
    tpa_drawing *drawing;
    tpa_work_list work;
    size_t allowance;
} chooser;

static size_t first_starting_at(const chooser *choice, int64_t time)
{
    size_t low = 0, high = choice->work.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (choice->work.items[middle]->event->span.start < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A window over at most `most` of the events from `first` up to `last`. */
static void add_detail(chooser *choice, tpa_detail detail, size_t first, size_t last, size_t most)
{
    if (last - first > most)
        last = first + most;
    if (first == last)
        return;
    detail.start = detail.end = detail.host_start = choice->work.items[first]->event->span.start;
    for (size_t i = first; i < last; i++) {
        const tpa_work *work = choice->work.items[i];
        detail.end = tpa_max(detail.end, work->event->span.end);
        if (work->launch)
            detail.host_start = tpa_min(detail.host_start, work->launch->call->span.start);
    }
    if (last < choice->work.count && last - first == most)
        detail.end = tpa_min(detail.end, choice->work.items[last]->event->span.start);
    if (detail.step)
        detail.host_start =
            tpa_min(detail.host_start, choice->drawing->linked->steps.items[detail.step].span.start);
    if (!detail.name)
        detail.host_start = detail.end;
    choice->allowance -= last - first;
    TPA_PUSH(choice->drawing->arena, choice->drawing->details, detail);
}

static void add_step(chooser *choice, const char *name, uint32_t step, size_t most)
{
    tpa_drawing *drawing = choice->drawing;
    TPA_EACH (detail, drawing->details)
        if (detail->step == step)
            return;
    if (!step)
        return;
    tpa_extent extent = drawing->step_extents[step];
    add_detail(choice, (tpa_detail){.name = name, .step = step}, first_starting_at(choice, extent.start),
               first_starting_at(choice, extent.end), most);
}

/* Each 0 where there is none. */
typedef struct {
    uint32_t typical, slowest, cold;
    uint32_t other; /* the longest warm step that is not of the main kind: a prefill, say */
} notable_steps;

/* The typical step is the median of the main kind. Ranks would each have another median, and should show
 * the same step, so among them it is the middle one in time. */
static notable_steps find_notable_steps(const tpa_drawing *drawing)
{
    const tpa_steps *steps = &drawing->linked->steps;
    tpa_measured_steps measured = drawing->linked->selected.steps;
    typedef struct {
        int64_t period;
        uint32_t step;
    } timed_step;
    TPA_VEC(timed_step) main_kind = {0};
    notable_steps notable = {0};
    for (uint32_t index = 1; index < steps->count; index++) {
        const tpa_step *step = &steps->items[index];
        if (measured.is_main[index])
            TPA_PUSH(drawing->arena, main_kind, (timed_step){tpa_period_of(step), index});
        else if (measured.is_measured[index] &&
                 tpa_period_of(step) > tpa_period_of(&steps->items[notable.other]))
            notable.other = index;
        if (!notable.cold && measured.is_selected[index] && step->status == TPA_COLD)
            notable.cold = index;
    }
    if (!main_kind.count)
        return notable;
    size_t middle = (main_kind.count - 1) / 2;
    uint32_t central = main_kind.items[middle].step;
    TPA_SORT(main_kind, tpa_by_leading_integer, NULL);
    bool takes_central = drawing->has_other_ranks && steps->items[central].status == TPA_STEADY;
    notable.typical = takes_central ? central : main_kind.items[middle].step;
    notable.slowest = TPA_LAST(main_kind).step;
    return notable;
}

static int64_t bin_width(const chooser *choice, size_t bin_allowance)
{
    const tpa_linked *linked = choice->drawing->linked;
    size_t lanes = SPANS_BESIDE_STREAMS * linked->devices.count;
    TPA_EACH (track, linked->trace->tracks)
        lanes += track->gpu.count > 0;
    int64_t bins = tpa_max(1, tpa_min(MOST_BINS, (int64_t)(bin_allowance / lanes)));
    return (TPA_LAST(choice->work)->event->span.end - choice->work.items[0]->event->span.start) / bins + 1;
}

void tpa_choose_detail(tpa_drawing *drawing)
{
    const tpa_linked *linked = drawing->linked;
    chooser choice = {drawing, .allowance = drawing->gpu_allowance};
    for (size_t device = 0; device < linked->devices.count; device++)
        TPA_EACH (work, linked->selected.device_work[device])
            TPA_PUSH(drawing->arena, choice.work, *work);
    TPA_SORT(choice.work, tpa_by_work_start, NULL);
    size_t count = choice.work.count;
    drawing->has_all_work = count <= drawing->gpu_allowance;
    if (drawing->has_all_work) {
        choice.allowance = SIZE_MAX;
    } else {
        size_t for_bins = drawing->gpu_allowance / BINS_SHARE;
        drawing->bin_width = bin_width(&choice, for_bins);
        choice.allowance -= for_bins;
    }

    notable_steps steps = find_notable_steps(drawing);
    /* Each leaves some of the allowance to those after it. */
    add_step(&choice, "typical step", steps.typical, choice.allowance / 3 * 2);
    add_step(&choice, "slowest step", steps.slowest, choice.allowance / 2);
    add_step(&choice, "cold step", steps.cold, choice.allowance / 2);
    tpa_phase other_phase = steps.other ? linked->steps.items[steps.other].phase : TPA_NO_PHASE;
    add_step(&choice, other_phase == TPA_PREFILL ? "prefill step" : "other kind of step", steps.other,
             choice.allowance);
    if (!drawing->details.count && count > 2 * (size_t)MIDDLE_EVENTS)
        add_detail(&choice, (tpa_detail){.name = "middle"}, count / 2, count / 2 + MIDDLE_EVENTS,
                   choice.allowance / 2);
    if (!drawing->has_all_work)
        add_detail(&choice, (tpa_detail){0}, 0, count, choice.allowance);
    tpa_release(choice.work.items);
}

bool tpa_is_in_detail(const tpa_drawing *drawing, int64_t time, bool on_host)
{
    TPA_EACH (detail, drawing->details)
        if (time >= (on_host ? detail->host_start : detail->start) && time < detail->end)
            return true;
    return false;
}
