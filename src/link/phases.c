/* The phase and the serving step that a moment on the host belongs to. */
#include "tpa/link/stages.h"

const char *tpa_phase_name(tpa_phase phase)
{
    static const char *const names[] = {NULL,      "prefill",  "decode",   "mixed",
                                        "forward", "backward", "optimizer"};
    return names[phase];
}

tpa_phase tpa_phase_named(const char *name)
{
    for (tpa_phase phase = TPA_PREFILL; phase < TPA_PHASE_COUNT; phase++)
        if (tpa_equal(name, tpa_phase_name(phase)))
            return phase;
    return TPA_NO_PHASE;
}

const tpa_step *tpa_serving_step_at(const tpa_linked *linked, uint32_t track, int64_t time)
{
    const tpa_window *window = tpa_window_at(&linked->serving_windows, linked->tracks[track].process, time);
    bool is_marked = window && time < linked->serving_steps.items[window->item].span.end;
    return &linked->serving_steps.items[is_marked ? window->item : 0];
}

tpa_phase tpa_phase_at(const tpa_linked *linked, uint32_t track, int64_t time)
{
    const tpa_linked_track *thread = &linked->tracks[track];
    const tpa_window *serving = tpa_window_at(&linked->serving_windows, thread->process, time);
    if (serving)
        return linked->serving_steps.items[serving->item].phase;
    if (!linked->is_training)
        return TPA_NO_PHASE;
    if (thread->is_autograd || tpa_window_at(&linked->backward_windows, track, time))
        return TPA_BACKWARD;
    if (tpa_window_at(&linked->optimizer_windows, thread->process, time))
        return TPA_OPTIMIZER;
    if (tpa_window_at(&linked->backward_ranges, track, time))
        return TPA_BACKWARD;
    /* Where nothing shows the backward pass, the rest may be either. */
    return linked->shows_backward || tpa_window_at(&linked->forward_ranges, track, time) ? TPA_FORWARD
                                                                                         : TPA_NO_PHASE;
}
