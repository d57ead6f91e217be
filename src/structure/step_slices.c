/* The steps that a slice was cut along. */
#include "step_stages.h"

static bool is_own(const tpa_linked *linked, const tpa_sliced_step *step)
{
    return step->rank == linked->trace->rank && step->source >= 0 && step->source <= TPA_BY_KERNELS &&
           step->status >= 0 && step->status <= TPA_SLOW;
}

/* The track of the first work or launch in the step, plus one; 0 for none. */
static uint32_t track_of(const tpa_linked *linked, const tpa_sliced_step *step)
{
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        const tpa_track *own = &linked->trace->tracks.items[track];
        bool is_on_gpu = step->source == TPA_BY_KERNELS;
        tpa_lane lane = is_on_gpu ? TPA_LANE_GPU : linked->work.count ? TPA_LANE_CALLS : TPA_LANE_OPS;
        size_t size = tpa_lane_size(lane), count = own->lanes[lane].count;
        bool may_own = is_on_gpu || !linked->work.count || linked->tracks[track].launches;
        if (may_own && tpa_first_above(own->lanes[lane].items, count, size, step->start - 1) <
                           tpa_first_above(own->lanes[lane].items, count, size, step->end - 1))
            return track + 1;
    }
    return 0;
}

tpa_steps tpa_steps_of_slice(tpa_arena *arena, tpa_linked *linked)
{
    tpa_steps steps = {0};
    TPA_EACH (step, linked->trace->recording->sliced_steps) {
        uint32_t track = is_own(linked, step) && step->name ? track_of(linked, step) : 0;
        if (!track || (steps.count && (int64_t)steps.items[0].source != step->source))
            continue;
        tpa_span span = {step->start, step->end, tpa_link_intern(linked, step->name)};
        TPA_PUSH(arena, steps, tpa_inferred_step((tpa_step_source)step->source, track - 1, span));
    }
    return steps;
}

void tpa_restore_sliced_steps(tpa_linked *linked)
{
    TPA_EACH (sliced, linked->trace->recording->sliced_steps) {
        tpa_step *step = &linked->steps.items[TPA_FIRST_ABOVE(linked->steps, sliced->start) - 1];

        if (!is_own(linked, sliced) || sliced->period_start > sliced->period_end ||
            step->span.start != sliced->start || (linked->work.count && !step->event_count))
            continue;
        step->period = (tpa_period){sliced->period_start, sliced->period_end};
        step->status = (tpa_step_status)sliced->status;
    }
}
