/* The events of one stretch of text, in their stored form, until their turn comes to join the store. */
#ifndef TPA_READ_BATCH_H
#define TPA_READ_BATCH_H

#include "roles.h"

/* Thirty days: anything longer is a wrapped counter. */
#define TPA_LONGEST_DURATION (INT64_C(30) * 24 * 3600 * 1000000000)
/* These leave room to add a base time, and then to subtract any two times. */
#define TPA_EARLIEST_TIME INT64_C(-1000000000000000000)
#define TPA_LATEST_TIME INT64_C(4000000000000000000)

typedef struct {
    uint32_t pid, tid; /* as text */
    int64_t rank;      /* args.rank, or -1 */
} tpa_track_key;

/* Consecutive events of one lane of one track. */
typedef struct {
    tpa_track_key track;
    tpa_lane lane;
    uint32_t count;
} tpa_run;

/* Half of a B/E pair. The record's words are no longer valid. */
typedef struct {
    int64_t time;
    tpa_track_key track;
    tpa_event_role role;
    bool begins;
    uint32_t name;
    uint64_t offset;
    tpa_record record;
} tpa_marker;

typedef TPA_VEC(tpa_marker) tpa_markers;

typedef struct {
    uint64_t spelling; /* of up to eight bytes */
    uint32_t id;
} tpa_short_word;

typedef struct {
    tpa_arena *arena;
    tpa_names *names;
    TPA_VEC(char) events;
    TPA_VEC(tpa_run) runs;
    tpa_markers markers;
    tpa_damage damage;
    tpa_short_word short_words[64];
    uint64_t last_correlation; /* of the event just added */
} tpa_batch;

void tpa_batch_clear(tpa_batch *batch);
void tpa_batch_add(tpa_batch *batch, const tpa_piece *event);
/* Pairs the markers, which it reorders, and adds the spans that they make. */
void tpa_batch_add_pairs(tpa_batch *batch, tpa_markers *markers);

#endif
