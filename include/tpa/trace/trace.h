/* The event store: int64 nanoseconds and interned ids, by thread or stream, in start order. */
#ifndef TPA_TRACE_H
#define TPA_TRACE_H

#include "tpa/base/arena.h"
#include "tpa/base/error.h"
#include "tpa/base/pool.h"
#include "tpa/trace/damage.h"
#include "tpa/trace/fingerprint.h"
#include "tpa/trace/side_column.h"

/* Args that are kept as text. Few combinations occur, so each combination is stored once. */
typedef enum {
    TPA_ARG_DIMS,
    TPA_ARG_TYPES,
    TPA_ARG_STRIDES,
    TPA_ARG_VALUES,
    TPA_ARG_FLOP,
    TPA_ARG_GIGABYTES,
    TPA_ARG_COST_SOURCE,
    TPA_ARG_CALL_STACK,
    TPA_ARG_KERNEL,
    TPA_ARG_GRID,
    TPA_ARG_BLOCK,
    TPA_ARG_REGISTERS,
    TPA_ARG_SHARED_MEMORY,
    TPA_ARG_BLOCKS_PER_SM,
    TPA_ARG_OCCUPANCY,
    TPA_ARG_GRAPH,
    TPA_ARG_COLLECTIVE,
    TPA_ARG_DTYPE,
    TPA_ARG_IN_ELEMENTS,
    TPA_ARG_OUT_ELEMENTS,
    TPA_ARG_GROUP_SIZE,
    TPA_ARG_GROUP_NAME,
    TPA_ARG_GROUP_RANKS,
    TPA_ARG_GROUP_DESCRIPTION,
    TPA_ARG_SOURCE_RANK, /* of a recv */
    TPA_ARG_TARGET_RANK, /* of a send */
    TPA_ARG_IN_SPLITS,   /* an all-to-all's elements by peer, as "[1, 2]" */
    TPA_ARG_OUT_SPLITS,
    TPA_ARG_MARK,       /* the name that PyTorch's mark_kernels gave a graph's kernel */
    TPA_ARG_MARK_PHASE, /* "backward" on such a kernel of the backward pass */
    TPA_ARG_COUNTERS,
    TPA_ARG_COUNT,
} tpa_arg;

typedef struct {
    uint32_t text[TPA_ARG_COUNT];
} tpa_args;

/* The first member of every event that lasts. `args` is the pool id of a tpa_args, or 0. */
typedef struct {
    int64_t start, end;
    uint32_t name, args;
} tpa_span;

/* These three are most of a trace, so all else about them is in side columns: see the accessors below. */
typedef struct {
    tpa_span span;
} tpa_op;

typedef struct {
    tpa_span span;
} tpa_call;

typedef struct {
    tpa_span span;
} tpa_gpu_event;

typedef enum { TPA_KERNEL, TPA_COPY, TPA_MEMSET } tpa_kind;

typedef enum {
    TPA_IN_ORDER,
    TPA_WENT_BACKWARDS, /* it starts before the event listed ahead of it, for the same launch and stream */
    TPA_RETIMED,        /* its replay's times were on the wrong kernels, and are put back by position */
} tpa_timing_state;

/* A recorder that slips goes backwards now and then. Where more than one event in this many does, the file
 * was shuffled or reversed, and its order means nothing. */
enum { TPA_FEWEST_EVENTS_PER_SLIP = 4 };

typedef struct {
    int64_t time;
    uint64_t id;
} tpa_flow;

enum { TPA_HOST_MEMORY = -1 };

typedef struct {
    int64_t time;
    uint64_t address;
    int64_t bytes, allocated, reserved; /* bytes is negative for a release; reserved -1 when unknown */
    int64_t device;
} tpa_allocation;

/* One reading of a hardware counter. */
typedef struct {
    int64_t time;
    double value;
    uint32_t name;
} tpa_sample;

