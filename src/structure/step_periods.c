/* A step's period: from the end of the GPU work before it to the end of its own. */
#include "step_stages.h"

/* A few small events, on other streams, may run while a first step waits for work from before the recording.
 */
static const double most_work_before_wait = 0.1;

typedef struct {
    int64_t end, time; /* of its GPU work */
    int64_t earlier;   /* the end of the work that its process launched before it and outside any step */
    bool updates;      /* it runs an optimizer's kernel */
} step_work;

typedef struct {
    const tpa_linked *linked;
    tpa_step_list list;
    step_work *work;           /* by step */
    uint32_t *first_steps;     /* by process */
    tpa_integers backlog_ends; /* of the streams, rising */
} timer;

static uint32_t process_of(const tpa_linked *linked, uint32_t track)
{
    return linked->tracks[track].process;
}

/* Calls learn their steps only later, when they are placed. */
static uint32_t owner_of(const timer *t, const tpa_work *work)
{
    const tpa_linked *linked = t->linked;
    if (t->list.steps->items[1].source == TPA_BY_KERNELS)
        return tpa_step_of_event(linked, &work->event->span, NULL);
    if (!work->launch)
        return 0;
    const tpa_window *window = tpa_window_at(t->list.windows, process_of(linked, work->launch->track),
                                             work->launch->call->span.start);
    return window ? window->item : 0;
}

/* The first step of the process that launched the event ahead of that step; else 0. */
static uint32_t step_that_follows(const timer *t, const tpa_work *work)
{
    const tpa_linked *linked = t->linked;
    bool is_on_gpu = t->list.steps->items[1].source == TPA_BY_KERNELS;
    if (!is_on_gpu && !work->launch)
        return 0;
    uint32_t first = is_on_gpu ? 1 : t->first_steps[process_of(linked, work->launch->track)];
    int64_t issued = is_on_gpu ? work->event->span.start : work->launch->call->span.start;
    return first && issued < t->list.steps->items[first].span.start ? first : 0;
}

static void sum_work(timer *t)
{
    uint32_t optimizer = 0; /* the category */
    while (optimizer < t->linked->categories.count &&
           !tpa_equal(t->linked->categories.items[optimizer], "optimizer"))
        optimizer++;
    for (size_t i = 0; i < t->list.steps->count; i++)
        t->work[i] = (step_work){.end = INT64_MIN, .earlier = INT64_MIN};
    TPA_EACH (work, t->linked->work) {
        uint32_t owner = owner_of(t, work);
        step_work *sum = &t->work[owner ? owner : step_that_follows(t, work)];
        if (!owner) {
            sum->earlier = tpa_max(sum->earlier, work->event->span.end);
            continue;
        }
        sum->end = tpa_max(sum->end, work->event->span.end);
        sum->time += tpa_work_time(work);
        sum->updates |= tpa_kernel_of(t->linked, work)->category == optimizer;
        t->list.steps->items[owner].event_count++;
    }
}

/* Events at the front of a stream that have no launch were launched before the recording. */
static void find_backlogs(timer *t, tpa_arena *scratch)
{
    const tpa_linked *linked = t->linked;
    for (size_t track = 0; track < linked->trace->tracks.count; track++) {
        size_t first = linked->tracks[track].first_work, count = linked->trace->tracks.items[track].gpu.count;
        int64_t end = INT64_MIN;
        for (size_t i = first; i < first + count && !linked->work.items[i].launch; i++)
            end = tpa_max(end, linked->work.items[i].event->span.end);
        if (end != INT64_MIN)
            TPA_PUSH(scratch, t->backlog_ends, end);
    }
    TPA_SORT(t->backlog_ends, tpa_by_leading_integer, NULL);
}

/* A stream whose backlog goes on past `limit` has merely lost its launches. */
static int64_t end_of_backlog(const timer *t, int64_t limit)
{
    size_t count = TPA_FIRST_ABOVE(t->backlog_ends, limit - 1);
    return count && t->backlog_ends.items ? t->backlog_ends.items[count - 1] : INT64_MIN;
}

/* When the event, or the host before launching it, stopped waiting for work that the trace lacks, its device
 * having been idle since then. INT64_MIN when neither waited. */
static int64_t end_of_wait(const tpa_linked *linked, const tpa_work *work, int64_t idle_since)
{
    const tpa_span *call = &work->launch->call->span;
    /* A copy call lasts as long as it waits. Other calls last because the host is slow. */
    int64_t launched = work->launch->kind == TPA_CALL_COPY ? call->start : call->end;
    if (work->event->span.start - tpa_max(launched, idle_since) > TPA_SHORTEST_STALL)
        return work->event->span.start;
    const tpa_linked_call *first = linked->calls.items + linked->tracks[work->launch->track].first_call;
    for (const tpa_linked_call *next = work->launch; next > first && !next[-1].has_work; next--) {
        const tpa_linked_call *earlier = next - 1;
        const tpa_span *span = &earlier->call->span;
        if (span->end - TPA_SHORTEST_STALL <= idle_since)
            break;
        bool is_sync = earlier->kind == TPA_CALL_STREAM_SYNC || earlier->kind == TPA_CALL_DEVICE_SYNC;
        if (is_sync && tpa_duration(span) > TPA_SHORTEST_STALL &&
            !tpa_has_trait(linked, TPA_OF_CALL, span->name, TPA_FREES))
            return tpa_min(span->end, work->event->span.start);
    }
    return INT64_MIN;
}

