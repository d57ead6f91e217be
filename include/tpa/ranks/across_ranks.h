/* The tables that are concluded from the joined run, in the order in which they are filled. */
#ifndef TPA_RANKS_ACROSS_RANKS_H
#define TPA_RANKS_ACROSS_RANKS_H

#include "tpa/simulate/joined_replay.h"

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
/* Returns what a replay saves when they are like their peers; 0 when there are none. */
double tpa_find_stragglers(const tpa_joined_run *run);
void tpa_add_what_ifs(const tpa_joined_run *run, double straggler_saving);

/* "0-3, 8", from ranks in rising order; a long list is cut. */
const char *tpa_rank_list(tpa_arena *arena, tpa_integers ranks);

/* The row of what_if for one of these changes; it has no cells when there was no such replay. */
tpa_row tpa_what_if_row(const tpa_report *report, const char *change);
#define TPA_FREE_TRANSFERS "transfers take no time"
#define TPA_BUCKETED "small collectives are bucketed"
#define TPA_NO_STRAGGLERS "stragglers are like their peers"

/* A share of what the findings are measured on. */
static inline double tpa_what_if_share(tpa_row row)
{
    return tpa_get(row, "baseline_us") > 0 ? tpa_get_real(row, "saving_us") / tpa_get_real(row, "baseline_us")
                                           : 0;
}

#endif
