/* What each GPU event belongs to: its launch, op, module, source line, step, phase and place in a graph.
 *
 * In the vectors marked "from 1", item 0 is a blank that stands for "none", and a parent always comes
 * before its children. Once linked, everything is read-only, so threads may share it. */
#ifndef TPA_LINK_H
#define TPA_LINK_H

#include "tpa/base/map.h"
#include "tpa/base/sort.h"
#include "tpa/base/sparse.h"
#include "tpa/base/threads.h"
#include "tpa/cost/user_formulas.h"
#include "tpa/link/costs.h"
#include "tpa/link/graphs.h"
#include "tpa/link/selection.h"
#include "tpa/link/tree.h"
#include "tpa/rules/categories.h"
#include "tpa/rules/traits.h"

typedef struct tpa_link_options {
    const tpa_rules *rules;
    const tpa_datasheet *datasheet;
    const tpa_gpu *gpu;           /* overrides the devices of the trace; may be NULL */
    tpa_dtype dtype;              /* for inputs of unrecorded type */
    const tpa_captures *captures; /* may be NULL */
    tpa_selection selection;
    const tpa_traits *traits;          /* NULL for the built-in ones */
    tpa_threads *threads;              /* may be NULL */
    const tpa_user_formulas *formulas; /* may be NULL */
    tpa_model_options model;
    struct tpa_option_use *use; /* written while linking; may be NULL */
} tpa_link_options;

/* A track's number takes this many bits in the structs of which there is one per event. */
enum { TPA_TRACK_BITS = 20 };

/* Most frames and ops lie between two launches. A cursor skips them in blocks of this many. */
enum { TPA_SPANS_PER_BLOCK = 16 };

_Static_assert(TPA_LANE_CALLS + 1 == TPA_LANE_GPU && sizeof(tpa_op) == sizeof(tpa_span) &&
                   sizeof(tpa_call) == sizeof(tpa_span),
               "the host's lanes come first, and hold bare spans");

typedef struct {
    int64_t *block_ends[TPA_LANE_CALLS + 1]; /* by host lane: the latest end in each whole block */
    uint32_t process;                        /* the first track that has this pid */
    uint32_t first_call, call_count; /* its calls, work and modules are ranges of the linked vectors */
    uint32_t first_work, first_module, module_count;
    uint32_t device;
    bool is_autograd;
    bool launches; /* anything that ran on a GPU */
} tpa_linked_track;

/* A distinct GPU event name. */
typedef struct {
    uint32_t name;
    tpa_kind kind;
    const char *short_name;
    uint32_t category;
    tpa_family family;
    bool is_helper;

    bool crosses_bus; /* a copy to or from the host or a peer: device memory does not bound it */
    const struct tpa_work *first_run; /* on any device */
} tpa_kernel;

/* A call of an op that launched something, or of one around it. */
typedef struct {
    uint32_t name, args, parent;
    uint32_t cost;   /* when it owns work and has a formula */
    uint32_t number; /* its index among its track's ops plus one; 0 for one that a capture supplied */
    uint32_t track : TPA_TRACK_BITS;
    uint32_t lost_kernels : 1; /* the trace lacks some that it launched */
    uint32_t is_marker : 1;
} tpa_op_call;

typedef enum { TPA_RECORDED, TPA_CAPTURED, TPA_INFERRED, TPA_REPLAY } tpa_module_origin;
typedef enum { TPA_BY_PATH, TPA_BY_TYPE, TPA_GROUPING_COUNT } tpa_grouping;

/* One call of a module. Only a recorded one has host time. */
typedef struct {
    tpa_span span; /* named "Type_N" */
    uint32_t type, parent, track;
    tpa_module_origin origin;
    uint64_t structure; /* calls of one type that differ in it are variants */
    uint32_t group[TPA_GROUPING_COUNT];
    bool is_layer;
} tpa_module;

/* The calls that share a path of names, or of types and variants, and a serving phase. */
typedef struct {
    uint32_t parent, depth, first_call;
    tpa_phase phase;
    const char *label, *path;
    bool is_layer;  /* its calls are layers of the tree */
    uint32_t order; /* from 1, as the groups run within a step */
} tpa_module_group;

/* Where the host stood. Backward work stands where its forward op did. */
typedef struct {
    uint32_t op, module;
    uint32_t source; /* the name of the application's innermost Python frame */
} tpa_place;

