/* Putting GPU events in the order in which the model's code ran them, forward and backward apart. */
#include "parts_roles.h"

#include "tpa/base/parallel_sort.h"

typedef enum { FORWARD, RECOMPUTED, BACKWARD, DIRECTION_COUNT, OUTSIDE = DIRECTION_COUNT } direction;

typedef struct {
    int64_t launch_time;
    uint32_t work;
    direction way;
} launched;

typedef TPA_VEC(launched) launch_order;

typedef struct {
    tpa_model_run *run;
    tpa_arena *scratch;
    tpa_role_finder roles;
    bool *is_backward_kernel; /* by its name */
    bool *runs_forward;       /* by kernel */
    uint32_t *seen_in;        /* by graph: the number of the last stretch that replayed it */
} orderer;

/* An event without a launch follows the one before it on the device. A replay keeps its graph's order. */
static launch_order order_by_launch(const orderer *o, const tpa_linked_device *device)
{
    const tpa_linked *linked = o->run->linked;
    launch_order order = {0};
    TPA_RESERVE(o->scratch, order, device->work.count);
    int64_t time = INT64_MIN;
    TPA_EACH (entry, device->work) {
        const tpa_work *work = *entry;
        if (work->launch)
            time = work->launch->call->span.start;
        const tpa_replay *replay = &linked->replays.items[work->replay];
        if (!work->replay)
            TPA_PUSH(o->scratch, order, (launched){time, (uint32_t)(work - linked->work.items)});
        else if (work == tpa_replayed_work(linked, replay, 0))
            for (uint32_t at = 0; at < replay->count; at++)
                TPA_PUSH(o->scratch, order, (launched){time, linked->replayed.items[replay->first + at]});
    }
    TPA_PARALLEL_SORT(linked->options->threads, order, tpa_by_leading_integer, NULL);
    return order;
}

static direction marked_direction(const tpa_work *work)
{
    if (!work->launch)
        return FORWARD;
    if (work->launch->recomputed)
        return RECOMPUTED;
    if (work->launch->backward)
        return BACKWARD;
    return work->launch->phase == TPA_OPTIMIZER ? OUTSIDE : FORWARD;
}

/* Whether attention runs backward where no launch says so: in a graph, or in a trace without ops. */
static bool has_unmarked_backward(const orderer *o)
{
    TPA_EACH (work, o->run->linked->work)
        if (o->is_backward_kernel[work->kernel] && TPA_MIXING_ROLES >> o->roles.by_kernel[work->kernel] & 1 &&
            marked_direction(work) == FORWARD)
            return true;
    return false;
}

/* By names, a backward pass lasts from its first kernel until the optimizer or the next embedding. */
static void set_directions(const orderer *o, launch_order order, bool by_names)
{
    direction by_name = FORWARD;
    TPA_EACH (entry, order) {
        const tpa_work *work = &o->run->linked->work.items[entry->work];
        uint8_t role = o->roles.by_kernel[work->kernel];
        direction marked = marked_direction(work);
        if (by_names && marked == FORWARD && o->is_backward_kernel[work->kernel])
            by_name = BACKWARD;
        else if (marked != FORWARD || role == TPA_ROLE_OPTIMIZER || role == TPA_ROLE_GATHER)
            by_name = FORWARD;
        entry->way = marked == FORWARD ? by_name : marked;
    }
}

static void end_stretch(const orderer *o, direction way)
{
    tpa_model_run *run = o->run;
    tpa_stretch stretch = {run->stretches.count ? TPA_LAST(run->stretches).end : 0,
                           (uint32_t)run->events.count, way == BACKWARD, way == RECOMPUTED};
    if (stretch.first == stretch.end)
        return;
    for (uint32_t low = stretch.first, high = stretch.end - 1; stretch.is_backward && low < high;
         low++, high--) {
        tpa_model_event swapped = run->events.items[low];
        run->events.items[low] = run->events.items[high];
        run->events.items[high] = swapped;
    }
    for (uint32_t at = stretch.first; stretch.is_backward && at < stretch.end; at++)
        stretch.is_mixed |=
            tpa_has_role(run, at, TPA_ROLES(ATTENTION)) && o->runs_forward[tpa_work_at(run, at)->kernel];
    TPA_PUSH(run->arena, run->stretches, stretch);
}

