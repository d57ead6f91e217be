/* What a run keeps of each rank: its collectives and steps, and its dependency graph contracted to their
 * starts and ends. A report holds it as packed text, so that traces and saved ranks are joined in the same
 * way.
 *
 * Times are nanoseconds. Edges hold slack rather than delay: a simulation asks how far each moment moves, and
 * so needs no common clock. */
#ifndef TPA_SCHEDULE_RANK_GRAPH_H
#define TPA_SCHEDULE_RANK_GRAPH_H

#include "tpa/link/steps.h"
#include "tpa/table/report.h"

enum { TPA_NO_PEER = -1 };

/* What many collectives have in common. Unknown text is NULL. */
typedef struct {
    const char *group;              /* its name and members */
    const char *description, *role; /* of the group; the role is the kind of parallelism that it names */
    const char *kind, *dtype;
    const char *phase, *annotation, *module; /* what issued it */
    int64_t group_size;                      /* 0 when unknown */
} tpa_collective_form;

/* One rank's part in a collective or a transfer. The sends and receives of a batch share their nodes. */
typedef struct {
    double bytes;              /* NAN when unknown */
    int64_t exposed;           /* of a batch, all on its first call */
    float exposed_tail;        /* the part of that which runs unbroken to its end */
    uint32_t form, start, end; /* start and end are nodes */
    uint32_t step, sequence;   /* an index of steps and its number in the group, each plus one; or 0 */
    int32_t peer;              /* of a send or a receive */
} tpa_collective_call;

typedef struct {
    int64_t time;         /* from its recording's origin */
    uint32_t first_edge;  /* 0 for none; as recorded, the first edge held the node up */
    uint32_t first_class; /* of class_times, up to the next node's: what that edge consists of */
    uint32_t recording;
    uint8_t phase;    /* a tpa_phase: of the work on its edges */
    bool is_measured; /* that work is in a measured step, or the recording has none */
} tpa_moment;

/* The longest way from one node to another. */
typedef struct {
    uint32_t from, next;
    float slack;     /* how much later `from` could have been without delaying the edge's node */
    float host, gpu; /* the host's work and the GPU's on it, apart from communication */
} tpa_way;

typedef struct {
    int64_t time;
    uint32_t path_class;
} tpa_class_time;

/* Between two nodes; all zeroes for none. */
typedef struct {
    int64_t length;
    uint32_t begin, end;
} tpa_between;

typedef struct {
    int64_t number;
    tpa_between period;
    int64_t host_pace; /* what its host needs for it on a GPU that takes no time */
    int64_t pause;     /* how much of its period comes before its marker */
    int64_t batch;     /* -1 when not marked */
    const char *name;  /* may be NULL */
    uint32_t kind;     /* the first step of its kind, among its recording's */
    tpa_phase phase;   /* when serving */
    tpa_step_status status;
    bool is_loop_step, is_measured, is_main, is_selected, is_draft;
    bool is_first;   /* of its process */
    bool is_serving; /* one of a server's steps, which its latencies are made of */
    bool is_inner;   /* such a step inside the steps of the program's loop; those come first */
} tpa_rank_step;

/* Where a run of GPU events of one phase ends. */
typedef struct {
    uint32_t node;
    tpa_phase phase;
} tpa_phase_end;

typedef enum { TPA_ON_HOST, TPA_ON_GPU, TPA_WORK_SIDES } tpa_work_side;

/* The time that a rank spent working in one phase of a step, whether or not anything waited for it. */
typedef struct {
    uint32_t step; /* as in a call */
    tpa_phase phase;
    bool is_lead_in; /* before the recording's first collective, where the ranks are not yet in step */
    int64_t time[TPA_WORK_SIDES];
} tpa_load;

typedef struct {
    uint32_t first, end;
} tpa_index_range;

/* One trace of one rank. */
typedef struct {
    int64_t rank;
    int64_t named_rank; /* by its trace or file, or -1; differs where replicas number their ranks alike */
    int64_t origin;     /* with the base time */
    uint64_t workload;  /* equal where the same kernels ran equally often */
    int64_t digest;     /* of its packed text, which tells recordings with one origin apart */
    tpa_between selection;
    bool has_edges;    /* false in the reports of earlier versions */
    bool is_one_phase; /* --phase chose parts of the selection */
    tpa_phase chosen_phase;
    bool has_measured_steps;
    tpa_index_range calls, steps, loads, edges, phase_ends; /* calls are in the order of their launches */
} tpa_rank_recording;

typedef struct {
    tpa_arena *arena;
    TPA_VEC(tpa_rank_recording) recordings; /* by rank, then time */
    TPA_VEC(tpa_collective_form) forms;
    TPA_VEC(tpa_collective_call) calls;
    TPA_VEC(tpa_moment) nodes; /* within a recording, edges point back */
    TPA_VEC(tpa_way) edges;    /* from 1 */
    TPA_VEC(tpa_class_time) class_times;
    TPA_VEC(tpa_rank_step) steps;
    TPA_VEC(tpa_load) loads;
    TPA_VEC(tpa_phase_end) phase_ends; /* only where the elapsed time is wanted by phase */
} tpa_rank_graphs;

#define TPA_EACH_IN(item, vec, range) \
    for (__typeof__(*(vec).items) *(item) = (range).first < (range).end ? (vec).items + (range).first \
                                                                        : NULL; \
         (item) && (item) < (vec).items + (range).end; (item)++)

tpa_rank_graphs tpa_rank_graphs_new(tpa_arena *arena);
/* Adds a node without edges, in the recording that is added next. */
uint32_t tpa_add_moment(tpa_rank_graphs *graphs, int64_t time, tpa_phase phase);
/* Makes the edge the node's first. */
void tpa_add_way(tpa_rank_graphs *graphs, uint32_t node, tpa_way edge);
tpa_index_range tpa_classes_of(const tpa_rank_graphs *graphs, uint32_t node);

/* The number that rank 0 of its replica has in the run. */
static inline int64_t tpa_first_rank(const tpa_rank_recording *recording)
{
    return recording->named_rank < 0 ? 0 : recording->rank - recording->named_rank;
}

static inline int64_t tpa_call_time(const tpa_rank_graphs *graphs, const tpa_collective_call *call)
{
    return graphs->nodes.items[call->end].time - graphs->nodes.items[call->start].time;
}

/* The state tables. The last two are only read, from the reports of earlier versions. */
extern const tpa_schema tpa_rank_graphs_schema, tpa_graph_names_schema, tpa_collective_calls_schema,
    tpa_rank_clocks_schema;

/* The first number of a packed graph. */
enum { TPA_GRAPH_VERSION = 2 };

/* Saves `graphs`, which must hold one recording, and sets its digest. */
void tpa_pack_rank_graph(tpa_report *report, tpa_rank_graphs *graphs);
/* Adds all that the report holds; its text stays the report's. A damaged recording is left out, with a
 * warning in `warned` unless that is NULL. */
void tpa_unpack_rank_graphs(const tpa_report *report, tpa_rank_graphs *graphs, tpa_report *warned);
/* A draft in a table of state, with the keys of the recording. */
tpa_row tpa_recording_draft(tpa_report *report, const tpa_schema *schema,
                            const tpa_rank_recording *recording);
/* The origin_ns of such a row. */
int64_t tpa_read_origin(tpa_row row);
/* The same for the reports of earlier versions, which have collectives but no edges. */
void tpa_read_listed_collectives(const tpa_report *report, tpa_rank_graphs *graphs);

#endif
