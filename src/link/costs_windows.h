/* Attention whose sliding window no argument shows. */
#ifndef TPA_LINK_COSTS_WINDOWS_H
#define TPA_LINK_COSTS_WINDOWS_H

#include "tpa/link/link.h"

/* A call whose cost rests on its step's context lengths. */
typedef struct {
    uint32_t op, step;
    double flop;
    int64_t time;
} tpa_attention_call;
typedef TPA_VEC(tpa_attention_call) tpa_attention_calls;

/* Takes the cost from the calls that cannot have attended to the whole context. Sorts `calls`. */
void tpa_withhold_windowed_costs(tpa_linked *linked, tpa_attention_calls calls);

#endif