/* What an API call waited for, or made this stream wait for. */
typedef struct {
    tpa_span span;
    uint64_t correlation, record_correlation;
    int64_t stream, awaited_stream; /* -1 for none */
} tpa_sync;

/* Lanes before TPA_LANE_FIRST_POINT hold the spans that make up the run's extent; the rest begin with a time.
 */
typedef enum {
    TPA_LANE_FRAMES,
    TPA_LANE_OPS,
    TPA_LANE_ANNOTATIONS,
    TPA_LANE_CALLS,
    TPA_LANE_GPU,
    TPA_LANE_SYNCS,
    TPA_LANE_COUNTERS,
    TPA_LANE_LAUNCH_STARTS,
    TPA_LANE_LAUNCH_ENDS,
    TPA_LANE_FORWARD_STARTS,
    TPA_LANE_BACKWARD_ENDS,
    TPA_LANE_ALLOCATIONS,
    TPA_LANE_FAILED_ALLOCATIONS,
    TPA_LANE_OVERHEADS,
    TPA_LANE_SAMPLES,
    TPA_LANE_COUNT,
    TPA_LANE_FIRST_POINT = TPA_LANE_LAUNCH_STARTS,
} tpa_lane;

/* The side columns of a track. Each runs parallel to the lane in its name. */
typedef enum {
    TPA_SIDE_OP_SEQUENCE,
    TPA_SIDE_OP_COLLECTIVE_SEQUENCE,
    TPA_SIDE_OP_EXTERNAL,
    TPA_SIDE_OP_OFFSET,
    TPA_SIDE_CALL_CORRELATION,
    TPA_SIDE_CALL_FLOW_START,
    TPA_SIDE_CALL_EXTERNAL,
    TPA_SIDE_CALL_OFFSET,
    TPA_SIDE_GPU_KIND,
    TPA_SIDE_GPU_CORRELATION,
    TPA_SIDE_GPU_BYTES,
    TPA_SIDE_GPU_SEQUENCE,
    TPA_SIDE_GPU_TIMING,
    TPA_SIDE_GPU_GRAPH_NODE,
    TPA_SIDE_GPU_FILE_ORDER,
    TPA_SIDE_GPU_OFFSET,
    TPA_SIDE_COUNT,
} tpa_side_id;

typedef TPA_VEC(tpa_span) tpa_spans;
typedef TPA_VEC(tpa_flow) tpa_flows;
typedef TPA_VEC(tpa_allocation) tpa_allocations;

/* A host thread or a GPU stream. Spans that start together are ordered longest first. */
typedef struct {
    uint32_t pid, tid;      /* as text, without a rank prefix */
    int64_t device, stream; /* meaningful for a track of GPU events; -1 when unknown */
    union {
        struct {
            tpa_spans frames;
            TPA_VEC(tpa_op) ops;
            tpa_spans annotations;
            TPA_VEC(tpa_call) calls;
            TPA_VEC(tpa_gpu_event) gpu;
            TPA_VEC(tpa_sync) syncs;
            tpa_spans counters;
            tpa_flows launch_starts, launch_ends, forward_starts, backward_ends;
            tpa_allocations allocations;
            tpa_allocations failed_allocations; /* out of memory; `bytes` is what was asked for */
            tpa_spans overheads;                /* the profiler's own work, and the driver's */
            TPA_VEC(tpa_sample) samples;
        };
        TPA_VEC(char) lanes[TPA_LANE_COUNT]; /* the same vectors; counts are of events */
    };
    tpa_side_column *sides[TPA_SIDE_COUNT];
    /* What the builder notes of the events as they arrive. Neither is kept up once it has finished. */
    uint32_t unordered_lanes; /* a bit for each */
    double summed_ns;         /* the durations in the lanes before TPA_LANE_FIRST_POINT */
} tpa_track;

/* Bytes of one event of the lane. */
size_t tpa_lane_size(tpa_lane lane);
/* By start, then longest first: a span comes before those that it contains. */
int tpa_by_nesting(const void *a, const void *b, const void *context);

