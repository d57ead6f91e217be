/* The phases that the program's own ranges name, and autograd's threads in a trace that records no ops. */
#include "tpa/cost/part_roles.h"
#include "tpa/link/stages.h"

/* Autograd's thread may launch a little outside the ranges, as when a warm-up has none. */
static const double least_share_in_ranges = 0.5;

static void find_ranges(tpa_linked *linked)
{
    TPA_EACH (track, linked->trace->tracks) {
        uint32_t index = tpa_track_index(linked, track);
        TPA_EACH (span, track->annotations) {
            tpa_window window = {span->start, span->end, index, index, 0};
            if (tpa_has_trait(linked, TPA_OF_ANNOTATION, span->name, TPA_IS_BACKWARD_RANGE))
                TPA_PUSH(linked->arena, linked->backward_ranges, window);
            else if (tpa_has_trait(linked, TPA_OF_ANNOTATION, span->name, TPA_IS_FORWARD_RANGE))
                TPA_PUSH(linked->arena, linked->forward_ranges, window);
        }
    }
    tpa_windows_settle(&linked->backward_ranges);
    tpa_windows_settle(&linked->forward_ranges);
}

typedef struct {
    int64_t events, in_ranges; /* in_ranges: launched while another thread is in a backward range */
    int64_t backward_kernels;  /* by their names */
    bool multiplies;           /* it launches a GEMM or a convolution */
} thread_work;

static bool *find_backward_kernels(tpa_arena *arena, const tpa_linked *linked)
{
    bool *is_backward = TPA_NEW(arena, bool, linked->kernels.count);
    for (size_t i = 0; i < linked->kernels.count; i++)
        is_backward[i] = tpa_is_backward_kernel(tpa_text_of(linked, linked->kernels.items[i].name));
    return is_backward;
}

/* By track. */
static thread_work *sum_threads(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_windows ranges = {0};
    TPA_EACH (range, linked->backward_ranges)
        TPA_PUSH(
            arena, ranges,
            (tpa_window){range->start, range->end, linked->tracks[range->track].process, range->track, 0});
    tpa_windows_settle(&ranges);
    const bool *is_backward = find_backward_kernels(arena, linked);
    thread_work *threads = TPA_NEW(arena, thread_work, linked->trace->tracks.count);
    TPA_EACH (work, linked->work) {
        if (!work->launch)
            continue;
        uint32_t track = work->launch->track;
        const tpa_window *range =
            tpa_window_at(&ranges, linked->tracks[track].process, work->launch->call->span.start);
        tpa_family family = tpa_kernel_of(linked, work)->family;
        threads[track].events++;
        threads[track].in_ranges += range && range->track != track;
        threads[track].backward_kernels += is_backward[work->kernel];
        threads[track].multiplies |= family == TPA_FAMILY_GEMM || family == TPA_FAMILY_CONV;
    }
    return threads;
}

static bool has_two_launching_threads(const tpa_linked *linked)
{
    uint32_t last_process = UINT32_MAX;
    for (size_t i = 0; i < linked->trace->tracks.count; i++) {
        if (!linked->tracks[i].launches)
            continue;
        if (linked->tracks[i].process == last_process)
            return true;
        last_process = linked->tracks[i].process;
    }
    return false;
}

/* The thread that calls backward() waits, and autograd's launches the kernels. It shows by when it launches,
 * or by what: backward kernels, beside a thread that runs the model and launches none. */
static void find_autograd_threads(tpa_arena *scratch, tpa_linked *linked)
{
    size_t count = linked->trace->tracks.count;
    const thread_work *threads = sum_threads(scratch, linked);
    bool *has_forward_thread = TPA_NEW(scratch, bool, count); /* by process */
    for (size_t i = 0; i < count; i++)
        has_forward_thread[linked->tracks[i].process] |=
            threads[i].multiplies && !threads[i].backward_kernels;
    for (size_t i = 0; i < count; i++) {
        tpa_linked_track *thread = &linked->tracks[i];
        thread->is_autograd =
            ((double)threads[i].in_ranges > least_share_in_ranges * (double)threads[i].events) ||
            (threads[i].backward_kernels && has_forward_thread[thread->process]);
        linked->shows_backward |= thread->is_autograd;
    }
}

void tpa_find_ranges(tpa_linked *linked)
{
    find_ranges(linked);
    linked->shows_backward = linked->backward_windows.count || linked->backward_ranges.count;
    if (linked->backward_windows.count || !has_two_launching_threads(linked))
        return;
    tpa_arena *scratch = tpa_arena_new();
    find_autograd_threads(scratch, linked);
    tpa_arena_free(scratch);
}
