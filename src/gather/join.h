/* One report for a rank that was recorded in several files. */
#ifndef TPA_GATHER_JOIN_H
#define TPA_GATHER_JOIN_H

#include "tpa/link/link.h"
#include "tpa/table/report.h"

/* One rank of a trace file, or all of a saved report. */
typedef struct {
    int64_t start; /* of the recording */
    int64_t rank;  /* -1 for a saved report of several */
    tpa_report *report;
    const char *path; /* must outlive the total */
    bool is_saved;
    int64_t main_step_time; /* of a trace; see below */
    size_t order;           /* set by the total: where the rank first came */
} tpa_run_part;

/* The time of the warm steps of its main kind. The recording with most describes the rank's step. */
int64_t tpa_main_step_time(const tpa_linked *linked);
/* Adds the reports of one rank's recordings, in time order, to the first one's, and frees the others. */
void tpa_join_recordings(const tpa_run_part *parts, size_t count);

#endif
