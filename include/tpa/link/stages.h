/* The stages of linking. host.c and link.c say which follow one another, and which run side by side. */
#ifndef TPA_LINK_STAGES_H
#define TPA_LINK_STAGES_H

#include "tpa/base/portions.h"
#include "tpa/base/sort.h"
#include "tpa/base/text.h"
#include "tpa/link/cursor.h"

/* Fills the subject's `traits`, and its lane's `block_ends`. Where `notable` is given, it gets by track the
 * spans that are module calls or serving steps. */
bool tpa_classify_names(tpa_linked *linked, tpa_subject subject, tpa_spans *notable, tpa_error *error);
void tpa_find_modules(tpa_linked *linked, const tpa_spans *notable_frames);
/* Returns the outermost and nested roots of backward work, by track. A root's `args` is its sequence number.
 */
tpa_spans *tpa_find_backward(tpa_linked *linked);
void tpa_find_steps(tpa_linked *linked, const tpa_spans *notable_frames);
/* Fills start_up, thread_start_up and each kernel's first run. */
void tpa_find_start_up(tpa_linked *linked);
/* Fills forward_ranges, backward_ranges and shows_backward; without ops, finds autograd's threads. */
void tpa_find_ranges(tpa_linked *linked);
/* Fills optimizer_windows. */
void tpa_find_optimizer(tpa_linked *linked);
/* Saves memory: all that an autograd thread does is backward work, so it needs only one window. */
void tpa_join_autograd_windows(tpa_linked *linked);
void tpa_gather_work(tpa_linked *linked);
bool tpa_describe_kernels(tpa_linked *linked, tpa_error *error);
void tpa_place_calls(tpa_linked *linked, const tpa_spans *backward_roots);
void tpa_find_graphs(tpa_linked *linked);
void tpa_share_costs(tpa_linked *linked);
void tpa_group_modules(tpa_linked *linked);

/* The stages up to each call's place, which is all that a capture needs. */
tpa_linked *tpa_link_host(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error);

/* The stages of tpa_select. The first leaves a 1 in site_of for each event that it takes. */
bool tpa_apply_filters(tpa_linked *view, tpa_error *error);
void tpa_gather_sites(tpa_linked *linked);

/* Why a GPU event has no op, and what stands for that op's name. */
typedef enum { TPA_NO_LAUNCH, TPA_IN_REPLAY, TPA_OUTSIDE_OPS, TPA_NO_OP_COUNT } tpa_no_op;
extern const char *const tpa_no_op_names[TPA_NO_OP_COUNT];

static inline tpa_no_op tpa_why_no_op(const tpa_linked *linked, const tpa_work *work)
{
    if (!work->launch)
        return TPA_NO_LAUNCH;
    return tpa_replay_of(linked, work) ? TPA_IN_REPLAY : TPA_OUTSIDE_OPS;
}

/* For writing it. */
tpa_claim *tpa_own_claim(tpa_linked *linked, const tpa_work *work);
/* The index of such a share in `shares`, to which it is added if need be. */
uint32_t tpa_add_share(tpa_linked *linked, tpa_share share);
/* A copy of the trace to whose pool strings may be added. */
const tpa_trace *tpa_extend_trace(tpa_arena *arena, const tpa_trace *trace);
/* Adds a call of the module named "Type_N". Returns its index. */
uint32_t tpa_add_module(tpa_linked *linked, const char *name, tpa_module module);

static inline const tpa_step *tpa_serving_step_of(const tpa_linked *linked, const tpa_linked_call *call)
{
    return tpa_serving_step_at(linked, call->track, call->call->span.start);
}

/* The index of the call's serving step, if that gives its context lengths; else 0. */
static inline uint32_t tpa_step_with_extent(const tpa_linked *linked, const tpa_linked_call *call)
{
    const tpa_step *step = tpa_serving_step_of(linked, call);
    return step->has_extent ? (uint32_t)(step - linked->serving_steps.items) : 0;
}

/* The name that the program gave the event, or 0. Few traces have any, and the look-up misses the cache. */
static inline uint32_t tpa_mark_of(const tpa_linked *linked, const tpa_work *work)
{
    return linked->has_marks ? tpa_arg_id(linked->trace, &work->event->span, TPA_ARG_MARK) : 0;
}

static inline uint32_t tpa_link_intern(tpa_linked *linked, const char *text)
{
    return tpa_intern_string(linked->trace->strings, text);
}

static inline uint32_t tpa_track_index(const tpa_linked *linked, const tpa_track *track)
{
    return (uint32_t)(track - linked->trace->tracks.items);
}

static inline tpa_work *tpa_replayed_work(const tpa_linked *linked, const tpa_replay *replay, size_t position)
{
    return &linked->work.items[linked->replayed.items[replay->first + position]];
}

#endif
