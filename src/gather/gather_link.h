/* Linking the traces of a run, where one depends on another: steps that count from 0 go on counting through a
 * rank's recordings, and one trace chooses the typical or slowest step for all. */
#ifndef TPA_GATHER_GATHER_LINK_H
#define TPA_GATHER_GATHER_LINK_H

#include "tpa/gather/gather.h"

/* Shared by the recordings of one rank. */
typedef struct {
    tpa_turns turns; /* guards step_count */
    int64_t step_count;
    size_t recording_count;
} tpa_rank_steps;

typedef struct {
    tpa_arena *arena;
    const tpa_run_files *files;
    tpa_link_options options; /* changed only by the choice of a step, which comes before any other use */
    tpa_step_chooser chooser;
    const char *choosing_path;
    tpa_map places; /* from a rank to its place in `ranks`, from 1 */
    TPA_VEC(tpa_rank_steps *) ranks;
} tpa_run_linker;

/* A trace's place in the queue of its rank. */
typedef struct {
    const tpa_trace *trace;
    tpa_rank_steps *rank;
    size_t turn;
    bool is_linked; /* already, to choose the step */
    tpa_linked *linked;
} tpa_link_ticket;

tpa_run_linker tpa_run_linker_begin(tpa_arena *arena, const tpa_run_request *request);
/* Called one at a time, in the order of the files. When the trace was to choose the step and could not, its
 * ticket gives NULL, and this sets the error. */
tpa_link_ticket tpa_take_ticket(tpa_run_linker *linker, const tpa_trace *trace, tpa_origin origin,
                                tpa_error *error);
/* From any thread, exactly once for each ticket. Waits for the rank's earlier tickets. NULL on failure. */
tpa_linked *tpa_link_by_ticket(tpa_run_linker *linker, const tpa_link_ticket *ticket, tpa_error *error);

#endif
