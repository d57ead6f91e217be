/* What tells one trace's process and time from another's. */
#ifndef TPA_GATHER_IDENTITY_H
#define TPA_GATHER_IDENTITY_H

#include "tpa/trace/trace.h"

typedef struct {
    const char *process; /* the host's name and the pid that does most; "" when there are no host events */
    int64_t start, end; /* of its ops, calls and GPU events, with the base time; both 0 when there are none */
    int64_t gpu_time;
} tpa_identity;

/* The text is copied into the arena. */
tpa_identity tpa_identify_trace(tpa_arena *arena, const tpa_trace *trace);

#endif
