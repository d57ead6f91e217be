/* From the files of one run to its report. Files are read and analyzed side by side, and taken in order. */
#ifndef TPA_GATHER_GATHER_H
#define TPA_GATHER_GATHER_H

#include "tpa/analysis/analysis.h"
#include "tpa/gather/files.h"
#include "tpa/gather/step_chooser.h"

typedef struct {
    int64_t first, last;
} tpa_range;

typedef TPA_VEC(tpa_range) tpa_ranges;

/* No ranges hold every number. */
static inline bool tpa_ranges_hold(const tpa_ranges *ranges, int64_t number)
{
    TPA_EACH (range, *ranges)
        if (number >= range->first && number <= range->last)
            return true;
    return !ranges->count;
}

/* What a file turned out to hold: one of the three. */
typedef struct {
    tpa_recording *recording;
    tpa_report *saved;
    struct tpa_dump *dump;
} tpa_file_content;

typedef struct {
    const void *context;
    /* Called from any thread. Without `takes_saved`, a saved report fails with TPA_ERROR_SAVED_REPORT. */
    bool (*read)(const void *context, const tpa_run_file *file, bool takes_saved, tpa_file_content *content,
                 tpa_error *error);
} tpa_file_reader;

/* For commands that need the events themselves. */
typedef struct {
    void *context;
    /* Called for each rank's linked trace, one at a time and in the order of the files. A rank that was
     * recorded in several files comes several times. Nothing of `linked` outlives the call. Failing ends the
     * run. Saved reports have no events, and are not visited. The analyses may read `linked` meanwhile. */
    bool (*visit)(void *context, const tpa_linked *linked, tpa_origin origin, tpa_error *error);
    bool skips_analyses; /* the report then holds only warnings and notes */
} tpa_rank_visitor;

typedef struct {
    const tpa_run_files *files;
    tpa_file_reader reader;
    const tpa_link_options *link;
    tpa_step_chooser step_choice;
    const tpa_analysis_options *analysis;
    const tpa_report *asked;         /* the filters and rules, which each trace's report takes over */
    tpa_ranges ranks;                /* none for all */
    const tpa_rank_visitor *visitor; /* may be NULL */
    struct tpa_dumps *dumps;         /* that the reader reads dumps with; NULL when it refuses them */
} tpa_run_request;

/* A file that cannot be used is left out with a warning. NULL when none is left. */
tpa_report *tpa_gather_run(const tpa_run_request *request, tpa_error *error);

#endif
