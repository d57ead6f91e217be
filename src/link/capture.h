/* Launches that a replayed graph may be matched against. */
#ifndef TPA_LINK_CAPTURE_H
#define TPA_LINK_CAPTURE_H

#include "graphs.h"

typedef struct {
    const tpa_linked_call *call;
    const char *kernel; /* NULL when the launch does not name it */
    tpa_kind kind;
} tpa_known_launch;

/* The launches of one capture, or all those of an eager trace, in the order of their calls. */
typedef struct {
    const tpa_linked *source;
    uint32_t source_number;
    TPA_VEC(tpa_known_launch) launches;
    int64_t start; /* INT64_MIN for an eager trace */
    int64_t batch; /* from a marker such as "capture_32_FULL", or -1 */
} tpa_segment;

typedef TPA_VEC(tpa_segment) tpa_segments;

struct tpa_captures {
    tpa_arena *arena;
    tpa_link_options options;
    TPA_VEC(tpa_recording *) recordings;
    TPA_VEC(tpa_linked *) sources;
    tpa_segments segments;
};

/* Adds the trace's captures; when it has none and `or_eager` is set, its ordinary launches. */
void tpa_add_segments(tpa_arena *arena, tpa_segments *segments, const tpa_linked *source,
                      uint32_t source_number, bool or_eager);

/* For each event of a graph, a launch of the segment or NULL. */
typedef struct {
    const tpa_segment *segment;
    const tpa_known_launch **launches;
    size_t matched;
    bool by_name;
} tpa_alignment;

tpa_alignment tpa_align(tpa_arena *arena, const tpa_linked *linked, tpa_sequence sequence,
                        const tpa_segment *segment);

#endif
