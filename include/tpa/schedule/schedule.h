/* One rank's dependency graph of host work, launches, stream order, events and syncs, with what ties it to
 * the trace; its critical path; and how far the host ran ahead. */
#ifndef TPA_SCHEDULE_H
#define TPA_SCHEDULE_H

#include "tpa/base/portions.h"
#include "tpa/base/sort.h"
#include "tpa/link/link.h"
#include "tpa/schedule/dependencies.h"
#include "tpa/schedule/idle.h"

/* The entries of a CUDA stream's queue. When they are taken, a launch blocks the host. */
enum { TPA_QUEUE_ENTRIES = 1024 };

/* A call that could block, and for how long it did. */
typedef struct {
    const tpa_linked_call *call;
    int64_t blocked;
    uint32_t end; /* a node */
    bool queue_was_full;
} tpa_wait;

typedef struct {
    const tpa_linked *linked;
    tpa_dependencies graph;
    uint32_t *work_start; /* each GPU event's node; its end is the next one */
    uint32_t *leader;     /* by track: itself, or for an autograd thread the one that calls backward */
    uint32_t *follower;   /* by track: from a leader through its autograd threads, then TPA_NO_FOLLOWER */
    tpa_period *lives;    /* by leader: from the first node of its threads to the last; empty without any */
    TPA_VEC(tpa_wait) waits;
    const tpa_idle_index *idle;
    tpa_interval selection;
    tpa_interval *steps; /* beside the linked steps: each with the work that it launched */
    tpa_interval *serving_steps;
} tpa_schedule;

#define TPA_NO_FOLLOWER UINT32_MAX
/* Goes through the leader of `track` and the threads that follow it. */
#define TPA_EACH_IN_TEAM(member, schedule, track) \
    for (uint32_t member = (schedule)->leader[track]; (member) != TPA_NO_FOLLOWER; \
         (member) = (schedule)->follower[member])

/* Lives in the arena. */
tpa_schedule *tpa_schedule_build(tpa_arena *arena, const tpa_linked *linked);
/* The same without slack edges and the steps' work: its path can be walked, but it cannot be replayed. */
tpa_schedule *tpa_schedule_build_for_path(tpa_arena *arena, const tpa_linked *linked);
/* How much of the time from a launch's start to its work's is the host's. While the call runs it is, but no
 * copy call takes long to start its copy: then it waits for work that the trace does not show. */
static inline int64_t tpa_host_part_of_launch(const tpa_linked_call *launch, int64_t start, int64_t end)
{
    int64_t running = tpa_min(end, tpa_max(start, launch->call->span.end)) - start;
    return launch->kind == TPA_CALL_COPY && running > TPA_SHORTEST_STALL ? 0 : running;
}

/* A stretch of the critical path. */
typedef struct {
    int64_t start, end;
    tpa_edge_kind kind;
    uint32_t subject; /* an index of work on the GPU, else a leader's track */
    bool on_gpu;
} tpa_leg;

typedef TPA_VEC(tpa_leg) tpa_path;
typedef void tpa_leg_visitor(void *context, const tpa_leg *leg);

/* Visits legs that cover the selection without gap or overlap, the last one first; under --phase, that
 * phase's. */
void tpa_walk_critical_path(const tpa_schedule *schedule, tpa_leg_visitor *visit, void *context);
/* The same legs in time order. There are about two per launch. */
tpa_path tpa_critical_path(tpa_arena *arena, const tpa_schedule *schedule);

/* Saved reports hold these numbers: add only at the end. */
typedef enum {
    TPA_PATH_GPU_COMPUTE,
    TPA_PATH_GPU_COMMUNICATION,
    TPA_PATH_GPU_MEMORY,
    TPA_PATH_HOST,
    TPA_PATH_DATA_LOADING,
    TPA_PATH_LAUNCH_DELAY,
    TPA_PATH_KERNEL_GAP,
    TPA_PATH_SYNC_DELAY,
    TPA_PATH_UNEXPLAINED_WAIT,
    TPA_PATH_PROFILER,
    TPA_PATH_START_UP,
    TPA_PATH_CLASS_COUNT
} tpa_path_class;

const char *tpa_path_class_name(tpa_path_class path_class);
/* Adds the leg's time by class. Only a leg on the host has several. */
void tpa_add_leg_classes(const tpa_schedule *schedule, const tpa_leg *leg,
                         int64_t by_class[TPA_PATH_CLASS_COUNT]);
/* The class that has most of it. */
tpa_path_class tpa_class_of_leg(const tpa_schedule *schedule, const tpa_leg *leg);
/* Adds the time of the node's binding edge as the path would. An edge that runs backwards adds nothing. */
void tpa_add_edge_classes(const tpa_schedule *schedule, uint32_t node,
                          int64_t by_class[TPA_PATH_CLASS_COUNT]);

typedef struct {
    const tpa_op *op;
    int64_t start; /* the op's, or later where another thread's op overlaps it */
    int64_t time;
    uint32_t track;
} tpa_path_op;

typedef TPA_VEC(tpa_path_op) tpa_path_ops;

typedef struct {
    tpa_cover *own;   /* by leader: its time in the class TPA_PATH_HOST */
    tpa_path_ops ops; /* outermost ops, with their part of that */
} tpa_path_host;

/* What the host did during the path's TPA_EDGE_HOST legs. Needs no other legs, and no graph. */
tpa_path_host tpa_explain_host(tpa_arena *arena, const tpa_schedule *schedule, tpa_path path);

/* The number of events that were launched on a stream and had not started, each time it changed. */
typedef struct {
    int64_t time, depth;
} tpa_queue_sample;

typedef TPA_VEC(tpa_queue_sample) tpa_queue;
typedef void tpa_queue_visitor(void *context, tpa_queue_sample sample);

/* Visits the samples in time order. */
void tpa_walk_queue(const tpa_linked *linked, uint32_t track, tpa_queue_visitor *visit, void *context);
tpa_queue tpa_queue_of(tpa_arena *arena, const tpa_linked *linked, uint32_t track);

#endif
