/* The results of a projection across ranks. */
#ifndef TPA_PROJECT_PROJECT_JOINED_H
#define TPA_PROJECT_PROJECT_JOINED_H

#include "tpa/simulate/joined.h"

/* Replays a run whose graphs have the speedups. Fills the summary, the steps and the headlines. */
void tpa_project_joined(const tpa_joined_run *run, int64_t output_tokens, tpa_report *report);

#endif
