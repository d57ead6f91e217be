/* A rank's events as rows, one at a time: what the events table and SQL are made of. */
#ifndef TPA_ANALYSIS_EVENT_ROWS_H
#define TPA_ANALYSIS_EVENT_ROWS_H

#include "tpa/analysis/analysis.h"

typedef struct {
    uint64_t columns; /* a bit for each that is wanted; the others are left unknown, and cost nothing */
    /* The cells are borrowed for the call. Their text stays where it is until the last row has been taken. */
    void (*take)(void *context, const tpa_cell *cells);
    void *context;
    void (*end)(void *context); /* after the last row, while the text still stands; may be NULL */
} tpa_row_sink;

#define TPA_ALL_COLUMNS UINT64_MAX

/* Ids count on from these, so that no two ranks of a run share one. */
typedef struct {
    int64_t gpu_event, host_event;
} tpa_last_ids;

extern const tpa_schema tpa_gpu_events_schema, tpa_host_events_schema;
/* The first columns of gpu_events: those that need no other table to make sense. */
extern const tpa_schema tpa_events_schema;

/* The selected GPU events, by stream and then by start. */
void tpa_list_gpu_events(const tpa_linked *linked, int64_t rank, tpa_last_ids ids, tpa_row_sink sink);
/* The selected annotations, frames, ops and calls, by thread, each after the one around it. */
void tpa_list_host_events(const tpa_linked *linked, int64_t rank, tpa_last_ids ids, tpa_row_sink sink);
/* Moves the ids past all of this rank's. */
void tpa_pass_ids(const tpa_linked *linked, tpa_last_ids *ids);

#endif
