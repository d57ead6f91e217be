/* Who is at fault in a job that hangs, from the collectives that each rank called. Flight Recorder dumps and
 * traces both give those. */
#ifndef TPA_RANKS_HANG_H
#define TPA_RANKS_HANG_H

#include "tpa/base/pool.h"
#include "tpa/table/report.h"

/* Several times the largest jobs. */
enum { TPA_MOST_LOGGED_RANKS = 1 << 19 };

typedef enum {
    TPA_CALL_DONE,
    TPA_CALL_RETIRED, /* done, or given up after a timeout */
    TPA_CALL_QUEUED,
    TPA_CALL_STARTED,
} tpa_call_state;

/* What many calls have in common. Text is an id in the log's pool. It has no padding, as it is a key. */
typedef struct {
    uint32_t group;
    uint32_t name, kind; /* as recorded; and as the traits have it, or else the name again */
    uint32_t dtype;      /* 0 where ranks need not agree on it */
    int32_t peer;        /* of a send or a receive, within the group; else TPA_NO_PEER */
} tpa_call_form;

typedef struct {
    int64_t size; /* -1 where ranks need not agree on it */
    uint32_t sequence, form;
    uint32_t source;
    tpa_call_state state;
} tpa_logged_call;

typedef struct {
    int64_t enqueued, completed;
} tpa_group_count;

typedef struct {
    bool is_present;
    bool has_forgotten;              /* it called more than it lists */
    TPA_VEC(tpa_logged_call) calls;  /* oldest first */
    TPA_VEC(tpa_group_count) counts; /* of its groups, which they do not name */
    tpa_indices stack;               /* of its last call, innermost first */
} tpa_rank_log;

typedef struct {
    uint32_t name, description;
    bool is_world;
    tpa_indices ranks; /* in the group's order; none when they must be told from the calls */
} tpa_logged_group;

typedef struct {
    tpa_arena *arena;
    tpa_pool *texts, *form_keys;
    TPA_VEC(tpa_call_form) forms;
    TPA_VEC(tpa_logged_group) groups;
    TPA_VEC(tpa_rank_log) ranks; /* by number */
    const char *unit;            /* of sizes */
    bool expects_all_ranks;      /* so one that is not present has left no dump */
} tpa_call_log;

tpa_call_log tpa_call_log_new(tpa_arena *arena, const char *unit);
uint32_t tpa_log_form(tpa_call_log *log, tpa_call_form form);
/* Adds the ranks up to this one, if need be. */
tpa_rank_log *tpa_log_of_rank(tpa_call_log *log, uint32_t rank);

extern const tpa_schema tpa_hang_schema, tpa_hang_stack_schema, tpa_dumped_groups_schema;

/* Fills `hang` and `hang_stack`, if a rank waits. With `lists_groups`, also `dumped_groups`. */
void tpa_diagnose_hang(const tpa_call_log *log, bool lists_groups, tpa_report *report);

#endif
