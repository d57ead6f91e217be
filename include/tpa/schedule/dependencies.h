/* What waited for what.
 *
 * A node is a moment. It comes after each of its edges' nodes by at least that edge's delay. One edge, the
 * binding one, held it up in the recording: its delay is the difference of the recorded times, so a
 * simulation without changes gives those times back. The other edges had slack. */
#ifndef TPA_SCHEDULE_DEPENDENCIES_H
#define TPA_SCHEDULE_DEPENDENCIES_H

#include "tpa/base/arena.h"

typedef enum {
    TPA_EDGE_HOST,   /* the host ran, in traced code or not */
    TPA_EDGE_LAUNCH, /* from a launch call's start to its work's start */
    TPA_EDGE_GAP,    /* from one GPU event to the next that was queued behind it */
    TPA_EDGE_WAIT,   /* a wait with no recorded cause */
    TPA_EDGE_SYNC,   /* a synchronising call, apart from the work that it waited for */
    TPA_EDGE_RUN,    /* a GPU event's duration: its node directly follows the start's, and no slack edge ends
                        there */
} tpa_edge_kind;

enum { TPA_SUBJECT_BITS = 28 };

typedef struct {
    int64_t time;                        /* as recorded */
    uint32_t from;                       /* of the binding edge */
    uint32_t subject : TPA_SUBJECT_BITS; /* a track on the host, an index of work on the GPU */
    uint32_t kind : 3;                   /* of the binding edge: a tpa_edge_kind */
    uint32_t on_gpu : 1;
} tpa_node;

_Static_assert(TPA_EDGE_RUN < 8 && sizeof(tpa_node) == 16, "there are three nodes per launch");

typedef struct {
    int64_t delay;
    uint32_t from, to;
} tpa_slack_edge;

typedef struct {
    TPA_VEC(tpa_node) nodes;             /* every edge points back; node 0 is the start of the trace */
    TPA_VEC(tpa_slack_edge) slack_edges; /* by `to` */
} tpa_dependencies;

/* From a moment to the latest of several. */
typedef struct {
    uint32_t start;
    tpa_indices ends;
} tpa_interval;

/* Whether the edge is part of the GPU event at which it starts. An overlap is, and shrinks with it. */
static inline bool tpa_is_gpu_time(const tpa_node *start, const tpa_node *end, int64_t delay)
{
    return start->on_gpu && (end->kind == TPA_EDGE_RUN || delay < 0);
}

/* The node at which the interval ended in the recording; following `from` gives its critical path. */
uint32_t tpa_last_node(const tpa_dependencies *graph, const tpa_interval *interval);

#endif
