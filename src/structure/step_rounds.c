#include "step_rounds.h"

#include "launch_order.h"
#include "parts_roles.h"

#include <assert.h>

/* The share of the rounds that must be alike. */
static const double least_share_alike = 0.6;
/* With fewer launches than this share of the events, the events' own order is the better guide. */
static const double least_share_launched = 0.5;

int64_t tpa_time_in_sequence(const tpa_sequence *s, size_t position)
{
    const tpa_work *work = s->events.items[position];
    return s->by_launch ? work->launch->call->span.start : work->event->span.start;
}

/* Takes the events of the device that has most. */
static void order_events(tpa_sequence *s)
{
    const tpa_linked_device *busiest = s->linked->devices.items;
    TPA_EACH (device, s->linked->devices)
        if (device->work.count > busiest->work.count)
            busiest = device;
    const tpa_work_list *all = &busiest->work;
    assert(all->items);
    size_t launched = 0;
    for (size_t i = 0; i < all->count; i++)
        launched += all->items[i]->launch != NULL;
    s->by_launch = (double)launched >= least_share_launched * (double)all->count;
    if (!s->by_launch) {
        s->events = *all;
        return;
    }
    tpa_launch_order order = tpa_order_by_launch(s->arena, s->linked, busiest);
    TPA_RESERVE(s->arena, s->events, launched);
    TPA_EACH (item, order)
        if (s->linked->work.items[item->work].launch)
            TPA_PUSH(s->arena, s->events, &s->linked->work.items[item->work]);
}

static void index_kernels(tpa_sequence *s)
{
    size_t kernel_count = s->linked->kernels.count;
    uint32_t *filled = TPA_NEW(s->arena, uint32_t, kernel_count);
    s->counts = TPA_NEW(s->arena, uint32_t, kernel_count);
    s->firsts = TPA_NEW(s->arena, uint32_t, kernel_count);
    s->positions = TPA_NEW(s->arena, uint32_t, s->events.count);
    TPA_EACH (work, s->events)
        s->counts[(*work)->kernel]++;
    for (size_t i = 1; i < kernel_count; i++)
        s->firsts[i] = s->firsts[i - 1] + s->counts[i - 1];
    for (uint32_t i = 0; i < s->events.count; i++) {
        uint32_t kernel = s->events.items[i]->kernel;
        s->positions[s->firsts[kernel] + filled[kernel]++] = i;
    }
}

tpa_sequence tpa_sequence_events(tpa_linked *linked)
{
    tpa_sequence s = {tpa_arena_new(), linked};
    s.roles = tpa_roles_of_kernels(s.arena, linked);
    order_events(&s);
    index_kernels(&s);
    return s;
}

bool tpa_has_even_rounds(const tpa_sequence *s, tpa_anchor *a, double tolerance)
{
    size_t rounds = (size_t)a->count - 1, alike = 0, covered = 0;
    int64_t *lengths = TPA_NEW(s->arena, int64_t, rounds);
    for (size_t i = 0; i < rounds; i++)
        lengths[i] = a->at[i + 1] - a->at[i];
    tpa_sort(lengths, rounds, sizeof *lengths, tpa_by_leading_integer, NULL);
    a->length = (size_t)lengths[(rounds - 1) / 2];
    tpa_release(lengths);
    size_t slack = (size_t)(tolerance * (double)a->length);
    for (size_t i = 0; i < rounds; i++) {
        size_t length = a->at[i + 1] - a->at[i];
        if (length == a->length)
            a->typical = a->at[i];
        if (length + slack >= a->length && length <= a->length + slack) {
            alike++;
            covered += length;
        }
    }
    a->covered = covered;
    return alike + 1 >= TPA_FEWEST_ROUNDS && (double)alike >= least_share_alike * (double)rounds;
}

tpa_steps tpa_steps_between(tpa_arena *arena, const tpa_sequence *s, tpa_indices cuts, const char *name)
{
    tpa_steps steps = {0};
    const tpa_work *middle = s->events.items[cuts.items[(cuts.count - 1) / 2]];
    uint32_t track = s->by_launch ? middle->launch->track : middle->track;
    for (size_t i = 1; i < cuts.count; i++) {
        size_t end = cuts.items[i];
        const tpa_work *last = s->events.items[end - 1];
        tpa_span span = {tpa_time_in_sequence(s, cuts.items[i - 1]),
                         s->by_launch ? last->launch->call->span.end : last->event->span.end,
                         tpa_link_intern(s->linked, name)};
        if (end < s->events.count)
            span.end = tpa_time_in_sequence(s, end);
        if (span.end > span.start)
            TPA_PUSH(arena, steps,
                     tpa_inferred_step(s->by_launch ? TPA_BY_LAUNCHES : TPA_BY_KERNELS, track, span));
    }
    return steps;
}
