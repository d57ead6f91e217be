/* The report of a run, as its ranks are added one by one. */
#ifndef TPA_GATHER_GATHER_TOTAL_H
#define TPA_GATHER_GATHER_TOTAL_H

#include "join.h"

#include "tpa/analysis/analysis.h"
#include "tpa/base/map.h"
#include "tpa/dumps/dumps.h"

/* For a list of files or ranks in a message. */
enum { TPA_MOST_NAMED = 12 };

typedef struct {
    const char *reason;
    int64_t unless_rank;
} tpa_left_out;

typedef struct {
    tpa_report *run;               /* NULL until a rank is finished */
    TPA_VEC(tpa_run_part) waiting; /* not yet in `run`, as their ranks may get more parts */
    size_t waiting_cells, part_count;
    tpa_report *file_warnings; /* these go after the ranks' own */
    TPA_VEC(tpa_left_out) left_out;
    const tpa_analysis_options *options; /* NULL when the ranks have no tables */
    bool needs_conclusion; /* false for a saved report on its own, which stays as it was saved */
    tpa_map ranks;         /* those in `run` */
    int64_t world_size;    /* the most ranks that any part implies */
    tpa_dumps *dumps;      /* NULL for none; not owned */
} tpa_run_total;

tpa_run_total tpa_total_begin(const tpa_analysis_options *options);
/* Takes over the part's report. */
void tpa_total_add(tpa_run_total *total, tpa_run_part part);
/* Warns that a file is left out; but not if `unless_rank`, which may be -1, gets a part from another file. */
void tpa_total_leave_out(tpa_run_total *total, const char *reason, int64_t unless_rank);
/* Returns the finished report, or NULL when no part was added. Frees the rest. */
tpa_report *tpa_total_end(tpa_run_total *total, bool expects_all_ranks);

#endif
