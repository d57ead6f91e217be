/* The table of whose communication is exposed, which each rank begins and the run completes. */
#ifndef TPA_ANALYSIS_COMMUNICATION_H
#define TPA_ANALYSIS_COMMUNICATION_H

#include "tpa/analysis/analysis.h"
#include "tpa/schedule/collective_list.h"
#include "tpa/schedule/rank_graph.h"
#include "tpa/schedule/schedule.h"

extern const tpa_schema tpa_communication_schema;
/* Adds the rank's rows of `communication`. */
void tpa_add_communication(tpa_job *job, const tpa_collective_list *list);

/* A draft with the keys of the form's row. */
tpa_row tpa_communication_draft(tpa_report *report, const tpa_collective_form *form);

#endif
