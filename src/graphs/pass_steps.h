/* What a thread did in each step of a pass, in a form that can be matched with another pass. */
#ifndef TPA_GRAPHS_PASS_STEPS_H
#define TPA_GRAPHS_PASS_STEPS_H

#include "tpa/base/map.h"
#include "tpa/trace/trace.h"

typedef struct {
    tpa_arena *arena;
    const tpa_trace *trace;
    tpa_pool *common;     /* the light pass's strings, in which both passes' names are compared */
    uint32_t *common_ids; /* by own id; filled on demand */
    tpa_spans steps;
    tpa_map launches; /* from a correlation to a hash of its kernel's name and grid */
} tpa_pass_reader;

/* An op, an annotation, a launch or a sync. */
typedef struct {
    int64_t start, end;
    uint64_t key;    /* its name, and for an op those of the ops around it */
    uint32_t op;     /* its index among the thread's ops plus one; 0 for the others */
    uint32_t parent; /* the item of the op around it, plus one */
    uint32_t launch; /* as in `launches`; 0 for the others */
} tpa_landmark;

typedef struct {
    int64_t start, end;
    TPA_VEC(tpa_landmark) landmarks; /* by start */
} tpa_thread_step;

/* For each landmark of a light step, that of the detailed step plus one, or 0. */
typedef struct {
    const tpa_thread_step *light, *detailed;
    uint32_t *partners;
    size_t matched; /* 0 when the steps are too unlike to tell anything of each other */
} tpa_step_match;

tpa_pass_reader tpa_read_pass(tpa_arena *arena, const tpa_trace *trace, tpa_pool *common);
uint32_t tpa_common_id(tpa_pass_reader *pass, uint32_t id);
tpa_thread_step tpa_read_thread_step(tpa_arena *arena, tpa_pass_reader *pass, const tpa_track *thread,
                                     size_t number);
tpa_step_match tpa_match_steps(tpa_arena *arena, const tpa_thread_step *light,
                               const tpa_thread_step *detailed);

/* One moment, by both passes' clocks. */
typedef struct {
    int64_t detailed, light;
    bool is_before_unmatched; /* between it and the next, one pass did something that the other did not */
} tpa_anchor;

/* Rising in both times, from the steps' starts to their ends. */
typedef TPA_VEC(tpa_anchor) tpa_pass_clock;

tpa_pass_clock tpa_clock_of(tpa_arena *arena, const tpa_step_match *match);
/* The light pass's time for a moment of the detailed step: between two anchors, in proportion. Around what is
 * unmatched it is the earlier anchor's, or for a start the later one's, so that no span gains what it lacked.
 */
int64_t tpa_light_time(const tpa_pass_clock *clock, int64_t time, bool is_start);

#endif
