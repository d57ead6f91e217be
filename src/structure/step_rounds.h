/* The GPU events in the order of their launches, and cutting that sequence into rounds. */
#ifndef TPA_STRUCTURE_STEP_ROUNDS_H
#define TPA_STRUCTURE_STEP_ROUNDS_H

#include "model_run.h"
#include "step_stages.h"

enum { TPA_FEWEST_ROUNDS = 3 }; /* two alike may be chance */

/* Of the device that has most events. */
typedef struct {
    tpa_arena *arena;
    tpa_linked *linked;
    tpa_work_list events;
    bool by_launch;
    const uint8_t *roles;      /* by kernel: a tpa_kernel_role */
    uint32_t *counts, *firsts; /* by kernel: its events, and where its positions start */
    uint32_t *positions;       /* in `events`, by kernel and then rising */
} tpa_sequence;

/* What may happen once a step, such as a kernel's run. A count of 0 stands for none. */
typedef struct {
    int64_t count;
    const uint32_t *at; /* its positions */
    size_t length;      /* of the median round */
    size_t typical;     /* where such a round starts */
    size_t covered;     /* the events in the rounds that are about that long */
} tpa_anchor;

/* The trace must have work. The caller frees the result's arena. */
tpa_sequence tpa_sequence_events(tpa_linked *linked);
int64_t tpa_time_in_sequence(const tpa_sequence *s, size_t position);
/* Whether most rounds are within that share of the median's length. Sets the rest of the anchor. */
bool tpa_has_even_rounds(const tpa_sequence *s, tpa_anchor *a, double tolerance);
/* A step from each of the rising positions to the next. They live in `arena`. */
tpa_steps tpa_steps_between(tpa_arena *arena, const tpa_sequence *s, tpa_indices cuts, const char *name);

/* The tokens of a generate loop, or none. */
tpa_steps tpa_find_tokens(tpa_arena *arena, const tpa_sequence *s);
/* Whether a pass through a language model begins there: an embedding, then a norm before any GEMM. */
bool tpa_begins_pass(const tpa_sequence *s, size_t position);

static inline bool tpa_plays(const tpa_sequence *s, size_t position, uint32_t roles)
{
    return roles >> s->roles[s->events.items[position]->kernel] & 1;
}

#endif
