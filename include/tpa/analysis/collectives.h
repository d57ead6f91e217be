/* What each rank gives to the analysis of the whole run. */
#ifndef TPA_ANALYSIS_COLLECTIVES_H
#define TPA_ANALYSIS_COLLECTIVES_H

#include "tpa/analysis/analysis.h"
#include "tpa/schedule/collective_list.h"
#include "tpa/schedule/contraction.h"
#include "tpa/schedule/rank_graph.h"
#include "tpa/schedule/schedule.h"

/* Adds the rank's rows of `communication`, and its contracted graph. Does nothing without collectives. */
void tpa_save_collectives(tpa_job *job, const tpa_schedule *schedule);

/* Adds the graph that the rank has with those speedups, whether or not it has collectives. */
void tpa_save_projected_graph(tpa_report *report, const tpa_schedule *schedule, tpa_origin origin,
                              tpa_rank_speedups speedups);

extern const tpa_schema tpa_communication_schema;
/* Adds the rank's rows of `communication`. */
void tpa_add_communication(tpa_job *job, const tpa_collective_list *list);

/* A draft with the keys of the form's row. */
tpa_row tpa_communication_draft(tpa_report *report, const tpa_collective_form *form);

#endif
