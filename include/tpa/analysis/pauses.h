/* The host's long stretches of work for which a device stood idle: the rows of `pauses`, one by one. */
#ifndef TPA_ANALYSIS_PAUSES_H
#define TPA_ANALYSIS_PAUSES_H

#include "tpa/base/arena.h"
#include <stdbool.h>

typedef struct {
    int64_t start, end;
    uint32_t track;
    bool is_start_up;
} tpa_pause;

/* In the order of their middles. */
typedef struct tpa_pauses {
    TPA_VEC(tpa_pause) list;
} tpa_pauses;

#endif
