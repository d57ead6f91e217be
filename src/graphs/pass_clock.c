/* Carrying moments from a step of the detailed pass to its match in the light one. */
#include "pass_steps.h"

#include "tpa/base/search.h"
#include "tpa/base/sort.h"

#include <math.h>

static int by_both_times(const void *a, const void *b, const void *context)
{
    const tpa_anchor *x = a, *y = b;
    (void)context;
    return x->detailed != y->detailed ? TPA_ORDER(x->detailed, y->detailed) : TPA_ORDER(x->light, y->light);
}

static void mark_unmatched(tpa_pass_clock *clock, const tpa_step_match *match, const bool *has_partner)
{
    size_t at = 0;
    for (size_t i = 0; i < match->light->landmarks.count; i++) {
        while (at + 1 < clock->count && clock->items[at + 1].light <= match->light->landmarks.items[i].start)
            at++;
        clock->items[at].is_before_unmatched |= !match->partners[i];
    }
    for (size_t i = 0; i < match->detailed->landmarks.count; i++)
        if (!has_partner[i])
            clock->items[TPA_FIRST_ABOVE(*clock, match->detailed->landmarks.items[i].start) - 1]
                .is_before_unmatched = true;
}

tpa_pass_clock tpa_clock_of(tpa_arena *arena, const tpa_step_match *match)
{
    tpa_pass_clock clock = {0};
    bool *has_partner = TPA_NEW(arena, bool, match->detailed->landmarks.count);
    TPA_PUSH(arena, clock, (tpa_anchor){match->detailed->start, match->light->start});
    TPA_PUSH(arena, clock, (tpa_anchor){match->detailed->end, match->light->end});
    for (size_t i = 0; i < match->light->landmarks.count; i++) {
        if (!match->partners[i])
            continue;
        const tpa_landmark *light = &match->light->landmarks.items[i],
                           *detailed = &match->detailed->landmarks.items[match->partners[i] - 1];
        has_partner[match->partners[i] - 1] = true;
        TPA_PUSH(arena, clock, (tpa_anchor){detailed->start, light->start});
        TPA_PUSH(arena, clock, (tpa_anchor){detailed->end, light->end});
    }
    TPA_SORT(clock, by_both_times, NULL);
    /* A call may seem to outlast its op in one pass only. */
    for (size_t i = clock.count - 1; i-- > 0;)
        clock.items[i].light = tpa_min(clock.items[i].light, clock.items[i + 1].light);
    mark_unmatched(&clock, match, has_partner);
    return clock;
}

int64_t tpa_light_time(const tpa_pass_clock *clock, int64_t time, bool is_start)
{
    size_t next = TPA_FIRST_ABOVE(*clock, time);
    if (!next || next == clock->count)
        return clock->items[next ? next - 1 : 0].light;
    const tpa_anchor *before = &clock->items[next - 1], *after = before + 1;
    if (before->is_before_unmatched)
        return is_start ? after->light : before->light;
    double share = (double)(time - before->detailed) / (double)(after->detailed - before->detailed);
    return before->light + llround(share * (double)(after->light - before->light));
}
