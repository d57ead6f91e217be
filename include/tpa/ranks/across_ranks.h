/* The tables that are concluded from the joined run, in the order in which they are filled. */
#ifndef TPA_RANKS_ACROSS_RANKS_H
#define TPA_RANKS_ACROSS_RANKS_H

#include "tpa/simulate/simulator.h"

extern const tpa_schema tpa_collectives_schema, tpa_collective_summary_schema, tpa_pipeline_stages_schema,
    tpa_process_groups_schema, tpa_stragglers_schema, tpa_what_if_schema;

/* Also fills the waiting columns of `ranks` and `communication`. */
void tpa_add_collective_tables(const tpa_joined_run *run);
/* Sets the ranks' stages, and the summary's bubble_pct. */
void tpa_find_pipeline(tpa_joined_run *run);
/* Also sets the summary's parallel_layout. */
void tpa_find_layout(const tpa_joined_run *run);

/* The rest need the run's order. */

/* Puts the one path across ranks into critical_path, and sets the ranks' time on it. */
void tpa_cross_critical_path(tpa_joined_run *run);
/* Returns, by rank, what makes them like their peers; NULL when there are none. */
const tpa_rank_savings *tpa_find_stragglers(const tpa_joined_run *run);
void tpa_add_what_ifs(const tpa_joined_run *run, const tpa_rank_savings *stragglers);

/* Small collectives that share buffers. */
typedef struct {
    float *shares;                     /* by call: what it saves of its transfer */
    double calls_per_step, mean_bytes; /* the second is NAN where some size is unknown */
    bool is_habit;                     /* there are enough of them to be worth a word */
    double steps;                      /* measured, of all ranks */
} tpa_bucketing;

tpa_bucketing tpa_bucket_collectives(const tpa_joined_run *run);
/* By call: all of its transfer. */
float *tpa_free_transfers(const tpa_joined_run *run);

/* "0-3, 8", from ranks in rising order; a long list is cut. */
const char *tpa_rank_list(tpa_arena *arena, tpa_integers ranks);

#endif
