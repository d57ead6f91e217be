/* Each rank's work, by phase and on the host and the GPU, beside that of its peers. */
#ifndef TPA_RANKS_RANK_PROFILES_H
#define TPA_RANKS_RANK_PROFILES_H

#include "tpa/simulate/simulator.h"

/* A rank's work in one phase, on one side. */
typedef struct {
    int64_t usual, peers; /* in a step */
    double total;
    int64_t steps;
} tpa_work_part;

typedef struct {
    uint32_t rank;
    uint64_t peer_key;
    bool has_steps;
    double excess; /* the sum over its parts */
    int64_t path_time;
    tpa_work_part parts[TPA_PHASE_COUNT][TPA_WORK_SIDES];
} tpa_rank_profile;

typedef TPA_VEC(tpa_rank_profile) tpa_rank_profiles;

/* One for each rank, in no useful order. The ranks must have their stages. */
tpa_rank_profiles tpa_compare_ranks(const tpa_joined_run *run);
/* Over all its steps; 0 where it is within the usual. */
double tpa_excess_of(const tpa_work_part *own, tpa_work_side side);

#endif