/* The kinds from TPA_CALL_DEVICE_SYNC on make something wait. */
typedef enum {
    TPA_CALL_OTHER = TPA_IS_OTHER_CALL,
    TPA_CALL_QUERY = TPA_IS_QUERY,
    TPA_CALL_KERNEL = TPA_IS_KERNEL_LAUNCH,
    TPA_CALL_COPY = TPA_IS_COPY,
    TPA_CALL_MEMSET = TPA_IS_MEMSET,
    TPA_CALL_GRAPH = TPA_IS_GRAPH_LAUNCH,
    TPA_CALL_BEGIN_CAPTURE = TPA_IS_BEGIN_CAPTURE,
    TPA_CALL_END_CAPTURE = TPA_IS_END_CAPTURE,
    TPA_CALL_DEVICE_SYNC = TPA_IS_DEVICE_SYNC,
    TPA_CALL_STREAM_SYNC = TPA_IS_STREAM_SYNC,
    TPA_CALL_STREAM_WAIT = TPA_IS_STREAM_WAIT,
} tpa_call_kind;

_Static_assert(TPA_CALL_OTHER == 0 && TPA_CALL_KERNEL + 2 == TPA_CALL_MEMSET &&
                   TPA_CALL_DEVICE_SYNC + 2 == TPA_CALL_STREAM_WAIT && TPA_CALL_STREAM_WAIT < 16,
               "code tests for ranges of kinds, and holds a kind in four bits");

/* An API call that launches, waits, polls or captures. Most calls do none of that, and have no entry. */
typedef struct tpa_linked_call {
    const tpa_call *call;
    uint32_t step : 30;
    uint32_t has_work : 1, has_several : 1; /* GPU events */
    uint32_t track : TPA_TRACK_BITS;
    uint32_t kind : 4;  /* a tpa_call_kind */
    uint32_t phase : 3; /* a tpa_phase */
    uint32_t backward : 1;
    uint32_t recomputed : 1;  /* forward work that runs again in the backward pass */
    uint32_t captured : 1;    /* recorded into a graph, so it ran nothing */
    uint32_t lost : 1;        /* it launched kernels that the trace lacks */
    uint32_t is_start_up : 1; /* a compiler or an autotuner made it */
} tpa_linked_call;

_Static_assert(TPA_PHASE_COUNT <= 8, "a call holds its phase in three bits");

/* A call that stands where an op of another thread does, because some builds name one thread two ways. */
typedef struct {
    uint32_t call, track;
    int64_t time;
} tpa_moved_call;

/* A GPU event with what every trace tells of it. The rest is in columns of tpa_linked, which a trace without
 * ops or graphs does not need: see the accessors below. */
typedef struct tpa_work {
    const tpa_gpu_event *event;
    const tpa_linked_call *launch; /* NULL when the trace has none */
    uint32_t track : TPA_TRACK_BITS;
    uint32_t kind : 2; /* a tpa_kind */
    /* Of the model; 0 for none. No bit-field, as it is written while other threads read `track`. */
    uint8_t part;
    uint32_t kernel;
} tpa_work;

_Static_assert(sizeof(tpa_work) <= 24 && sizeof(tpa_linked_call) <= 16, "a trace has millions of each");

/* What a GPU event takes of an op's cost. */
typedef struct {
    uint32_t owner; /* the op call whose cost it shares, or 0 */
    uint32_t share; /* its part of that cost, in `shares` */
} tpa_claim;

/* NAN when unknown, as in share 0. */
typedef struct {
    double flop, bytes;
    double attainable; /* whole nanoseconds */
} tpa_share;

typedef TPA_VEC(const tpa_work *) tpa_work_list;

typedef struct {
    int64_t id;
    const char *name;   /* NULL when the trace has none */
    const tpa_gpu *gpu; /* NULL when the datasheet has none */
    bool inferred;
    tpa_work_list work; /* in start order */
} tpa_linked_device;

/* The selected GPU events that have all these in common. Most tables are sums of sites. */
typedef struct tpa_site_key {
    uint32_t kernel, device, event_args;
    uint32_t op_name, owner_name, owner_args, cost; /* op_name is "(no op)" or the like for none */
    uint32_t module_group, source, position;        /* the group is by type */
    uint32_t phase, backward, recomputed, part;
} tpa_site_key;

typedef struct {
    tpa_site_key key;
    int64_t count, time;
    int64_t op_calls, owner_calls; /* calls whose first selected event is here */
    double flop, bytes, attainable;
    int64_t main_count, main_time, main_calls; /* of count, time and owner_calls: in the main steps */
} tpa_site;

/* What stands in for GPU work in a trace that has none: an op outside any other. */
typedef struct {
    const tpa_op *op;
    tpa_place place;
    uint32_t track;
    bool backward;
} tpa_host_op;

typedef TPA_VEC(tpa_host_op) tpa_host_ops;

