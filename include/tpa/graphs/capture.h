/* Launches that a replayed graph may be matched against. */
#ifndef TPA_GRAPHS_CAPTURE_H
#define TPA_GRAPHS_CAPTURE_H

#include "tpa/graphs/replays.h"

typedef struct {
    const tpa_linked_call *call;
    const char *kernel; /* NULL when the launch does not name it */
    tpa_kind kind;
} tpa_known_launch;

/* The launches of one capture, or all those of an eager trace, in the order of their calls. */
typedef struct tpa_capture {
    const tpa_linked *source;
    uint32_t source_number;
    TPA_VEC(tpa_known_launch) launches;
    int64_t start; /* INT64_MIN for an eager trace */
    int64_t batch; /* from a marker such as "capture_32_FULL", or -1 */
} tpa_capture;

/* Adds the trace's captures; when it has none and `or_eager` is set, its ordinary launches. */
void tpa_add_segments(tpa_arena *arena, tpa_capture_list *segments, const tpa_linked *source,
                      uint32_t source_number, bool or_eager);

static inline bool tpa_is_eager(const tpa_capture *segment)
{
    return segment->start == INT64_MIN;
}

/* ROCm replays copies and memsets as kernels of its own, which a capture does not name. */
static inline bool tpa_is_runtime_kernel(const char *name)
{
    return tpa_starts_with(name, "__amd_rocclr_");
}

/* Whether most of its kernel launches name their kernel, as ROCm's do. */
bool tpa_has_kernel_names(const tpa_capture *segment);

/* A capture is used when it explains this share of a graph's events, and has no more to spare. */
enum { TPA_LEAST_MATCH_PCT = 90 };

typedef struct {
    const tpa_capture *segment;
    uint32_t *launches; /* for each event of a graph: its launch's index in the segment plus one, or 0 */
    size_t matched;
} tpa_alignment;

typedef TPA_VEC(tpa_alignment) tpa_alignments;

/* `launches` is in the arena, and may be NULL when nothing matched. */
tpa_alignment tpa_align(tpa_arena *arena, const tpa_linked *linked, tpa_sequence sequence,
                        const tpa_capture *segment);

/* Segments of one trace that launch the same things, so that one alignment serves them all. */
typedef struct {
    TPA_VEC(const tpa_capture *) segments; /* by batch, then in the order of capture */
    uint32_t next_namesake;                /* the next group with the same kernel names, plus one */
} tpa_segment_group;

typedef TPA_VEC(const tpa_segment_group *) tpa_segment_groups;
typedef struct tpa_capture_index tpa_capture_index;

/* The trace's own captures and those of its options. NULL when there are none. */
tpa_capture_index *tpa_index_captures(tpa_arena *arena, const tpa_linked *linked);
/* The groups that are worth aligning with the sequence: a bounded number, however many there are. */
tpa_segment_groups tpa_likely_captures(tpa_arena *arena, const tpa_capture_index *index,
                                       tpa_sequence sequence);

/* Chooses the segments for the graph's replays to take in turn, as identical graphs may have been captured
 * one after another. Sets the graph's capture_match. Empty when none fits. */
tpa_alignments tpa_match_graph(tpa_arena *arena, const tpa_linked *linked, const tpa_capture_index *index,
                               tpa_graph *graph, tpa_sequence sequence, size_t replay_count);
/* Whether the segment's launches lie in modules that say more than "compiled code". */
bool tpa_has_model_modules(const tpa_capture *segment);

typedef struct tpa_copier tpa_copier;

tpa_copier *tpa_copier_new(tpa_arena *arena, tpa_linked *linked);
/* Gives the replay's events the ops and source lines of their launches, and if asked their modules. */
void tpa_copy_places(tpa_copier *copier, const tpa_replay *replay, const tpa_alignment *alignment,
                     bool with_modules);

#endif
