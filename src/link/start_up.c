/* When code was compiled, tuned or loaded for its first use. */
#include "tpa/base/search.h"
#include "tpa/link/stages.h"

static void add(tpa_linked *linked, const tpa_span *span)
{
    TPA_PUSH(linked->arena, linked->start_up, (tpa_window){span->start, span->end});
}

static void add_overheads(tpa_arena *scratch, tpa_linked *linked)
{
    enum { UNSEEN, OTHER, START_UP };
    tpa_sparse kinds = tpa_sparse_new(scratch, tpa_pool_count(linked->trace->strings));
    TPA_EACH (track, linked->trace->tracks) {
        TPA_EACH (overhead, track->overheads) {
            uint64_t *kind = tpa_sparse_at(&kinds, overhead->name);
            if (*kind == UNSEEN)
                *kind = tpa_trait_of(linked, TPA_OF_OVERHEAD, overhead->name, TPA_IS_START_UP).label
                            ? START_UP
                            : OTHER;
            if (*kind == START_UP)
                add(linked, overhead);
        }
    }
}

static void find_first_runs(tpa_arena *scratch, tpa_linked *linked)
{
    const tpa_work **stream_firsts = TPA_NEW(scratch, const tpa_work *, linked->kernels.count);
    TPA_EACH (work, linked->work) {
        const tpa_work **own = &stream_firsts[work->kernel];
        if (*own && (*own)->track == work->track)
            continue;
        *own = work;
        tpa_kernel *kernel = &linked->kernels.items[work->kernel];
        if (!kernel->first_run || work->event->span.start < kernel->first_run->event->span.start)
            kernel->first_run = work;
    }
}

/* Older drivers write no overhead event when they load a kernel. It shows as a slow first launch. */
static void add_loading_launches(tpa_linked *linked)
{
    TPA_EACH (kernel, linked->kernels) {
        const tpa_linked_call *launch = kernel->first_run ? kernel->first_run->launch : NULL;
        if (launch && launch->kind == TPA_CALL_KERNEL &&
            tpa_duration(&launch->call->span) > TPA_SHORTEST_STALL)
            add(linked, &launch->call->span);
    }
}

/* A thread that only compiles, in the background, holds nothing up. */
static void add_named(tpa_linked *linked, const tpa_windows *named)
{
    TPA_EACH (window, *named) {
        if (!linked->tracks[window->track].launches && !linked->trace->tracks.items[window->track].ops.count)
            continue;
        TPA_PUSH(linked->arena, linked->thread_start_up,
                 (tpa_window){window->start, window->end, window->owner, window->track});
        add(linked, &(tpa_span){window->start, window->end});
    }
}

static bool starts_before(const void *call, const void *time)
{
    return ((const tpa_linked_call *)call)->call->span.start < *(const int64_t *)time;
}

static void mark_calls(tpa_linked *linked)
{
    TPA_EACH (window, linked->thread_start_up) {
        const tpa_linked_track *thread = &linked->tracks[window->owner];
        tpa_linked_call *calls = linked->calls.items + thread->first_call;
        for (size_t i =
                 tpa_count_preceding(calls, thread->call_count, sizeof *calls, starts_before, &window->start);
             i < thread->call_count && calls[i].call->span.start < window->end; i++)
            calls[i].is_start_up = true;
    }
}

void tpa_find_start_up(tpa_linked *linked)
{
    tpa_arena *scratch = tpa_arena_new();
    find_first_runs(scratch, linked);
    add_overheads(scratch, linked);
    add_loading_launches(linked);
    for (tpa_subject subject = 0; subject < TPA_SUBJECT_COUNT; subject++)
        add_named(linked, &linked->named_start_up[subject]);
    tpa_windows_settle(&linked->start_up);
    tpa_windows_settle(&linked->thread_start_up);
    mark_calls(linked);
    tpa_arena_free(scratch);
}
