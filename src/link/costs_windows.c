/* The engines' attention ops do not say which layers have a sliding window. In one step, though, calls with
 * the same estimate do the same work unless some have one, and those are then much quicker. */
#include "costs_windows.h"

#include "tpa/base/sort.h"

/* The calls of a model without windows differ by a few percent. */
static const double quick_share_of_full = 0.7;

enum {
    /* Models with both kinds of layer attend in full in every sixth or more, so one call in this many is
       full. */
    CALLS_PER_FULL = 8,
    /* And they have windows in half of them or more. Fewer quick calls are luck. */
    CALLS_PER_QUICK = 3,
};

static bool is_alike(const tpa_attention_call *a, const tpa_attention_call *b)
{
    return a->step == b->step && a->flop == b->flop;
}

static int alike_together_slowest_first(const void *a, const void *b, const void *context)
{
    const tpa_attention_call *x = a, *y = b;
    (void)context;
    if (x->step != y->step)
        return TPA_ORDER(x->step, y->step);
    return x->flop != y->flop ? TPA_ORDER(x->flop, y->flop) : TPA_ORDER(y->time, x->time);
}

/* How many at the end of these alike calls are quick. One slow call may have been held up, so it sets no
 * mark. */
static size_t count_quick(const tpa_attention_call *calls, size_t count)
{
    if (count < CALLS_PER_FULL)
        return 0;
    const tpa_attention_call *full = &calls[count / CALLS_PER_FULL];
    size_t quick = 0;
    while (quick < count && (double)calls[count - 1 - quick].time < quick_share_of_full * (double)full->time)
        quick++;
    return quick * CALLS_PER_QUICK >= count ? quick : 0;
}

void tpa_withhold_windowed_costs(tpa_linked *linked, tpa_attention_calls calls)
{
    TPA_SORT(calls, alike_together_slowest_first, NULL);
    bool withholds = false;
    for (size_t first = 0, end = 0; first < calls.count; first = end) {
        while (end < calls.count && is_alike(&calls.items[first], &calls.items[end]))
            end++;
        for (size_t i = end - count_quick(calls.items + first, end - first); i < end; i++) {
            linked->ops.items[calls.items[i].op].cost = 0;
            withholds = true;
        }
    }
    if (withholds && !linked->options->model.config)
        TPA_PUSH(linked->cost_arena, linked->cost_notes,
                 "Some layers' attention is far quicker than the others', as under a sliding window, so its "
                 "work is unknown: give --model-config.");
}