/* Whether the event begins a second replay, in this stretch, of a graph that holds several layers. */
static bool repeats_graph(const orderer *o, const tpa_work *work)
{
    const tpa_linked *linked = o->run->linked;
    const tpa_replay *replay = &linked->replays.items[work->replay];
    if (!work->replay || work != tpa_replayed_work(linked, replay, 0))
        return false;
    const tpa_graph *graph = &linked->graphs.items[replay->graph];
    return graph->has_attention && graph->layer_count > 1 &&
           o->seen_in[replay->graph] == o->run->stretches.count + 1;
}

/* A stretch ends with its step, or when a product runs in the other direction. */
static void add_stretches(orderer *o, launch_order order, direction way)
{
    tpa_model_run *run = o->run;
    const tpa_linked *linked = run->linked;
    uint32_t step = 0;
    TPA_EACH (entry, order) {
        const tpa_work *work = &linked->work.items[entry->work];
        if (entry->way != way) {
            bool turns = (entry->way == FORWARD) != (way == FORWARD);
            if (turns && o->roles.by_kernel[work->kernel] == TPA_ROLE_PRODUCT)
                end_stretch(o, way);
            continue;
        }
        /* An inferred step may begin anywhere in a pass. */
        uint32_t own_step = TPA_STEP_OF(linked, work);
        if (linked->steps.items[own_step].source != TPA_BY_MARKER)
            own_step = 0;
        if ((own_step && own_step != step) || repeats_graph(o, work))
            end_stretch(o, way);
        step = own_step ? own_step : step;
        if (work->replay)
            o->seen_in[linked->replays.items[work->replay].graph] = (uint32_t)run->stretches.count + 1;
        o->runs_forward[work->kernel] |= way == FORWARD;
        uint8_t role = tpa_role_of_work(&o->roles, work);
        /* A server uses the optimizers' kernels to copy lists of tensors. */
        if (role == TPA_ROLE_OPTIMIZER && !linked->parts.is_training)
            role = TPA_ROLE_OTHER;
        TPA_PUSH(run->arena, run->events, (tpa_model_event){entry->work, role, TPA_NO_PART});
    }
    end_stretch(o, way);
}

void tpa_order_model_events(tpa_model_run *run)
{
    tpa_linked *linked = run->linked;
    if (!tpa_may_attend(linked))
        return;
    tpa_arena *scratch = tpa_arena_new();
    orderer o = {.run = run,
                 .scratch = scratch,
                 .roles = tpa_find_roles(scratch, linked),
                 .is_backward_kernel = TPA_NEW(scratch, bool, linked->kernels.count),
                 .runs_forward = TPA_NEW(scratch, bool, linked->kernels.count),
                 .seen_in = TPA_NEW(scratch, uint32_t, linked->graphs.count)};
    for (size_t i = 0; i < linked->kernels.count; i++)
        o.is_backward_kernel[i] = tpa_is_backward_kernel(tpa_text_of(linked, linked->kernels.items[i].name));
    bool by_names = has_unmarked_backward(&o);
    linked->parts.is_training = linked->is_training || by_names;
    TPA_RESERVE(run->arena, run->events, linked->work.count);
    TPA_EACH (device, linked->devices) {
        launch_order order = order_by_launch(&o, device);
        set_directions(&o, order, by_names);
        for (direction way = FORWARD; way < DIRECTION_COUNT; way++)
            add_stretches(&o, order, way);
        tpa_release(order.items);
    }
    TPA_EACH (stretch, run->stretches)
        tpa_find_unfused_attention(run, &o.roles, *stretch);
    tpa_arena_free(scratch);
}
