#include "identity.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"

static void cover(tpa_identity *identity, const tpa_span *span)
{
    identity->start = tpa_min(identity->start, span->start);
    identity->end = tpa_max(identity->end, span->start);
}

/* Only starts count: one event with a wrong duration must not make two recordings overlap. */
tpa_identity tpa_identify_trace(tpa_arena *arena, const tpa_trace *trace)
{
    const tpa_recording *recording = trace->recording;
    tpa_identity identity = {"", INT64_MAX, INT64_MIN};
    const tpa_track *busiest = NULL;
    TPA_EACH (track, trace->tracks) {
        if (track->ops.count) {
            cover(&identity, &track->ops.items[0].span);
            cover(&identity, &TPA_LAST(track->ops).span);
        }
        if (track->calls.count) {
            cover(&identity, &track->calls.items[0].span);
            cover(&identity, &TPA_LAST(track->calls).span);
        }
        TPA_EACH (event, track->gpu) {
            cover(&identity, &event->span);
            identity.gpu_time += tpa_duration(&event->span);
        }
        if (track->ops.count + track->calls.count > (busiest ? busiest->ops.count + busiest->calls.count : 0))
            busiest = track;
    }
    if (identity.start > identity.end)
        return (tpa_identity){""};
    if (busiest)
        identity.process = tpa_format(arena, "%s %s", tpa_host_of(trace) ? tpa_host_of(trace) : "",
                                      tpa_name(trace, busiest->pid));
    identity.start += recording->base_time;
    identity.end += recording->base_time;
    return identity;
}
