/* What the user asks to see of a trace. */
#ifndef TPA_LINK_SELECTION_H
#define TPA_LINK_SELECTION_H

#include "tpa/base/regex.h"
#include "tpa/link/steps.h"

typedef struct {
    int64_t first, last;
} tpa_step_range;

typedef struct {
    int64_t instance, device, stream;
    const char *annotation; /* may be NULL, like match */
    const tpa_regex *match;
    tpa_phase phase;
    bool has_steps, has_instance, has_device, has_stream;
    TPA_VEC(tpa_step_range) steps; /* with has_steps, their union is taken */
    int64_t repeat; /* of the steps of a process that share a number, the one to take, from 1; 0 for all */
} tpa_selection;

typedef enum { TPA_TYPICAL_STEP, TPA_SLOWEST_STEP } tpa_step_choice;

/* A program may count its steps anew in each epoch. */
typedef struct {
    int64_t number, repeat;
} tpa_step_name;

/* The median or the slowest among the warm steps of the main kind. `whole` need not be a view.
 * Fails when the trace has no steps. */
bool tpa_choose_step(const struct tpa_linked *whole, tpa_step_choice choice, tpa_step_name *name,
                     tpa_error *error);

/* Whether --step and --annotation take a host event that starts then. */
bool tpa_is_chosen(const struct tpa_linked *linked, uint32_t track, int64_t time);
/* Whether --phase does too. */
bool tpa_is_selected(const struct tpa_linked *linked, uint32_t track, int64_t time);

/* Whether --step and --annotation take the GPU event, whatever the other filters do. */
bool tpa_is_event_chosen(const struct tpa_linked *linked, const tpa_span *event,
                         const struct tpa_linked_call *launch);

#endif
