/* Phrases that a report's first sentences are made of. */
#ifndef TPA_ADVICE_HEADLINES_H
#define TPA_ADVICE_HEADLINES_H

#include "tpa/table/report.h"

/* "NVIDIA H100", "8 x NVIDIA H100" or "GPU". */
const char *tpa_device_phrase(tpa_arena *arena, const tpa_report *run);

/* A host that is on the whole path while the GPU is busy is probably waiting in a way that was not recorded.
 */
bool tpa_hides_a_wait(const tpa_report *run);

#endif
