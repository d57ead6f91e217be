/* The steps of a training loop that marks none: by its optimizer, else by its data loader. */
#include "step_stages.h"

typedef struct {
    int64_t start, end;
    uint32_t track;
} landmark;

typedef TPA_VEC(landmark) landmarks;

/* One past the last track of the process that starts at that one. */
static uint32_t end_of_process(const tpa_linked *linked, uint32_t process)
{
    uint32_t end = process;
    while (end < linked->trace->tracks.count && linked->tracks[end].process == process)
        end++;
    return end;
}

/* In start order. An optimizer that runs from hooks of the backward pass ends no step. */
static landmarks find_landmarks(tpa_arena *arena, const tpa_linked *linked, uint32_t process, tpa_trait trait)
{
    landmarks found = {0};
    for (uint32_t track = process, end = end_of_process(linked, process); track < end; track++)
        TPA_EACH (span, linked->trace->tracks.items[track].annotations)
            if (tpa_has_trait(linked, TPA_OF_ANNOTATION, span->name, trait) &&
                !tpa_window_at(&linked->backward_windows, track, span->start))
                TPA_PUSH(arena, found, (landmark){span->start, span->end, track});
    TPA_SORT(found, tpa_by_leading_integer, NULL);
    return found;
}

static bool has_between(const tpa_integers *times, int64_t start, int64_t end)
{
    size_t first = TPA_FIRST_ABOVE(*times, start - 1);
    return first < times->count && times->items[first] < end;
}

static tpa_integers backward_starts(tpa_arena *arena, const tpa_linked *linked, uint32_t process)
{
    tpa_integers starts = {0};
    TPA_EACH (window, linked->backward_windows)
        if (linked->tracks[window->track].process == process)
            TPA_PUSH(arena, starts, window->start);
    TPA_SORT(starts, tpa_by_leading_integer, NULL);
    return starts;
}

/* An annotation that lasts beyond `step_end` is around the loop, as an epoch is, and starts no step. */
static int64_t start_of_first_step(const tpa_linked *linked, uint32_t process, int64_t step_end)
{
    int64_t start = INT64_MAX;
    for (uint32_t i = process, end = end_of_process(linked, process); i < end; i++) {
        const tpa_track *track = &linked->trace->tracks.items[i];
        if (track->ops.count)
            start = tpa_min(start, track->ops.items[0].span.start);
        TPA_EACH (annotation, track->annotations) {
            if (annotation->start >= start)
                break;
            if (annotation->end <= step_end)
                start = annotation->start;
        }
        if (track->calls.count && linked->tracks[i].launches)
            start = tpa_min(start, track->calls.items[0].span.start);
    }
    return start;
}

/* A step ends with its optimizer. Optimizers with no backward pass between them share a step. */
static void add_optimizer_steps(tpa_arena *arena, tpa_linked *linked, uint32_t process, tpa_steps *steps)
{
    landmarks updates = find_landmarks(arena, linked, process, TPA_IS_OPTIMIZER_STEP);
    if (!updates.count)
        return;
    tpa_integers backward = backward_starts(arena, linked, process);
    tpa_span span = {.end = start_of_first_step(linked, process, updates.items[0].end),
                     .name = tpa_link_intern(linked, "optimizer step")};
    TPA_EACH (update, updates) {
        bool is_own =
            update == updates.items ||
            (update->start >= span.end && (!backward.count || has_between(&backward, span.end, update->end)));
        if (is_own) {
            span.start = span.end;
            TPA_PUSH(arena, *steps, tpa_inferred_step(TPA_BY_OPTIMIZER, update->track, span));
        }
        TPA_LAST(*steps).span.end = span.end = tpa_max(span.end, update->end);
    }
}

/* The starts of the process's kernel and graph launches, and the end of its last op or launch. */
static tpa_integers launch_starts(tpa_arena *arena, const tpa_linked *linked, uint32_t process, int64_t *last)
{
    tpa_integers starts = {0};
    for (uint32_t track = process, end = end_of_process(linked, process); track < end; track++) {
        const tpa_linked_call *calls = linked->calls.items;
        for (size_t i = 0, first = linked->tracks[track].first_call; i < linked->tracks[track].call_count;
             i++) {
            if (!calls[first + i].has_work)
                continue;
            *last = tpa_max(*last, calls[first + i].call->span.end);
            if (calls[first + i].kind != TPA_CALL_COPY)
                TPA_PUSH(arena, starts, calls[first + i].call->span.start);
        }
        TPA_EACH (op, linked->trace->tracks.items[track].ops)
            *last = tpa_max(*last, op->span.end);
    }
    TPA_SORT(starts, tpa_by_leading_integer, NULL);
    return starts;
}

/* A step starts by fetching a batch. Fetches with no kernel between them share a step. */
static void add_loader_steps(tpa_arena *arena, tpa_linked *linked, uint32_t process, tpa_steps *steps)
{
    landmarks fetches = find_landmarks(arena, linked, process, TPA_IS_DATA_LOADER);
    if (fetches.count < 2)
        return;
    int64_t last = TPA_LAST(fetches).end;
    tpa_integers launches = launch_starts(arena, linked, process, &last);
    if (!launches.count && linked->work.count)
        return;
    uint32_t name = tpa_link_intern(linked, "loader batch");
    for (size_t i = 0; i < fetches.count; i++) {
        const landmark *fetch = &fetches.items[i];
        if (i && (fetch->start < fetch[-1].end ||
                  (launches.count && !has_between(&launches, fetch[-1].start, fetch->start))))
            continue;
        if (i)
            TPA_LAST(*steps).span.end = fetch->start;
        TPA_PUSH(arena, *steps,
                 tpa_inferred_step(TPA_BY_LOADER, fetch->track, (tpa_span){fetch->start, last, name}));
    }
}

tpa_steps tpa_steps_of_optimizer(tpa_arena *arena, tpa_linked *linked)
{
    tpa_steps steps = {0};
    for (uint32_t process = 0; process < linked->trace->tracks.count;
         process = end_of_process(linked, process))
        add_optimizer_steps(arena, linked, process, &steps);
    return steps;
}

tpa_steps tpa_steps_of_training(tpa_arena *arena, tpa_linked *linked)
{
    tpa_steps steps = {0};
    for (uint32_t process = 0; process < linked->trace->tracks.count;
         process = end_of_process(linked, process)) {
        size_t before = steps.count;
        add_optimizer_steps(arena, linked, process, &steps);
        if (steps.count == before)
            add_loader_steps(arena, linked, process, &steps);
    }
    return steps;
}
