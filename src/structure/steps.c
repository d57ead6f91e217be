/* Finding the steps, and the stretch of host time that each owns. */
#include "markers.h"
#include "step_stages.h"

/* Keeps a sum of marked numbers from overflowing. */
static const int64_t most_tokens = INT64_MAX / 4;

static int by_process_and_nesting(const void *a, const void *b, const void *context)
{
    const tpa_linked_track *tracks = context;
    uint32_t x = tracks[((const tpa_step *)a)->track].process,
             y = tracks[((const tpa_step *)b)->track].process;
    return x != y ? TPA_ORDER(x, y) : tpa_by_nesting(a, b, NULL);
}

static void absorb_marker(tpa_step *step, const tpa_step *inner)
{
    if (!step->phase || inner->phase == TPA_MIXED)
        step->phase = inner->phase;
    step->batch = tpa_max(step->batch, inner->batch);
    step->tokens = tpa_max(step->tokens, inner->tokens);
    step->cached_tokens = tpa_max(step->cached_tokens, inner->cached_tokens);
    if (!step->has_extent)
        step->extent = inner->extent;
    step->has_extent |= inner->has_extent;
    step->is_draft |= inner->is_draft;
}

/* Several markers may stand around one step: the outermost is kept, with what the others add. */
static tpa_steps settle_steps(tpa_linked *linked, tpa_steps markers, tpa_windows *windows)
{
    tpa_steps steps = {0};
    TPA_PUSH(linked->arena, steps, (tpa_step){.span.start = INT64_MIN});
    TPA_SORT(markers, by_process_and_nesting, linked->tracks);
    TPA_EACH (marker, markers) {
        tpa_step *last = &TPA_LAST(steps);
        bool same_process =
            steps.count > 1 && linked->tracks[last->track].process == linked->tracks[marker->track].process;
        if (same_process && marker->span.start + tpa_duration(&marker->span) / 2 < last->span.end)
            absorb_marker(last, marker);
        else
            TPA_PUSH(linked->arena, steps, *marker);
    }
    TPA_SORT(steps, tpa_by_leading_integer, NULL);
    for (uint32_t i = 1; i < steps.count; i++) {
        tpa_step *step = &steps.items[i];
        step->is_numbered = step->number >= 0;
        if (!step->is_numbered)
            step->number = i - 1;
        step->host_end = step->span.end;
        TPA_PUSH(linked->arena, *windows,
                 (tpa_window){step->span.start, step->span.end, linked->tracks[step->track].process,
                              step->track, i});
    }
    tpa_windows_settle(windows);
    return steps;
}

static void extend_to_calls(const tpa_linked *linked, tpa_steps *steps, const tpa_windows *windows)
{
    TPA_EACH (call, linked->calls) {
        const tpa_linked_track *thread = &linked->tracks[call->track];
        const tpa_span *span = &call->call->span;
        bool waits = call->kind == TPA_CALL_STREAM_SYNC && thread->launches;
        const tpa_window *window =
            call->has_work || waits ? tpa_window_at(windows, thread->process, span->start) : NULL;
        tpa_step *step = window ? &steps->items[window->item] : NULL;
        if (step && span->start >= step->span.end && (call->has_work || !step->is_loop_step))
            step->host_end = tpa_max(step->host_end, tpa_max(span->end, span->start + 1));
    }
}

/* Stretches each marked step's window to the next step's start, and the last one's to its last launch. A
 * server samples after its marker has ended, and then waits for the tokens. */
static void own_until_next(const tpa_linked *linked, tpa_steps *steps, tpa_windows *windows)
{
    for (size_t i = 0; i < windows->count; i++) {
        tpa_window *window = &windows->items[i];
        window->end =
            i + 1 < windows->count && window[1].owner == window->owner ? window[1].start : INT64_MAX;
    }
    if (windows->count)
        extend_to_calls(linked, steps, windows);
    TPA_EACH (window, *windows)
        if (window->end == INT64_MAX)
            window->end = steps->items[window->item].host_end;
}

