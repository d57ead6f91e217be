/* The streaming scanner: a file goes in, and valid JSON pieces come out, on every core. */
#ifndef TPA_SCAN_H
#define TPA_SCAN_H

#include "tpa/base/threads.h"
#include "tpa/read/json.h"
#include "tpa/trace/trace.h"

typedef struct {
    tpa_threads *threads;
    size_t chunk_bytes; /* 0 for the default */
    bool portable;      /* no vector code */
    bool zlib;          /* no ISA-L */
    bool offsets;       /* keep each event's place in the text, for tpa_event_offset */

    /* Called from any thread, one at a time. `total` is 0 for a pipe. May be NULL. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;
    /* Reading a Chrome trace fills it, and a copy of that trace then follows it. May be NULL. */
    struct tpa_outline *outline;
} tpa_read_options;

typedef enum {
    TPA_FIELD_START,
    TPA_FIELD_DURATION,
    TPA_FIELD_ID,
    TPA_FIELD_CORRELATION,
    TPA_FIELD_EXTERNAL,
    TPA_FIELD_SEQUENCE,
    TPA_FIELD_COLLECTIVE_SEQUENCE,
    TPA_FIELD_GRAPH_NODE,
    TPA_FIELD_RANK,
    TPA_FIELD_BYTES,
    TPA_FIELD_ADDRESS,
    TPA_FIELD_ALLOCATED,
    TPA_FIELD_RESERVED,
    TPA_FIELD_DEVICE_TYPE,
    TPA_FIELD_DEVICE_ID,
    TPA_FIELD_STREAM,
    TPA_FIELD_AWAITED_STREAM,
    TPA_FIELD_RECORD_CORRELATION,
    TPA_FIELD_COUNT,
} tpa_field;

typedef enum {
    TPA_WORD_PHASE,
    TPA_WORD_CATEGORY,
    TPA_WORD_NAME,
    TPA_WORD_PID,
    TPA_WORD_TID,
    TPA_WORD_RAW_PID,
    TPA_WORD_ORIGINAL_STREAM,
    TPA_WORD_COUNT
} tpa_word;

/* The fields of one event that tpa reads. */
typedef struct {
    uint32_t present;                /* a bit per tpa_field */
    bool has_args;                   /* else `args` is not initialised */
    bool has_own_args;               /* some begin with "tpa_" */
    bool ends_in_args;               /* only words and whole numbers may follow them; false when unsure */
    tpa_slice words[TPA_WORD_COUNT]; /* raw JSON values; empty when absent */
    int64_t numbers[TPA_FIELD_COUNT];
    tpa_args args;
    uint32_t args_id; /* of `args` in the pool, or 0 when it has yet to be looked up */
} tpa_record;

static inline int64_t tpa_record_number(const tpa_record *record, tpa_field field, int64_t otherwise)
{
    return record->present >> field & 1 ? record->numbers[field] : otherwise;
}

/* Every opening gets its closing, however the file ends. A bare array has no DOCUMENT pieces. */
typedef enum {
    TPA_PIECE_DOCUMENT_OPEN,
    TPA_PIECE_MEMBER, /* of the top-level object, other than traceEvents */
    TPA_PIECE_EVENTS_OPEN,
    TPA_PIECE_EVENT,
    TPA_PIECE_EVENTS_CLOSE,
    TPA_PIECE_DOCUMENT_CLOSE,
    TPA_PIECE_UNREAD, /* events or separators that a guide did not pick; only `text` is set */
} tpa_piece_kind;

/* Borrowed for the length of the call. */
typedef struct {
    tpa_piece_kind kind;
    tpa_slice lead; /* what to write before it: the original spacing, with a comma where one is due */
    tpa_slice key;  /* a member's, with its quotes */
    tpa_slice text; /* the file's bytes, or their repair */
    uint64_t offset;
    bool after_events; /* for EVENTS_CLOSE: the array is not empty */
    const tpa_record *record;
} tpa_piece;

/* A thread's way to the shared string pool. */
typedef struct tpa_names tpa_names;

struct tpa_chunk_outline;

/* How a second reading treats the ordinary chunks of the first one's outline. Called from any thread. */
typedef struct {
    const struct tpa_outline *outline; /* NULL to read all */
    const void *context;
    /* A chunk that is not needed is left out. NULL for all. */
    bool (*needs)(const void *context, const struct tpa_chunk_outline *chunk);
    /* The offset of the first event to decode from there on. The others come unread. NULL decodes all. */
    uint64_t (*pick)(const void *context, uint64_t offset);
} tpa_guide;

/* Each thread gathers a stretch of pieces in a worker of its own. A stretch is then either committed,
 * in file order and one at a time, or dropped by the next `begin`. Only events come out of turn. */
typedef struct {
    void *context;
    void *(*new_worker)(void *context, tpa_arena *arena, tpa_names *names);
    void (*begin)(void *worker);
    void (*take)(void *worker, const tpa_piece *piece);
    void (*end)(void *worker); /* may be NULL */
    bool (*commit)(void *worker, tpa_error *error);
    struct tpa_outline *outline; /* to fill; may be NULL */
    tpa_guide guide;
} tpa_consumer;

/* A trace to read. When `descriptor` is not -1 it is read instead of the path, from where it stands. */
typedef struct {
    const char *path;
    int descriptor;
} tpa_input;

typedef struct {
    tpa_damage damage;
    int64_t event_count;
    bool is_unclosed; /* a bare array that ends without its bracket */
} tpa_scan_result;

/* The key under which an arg is written. NULL for TPA_ARG_COUNTERS, which stands for all of them. */
const char *tpa_arg_key(tpa_arg arg);

/* Text is interned in `strings`. Messages about the input name it. */
bool tpa_scan(tpa_input input, const tpa_read_options *options, tpa_pool *strings,
              const tpa_consumer *consumer, tpa_scan_result *result, tpa_error *error);

/* Reads a file of any known format into the event store. NULL on failure: the error's code tells a file that
 * is no trace from one that is broken. */
tpa_recording *tpa_read_recording(tpa_input input, const tpa_read_options *options, tpa_error *error);

#endif
