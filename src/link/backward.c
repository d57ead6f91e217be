/* Finding the backward pass, the threads that do nothing else, and the optimizer. */
#include "tpa/link/stages.h"

#include "tpa/link/compiling.h"

/* Hooks and callbacks run some of an autograd thread's ops outside any root, but no more than this share. */
static const double most_outside_roots = 1.0 / 3;

static bool runs_the_loop(const tpa_linked *linked, const tpa_track *track)
{
    TPA_EACH (annotation, track->annotations)
        if (tpa_has_trait(linked, TPA_OF_ANNOTATION, annotation->name, TPA_IS_LOOP_STEP) ||
            tpa_has_trait(linked, TPA_OF_ANNOTATION, annotation->name, TPA_IS_OPTIMIZER))
            return true;
    return false;
}

/* Returns the number of ops inside the roots. */
static size_t find_roots(tpa_linked *linked, uint32_t index, tpa_spans *roots)
{
    const tpa_track *track = &linked->trace->tracks.items[index];
    int64_t reach = INT64_MIN;
    size_t inside = 0;
    for (size_t i = 0; i < track->ops.count; i++) {
        const tpa_span *op = &track->ops.items[i].span;
        tpa_trait_set traits = tpa_sparse_get(&linked->traits[TPA_OF_OP], op->name);
        /* Before PyTorch 1.10, nodes ran without a root around them. */
        bool is_bare_node = (traits & TPA_TRAIT(TPA_IS_BACKWARD_NODE)) && op->start >= reach;
        if (((traits & TPA_TRAIT(TPA_IS_BACKWARD_ROOT)) || is_bare_node) &&
            !tpa_is_fake_op(linked, index, op)) {
            TPA_PUSH(linked->arena, *roots,
                     (tpa_span){op->start, op->end, op->name, tpa_op_sequence(track, i)});
            if (op->start < reach)
                TPA_LAST(linked->backward_windows).end = tpa_max(reach, op->end);
            else
                TPA_PUSH(linked->arena, linked->backward_windows,
                         (tpa_window){op->start, op->end, index, index, 0});
            reach = tpa_max(reach, op->end);
        }
        inside += op->start < reach;
    }
    return inside;
}

tpa_spans *tpa_find_backward(tpa_linked *linked)
{
    tpa_spans *roots = TPA_NEW(linked->arena, tpa_spans, linked->trace->tracks.count);
    TPA_EACH (track, linked->trace->tracks) {
        uint32_t index = tpa_track_index(linked, track);
        size_t outside = track->ops.count - find_roots(linked, index, &roots[index]);
        bool is_mostly_backward = (double)outside < most_outside_roots * (double)track->ops.count;
        linked->tracks[index].is_autograd = is_mostly_backward && !runs_the_loop(linked, track);
    }
    return roots;
}

/* The backward windows that overlap the optimizer's, by process and not by thread. */
static tpa_windows backward_in_optimizer(tpa_arena *arena, const tpa_linked *linked, tpa_windows optimizer)
{
    tpa_windows settled = {0}, windows = {0};
    TPA_APPEND(arena, settled, optimizer);
    tpa_windows_settle(&settled);
    TPA_EACH (window, linked->backward_windows) {
        uint32_t process = linked->tracks[window->track].process;
        const tpa_window *last = tpa_window_before(&settled, process, window->end);
        if (last && last->end >= window->start)
            TPA_PUSH(arena, windows, (tpa_window){window->start, window->end, process, window->track, 0});
    }
    tpa_windows_settle(&windows);
    return windows;
}

/* An optimizer that is given a closure runs the forward and backward passes itself. Its own work follows. */
static int64_t start_of_update(const tpa_windows *backward, const tpa_window *optimizer)
{
    const tpa_window *last = tpa_window_before(backward, optimizer->owner, optimizer->end);
    bool has_closure = last && last->start > optimizer->start && last->end < optimizer->end;
    return has_closure ? last->end : optimizer->start;
}

void tpa_find_optimizer(tpa_linked *linked)
{
    TPA_EACH (track, linked->trace->tracks) {
        uint32_t index = tpa_track_index(linked, track), process = linked->tracks[index].process;
        TPA_EACH (span, track->annotations)
            if (tpa_has_trait(linked, TPA_OF_ANNOTATION, span->name, TPA_IS_OPTIMIZER))
                TPA_PUSH(linked->arena, linked->optimizer_windows,
                         (tpa_window){span->start, span->end, process, index, 0});
    }
    tpa_arena *scratch = tpa_arena_new();
    tpa_windows backward = backward_in_optimizer(scratch, linked, linked->optimizer_windows);
    TPA_EACH (window, linked->optimizer_windows)
        window->start = start_of_update(&backward, window);
    tpa_windows_settle(&linked->optimizer_windows);
    tpa_arena_free(scratch);
}

void tpa_join_autograd_windows(tpa_linked *linked)
{
    tpa_windows joined = {0};
    TPA_EACH (window, linked->backward_windows) {
        if (joined.count && TPA_LAST(joined).owner == window->owner &&
            linked->tracks[window->track].is_autograd)
            TPA_LAST(joined).end = window->end;
        else
            TPA_PUSH(linked->arena, joined, *window);
    }
    tpa_release(linked->backward_windows.items);
    linked->backward_windows = joined;
}
