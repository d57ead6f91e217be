/* A trace's calls, numbered from 1 across all tracks in the store's order, and found by correlation. */
#ifndef TPA_LINK_CALL_NUMBERS_H
#define TPA_LINK_CALL_NUMBERS_H

#include "tpa/link/id_index.h"

#include "tpa/link/lanes.h"

typedef struct {
    tpa_arena *arena;
    uint32_t *first_number; /* by track */
    uint32_t count;
    tpa_id_index by_correlation;
} tpa_numbered_calls;

/* Reads only the store, so it can run beside other stages. The caller frees the result's arena. */
tpa_numbered_calls tpa_number_calls(const tpa_linked *linked);

#endif