/* What is known of a track's event beyond its span. Each is 0 when it was not recorded. */

/* Autograd's sequence number, plus one. */
static inline uint32_t tpa_op_sequence(const tpa_track *track, size_t index)
{
    return (uint32_t)tpa_side_value(track->sides[TPA_SIDE_OP_SEQUENCE], index);
}

/* A collective's number in its group, plus one. */
static inline uint32_t tpa_op_collective_sequence(const tpa_track *track, size_t index)
{
    return (uint32_t)tpa_side_value(track->sides[TPA_SIDE_OP_COLLECTIVE_SEQUENCE], index);
}

/* External ids are kept only in a rank where some thread launches work but has no ops, as only they need
 * them. */
static inline uint32_t tpa_op_external(const tpa_track *track, size_t index)
{
    return (uint32_t)tpa_side_value(track->sides[TPA_SIDE_OP_EXTERNAL], index);
}

static inline uint32_t tpa_call_external(const tpa_track *track, size_t index)
{
    return (uint32_t)tpa_side_value(track->sides[TPA_SIDE_CALL_EXTERNAL], index);
}

static inline uint64_t tpa_call_correlation(const tpa_track *track, size_t index)
{
    return tpa_side_value(track->sides[TPA_SIDE_CALL_CORRELATION], index);
}

/* A flow that only repeats the correlation is not stored: this says that the file has it. */
static inline bool tpa_call_has_flow_start(const tpa_track *track, size_t index)
{
    return tpa_side_value(track->sides[TPA_SIDE_CALL_FLOW_START], index) != 0;
}

static inline tpa_kind tpa_gpu_kind(const tpa_track *track, size_t index)
{
    return (tpa_kind)tpa_side_value(track->sides[TPA_SIDE_GPU_KIND], index);
}

static inline uint64_t tpa_gpu_correlation(const tpa_track *track, size_t index)
{
    return tpa_side_value(track->sides[TPA_SIDE_GPU_CORRELATION], index);
}

/* Unlike the others, -1 when it was not recorded. */
static inline int64_t tpa_gpu_bytes(const tpa_track *track, size_t index)
{
    return (int64_t)(tpa_side_value(track->sides[TPA_SIDE_GPU_BYTES], index) - 1);
}

/* A collective's number in its group, plus one. */
static inline uint32_t tpa_gpu_sequence(const tpa_track *track, size_t index)
{
    return (uint32_t)tpa_side_value(track->sides[TPA_SIDE_GPU_SEQUENCE], index);
}

static inline tpa_timing_state tpa_gpu_timing(const tpa_track *track, size_t index)
{
    return (tpa_timing_state)tpa_side_value(track->sides[TPA_SIDE_GPU_TIMING], index);
}

/* The id of the graph node that a GPU event replays. */
static inline uint64_t tpa_gpu_graph_node(const tpa_track *track, size_t index)
{
    return tpa_side_value(track->sides[TPA_SIDE_GPU_GRAPH_NODE], index);
}

/* Orders a track's GPU events as the file lists them, if any of them went backwards; else by start. */
static inline size_t tpa_gpu_file_order(const tpa_track *track, size_t index)
{
    const tpa_side_column *order = track->sides[TPA_SIDE_GPU_FILE_ORDER];
    return order ? (size_t)tpa_side_value(order, index) : index;
}

/* Where an op, call or GPU event stands in the uncompressed text. Kept only when the read options ask. */
uint64_t tpa_event_offset(const tpa_track *track, tpa_lane lane, size_t index);

static inline int64_t tpa_duration(const tpa_span *span)
{
    return span->end - span->start;
}

typedef struct {
    int64_t id, rank; /* rank is -1 when the entry serves every rank */
    tpa_fingerprint fingerprint;
} tpa_device;

/* An entry of distributedInfo's pg_config. Absent text is "". */
typedef struct {
    const char *name, *description;
    int64_t size;       /* 0 when absent */
    tpa_integers ranks; /* empty when absent */
} tpa_process_group;

