/* The collectives in a run's traces, on the GPU or the host, before they are matched. */
#ifndef TPA_RANKS_TRACED_CALLS_H
#define TPA_RANKS_TRACED_CALLS_H

#include "tpa/simulate/joined.h"

enum { TPA_NO_STEP_NUMBER = -1 };

typedef struct {
    int64_t step; /* of the program's loop */
    int64_t time;
    int64_t bytes;     /* -1 where ranks need not agree on it */
    uint32_t sequence; /* 0 when not recorded */
    const char *kind;
} tpa_traced_call;

typedef struct {
    int64_t rank;
    TPA_VEC(tpa_traced_call) calls;
} tpa_traced_member;

typedef struct {
    const char *name, *description; /* may be NULL */
    bool is_on_host;
    TPA_VEC(tpa_traced_member) members; /* by rank */
} tpa_traced_group;

typedef TPA_VEC(tpa_traced_group) tpa_traced_groups;

/* Where ranks recorded steps in common, only the calls in those; `has_steps` says so. `run` may be NULL. */
tpa_traced_groups tpa_list_traced_calls(tpa_arena *arena, const tpa_report *report, const tpa_joined_run *run,
                                        bool *has_steps);

/* Fills the tables of a hang, if a rank missed a collective. */
void tpa_find_missed_collective(tpa_arena *arena, tpa_report *report, tpa_traced_groups groups,
                                bool has_steps);
/* Fills the waiting columns of `ranks`, and `stragglers`, from the collectives on the host. */
void tpa_find_host_stragglers(tpa_arena *arena, tpa_report *report, const tpa_traced_group *group);

#endif
