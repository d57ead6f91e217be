/* Finding the captures in a trace. */
#include "tpa/graphs/capture.h"

static int by_call_start(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER(((const tpa_known_launch *)a)->call->call->span.start,
                     ((const tpa_known_launch *)b)->call->call->span.start);
}

static int64_t marked_batch(const tpa_linked *source, tpa_cursor *annotations, int64_t time)
{
    tpa_cursor_seek(annotations, time);
    TPA_EACH (open, annotations->open) {
        if (!tpa_has_trait(source, TPA_OF_ANNOTATION, open->span->name, TPA_IS_CAPTURE))
            continue;
        tpa_trait_match match = tpa_trait_of(source, TPA_OF_ANNOTATION, open->span->name, TPA_IS_CAPTURE);
        int64_t batch = tpa_field_number(&match, "batch");
        if (batch > 0)
            return batch;
    }
    return -1;
}

static void add_eager(tpa_arena *arena, tpa_capture_list *segments, const tpa_linked *source,
                      uint32_t source_number)
{
    tpa_capture segment = {source, source_number, {0}, INT64_MIN, -1};
    TPA_EACH (work, source->work)
        if (work->launch && work->launch->kind != TPA_CALL_GRAPH)
            TPA_PUSH(
                arena, segment.launches,
                (tpa_known_launch){work->launch, tpa_text_of(source, work->event->span.name), work->kind});
    TPA_SORT(segment.launches, by_call_start, NULL);
    TPA_PUSH(arena, *segments, segment);
}

/* A driver call inside a runtime call is the same launch. */
static bool is_own_launch(const tpa_linked *source, const tpa_linked_call *call)
{
    bool nested = call > source->calls.items && call[-1].track == call->track &&
                  call[-1].call + 1 == call->call && call[-1].kind == call->kind &&
                  call->call->span.start < call[-1].call->span.end;
    return call->captured && call->kind >= TPA_CALL_KERNEL && call->kind <= TPA_CALL_MEMSET && !nested;
}

static tpa_kind kind_launched_by(const tpa_linked_call *call)
{
    if (call->kind == TPA_CALL_COPY)
        return TPA_COPY;
    return call->kind == TPA_CALL_MEMSET ? TPA_MEMSET : TPA_KERNEL;
}

bool tpa_has_kernel_names(const tpa_capture *segment)
{
    size_t kernels = 0, named = 0;
    TPA_EACH (launch, segment->launches) {
        kernels += launch->kind == TPA_KERNEL;
        named += launch->kind == TPA_KERNEL && launch->kernel;
    }
    return named * 2 > kernels;
}

void tpa_add_segments(tpa_arena *arena, tpa_capture_list *segments, const tpa_linked *source,
                      uint32_t source_number, bool or_eager)
{
    TPA_VEC(tpa_known_launch) calls = {0};
    tpa_cursor *annotations = TPA_NEW(arena, tpa_cursor, source->trace->tracks.count);
    TPA_EACH (track, source->trace->tracks)
        annotations[tpa_track_index(source, track)] = TPA_CURSOR(arena, track->annotations);
    TPA_EACH (call, source->calls) {
        if (call->kind != TPA_CALL_BEGIN_CAPTURE && !is_own_launch(source, call))
            continue;
        const char *kernel = tpa_arg_text(source->trace, &call->call->span, TPA_ARG_KERNEL);
        TPA_PUSH(arena, calls, (tpa_known_launch){call, *kernel ? kernel : NULL, kind_launched_by(call)});
    }
    TPA_SORT(calls, by_call_start, NULL);
    size_t before = segments->count;
    TPA_EACH (launch, calls) {
        int64_t time = launch->call->call->span.start;
        if (launch->call->kind == TPA_CALL_BEGIN_CAPTURE)
            TPA_PUSH(arena, *segments,
                     (tpa_capture){source,
                                   source_number,
                                   {0},
                                   time,
                                   marked_batch(source, &annotations[launch->call->track], time)});
        else if (segments->count > before)
            TPA_PUSH(arena, TPA_LAST(*segments).launches, *launch);
    }
    if (segments->count == before && or_eager)
        add_eager(arena, segments, source, source_number);
}

tpa_captures *tpa_captures_new(void)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_captures *captures = TPA_NEW(arena, tpa_captures, 1);
    captures->arena = arena;
    return captures;
}

void tpa_captures_free(tpa_captures *captures)
{
    if (!captures)
        return;
    TPA_EACH (source, captures->sources)
        tpa_linked_free(*source);
    TPA_EACH (recording, captures->recordings)
        tpa_recording_free(*recording);
    tpa_arena_free(captures->arena);
}
