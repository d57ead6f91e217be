/* The lanes of the host threads. Their spans nest, so they are not joined: the shortest are left out. */
#include "drawing.h"

#include <inttypes.h>

enum { SIZE_CLASSES = 64 }; /* class N has the durations of N significant bits */

/* In the order in which they draw on the allowance; each takes at most its share of what is left. */
static const struct {
    const char *kind;
    tpa_lane lane;
    tpa_drawn_subject subject;
    double share;
} host_lanes[] = {
    {"annotations", TPA_LANE_ANNOTATIONS, TPA_DRAWS_ANNOTATION, 0.2},
    {"calls", TPA_LANE_CALLS, TPA_DRAWS_CALL, 0.45},
    {"ops", TPA_LANE_OPS, TPA_DRAWS_OP, 0.9},
    {"frames", TPA_LANE_FRAMES, TPA_DRAWS_FRAME, 1},
};

/* The share of a lane's allowance that may go to spans in the windows of detail. */
static const double share_in_detail = 0.75;

/* Spans under 2^(class - 1) nanoseconds are left out; class 0 keeps all. */
typedef struct {
    int in_detail, elsewhere;
} size_limits;

static const tpa_span *span_at(const tpa_track *track, tpa_lane lane, size_t index)
{
    return (const tpa_span *)(track->lanes[lane].items + index * tpa_lane_size(lane));
}

static int size_class(const tpa_span *span)
{
    int64_t duration = tpa_duration(span);
    return duration > 0 ? SIZE_CLASSES - __builtin_clzll((uint64_t)duration) : 0;
}

static uint64_t shortest_in(int size)
{
    return size ? UINT64_C(1) << (size - 1) : 0;
}

/* The smallest class that, with all above it, keeps to `most`. Takes their number from `allowance`. */
static int smallest_class(const size_t *counts, size_t most, size_t *allowance)
{
    int smallest = SIZE_CLASSES;
    size_t kept = 0;
    while (smallest > 0 && kept + counts[smallest - 1] <= most)
        kept += counts[--smallest];
    *allowance -= kept;
    return smallest;
}

static size_limits choose_limits(const tpa_drawing *drawing, tpa_lane lane, double share, size_t *allowance)
{
    const tpa_trace *trace = drawing->linked->trace;
    size_t in_detail[SIZE_CLASSES] = {0}, elsewhere[SIZE_CLASSES] = {0};
    for (uint32_t track = 0; track < trace->tracks.count; track++) {
        for (size_t i = 0; i < trace->tracks.items[track].lanes[lane].count; i++) {
            const tpa_span *span = span_at(&trace->tracks.items[track], lane, i);
            if (tpa_is_chosen(drawing->linked, track, span->start))
                (tpa_is_in_detail(drawing, span->start, true) ? in_detail : elsewhere)[size_class(span)]++;
        }
    }
    size_t most = (size_t)(share * (double)*allowance), spared = *allowance - most;
    size_limits limits;
    limits.in_detail = smallest_class(in_detail, (size_t)(share_in_detail * (double)most), allowance);
    limits.elsewhere = smallest_class(elsewhere, *allowance - spared, allowance);
    return limits;
}

static void draw_thread(tpa_drawing *drawing, uint32_t index, size_t kind, size_limits limits)
{
    const tpa_linked *linked = drawing->linked;
    const tpa_track *track = &linked->trace->tracks.items[index];
    tpa_lane source = host_lanes[kind].lane;
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_HOST_LANE);
    for (size_t i = 0; i < track->lanes[source].count; i++) {
        const tpa_span *span = span_at(track, source, i);
        int limit = tpa_is_in_detail(drawing, span->start, true) ? limits.in_detail : limits.elsewhere;
        if (size_class(span) >= limit && tpa_is_chosen(linked, index, span->start))
            tpa_lane_draw(&lane,
                          (tpa_drawn_span){span->start, span->end, host_lanes[kind].subject, span->name});
    }
    tpa_text opening = {.arena = drawing->arena};
    tpa_append_format(&opening,
                      "{\"kind\":\"%s\",\"thread\":%" PRIu32 ",\"shortest\":%" PRIu64
                      ",\"shortest_elsewhere\":%" PRIu64 ",\"is_autograd\":%d",
                      host_lanes[kind].kind, index, shortest_in(limits.in_detail),
                      shortest_in(limits.elsewhere), linked->tracks[index].is_autograd);
    tpa_draw_text(drawing, &opening, "tid", tpa_text_of(linked, track->tid));
    tpa_lane_end(&lane, opening.data);
}

/* Whether every host span is within the allowance, so that no lane needs to keep to its share. */
static bool all_fit(const tpa_drawing *drawing)
{
    size_t count = 0;
    TPA_EACH (track, drawing->linked->trace->tracks)
        for (size_t kind = 0; kind < TPA_COUNT(host_lanes); kind++)
            count += track->lanes[host_lanes[kind].lane].count;
    return count <= drawing->host_allowance;
}

void tpa_draw_host_lanes(tpa_drawing *drawing)
{
    const tpa_trace *trace = drawing->linked->trace;
    size_t allowance = drawing->host_allowance;
    bool keeps_all = all_fit(drawing);
    for (size_t kind = 0; kind < TPA_COUNT(host_lanes); kind++) {
        size_limits limits = {0};
        if (!keeps_all)
            limits = choose_limits(drawing, host_lanes[kind].lane, host_lanes[kind].share, &allowance);
        for (uint32_t track = 0; track < trace->tracks.count; track++)
            if (trace->tracks.items[track].lanes[host_lanes[kind].lane].count)
                draw_thread(drawing, track, kind, limits);
    }
}