/* What a selection takes of a linked trace. */
typedef struct {
    tpa_selection filters;
    tpa_windows windows;   /* of --step or --annotation; empty when all is taken */
    bool *calls, *modules; /* beside the linked ones */
    bool *passes_filters;  /* by work: all but --step and --annotation */
    uint32_t *site_of;     /* by work: its site plus one, or 0 when it is not selected */
    TPA_VEC(tpa_site) sites;
    tpa_work_list *device_work; /* by device, in start order */
    tpa_host_ops host_ops;
    tpa_measured_steps steps;
} tpa_selected;

typedef struct tpa_linked {
    tpa_arena *arena;
    /* Branches, as the work is linked beside the ops and frames, and costed beside the search for parts. */
    tpa_arena *work_arena, *cost_arena;
    const tpa_trace *trace; /* the caller's, but with a pool that also holds the strings made here */
    const tpa_link_options *options;
    const tpa_traits *rules_of_traits;
    tpa_sparse traits[TPA_SUBJECT_COUNT]; /* by name: a tpa_trait_set */
    tpa_linked_track *tracks;             /* beside the trace's */
    TPA_VEC(tpa_linked_device) devices;
    tpa_strings categories;
    TPA_VEC(tpa_kernel) kernels;

    TPA_VEC(tpa_linked_call) calls; /* by track, then start */
    tpa_place *call_places;         /* beside them; NULL in a trace without ops and frames */
    TPA_VEC(tpa_moved_call) moved_calls;
    TPA_VEC(tpa_work) work; /* by track, then start */
    tpa_map event_records;  /* from a sync's record_correlation to its record time's index plus one */
    tpa_integers record_times;
    TPA_VEC(tpa_op_call) ops;   /* from 1 */
    TPA_VEC(tpa_op_cost) costs; /* from 1 */
    tpa_strings cost_notes;
    TPA_VEC(tpa_share) shares;   /* from 1; most events have one that others have too */
    tpa_claim *claims;           /* by work; NULL when nothing has a cost */
    tpa_map share_numbers;       /* from a hash of a share, while linking */
    TPA_VEC(tpa_module) modules; /* from 1 */
    TPA_VEC(tpa_module_group) groups[TPA_GROUPING_COUNT]; /* from 1 */
    TPA_VEC(tpa_graph) graphs;
    TPA_VEC(tpa_replay) replays; /* from 1, in launch order */
    /* These three are by work, and NULL without replays. */
    uint32_t *replay_of;
    tpa_place *work_places;
    uint32_t *positions;   /* where in a graph's layer, as text such as "qkv_proj" */
    tpa_indices replayed;  /* of work */
    tpa_host_ops host_ops; /* only when there is no work */
    tpa_tree tree;
    struct tpa_timing *timing; /* see timing.h */

    tpa_steps steps, serving_steps; /* from 1, in time order; the same unless the program marks its loop */
    tpa_windows step_windows, serving_windows, backward_windows, optimizer_windows;
    tpa_windows forward_ranges, backward_ranges; /* that the program names so; by thread */
    /* Compiling, tuning and loading code: all of it, under owner 0; what a name shows, by thread; and the
     * spans of that as each subject's names were classified, with their names as items. */
    tpa_windows start_up, thread_start_up, named_start_up[TPA_SUBJECT_COUNT];
    tpa_windows compiling; /* by thread: the spans that have both of the traits `start_up` and `compiled` */
    bool is_training, shows_backward;
    bool has_marks; /* some GPU event has TPA_ARG_MARK */
    int64_t uncorrelated_count;

    tpa_selected selected;    /* empty until tpa_select; nothing above depends on it */
    struct tpa_linked *whole; /* freed with this one; may be NULL */
} tpa_linked;

/* Links all of a trace, whatever the options select. Borrows both, and changes neither, so that a file's
 * ranks can be linked side by side. NULL when a user's pattern runs away. */
tpa_linked *tpa_link_whole(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error);
/* A view of `whole`, which it borrows and shares. NULL when the selection finds nothing. */
tpa_linked *tpa_select(const tpa_linked *whole, const tpa_selection *selection, tpa_error *error);
/* Both in one, with the options' selection. */
tpa_linked *tpa_link(const tpa_trace *trace, const tpa_link_options *options, tpa_error *error);
/* Accepts NULL. */
void tpa_linked_free(tpa_linked *linked);

static inline const char *tpa_text_of(const tpa_linked *linked, uint32_t id)
{
    return tpa_name(linked->trace, id);
}

static inline const tpa_kernel *tpa_kernel_of(const tpa_linked *linked, const tpa_work *work)
{
    return &linked->kernels.items[work->kernel];
}

