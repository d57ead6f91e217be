/* The host's long stretches of work for which a device stood idle: the rows of `pauses`, one by one. */
#ifndef TPA_ANALYSIS_PAUSES_H
#define TPA_ANALYSIS_PAUSES_H

#include "tpa/link/link.h"

typedef struct {
    int64_t start, end;
    uint32_t track;
    bool is_start_up;
} tpa_pause;

/* In the order of their middles. */
typedef struct tpa_pauses {
    TPA_VEC(tpa_pause) list;
} tpa_pauses;

/* When the selection began for the thread that launched its first event: with the chosen span, or with the
 * thread's first op or call. Without a launch, or under other filters alone, there is no such time. */
int64_t tpa_first_gap_start(const tpa_linked *linked, const tpa_work *first);

#endif
