/* --fail-above: whether B is too slow, and else whether it may only seem fast. */
#ifndef TPA_DIFF_GATE_H
#define TPA_DIFF_GATE_H

#include "differ.h"

#include "tpa/diff/diff.h"

/* A kind of step that both sides have. */
typedef struct {
    const char *name;    /* "decode, batch 4"; NULL for steps with neither phase nor batch */
    const char *measure; /* "step time" or "GPU time" */
    double times[2];     /* of a mean step, by that measure */
    double tokens[2];    /* of a mean step; NAN where they are not marked */
} tpa_shared_kind;

typedef struct {
    TPA_VEC(tpa_shared_kind) shared;
    bool has_steps; /* on either side; false too where the sides' steps cannot be compared */
} tpa_gate_kinds;

tpa_gate_kinds tpa_find_gate_kinds(const tpa_differ *d);

/* `reason` may be NULL. */
void tpa_put_verdict(tpa_report *report, const char *verdict, const char *reason);
/* Puts the verdict in the summary and the headlines. The diff's tables must be there. */
void tpa_judge(const tpa_differ *d, const tpa_gate *gate);

#endif