static inline size_t tpa_work_index(const tpa_linked *linked, const tpa_work *work)
{
    return (size_t)(work - linked->work.items);
}

static inline tpa_place tpa_place_of_call(const tpa_linked *linked, const tpa_linked_call *call)
{
    return linked->call_places ? linked->call_places[call - linked->calls.items] : (tpa_place){0};
}

/* That of its launch, unless it is replayed. */
static inline tpa_place tpa_place_of(const tpa_linked *linked, const tpa_work *work)
{
    if (linked->work_places)
        return linked->work_places[tpa_work_index(linked, work)];
    return work->launch ? tpa_place_of_call(linked, work->launch) : (tpa_place){0};
}

/* Its index in `replays`, or 0. */
static inline uint32_t tpa_replay_of(const tpa_linked *linked, const tpa_work *work)
{
    return linked->replay_of ? linked->replay_of[tpa_work_index(linked, work)] : 0;
}

static inline bool tpa_share_a_replay(const tpa_linked *linked, const tpa_work *one, const tpa_work *other)
{
    return tpa_replay_of(linked, one) && tpa_replay_of(linked, one) == tpa_replay_of(linked, other);
}

static inline tpa_claim tpa_claim_of(const tpa_linked *linked, const tpa_work *work)
{
    return linked->claims ? linked->claims[tpa_work_index(linked, work)] : (tpa_claim){0};
}

/* Among the linked costs, the one that the event shares; 0 for none. */
static inline uint32_t tpa_cost_index_of(const tpa_linked *linked, const tpa_work *work)
{
    return linked->ops.items[tpa_claim_of(linked, work).owner].cost;
}

static inline const tpa_cost *tpa_shared_cost(const tpa_linked *linked, const tpa_work *work)
{
    return &linked->costs.items[tpa_cost_index_of(linked, work)].cost;
}

/* What the config gave for that linked cost; NULL for one from recorded shapes, and for cost 0. */
static inline const tpa_config_cost *tpa_config_cost_at(const tpa_linked *linked, uint32_t cost)
{
    uint32_t first = linked->tree.first_cost;
    return first && cost >= first ? &linked->tree.costs.items[cost - first] : NULL;
}

/* The op call whose cost the event shares, else its innermost one; 0 for none. */
static inline uint32_t tpa_owner_of(const tpa_linked *linked, const tpa_work *work)
{
    uint32_t owner = tpa_claim_of(linked, work).owner;
    return owner ? owner : tpa_place_of(linked, work).op;
}

/* The event's stream, and its index there, for the store's other columns. */
static inline const tpa_track *tpa_stream_of(const tpa_linked *linked, const tpa_work *work)
{
    return &linked->trace->tracks.items[work->track];
}

static inline size_t tpa_event_index(const tpa_linked *linked, const tpa_work *work)
{
    return (size_t)(work->event - tpa_stream_of(linked, work)->gpu.items);
}

/* What the profiler recorded that it moved; -1 when it did not. */
static inline int64_t tpa_recorded_bytes(const tpa_linked *linked, const tpa_work *work)
{
    return tpa_gpu_bytes(tpa_stream_of(linked, work), tpa_event_index(linked, work));
}

static inline uint64_t tpa_work_correlation(const tpa_linked *linked, const tpa_work *work)
{
    return tpa_gpu_correlation(tpa_stream_of(linked, work), tpa_event_index(linked, work));
}

static inline tpa_timing_state tpa_work_timing(const tpa_linked *linked, const tpa_work *work)
{
    return tpa_gpu_timing(tpa_stream_of(linked, work), tpa_event_index(linked, work));
}

static inline double tpa_work_flop(const tpa_linked *linked, const tpa_work *work)
{
    return linked->shares.items[tpa_claim_of(linked, work).share].flop;
}

static inline double tpa_work_bytes(const tpa_linked *linked, const tpa_work *work)
{
    return linked->shares.items[tpa_claim_of(linked, work).share].bytes;
}

/* Its share of its op's attainable time. NAN when unknown, and for a helper, which has no share. */
static inline double tpa_work_attainable(const tpa_linked *linked, const tpa_work *work)
{
    return linked->shares.items[tpa_claim_of(linked, work).share].attainable;
}

/* The blank layer 0 for none. */
static inline const tpa_layer *tpa_layer_of(const tpa_linked *linked, const tpa_work *work)
{
    return &linked->tree.layers
                .items[linked->tree.layer_of ? linked->tree.layer_of[work - linked->work.items] : 0];
}

static inline int64_t tpa_work_time(const tpa_work *work)
{
    return tpa_duration(&work->event->span);
}

