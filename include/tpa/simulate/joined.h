/* The ranks' graphs, joined at their collectives into one graph of the run.
 *
 * A collective is three things in turn: each rank arrives, all wait for the last (the join), and the data
 * moves (the transfer). A send and its receive are a collective of two. */
#ifndef TPA_SIMULATE_JOINED_H
#define TPA_SIMULATE_JOINED_H

#include "tpa/base/map.h"
#include "tpa/schedule/rank_graph.h"

enum { TPA_NO_STAGE = -1 };

/* In place of the `from` of an edge that would close a circle. */
#define TPA_CUT_EDGE UINT32_MAX

typedef struct {
    int64_t number;
    int64_t clock_offset; /* how far its clock is ahead; 0 where the collectives do not show that it is */
    tpa_index_range recordings;
    int64_t path_time; /* on the critical path */
    int32_t stage;     /* of the pipeline */
} tpa_joined_rank;

typedef struct {
    tpa_report *report;
    tpa_arena *arena;
    tpa_rank_graphs graphs;
    TPA_VEC(tpa_joined_rank) ranks;
    tpa_map rank_places; /* from a rank's number to its index plus one */
    uint32_t *rank_of;   /* by recording */
    uint32_t *group_of;  /* by form: a number for its group; 0 for the unnamed one */
    uint32_t group_count;
    uint32_t *call_at; /* by node: the first call that ends there, plus one */

    TPA_VEC(tpa_index_range) collectives; /* of members */
    tpa_indices members;                  /* calls */
    uint32_t *collective_of; /* by call: plus one, or 0 when it was left unpaired with a warning */

    int64_t *waits; /* by call; of a batch, its first has the longest of them. -1 for one that met nobody */
    /* By call: it met every rank of its group. Otherwise what it waited for the others counts as transfer. */
    bool *met_all;
    bool is_pipeline;
    bool lacks_unsized_ranks; /* a group of unknown size may have ranks that were not matched */
    uint32_t first_join;      /* the nodes from here on are joins */
    tpa_indices order;        /* of nodes, for a simulation; empty when some rank has no edges */
    size_t circle_count;      /* edges that the order had to leave out */
} tpa_joined_run;

/* What is known of each kind of collective. */
typedef struct {
    const char *name;
    bool sizes_agree;   /* on all ranks */
    bool ends_together; /* no rank can finish before the last has arrived */
    int bus_passes; /* how often (n-1)/n of the data crosses a rank's link; 0 where all of it does, once */
} tpa_collective_kind;

const tpa_collective_kind *tpa_kind_of_form(const tpa_collective_form *form);

/* Reads the report's graphs, matches their collectives, corrects the clocks and joins. False when the report
 * has none. Everything lives in the arena. */
bool tpa_join_run(tpa_arena *arena, tpa_report *report, tpa_joined_run *run);

/* The same for one rank's report, whose collectives meet nobody. It leaves the report as it is. */
bool tpa_join_alone(tpa_arena *arena, const tpa_report *report, tpa_joined_run *run);
/* Whether the program may have had ranks that the report does not hold. */
bool tpa_lacks_ranks(const tpa_report *report);
/* Whether any call did not meet all of its ranks. */
bool tpa_has_partial_calls(const tpa_joined_run *run);

/* The stages of joining. */
void tpa_match_collectives(tpa_joined_run *run);
void tpa_match_transfers(tpa_joined_run *run);
void tpa_estimate_offsets(tpa_joined_run *run);

static inline const tpa_collective_form *tpa_form_of(const tpa_joined_run *run, uint32_t call)
{
    return &run->graphs.forms.items[run->graphs.calls.items[call].form];
}

static inline uint32_t tpa_recording_of(const tpa_joined_run *run, uint32_t call)
{
    return run->graphs.nodes.items[run->graphs.calls.items[call].start].recording;
}

/* An index of ranks. */
static inline uint32_t tpa_rank_of(const tpa_joined_run *run, uint32_t call)
{
    return run->rank_of[tpa_recording_of(run, call)];
}

/* The peer's index of ranks plus one; 0 when it is unknown or not in the run. */
static inline uint32_t tpa_peer_of(const tpa_joined_run *run, uint32_t call)
{
    int64_t peer = run->graphs.calls.items[call].peer;
    int64_t first_rank = tpa_first_rank(&run->graphs.recordings.items[tpa_recording_of(run, call)]);
    return peer == TPA_NO_PEER ? 0 : tpa_map_get(&run->rank_places, (uint64_t)(first_rank + peer));
}

static inline bool tpa_is_send(const tpa_joined_run *run, uint32_t call)
{
    return tpa_equal(tpa_form_of(run, call)->kind, "send");
}

static inline bool tpa_is_transfer(const tpa_joined_run *run, uint32_t call)
{
    return tpa_is_send(run, call) || tpa_equal(tpa_form_of(run, call)->kind, "recv");
}

/* The first call of its batch. */
static inline uint32_t tpa_batch_of(const tpa_joined_run *run, uint32_t call)
{
    return run->call_at[run->graphs.calls.items[call].end] - 1;
}

/* Its step; a blank one for none. */
static inline tpa_rank_step tpa_step_of_call(const tpa_joined_run *run, uint32_t call)
{
    uint32_t step = run->graphs.calls.items[call].step;
    return step ? run->graphs.steps.items[step - 1] : (tpa_rank_step){0};
}

/* A call's start and end on the run's clock. */
tpa_period tpa_time_of_call(const tpa_joined_run *run, uint32_t call);

/* What the members of one collective show together. */
typedef struct {
    uint32_t last;   /* the call that arrived last */
    int64_t latency; /* the shortest duration */
    int64_t first_start, last_start, first_end, last_end;
} tpa_meeting;

tpa_meeting tpa_meeting_of(const tpa_joined_run *run, tpa_index_range members);
int64_t tpa_wait_of(const tpa_joined_run *run, const tpa_meeting *meeting, uint32_t call);
/* The call's duration after its wait. */
int64_t tpa_transfer_time(const tpa_joined_run *run, uint32_t call);
/* The part of its exposed time that lies in its wait. */
int64_t tpa_exposed_wait(const tpa_joined_run *run, uint32_t call);
/* Adds a collective of these calls. */
void tpa_add_collective(tpa_joined_run *run, const uint32_t *calls, size_t count);

#endif
