/* The graph is built in the order in which the host issued things. Whatever a node can depend on was
 * issued before it, so the graph has no cycles, however the clocks are skewed.
 *
 * Each file calls only those above it here. */
#ifndef TPA_SCHEDULE_BUILDER_H
#define TPA_SCHEDULE_BUILDER_H

#include "tpa/base/sort.h"
#include "tpa/link/timing.h"
#include "tpa/schedule/idle.h"
#include "tpa/schedule/schedule.h"

#include <assert.h>

enum { TPA_NO_WORK = INT32_MAX, TPA_ANY_STREAM = INT32_MAX };

/* Nanoseconds by which the GPU's clock may be ahead of the host's, so that work seems to end after its sync.
 */
enum { TPA_HOST_CLOCK_SKEW = 5000 };

typedef struct {
    uint32_t first, next, end; /* of work: those before `next` have nodes */
    uint32_t last_launch;      /* a node, or 0 */
    uint32_t last_to_end;      /* of the work that has nodes, if any */
    tpa_indices awaited;       /* work that its next event must wait for */
    int64_t awaited_record;    /* when an event on an unknown stream was recorded that it waits for too; or
                                  INT64_MIN */
    bool is_unsynced;
} tpa_stream_state;

typedef struct {
    uint32_t last, call_start; /* nodes; 0 before the first */
    /* The time of `last`, or the end of the call that starts there: a call that waits for nothing has no
     * node for its end. */
    int64_t reached;
    uint32_t latest_autograd; /* for a leader: the track, plus one, of its autograd thread that ran last */
    uint32_t last_work;       /* that it launched, or TPA_NO_WORK */
    int64_t last_stream_wait;
    bool just_waited;
    uint32_t helper_node; /* for a process: the GPU end that a helper thread last waited for */
    int64_t helper_return;
    int64_t first_time; /* of its first node */
} tpa_thread_state;

/* The work of one call, in start order. */
typedef struct {
    uint32_t *items;
    size_t count;
} tpa_call_work;

/* A possible edge of the node to come. */
typedef struct {
    int64_t least_delay;
    uint32_t from;
    tpa_edge_kind kind;
} tpa_candidate;

typedef struct {
    tpa_arena *arena, *scratch;
    const tpa_linked *linked;
    tpa_schedule *schedule;
    tpa_dependencies graph;    /* the schedule's, once it is whole */
    tpa_stream_state *streams; /* by track, like threads */
    tpa_thread_state *threads;
    tpa_indices stream_tracks, unsynced;
    /* By work: launches before it on its stream, a graph counting as one. NULL without graphs. */
    uint32_t *queue_places;
    uint32_t *issue_nodes;      /* by work: its launch, or the stream's latest before it; 0 for none */
    tpa_indices by_end;         /* work */
    tpa_indices recent_streams; /* the tracks that were last given work, the latest first */
    TPA_VEC(const tpa_sync *) records;
    tpa_indices record_tracks;
    tpa_map record_by_correlation, stream_by_number;
    int64_t usual_launch, usual_gap;
    bool keeps_slack;
    TPA_VEC(tpa_candidate) candidates;
} tpa_builder;

static inline const tpa_span *tpa_span_of(const tpa_builder *b, uint32_t work)
{
    return &b->linked->work.items[work].event->span;
}

static inline uint32_t tpa_end_node(const tpa_builder *b, uint32_t work)
{
    return b->schedule->work_start[work] + 1;
}

static inline int64_t tpa_node_time(const tpa_builder *b, uint32_t node)
{
    return b->graph.nodes.items[node].time;
}

/* Under dependent launch a kernel starts early, and waits inside for the one before it. Making it faster
 * does not shorten that wait. */
static inline int64_t tpa_effective_start(const tpa_linked *linked, const tpa_work *work)
{
    int64_t exclusive = tpa_exclusive_time(linked, work);
    return exclusive ? work->event->span.end - exclusive : work->event->span.start;
}

/* How late what waited so long may go on, and still count as doing so just as something else ended. Chance
 * does that once in twenty times. Events that the trace lacks may lie between the two. */
static inline int64_t tpa_just_after(int64_t wait)
{
    enum { WAIT_PER_LATENESS = 20, MOST_LATENESS = 5000000 };
    return tpa_min(wait / WAIT_PER_LATENESS, MOST_LATENESS);
}

static inline void tpa_consider(tpa_builder *b, uint32_t from, int64_t least_delay, tpa_edge_kind kind)
{
    TPA_PUSH(b->scratch, b->candidates, (tpa_candidate){least_delay, from, kind});
}

/* nodes.c */

void tpa_order_by_end(tpa_arena *arena, tpa_builder *b);
/* Gives the node the candidates, but for the one at `binding`, as its slack edges. */
void tpa_add_slack_edges(tpa_builder *b, uint32_t node, size_t binding);

/* Adds a node with one edge. The graph has room for all that it can get. */
static inline uint32_t tpa_add_node_after(tpa_builder *b, uint32_t from, tpa_edge_kind kind, int64_t time,
                                          uint32_t subject, bool on_gpu)
{
    enum { SUBJECT_MASK = (1U << TPA_SUBJECT_BITS) - 1, KIND_MASK = 7 };
    size_t node = b->graph.nodes.count++;
    assert(subject <= SUBJECT_MASK && node < b->graph.nodes.capacity);
    b->graph.nodes.items[node] = (tpa_node){time, from, subject & SUBJECT_MASK, kind & KIND_MASK, on_gpu};
    return (uint32_t)node;
}

