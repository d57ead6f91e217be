/* What became of the options that stand in for what a trace may lack. The ranks of a run share one record, as
 * an option has done its job when any of them needed it. */
#ifndef TPA_LINK_OPTION_USE_H
#define TPA_LINK_OPTION_USE_H

#include "tpa/link/link.h"

#include <stdatomic.h>

typedef enum {
    TPA_OPTION_STEP_MARKER,
    TPA_OPTION_CAPTURE,
    TPA_OPTION_DTYPE,
    TPA_OPTION_TP,
    TPA_OPTION_BATCH_TOKENS,
    TPA_OPTION_CONTEXT_LENGTH,
    TPA_OPTION_PARAMETERS,
    TPA_OPTION_COUNT
} tpa_option;

/* Bits. An option has none if it was never looked at, as with a saved report or a config that does not fit.
 */
typedef enum {
    TPA_APPLIED = 1 << 0,
    TPA_CONFIRMED = 1 << 1, /* the trace records the same */
    TPA_OVERRULED = 1 << 2, /* the trace records something else, which was used */
    TPA_UNNEEDED = 1 << 3,  /* there was nothing to apply it to */
} tpa_option_fate;

typedef struct tpa_option_use {
    atomic_uint fates[TPA_OPTION_COUNT];
    atomic_bool has_recorded_model; /* a trace of tpa record stands in for --model-config or --parameters */
} tpa_option_use;

/* Any thread may call it, whether or not the option was given. */
static inline void tpa_record_use(const tpa_linked *linked, tpa_option which, tpa_option_fate fate)
{
    if (linked->options->use)
        linked->options->use->fates[which] |= fate;
}

#endif
