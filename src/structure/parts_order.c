/* Putting GPU events in the order in which the model's code ran them, forward and backward apart. */
#include "launch_order.h"
#include "parts_roles.h"

typedef enum { FORWARD, RECOMPUTED, BACKWARD, DIRECTION_COUNT, OUTSIDE = DIRECTION_COUNT } direction;

/* All that the passes need of an event, so that they follow no pointers. */
typedef struct {
    uint32_t work, kernel;
    uint32_t marked_step; /* 0 in an inferred step, which may begin anywhere in a pass */
    uint8_t way;          /* a direction */
    uint8_t role;         /* a tpa_kernel_role */
    bool is_replayed;
} ordered_event;

typedef TPA_VEC(ordered_event) ordered_events;

typedef struct {
    tpa_model_run *run;
    tpa_arena *scratch;
    tpa_role_finder roles;
    bool *is_backward_kernel; /* by its name */
    bool *runs_forward;       /* by kernel */
    tpa_arena *order_arena;
    tpa_launch_order *orders;  /* by device */
    tpa_launch_order launches; /* these two are of the device at hand */
    ordered_events events;
    bool has_way[OUTSIDE + 1]; /* by the marks, on any device so far */
    uint32_t *seen_in;         /* by graph: the number of the last stretch that replayed it */
} orderer;

static void order_devices(void *context)
{
    const orderer *o = context;
    for (size_t i = 0; i < o->run->linked->devices.count; i++)
        o->orders[i] = tpa_order_by_launch(o->order_arena, o->run->linked, &o->run->linked->devices.items[i]);
}

static void describe_kernels(void *context)
{
    orderer *o = context;
    const tpa_linked *linked = o->run->linked;
    o->roles = tpa_find_roles(o->scratch, linked);
    for (size_t i = 0; i < linked->kernels.count; i++)
        o->is_backward_kernel[i] = tpa_is_backward_kernel(tpa_text_of(linked, linked->kernels.items[i].name));
}

/* What was launched before the recording of a training loop is a piece of a pass, with nothing to mark which.
 */
static bool is_unmarked_backlog(const tpa_linked *linked, const tpa_work *work)
{
    return linked->backward_windows.count && linked->steps.count > 1 && linked->steps.items[1].event_count &&
           linked->steps.items[1].source != TPA_BY_KERNELS &&
           work->event->span.end <= linked->steps.items[1].period.start;
}

static direction marked_direction(const tpa_linked *linked, const tpa_work *work)
{
    if (!work->launch)
        return is_unmarked_backlog(linked, work) ? OUTSIDE : FORWARD;
    if (work->launch->recomputed)
        return RECOMPUTED;
    if (work->launch->backward)
        return BACKWARD;
    return work->launch->phase == TPA_OPTIMIZER ? OUTSIDE : FORWARD;
}

static void describe_events(orderer *o)
{
    const tpa_linked *linked = o->run->linked;
    for (size_t i = 0; i < o->events.count; i++) {
        const tpa_work *work = &linked->work.items[o->launches.items[i].work];
        uint32_t step = tpa_step_of(linked, work);
        uint8_t role = tpa_role_of_work(&o->roles, work);
        /* A server uses the optimizers' kernels to copy lists of tensors. */
        if (role == TPA_ROLE_OPTIMIZER && !linked->tree.is_training)
            role = TPA_ROLE_OTHER;
        o->events.items[i] =
            (ordered_event){.work = o->launches.items[i].work,
                            .kernel = work->kernel,
                            .marked_step = linked->steps.items[step].source == TPA_BY_MARKER ? step : 0,
                            .way = (uint8_t)marked_direction(linked, work),
                            .role = role,
                            .is_replayed = tpa_replay_of(linked, work) != 0};

        o->has_way[o->events.items[i].way] = true;
    }
}

static bool is_backward_attention(const orderer *o, uint32_t kernel)
{
    return o->is_backward_kernel[kernel] && TPA_MIXING_ROLES >> o->roles.by_kernel[kernel] & 1;
}

/* Whether attention runs backward where no launch says so: in a graph, or in a trace without ops. */
static bool has_unmarked_backward(const orderer *o)
{
    const tpa_linked *linked = o->run->linked;
    bool has_such_kernel = false;
    for (uint32_t kernel = 0; kernel < linked->kernels.count; kernel++)
        has_such_kernel |= is_backward_attention(o, kernel);
    for (size_t i = 0; has_such_kernel && i < linked->work.count; i++)
        if (is_backward_attention(o, linked->work.items[i].kernel) &&
            marked_direction(linked, &linked->work.items[i]) == FORWARD)
            return true;
    return false;
}

