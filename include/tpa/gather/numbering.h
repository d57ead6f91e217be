/* Which rank of a run each of its traces is. Files of one worker get one rank, and different workers get
 * different ranks, even where they all call themselves rank 0. */
#ifndef TPA_GATHER_NUMBERING_H
#define TPA_GATHER_NUMBERING_H

#include "tpa/gather/files.h"
#include "tpa/table/report.h"
#include "tpa/trace/trace.h"

typedef struct tpa_numbering tpa_numbering;

typedef struct {
    int64_t rank;

    int64_t start;       /* of the trace, in nanoseconds with its base time */
    bool is_known;       /* else the rank is only the input's position */
    const char *repeats; /* the file that already holds this, or NULL */
} tpa_rank_number;

/* Reorders the files so that those whose names show one worker follow each other, prefill first. */
void tpa_group_by_worker(tpa_run_files *files);

/* `files` must outlive it. */
tpa_numbering *tpa_numbering_new(const tpa_run_files *files);
void tpa_numbering_free(tpa_numbering *numbering);

/* These are called in the order of the files, one at a time; `file` is an index into them. */
tpa_rank_number tpa_number_trace(tpa_numbering *numbering, size_t file, const tpa_trace *trace);
/* `rank` is what a saved report says, or -1; `is_alone` when it has no other rank. */
tpa_rank_number tpa_number_saved(tpa_numbering *numbering, size_t file, int64_t rank, bool is_alone);

/* Says in the report's notes what tpa decided itself. */
void tpa_note_numbering(const tpa_numbering *numbering, tpa_report *report);

/* Whether a file that failed to read with this code was never meant to be a rank's trace. */
bool tpa_is_unrelated_file(tpa_error_code code, const char *path);
/* Whether the file is that of a process that is no rank and drives no GPU, such as vLLM's front end. */
bool tpa_is_host_only(const tpa_recording *recording, const char *path);

#endif