/* One rank's events. */
typedef struct {
    const struct tpa_recording *recording;
    tpa_pool *strings;         /* the recording's; ids depend on thread timing, so never order by them */
    int64_t rank;              /* -1 when the file does not say */
    TPA_VEC(tpa_track) tracks; /* by pid, then tid */
} tpa_trace;

/* How an event, or the store, names a track. */
typedef struct {
    uint32_t pid, tid; /* as text */
    int64_t rank;      /* -1 for none */
} tpa_track_key;

typedef struct {
    tpa_track_key in_file, stored;
} tpa_track_spelling;

typedef struct {
    int64_t rank;
    const char *host;
} tpa_rank_host;

/* Spans of a category that tpa does not know. */
typedef struct {
    int64_t count;
    bool is_suspicious;    /* they may well be a device's work */
    const char *commonest; /* a phrase: category "x", in process "y" */
    const char *producer;  /* a phrase, or NULL when it cannot be told */
} tpa_unknown_events;

/* A step as the trace had it that a slice was cut from. A file may say anything here. */
typedef struct {
    int64_t rank, start, end, period_start, period_end;
    int64_t source, status; /* a tpa_step_source and a tpa_step_status */
    const char *name;
} tpa_sliced_step;

/* One file, or one set of files that belong together. */
typedef struct tpa_recording {
    tpa_arena *arena, *strings_arena;
    tpa_pool *strings;
    int64_t base_time, world_size; /* 0 when absent */
    int64_t event_count;
    const char *host; /* NULL when absent */
    TPA_VEC(tpa_device) devices;
    TPA_VEC(tpa_process_group) groups;
    TPA_VEC(tpa_rank_host) hosts; /* of a file that tpa merged */
    const char *profiler;         /* see profilers.h */
    bool is_chrome_json;          /* as PyTorch writes it, so that it can be rewritten piece by piece */
    bool is_unclosed;         /* a bare array without its bracket: valid, but perhaps still being written */
    bool ranks_are_positions; /* its processes were numbered from 0, as the file names no ranks */
    const char *slice;        /* the selection that tpa slice kept; else NULL */
    bool is_thinned;          /* a slice whose filters left out GPU events between those that it holds */
    TPA_VEC(tpa_sliced_step) sliced_steps;
    struct tpa_recorded *recorded; /* by tpa record; else NULL */
    tpa_damage damage;
    tpa_damage inherited; /* of the trace that tpa rewrote as this one */
    tpa_unknown_events unknown;
    const char *failure; /* why there are no GPU events, in the profiler's own words; else NULL */
    tpa_strings notes;   /* the importer's sentences for the report */
    TPA_VEC(tpa_track_spelling) spellings; /* only with offsets */
    TPA_VEC(tpa_trace) traces;             /* at least one, by rank */
} tpa_recording;

/* Accepts NULL. */
void tpa_recording_free(tpa_recording *recording);
/* Adds a sentence to its notes, unless it is there already or there are many. */
TPA_PRINTF(2) void tpa_recording_note(tpa_recording *recording, const char *format, ...);

/* The machine that a rank ran on; NULL when the file does not say. */
const char *tpa_host_of(const tpa_trace *trace);

static inline const char *tpa_name(const tpa_trace *trace, uint32_t id)
{
    return tpa_pool_get(trace->strings, id);
}

static inline uint32_t tpa_arg_id(const tpa_trace *trace, const tpa_span *span, tpa_arg arg)
{
    return span->args ? ((const tpa_args *)tpa_name(trace, span->args))->text[arg] : 0;
}

/* A string's text, or any other value's JSON without spaces; "" when absent. */
const char *tpa_arg_text(const tpa_trace *trace, const tpa_span *span, tpa_arg arg);
/* NAN when absent or not a number. */
double tpa_arg_number(const tpa_trace *trace, const tpa_span *span, tpa_arg arg);
const char *tpa_kind_name(tpa_kind kind);

#endif
