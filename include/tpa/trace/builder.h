/* The one way into the event store. An importer adds tracks and events in any order; finishing sorts them,
 * groups them by rank and leaves out those with impossible times. One thread at a time. */
#ifndef TPA_TRACE_BUILDER_H
#define TPA_TRACE_BUILDER_H

#include "tpa/base/threads.h"
#include "tpa/trace/trace.h"

/* Thirty days: anything longer is a wrapped counter. */
#define TPA_LONGEST_DURATION (INT64_C(30) * 24 * 3600 * 1000000000)
/* These leave room to add a base time, and then to subtract any two times. */
#define TPA_EARLIEST_TIME INT64_C(-1000000000000000000)
#define TPA_LATEST_TIME INT64_C(4000000000000000000)
/* For a time that a file lacks. Its event is left out, as damage. */
#define TPA_NO_TIME (TPA_EARLIEST_TIME - 1)

/* A track takes half a kilobyte even when it is almost empty. */
enum { TPA_MOST_TRACKS = 200 * 1000 };
/* A few tables have an entry for every string, in each rank that is analysed at the time. */
enum { TPA_MOST_NAMES = 8 * 1000 * 1000, TPA_MOST_NAME_BYTES = 1 << 30 };

typedef struct tpa_trace_builder tpa_trace_builder;

/* Where a track belongs. Tracks that end up with the same rank, pid and tid become one. */
typedef struct {
    int64_t rank;      /* -1 when the file does not say */
    uint32_t pid, tid; /* ids of their text */
    int64_t device, stream;
} tpa_track_address;

/* Events with their side values, which are those of the accessors in trace.h. */
typedef struct {
    tpa_span span;
    uint64_t offset;
    uint32_t sequence, collective_sequence, external;
} tpa_new_op;

typedef struct {
    tpa_span span;
    uint64_t offset, correlation;
    uint32_t external;
    bool has_flow_start;
} tpa_new_call;

typedef struct {
    tpa_span span;
    uint64_t correlation;
    int64_t bytes;
    uint32_t sequence;
    tpa_kind kind;
    uint64_t offset, graph_node;
} tpa_new_gpu_event;

/* Offsets are dropped unless `keeps_offsets`. */
tpa_trace_builder *tpa_builder_new(bool keeps_offsets);
/* Frees the builder with all that it holds. */
void tpa_builder_abandon(tpa_trace_builder *builder);
/* Frees the builder, and hands over its recording. NULL when that is past a limit. */
tpa_recording *tpa_builder_finish(tpa_trace_builder *builder, tpa_threads *threads, tpa_error *error);
/* Fails once there are too many tracks or names, so that an importer can stop early. */
bool tpa_builder_check_tracks(const tpa_trace_builder *builder, tpa_error *error);
bool tpa_check_names(const tpa_pool *strings, tpa_error *error);

/* For its strings, damage and what the file says of itself. Its traces appear when the builder finishes. */
tpa_recording *tpa_builder_recording(tpa_trace_builder *builder);
/* The rank of tracks that name none; -1 at first. */
void tpa_builder_set_default_rank(tpa_trace_builder *builder, int64_t rank);

/* Tracks are numbered from 0 in order of creation. */
uint32_t tpa_builder_add_track(tpa_trace_builder *builder, tpa_track_address address);
uint32_t tpa_builder_track_count(const tpa_trace_builder *builder);
/* May be changed until the builder finishes. Both pointers hold until the next track is added. */
tpa_track_address *tpa_builder_address(tpa_trace_builder *builder, uint32_t track);
/* The events so far, in order of arrival. */
const tpa_track *tpa_builder_peek(const tpa_trace_builder *builder, uint32_t track);
/* Leaves the track out of the recording. Nothing may be added to it afterwards. */
void tpa_builder_discard(tpa_trace_builder *builder, uint32_t track);
/* These find or add the track, and name it by its numbers. */
uint32_t tpa_builder_thread(tpa_trace_builder *builder, int64_t rank, int64_t pid, int64_t tid);
uint32_t tpa_builder_stream(tpa_trace_builder *builder, int64_t rank, int64_t device, int64_t stream);

/* Bytes of one event as tpa_builder_append takes it: a tpa_new_ type where there is one, else the lane's. */
size_t tpa_new_event_size(tpa_lane lane);
/* Appends events whose times the caller has checked against the limits above. */
void tpa_builder_append(tpa_trace_builder *builder, uint32_t track, tpa_lane lane, const void *events,
                        size_t count);

/* These count an event with an impossible start or length as damage, and leave it out. */
void tpa_builder_add_op(tpa_trace_builder *builder, uint32_t track, tpa_new_op op);
void tpa_builder_add_call(tpa_trace_builder *builder, uint32_t track, const tpa_new_call *call);
void tpa_builder_add_gpu_event(tpa_trace_builder *builder, uint32_t track, const tpa_new_gpu_event *event);
void tpa_builder_add_sync(tpa_trace_builder *builder, uint32_t track, tpa_sync sync);
/* For the lanes of plain spans: frames, annotations, counters and overheads. */
void tpa_builder_add_span(tpa_trace_builder *builder, uint32_t track, tpa_lane lane, tpa_span span);

/* For a finished recording: of nested calls with one name and correlation, keeps the outermost. */
void tpa_drop_doubled_calls(tpa_recording *recording);

#endif
