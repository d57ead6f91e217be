/* A hang in words, for its headline and its finding. */
#ifndef TPA_ADVICE_HANG_PHRASES_H
#define TPA_ADVICE_HANG_PHRASES_H

#include "advisor.h"

/* From the table `hang`, which must have rows. */
tpa_finding tpa_describe_hang(tpa_arena *arena, const tpa_table *hang);

#endif
