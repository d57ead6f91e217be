/* CUDA and HIP graphs, their replays, and the captures that show what is inside them. */
#ifndef TPA_LINK_GRAPHS_H
#define TPA_LINK_GRAPHS_H

#include "tpa/base/error.h"
#include "tpa/link/link.h"
#include "tpa/trace/trace.h"

struct tpa_link_options;

typedef enum { TPA_GRAPH_PLAIN, TPA_GRAPH_TARGET, TPA_GRAPH_DRAFT, TPA_GRAPH_PIECE } tpa_graph_role;

typedef struct {
    uint32_t first_replay, event_count;
    uint32_t layer_count; /* of the deepest pass of the tree that it holds; 0 under two */
    tpa_graph_role role;
    double capture_match; /* 0 to 1; NAN when no capture was tried */
    bool has_attention, attends_repeatedly;
    bool capture_refused;
    bool shapes_refused; /* the capture fits, but is of another number of tokens */
} tpa_graph;

typedef struct {
    const struct tpa_linked_call *launch;
    uint32_t graph;
    uint32_t first, count; /* in `replayed`, ordered like its graph's first replay */
} tpa_replay;

typedef TPA_VEC(struct tpa_capture) tpa_capture_list;

typedef struct {
    tpa_arena *arena;
    TPA_VEC(tpa_recording *) recordings;
    TPA_VEC(struct tpa_linked *) sources;
    tpa_capture_list segments;
} tpa_captures;

/* The graph captures in these traces, to match replays against. Takes the recording in any case. */
tpa_captures *tpa_captures_new(void);
bool tpa_captures_add(tpa_captures *captures, tpa_recording *recording,
                      const struct tpa_link_options *options, tpa_error *error);
void tpa_captures_free(tpa_captures *captures);

#endif
