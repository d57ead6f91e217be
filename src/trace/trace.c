#include "tpa/trace/trace.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* More would bury the report. */
enum { MOST_NOTES = 12 };

_Static_assert(sizeof(tpa_op) == sizeof(tpa_span) && sizeof(tpa_call) == sizeof(tpa_span),
               "they are bare spans");
_Static_assert(offsetof(tpa_track, samples) == offsetof(tpa_track, lanes[TPA_LANE_COUNT - 1]),
               "a track names every lane, in order");

size_t tpa_lane_size(tpa_lane lane)
{
    switch (lane) {
    case TPA_LANE_GPU:
        return sizeof(tpa_gpu_event);
    case TPA_LANE_SYNCS:
        return sizeof(tpa_sync);
    case TPA_LANE_LAUNCH_STARTS:
    case TPA_LANE_LAUNCH_ENDS:
    case TPA_LANE_FORWARD_STARTS:
    case TPA_LANE_BACKWARD_ENDS:
        return sizeof(tpa_flow);
    case TPA_LANE_ALLOCATIONS:
    case TPA_LANE_FAILED_ALLOCATIONS:
        return sizeof(tpa_allocation);
    case TPA_LANE_SAMPLES:
        return sizeof(tpa_sample);
    default:
        return sizeof(tpa_span);
    }
}

int tpa_by_nesting(const void *a, const void *b, const void *context)
{
    (void)context;
    const tpa_span *x = a, *y = b;
    return x->start != y->start ? TPA_ORDER(x->start, y->start) : TPA_ORDER(y->end, x->end);
}

void tpa_recording_free(tpa_recording *recording)
{
    if (!recording)
        return;
    tpa_arena_free(recording->strings_arena);
    tpa_arena_free(recording->arena);
}

void tpa_recording_note(tpa_recording *recording, const char *format, ...)
{
    if (recording->notes.count >= MOST_NOTES)
        return;
    tpa_text note = {.arena = recording->arena};
    va_list args;
    va_start(args, format);
    tpa_append_vformat(&note, format, args);
    va_end(args);
    if (tpa_has_string(&recording->notes, tpa_text_string(&note)))
        tpa_release(note.data);
    else
        TPA_PUSH(recording->arena, recording->notes, tpa_text_string(&note));
}

const char *tpa_host_of(const tpa_trace *trace)
{
    TPA_EACH (entry, trace->recording->hosts)
        if (entry->rank == trace->rank)
            return entry->host;
    return trace->recording->host;
}

const char *tpa_arg_text(const tpa_trace *trace, const tpa_span *span, tpa_arg arg)
{
    return tpa_name(trace, tpa_arg_id(trace, span, arg));
}

double tpa_arg_number(const tpa_trace *trace, const tpa_span *span, tpa_arg arg)
{
    const char *text = tpa_arg_text(trace, span, arg);
    if (!*text)
        return NAN;
    char *end;
    double number = strtod(text, &end);
    return *end || !isfinite(number) ? NAN : number;
}

const char *tpa_kind_name(tpa_kind kind)
{
    static const char *const names[] = {
        [TPA_KERNEL] = "kernel", [TPA_COPY] = "copy", [TPA_MEMSET] = "memset"};
    return names[kind];
}

uint64_t tpa_event_offset(const tpa_track *track, tpa_lane lane, size_t index)
{
    if (lane == TPA_LANE_OPS)
        return tpa_side_value(track->sides[TPA_SIDE_OP_OFFSET], index);
    if (lane == TPA_LANE_CALLS)
        return tpa_side_value(track->sides[TPA_SIDE_CALL_OFFSET], index);
    assert(lane == TPA_LANE_GPU);
    return tpa_side_value(track->sides[TPA_SIDE_GPU_OFFSET], index);
}