/* A profiler step that holds serving steps of one phase is of that phase. */
static void inherit_serving(tpa_linked *linked)
{
    for (size_t i = 1; i < linked->serving_steps.count; i++) {
        const tpa_step *inner = &linked->serving_steps.items[i];
        const tpa_window *window =
            tpa_window_at(&linked->step_windows, linked->tracks[inner->track].process, inner->span.start);
        if (!window || !inner->phase)
            continue;
        tpa_step *outer = &linked->steps.items[window->item];
        outer->phase = !outer->phase || outer->phase == inner->phase ? inner->phase : TPA_MIXED;
        outer->batch = tpa_max(outer->batch, inner->batch);
        outer->cached_tokens = tpa_max(outer->cached_tokens, inner->cached_tokens);
        if (inner->tokens >= 0)
            outer->tokens = tpa_min(tpa_max(outer->tokens, 0) + inner->tokens, most_tokens);
    }
}

static tpa_steps infer_steps(tpa_arena *arena, tpa_linked *linked)
{
    tpa_steps steps = tpa_steps_of_slice(arena, linked);
    if (!steps.count)
        steps = tpa_steps_of_training(arena, linked);
    return steps.count ? steps : tpa_steps_by_repeats(arena, linked);
}

/* The profiler often opens one more marker just before it stops. */
static size_t count_real_markers(const tpa_steps *markers)
{
    enum { FAR_SHORTER = 100 };
    const tpa_step *last = &TPA_LAST(*markers);
    return markers->count -
           (markers->count > 1 && tpa_duration(&last->span) < tpa_duration(&last[-1].span) / FAR_SHORTER);
}

/* Many scripts never step the profiler, or do once an epoch, so that its marker is around the whole loop. The
 * result is that loop's steps, or none. */
static tpa_steps steps_inside(tpa_arena *arena, tpa_linked *linked, const tpa_steps *markers)
{
    /* A GAN runs two optimizers in a step, and one with a critic up to six. */
    enum { FEWEST_IN_ONE = 3, FEWEST_IN_EACH = 8 };
    if (!markers->count || tpa_has_step_marker(linked->rules_of_traits))
        return (tpa_steps){0};
    tpa_steps steps = tpa_steps_of_slice(arena, linked);
    if (steps.count)
        return steps.items[0].source == TPA_BY_MARKER ? (tpa_steps){0} : steps;
    size_t marker_count = count_real_markers(markers);
    if (linked->optimizer_windows.count)
        steps = tpa_steps_of_optimizer(arena, linked);
    else if (marker_count == 1 && !linked->is_training)
        steps = tpa_steps_by_tokens(arena, linked);
    return steps.count >= (marker_count == 1 ? FEWEST_IN_ONE : FEWEST_IN_EACH * marker_count)
               ? steps
               : (tpa_steps){0};
}

static void time_and_judge(const tpa_linked *linked, tpa_step_list list)
{
    tpa_time_steps(linked, list);
    tpa_judge_steps(linked, list);
}

void tpa_find_steps(tpa_linked *linked, const tpa_spans *notable_frames)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_markers markers = tpa_read_markers(scratch, linked, notable_frames);
    tpa_find_start_up(linked);
    tpa_find_ranges(linked);
    tpa_find_optimizer(linked);
    linked->is_training = linked->shows_backward || linked->optimizer_windows.count;
    linked->serving_steps = settle_steps(linked, markers.serving, &linked->serving_windows);
    /* In a process that both serves and trains, what follows a serving step may well be training. */
    if (!linked->is_training)
        own_until_next(linked, &linked->serving_steps, &linked->serving_windows);
    tpa_steps inner = markers.serving.count ? (tpa_steps){0} : steps_inside(scratch, linked, &markers.loop);
    if (inner.count) {
        linked->steps = settle_steps(linked, inner, &linked->step_windows);
    } else if (markers.loop.count) {
        linked->steps = settle_steps(linked, markers.loop, &linked->step_windows);
        own_until_next(linked, &linked->steps, &linked->step_windows);
        inherit_serving(linked);
    } else if (markers.serving.count) {
        linked->steps = linked->serving_steps;
        linked->step_windows = linked->serving_windows;
    } else {
        linked->steps = settle_steps(linked, infer_steps(scratch, linked), &linked->step_windows);
    }
    tpa_arena_free(scratch);
    tpa_join_autograd_windows(linked);
    time_and_judge(linked, (tpa_step_list){&linked->steps, &linked->step_windows});
    tpa_restore_sliced_steps(linked);
    if (markers.loop.count)
        time_and_judge(linked, (tpa_step_list){&linked->serving_steps, &linked->serving_windows});
}