/* The index in `steps` of the step that owns a GPU event, or 0. One without a launch may have a step too. */
static inline uint32_t tpa_step_of_event(const tpa_linked *linked, const tpa_span *event,
                                         const tpa_linked_call *launch)
{
    if (linked->steps.count < 2 || linked->steps.items[1].source != TPA_BY_KERNELS)
        return launch ? launch->step : 0;
    uint32_t index = (uint32_t)TPA_FIRST_ABOVE(linked->steps, event->start) - 1;
    return event->start < linked->steps.items[index].span.end ? index : 0;
}

static inline uint32_t tpa_step_of(const tpa_linked *linked, const tpa_work *work)
{
    return tpa_step_of_event(linked, &work->event->span, work->launch);
}

static inline tpa_phase tpa_phase_of_work(const tpa_work *work)
{
    return work->launch ? work->launch->phase : TPA_NO_PHASE;
}

/* Of the serving step that owns the event; NULL for none. */
static inline const tpa_window *tpa_serving_window_of(const tpa_linked *linked, const tpa_work *work)
{
    const tpa_linked_call *launch = work->launch;
    return launch ? tpa_window_at(&linked->serving_windows, linked->tracks[launch->track].process,
                                  launch->call->span.start)
                  : NULL;
}

/* Whether a compiler or an autotuner launched it. */
static inline bool tpa_is_start_up_work(const tpa_linked *linked, const tpa_work *work)
{
    return linked->thread_start_up.count && work->launch && work->launch->is_start_up;
}

/* For the names of this trace's own events. */
static inline bool tpa_has_trait(const tpa_linked *linked, tpa_subject subject, uint32_t name,
                                 tpa_trait trait)
{
    return tpa_sparse_get(&linked->traits[subject], name) >> trait & 1;
}

/* The next of the rank's names that has the trait. Start with 0, which also ends the list. */
static inline uint32_t tpa_next_with_trait(const tpa_linked *linked, tpa_subject subject, uint32_t name,
                                           tpa_trait trait)
{
    return tpa_sparse_next(&linked->traits[subject], name, TPA_TRAIT(trait));
}

/* The rule behind a trait, for its label and fields. It runs patterns: call it per name, not per event. */
static inline tpa_trait_match tpa_trait_of(const tpa_linked *linked, tpa_subject subject, uint32_t name,
                                           tpa_trait trait)
{
    return tpa_match_trait(linked->rules_of_traits, subject, tpa_text_of(linked, name), trait);
}

/* The call's index among its track's, for the store's other columns. */
static inline size_t tpa_call_index(const tpa_linked *linked, const tpa_linked_call *call)
{
    return (size_t)(call->call - linked->trace->tracks.items[call->track].calls.items);
}

static inline uint64_t tpa_correlation_of(const tpa_linked *linked, const tpa_linked_call *call)
{
    return tpa_call_correlation(&linked->trace->tracks.items[call->track], tpa_call_index(linked, call));
}

/* Whether tpa_is_selected holds at all times. */
static inline bool tpa_takes_all_host_events(const tpa_linked *linked)
{
    return !linked->selected.windows.count && !linked->selected.filters.phase;
}

static inline bool tpa_is_work_selected(const tpa_linked *linked, const tpa_work *work)
{
    return linked->selected.site_of[work - linked->work.items] != 0;
}

static inline bool tpa_is_call_selected(const tpa_linked *linked, const tpa_linked_call *call)
{
    return linked->selected.calls[call - linked->calls.items];
}

static inline bool tpa_is_in_main_step(const tpa_linked *linked, const tpa_work *work)
{
    return linked->selected.steps.main_count && linked->selected.steps.is_main[tpa_step_of(linked, work)];
}

/* The work must be selected. */
static inline const tpa_site *tpa_site_of(const tpa_linked *linked, const tpa_work *work)
{
    return &linked->selected.sites.items[linked->selected.site_of[work - linked->work.items] - 1];
}

/* Orders `const tpa_work *` items. */
int tpa_by_work_start(const void *a, const void *b, const void *context);
/* The innermost op's name, or "(no launch)", "(graph replay)" or "(no op)". */
const char *tpa_op_name_of(const tpa_linked *linked, const tpa_work *work);
/* "" when none were recorded. */
const char *tpa_shapes_of(tpa_arena *arena, const tpa_linked *linked, uint32_t args);
/* "model.py:12 forward"; NULL for 0. */
const char *tpa_source_text(tpa_arena *arena, const tpa_linked *linked, uint32_t source);
/* NULL for module 0. */
const char *tpa_module_path(const tpa_linked *linked, uint32_t module, tpa_grouping grouping);

#endif
