/* Copying a trace with changes, in a second pass of the scanner. The copy is always valid JSON. */
#ifndef TPA_REWRITE_H
#define TPA_REWRITE_H

#include "tpa/read/scan.h"

/* The names of the metadata events that tpa adds. */
#define TPA_MERGE_MARK "tpa_merge"
#define TPA_SLICE_MARK "tpa_slice"
#define TPA_AUGMENT_MARK "tpa_augment" /* only where no arg shows that tpa wrote the trace */
#define TPA_DAMAGE_MARK "tpa_damage"   /* what the input had lost, which a valid copy would hide */
#define TPA_COPY_MARK "tpa_copy"
#define TPA_PROCESS_MARK "tpa_process"

/* Where the text goes. With `gzip`, threads compress stretches side by side into one gzip member. */
typedef struct {
    const char *name;
    int descriptor;
    bool gzip, has_begun;
    uint32_t checksum;
    uint64_t length;
} tpa_sink;

/* Ends the gzip stream. The caller closes the descriptor. */
bool tpa_sink_finish(tpa_sink *sink, tpa_error *error);

/* New events stand on the pid and tid of the event that they concern. They come last, in this order,
 * so that renewing the later kinds moves nothing. */
typedef enum {
    TPA_ADD_FIX,
    TPA_ADD_ARROW,
    TPA_ADD_COUNTER,
    TPA_ADD_ARGS,
    TPA_NEW_EVENT_KINDS = TPA_ADD_ARGS
} tpa_edit_kind;

typedef struct {
    int64_t offset;   /* of the event that it concerns */
    uint32_t members; /* of a JSON object, without its braces: an id in `texts` */
    tpa_edit_kind kind;
} tpa_edit;

typedef struct {
    tpa_arena *arena;
    tpa_pool *texts;
    TPA_VEC(tpa_edit) list;
    uint64_t arrow_count;
    tpa_damage damage;                 /* of the input, that the copy must record */
    const char *copy_of;               /* for TPA_COPY_KEY; NULL adds none */
    bool renews_path, renews_counters; /* drop what an earlier run added for these */
} tpa_edits;

#define TPA_LAUNCH_FLOW_CATEGORY "ac2g"
#define TPA_PATH_CATEGORY "tpa_critical_path"
#define TPA_COUNTER_CATEGORY "tpa_counter"

/* Untouched events keep their bytes. Args from an earlier run are replaced, and no other arg is. */
bool tpa_apply_edits(tpa_input input, const tpa_read_options *options, tpa_edits *edits, tpa_sink *sink,
                     tpa_error *error);

/* What merging needs to know of a rank's file before it is copied. */
typedef struct {
    tpa_input input;
    int64_t rank, base_time, world_size;
    const char *host;  /* may be NULL */
    tpa_damage damage; /* that the copy must record */
    TPA_VEC(tpa_device) devices;
} tpa_merge_part;

/* Copies what it keeps into the arena. The damage is left to the caller. */
tpa_merge_part tpa_describe_part(tpa_arena *arena, tpa_input input, int64_t rank, const tpa_trace *trace);
/* The parts must be in order of rank; several may have one. `options` has one entry per part. */
bool tpa_merge(const tpa_merge_part *parts, size_t count, const tpa_read_options *options, tpa_sink *sink,
               tpa_error *error);

#endif
