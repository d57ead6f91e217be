/* The draft steps of speculative decoding, where their marker is the same as their target's. A draft model
 * has far fewer layers, so its steps have far fewer GPU events, and some lie between any two of the target's.
 */
#include "step_stages.h"

/* A target has at least this many times a draft's events. Batch sizes change only a few kernels. */
static const double least_event_ratio = 1.5;
/* Of a target's steps, the share that may lack a draft before it, as after a prefill. */
static const double most_without_draft = 0.25;
enum { FEWEST_CYCLES = 2 }; /* one small step may be cut short */

static bool may_be_draft(const tpa_step *step)
{
    return tpa_is_serving(step->phase) && step->event_count && !step->is_draft;
}

/* The events of a large step of the phase, though not of the very largest, which may be tuning kernels. */
static int64_t events_of_target(tpa_arena *scratch, const tpa_steps *steps, tpa_phase phase)
{
    enum { OUTLIERS_ONE_IN = 20 };
    tpa_integers counts = {0};
    TPA_EACH (step, *steps)
        if (step->phase == phase && may_be_draft(step))
            TPA_PUSH(scratch, counts, step->event_count);
    TPA_SORT(counts, tpa_by_leading_integer, NULL);
    return counts.count < 2 * FEWEST_CYCLES ? 0
                                            : counts.items[counts.count - 2 - counts.count / OUTLIERS_ONE_IN];
}

static bool is_small(const tpa_step *step, int64_t target_events)
{
    return may_be_draft(step) && least_event_ratio * step->event_count <= (double)target_events;
}

/* Whether small steps lead up to nearly all the large ones of the phase, with the same batch. */
static bool alternates(tpa_step_list list, tpa_phase phase, int64_t target_events)
{
    int64_t with_draft = 0, without = 0;
    TPA_EACH (window, *list.windows) {
        const tpa_step *step = &list.steps->items[window->item];
        if (window == list.windows->items || window[-1].owner != window->owner || step->phase != phase ||
            !may_be_draft(step) || is_small(step, target_events))
            continue;
        const tpa_step *before = &list.steps->items[window[-1].item];
        bool has_draft = is_small(before, target_events) && before->batch == step->batch;
        with_draft += has_draft;
        without += !has_draft;
    }
    return with_draft >= FEWEST_CYCLES &&
           (double)without <= most_without_draft * (double)(with_draft + without);
}

void tpa_find_drafts(tpa_arena *scratch, tpa_step_list list)
{
    for (tpa_phase phase = TPA_PREFILL; phase <= TPA_MIXED; phase++) {
        int64_t target_events = events_of_target(scratch, list.steps, phase);
        if (!target_events || !alternates(list, phase, target_events))
            continue;
        TPA_EACH (step, *list.steps)
            step->is_draft |= is_small(step, target_events);
        return;
    }
}