/* When the first step of a process stopped waiting for unrecorded work, or INT64_MIN. */
static int64_t end_of_unrecorded(const timer *t, uint32_t step)
{
    const tpa_linked *linked = t->linked;
    int64_t latest = INT64_MIN;
    TPA_EACH (device, linked->devices) {
        int64_t reach = INT64_MIN, done = 0;
        int64_t allowed =
            (int64_t)(most_work_before_wait * (double)t->work[step].time / (double)linked->devices.count);
        for (size_t i = 0; i < device->work.count && done <= allowed; i++) {
            const tpa_work *work = device->work.items[i];
            if (work->event->span.start >= t->work[step].end)
                break;
            if (work->launch && owner_of(t, work) == step)
                latest = tpa_max(latest, end_of_wait(linked, work, reach));
            done += work->launch ? tpa_work_time(work) : 0;
            reach = tpa_max(reach, work->event->span.end);
        }
    }
    return latest;
}

static int64_t start_of_first(const timer *t, uint32_t index, int64_t earlier)
{
    const tpa_step *step = &t->list.steps->items[index];
    if (step->source != TPA_BY_KERNELS)
        earlier = tpa_max(earlier, end_of_backlog(t, t->work[index].end));
    if (earlier == INT64_MIN)
        earlier = step->span.start;
    return tpa_max(earlier, end_of_unrecorded(t, index));
}

static void set_periods(timer *t)
{
    int64_t reach = INT64_MIN;
    bool is_first = true;
    TPA_EACH (window, *t->list.windows) {
        uint32_t index = window->item;
        tpa_step *step = &t->list.steps->items[index];
        if (index == t->first_steps[window->owner]) {
            reach = t->work[index].earlier;
            is_first = true;
        }
        if (!step->event_count)
            continue;
        if (is_first)
            reach = start_of_first(t, index, reach);
        /* Where the clocks disagree, work may seem to end before its step starts. */
        if (is_first && reach > t->work[index].end)
            reach = t->work[index].end;
        is_first = false;
        step->period = (tpa_period){reach, tpa_max(reach, t->work[index].end)};
        step->status = TPA_STEADY;
        reach = step->period.end;
    }
}

/* Without a GPU, a step lasts until the next one starts. */
static void set_host_periods(const timer *t)
{
    TPA_EACH (window, *t->list.windows) {
        t->list.steps->items[window->item].period = (tpa_period){window->start, window->end};
        t->list.steps->items[window->item].status = TPA_STEADY;
    }
}

static void set_kinds(tpa_arena *scratch, tpa_steps *steps)
{
    tpa_pool *keys = tpa_pool_new(scratch);
    uint32_t *firsts = TPA_NEW(scratch, uint32_t, steps->count);
    for (uint32_t i = 1; i < steps->count; i++) {
        tpa_step *step = &steps->items[i];
        int64_t key[] = {step->phase, step->batch, step->is_draft};
        uint32_t *first = &firsts[TPA_GROUP(keys, key)];
        if (!*first)
            *first = i;
        step->kind = *first;
    }
}

/* Some loops call zero_grad in other steps than those that update. */
static bool holds_update(const tpa_linked *linked, const tpa_window *step)
{
    const tpa_spans *annotations = &linked->trace->tracks.items[step->track].annotations;
    for (size_t i = TPA_FIRST_ABOVE(*annotations, step->start - 1);
         linked->is_training && i < annotations->count && annotations->items[i].start < step->end; i++)
        if (tpa_has_trait(linked, TPA_OF_ANNOTATION, annotations->items[i].name, TPA_IS_OPTIMIZER_STEP))
            return true;
    return false;
}

/* With gradient accumulation, only some steps run the optimizer. They count in the mean of their kind, but
 * are judged among themselves. */
static void set_peers(tpa_arena *scratch, const timer *t)
{
    tpa_step_list list = t->list;
    uint32_t *firsts = TPA_NEW(scratch, uint32_t, 2 * list.steps->count); /* by kind, and then by whether */
    TPA_EACH (window, *list.windows) {
        tpa_step *step = &list.steps->items[window->item];
        bool updates = t->work[window->item].updates || holds_update(t->linked, window);
        uint32_t *first = &firsts[2 * step->kind + updates];
        if (!*first)
            *first = window->item;
        step->peers = *first;
    }
}

void tpa_time_steps(const tpa_linked *linked, tpa_step_list list)
{
    if (list.steps->count == 1)
        return;
    tpa_arena *scratch = tpa_arena_new();
    timer t = {linked, list, TPA_NEW(scratch, step_work, list.steps->count),
               TPA_NEW(scratch, uint32_t, linked->trace->tracks.count)};
    TPA_EACH (window, *list.windows)
        if (!t.first_steps[window->owner])
            t.first_steps[window->owner] = window->item;
    if (linked->work.count) {
        sum_work(&t);
        find_backlogs(&t, scratch);
        set_periods(&t);
    } else {
        set_host_periods(&t);
    }
    tpa_find_drafts(scratch, list);
    set_kinds(scratch, list.steps);
    set_peers(scratch, &t);
    tpa_arena_free(scratch);
}
