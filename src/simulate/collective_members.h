/* The ranks of one group while their collectives are matched. */
#ifndef TPA_SIMULATE_COLLECTIVE_MEMBERS_H
#define TPA_SIMULATE_COLLECTIVE_MEMBERS_H

#include "tpa/simulate/joined.h"

/* One rank's calls in one group. */
typedef struct {
    tpa_indices calls;
    uint32_t rank;
    uint64_t signature;
} tpa_member;

typedef TPA_VEC(tpa_member) tpa_members;

/* Adds the collectives of ranks whose calls name no group, and agree in number, kind and size. */
void tpa_match_unnamed_groups(tpa_joined_run *run, tpa_arena *scratch, tpa_members members);

#endif