/* Adds a node with the candidates as its edges. The one at `binding` held it up. */
static inline uint32_t tpa_add_node(tpa_builder *b, int64_t time, uint32_t subject, bool on_gpu,
                                    size_t binding)
{
    assert(binding < b->candidates.count);
    const tpa_candidate *edge = &b->candidates.items[binding];
    uint32_t node = tpa_add_node_after(b, edge->from, edge->kind, time, subject, on_gpu);
    if (b->keeps_slack)
        tpa_add_slack_edges(b, node, binding);
    b->candidates.count = 0;
    return node;
}

/* The issued event, on any stream but `except`, that ended last within (after, until]; or TPA_NO_WORK. */
uint32_t tpa_last_to_end(tpa_builder *b, int64_t after, int64_t until, uint32_t except);
/* The stream's last event that was issued by that time, or TPA_NO_WORK. */
uint32_t tpa_last_issued(const tpa_builder *b, uint32_t track, int64_t time);

/* Appends the last event that each stream but `except` had been given at `time`, if it ended by `until`. */
void tpa_list_last_issued(tpa_builder *b, int64_t time, int64_t until, uint32_t except, tpa_indices *list);
/* Puts the stream first among the recent ones. */
void tpa_touch_stream(tpa_builder *b, uint32_t track);

/* streams.c */

void tpa_prepare_streams(tpa_builder *b);
/* Orders indices of work. */
int tpa_by_event_start(const void *a, const void *b, const void *builder);
/* Gives nodes to a call's events, and to those before them on their streams.
 * `launch` is the call's start node. */
void tpa_issue(tpa_builder *b, tpa_call_work launched, uint32_t launch);
/* Gives nodes, in start order, to the events that were launched before the recording. */
void tpa_issue_earliest(tpa_builder *b);
/* Gives nodes to all events that are left. */
void tpa_issue_remaining(tpa_builder *b);

/* syncs.c */

void tpa_index_records(tpa_builder *b);
void tpa_note_stream_wait(tpa_builder *b, const tpa_linked_call *call);
/* The node of a call's end, or 0 when it waits for nothing and needs none. `own` is the last event that
 * it launched, or TPA_NO_WORK. */
uint32_t tpa_end_call(tpa_builder *b, const tpa_linked_call *call, uint32_t start, uint32_t own);

/* hidden_waits.c */

/* The queries that follow one another from this one on, and whether they are a busy wait. */
uint32_t tpa_count_polls(const tpa_builder *b, const tpa_linked_call *first, bool *is_spin);
/* Adds the node of a busy wait's end, after the work that ended just before its last query. */
uint32_t tpa_end_polls(tpa_builder *b, const tpa_linked_call *last, uint32_t start);
/* At the end of any thread's sync, for which another may be sleeping. */
void tpa_note_helper_sync(tpa_builder *b, const tpa_linked_call *call);

/* A stretch in which a thread did nothing but wait for a GPU event. */
typedef struct {
    int64_t length; /* 0 for none */
    uint32_t waker; /* the node of that event's end */
} tpa_sleep;

/* The thread's sleep, if any, between the time that it has reached and this one. */
tpa_sleep tpa_sleep_before(const tpa_builder *b, uint32_t track, int64_t time);

/* intervals.c */

/* The work of an interval that matters to its length. */
typedef struct {
    const tpa_work *first; /* NULL when there is none, or when the interval needs no start */
    tpa_indices last;      /* any of which may end last in a replay */
} tpa_bounding_work;

typedef struct {
    tpa_bounding_work selection;
    tpa_bounding_work *steps, *serving_steps; /* NULL unless they were asked for */
} tpa_launched_work;

/* Needs no nodes. */
tpa_launched_work tpa_find_launched_work(tpa_arena *arena, const tpa_linked *linked, bool with_steps);
/* Once all work has nodes, and the intervals their host spans. */
void tpa_add_launched_work(tpa_builder *b, const tpa_launched_work *work);

/* threads.c */

/* Needs node 0. */
void tpa_prepare_threads(tpa_builder *b);
/* After the last node. */
void tpa_set_lives(tpa_builder *b);
/* The thread's node at that time, or at the end of the call that it is in. */
uint32_t tpa_add_mark(tpa_builder *b, uint32_t track, int64_t time);
void tpa_add_call(tpa_builder *b, const tpa_linked_call *call, tpa_call_work launched);
/* The run of queries that begins with `first`. */
void tpa_add_busy_wait(tpa_builder *b, const tpa_linked_call *first);

/* host_items.c */

typedef enum { TPA_ITEM_MARK, TPA_ITEM_CALL, TPA_ITEM_BUSY_WAIT, TPA_ITEM_SYNC_END } tpa_host_item_kind;

typedef struct {
    uint32_t index : 30; /* of a mark, else of a call */
    uint32_t kind : 2;   /* a tpa_host_item_kind */
} tpa_host_item;

typedef TPA_VEC(tpa_host_item) tpa_host_items;

/* A moment that an interval needs a node for. */
typedef struct {
    int64_t time;
    uint32_t track;
    uint32_t *node; /* where that goes */
} tpa_mark;

typedef struct {
    tpa_arena *arena, *interval_arena; /* the second lasts as long as the schedule */
    tpa_host_items items;
    TPA_VEC(tpa_mark) marks;
    tpa_interval *spans; /* of the selection: its windows, or without any, each working thread's extent */
    size_t span_count;
    int64_t origin; /* the graph's first moment */
} tpa_host_list;

/* Fills a list that has its arenas, and gives the schedule its steps' intervals. */
void tpa_list_host(const tpa_builder *b, tpa_host_list *list);

#endif
