/* The roles of a linked trace's GPU events. */
#ifndef TPA_STRUCTURE_PARTS_ROLES_H
#define TPA_STRUCTURE_PARTS_ROLES_H

#include "model_run.h"

typedef struct {
    const tpa_linked *linked;
    uint8_t *by_kernel, *by_op; /* each a tpa_kernel_role */
    tpa_sparse by_module_type;  /* the role plus one, once it is known */
} tpa_role_finder;

/* Whether any kernel could be attention, fused or not. */
bool tpa_may_attend(const tpa_linked *linked);
/* By kernel, from its name alone. */
uint8_t *tpa_roles_of_kernels(tpa_arena *arena, const tpa_linked *linked);
tpa_role_finder tpa_find_roles(tpa_arena *arena, const tpa_linked *linked);
/* A tpa_kernel_role. */
uint8_t tpa_role_of_work(const tpa_role_finder *roles, const tpa_work *work);
/* Gives plain GEMMs and softmaxes the role of attention where they compute it. */
void tpa_mark_unfused_attention(tpa_model_run *run, const tpa_role_finder *roles, tpa_event_range stretch);

#endif
