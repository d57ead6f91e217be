/* The sentences that say what a step takes, and why. */
#ifndef TPA_ADVICE_STEP_PHRASES_H
#define TPA_ADVICE_STEP_PHRASES_H

#include "tpa/table/report.h"

/* "decode, batch 4". The phase is NULL and the batch -1 where unknown; with neither, the result is NULL. */
const char *tpa_kind_phrase(tpa_arena *arena, const char *phase, int64_t batch, bool is_draft);
/* The same for the run's main kind of step. */
const char *tpa_main_kind_phrase(tpa_arena *arena, const tpa_report *run);
/* Adds the headlines and notes about the steps. The run must have a step time. */
void tpa_describe_steps(tpa_report *run);

#endif