/* By names, a backward pass lasts from its first kernel until the optimizer or the next embedding. */
static void turn_by_names(const orderer *o)
{
    direction by_name = FORWARD;
    TPA_EACH (event, o->events) {
        uint8_t role = o->roles.by_kernel[event->kernel];
        if (event->way == FORWARD && o->is_backward_kernel[event->kernel])
            by_name = BACKWARD;
        else if (event->way != FORWARD || role == TPA_ROLE_OPTIMIZER || role == TPA_ROLE_GATHER)
            by_name = FORWARD;
        if (event->way == FORWARD)
            event->way = (uint8_t)by_name;
    }
}

static void end_stretch(const orderer *o, direction way)
{
    tpa_model_run *run = o->run;
    tpa_event_range stretch = {run->stretches.count ? TPA_LAST(run->stretches).end : 0,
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

/* Whether a replayed event begins a second replay, in this stretch, of a graph that holds several layers. */
static bool repeats_graph(const orderer *o, const tpa_work *work)
{
    const tpa_linked *linked = o->run->linked;
    const tpa_replay *replay = &linked->replays.items[tpa_replay_of(linked, work)];
    if (work != tpa_replayed_work(linked, replay, 0))
        return false;
    const tpa_graph *graph = &linked->graphs.items[replay->graph];
    return graph->attends_repeatedly && o->seen_in[replay->graph] == o->run->stretches.count + 1;
}

/* A stretch ends with its step, or when a GEMM runs in the other direction. */
static void add_stretches(orderer *o, direction way)
{
    tpa_model_run *run = o->run;
    const tpa_linked *linked = run->linked;
    uint32_t step = 0;
    TPA_EACH (event, o->events) {
        if (event->way != way) {
            bool turns = (event->way == FORWARD) != (way == FORWARD);
            if (turns && o->roles.by_kernel[event->kernel] == TPA_ROLE_GEMM)
                end_stretch(o, way);
            continue;
        }
        const tpa_work *replayed = event->is_replayed ? &linked->work.items[event->work] : NULL;
        if ((event->marked_step && event->marked_step != step) || (replayed && repeats_graph(o, replayed)))
            end_stretch(o, way);
        step = event->marked_step ? event->marked_step : step;
        if (replayed)
            o->seen_in[linked->replays.items[tpa_replay_of(linked, replayed)].graph] =
                (uint32_t)run->stretches.count + 1;
        o->runs_forward[event->kernel] |= way == FORWARD;
        TPA_PUSH(run->arena, run->events, (tpa_model_event){event->work, event->role, TPA_NO_PART});
    }
    end_stretch(o, way);
}

static void add_device(orderer *o, size_t device, bool by_names)
{
    o->launches = o->orders[device];
    o->events.count = o->launches.count;
    TPA_RESERVE(o->scratch, o->events, o->events.count);
    describe_events(o);
    tpa_release(o->launches.items);
    if (by_names)
        turn_by_names(o);
    for (direction way = FORWARD; way < DIRECTION_COUNT; way++)
        if (o->has_way[way] || by_names)
            add_stretches(o, way);
}

void tpa_order_model_events(tpa_model_run *run)
{
    tpa_linked *linked = run->linked;
    if (!tpa_may_attend(linked))
        return;
    tpa_arena *scratch = tpa_arena_new();
    orderer o = {.run = run,
                 .scratch = scratch,
                 .order_arena = tpa_arena_branch(scratch),
                 .orders = TPA_NEW(scratch, tpa_launch_order, linked->devices.count),
                 .is_backward_kernel = TPA_NEW(scratch, bool, linked->kernels.count),
                 .runs_forward = TPA_NEW(scratch, bool, linked->kernels.count),
                 .seen_in = TPA_NEW(scratch, uint32_t, linked->graphs.count)};
    TPA_SIDE_BY_SIDE(linked->options->threads, &o, order_devices, describe_kernels);
    bool by_names = has_unmarked_backward(&o);
    linked->tree.is_training = linked->is_training || by_names;
    TPA_RESERVE(run->arena, run->events, linked->work.count);
    for (size_t device = 0; device < linked->devices.count; device++)
        add_device(&o, device, by_names);
    TPA_EACH (stretch, run->stretches)
        tpa_mark_unfused_attention(run, &o.roles, *stretch);
    tpa_arena_free(scratch);
}
