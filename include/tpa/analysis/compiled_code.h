/* What torch.compile ran and compiled, as the names and the nesting of its spans show it. */
#ifndef TPA_ANALYSIS_COMPILED_CODE_H
#define TPA_ANALYSIS_COMPILED_CODE_H

#include "tpa/analysis/analysis.h"
#include "tpa/schedule/cover.h"

/* Compilation `version` of a Python frame, both counted from 0. */
typedef struct {
    const char *text;  /* "0/1"; NULL when the trace does not say */
    const char *frame; /* "0" */
    int64_t version;   /* -1 when unknown */
} tpa_compile_id;

/* One call of a compiled frame. */
typedef struct {
    const tpa_span *span;
    uint32_t track;
    tpa_compile_id id;
    int64_t graphs;         /* forward ones, without those of the regions inside it */
    int64_t own_time;       /* without the regions and the compiling inside it */
    const tpa_span *inputs; /* the op that has its graph's inputs, else its first with shapes; may be NULL */
    bool has_all_inputs;    /* it is the former */
} tpa_region;

/* One passing of a graph break. It lasts from the graph before it to the graph after it. */
typedef struct {
    int64_t start, end;
    uint32_t track;
    const char *source;    /* "model.py:12 forward"; NULL without stacks */
    tpa_compile_id region; /* the one that goes on, if any does */
} tpa_graph_break;

typedef enum { TPA_FIRST_COMPILE, TPA_RECOMPILE, TPA_REFUSED_COMPILE, TPA_BACKWARD_COMPILE } tpa_compile_kind;

typedef struct {
    const tpa_span *span;
    uint32_t track;
    tpa_compile_id id;
    tpa_compile_kind kind;
    uint32_t region; /* that ran its result, plus one; or 0 */
    bool is_in_storm;
} tpa_compilation;

/* Of the whole trace, whatever is selected. Each list is by thread, then start. */
typedef struct {
    TPA_VEC(tpa_region) regions;
    TPA_VEC(tpa_graph_break) breaks;
    TPA_VEC(tpa_compilation) compilations; /* none lies inside another */
    tpa_windows misses;                    /* cache lookups after which the frame ran eagerly */
    tpa_cover *in_graphs; /* by thread, forward and backward; NULL for a trace without torch.compile */
} tpa_compiled_code;

/* The jobs of a rank share it. A trace without torch.compile costs a pass over its names only. */
tpa_compiled_code tpa_find_compiled_code(tpa_job *job);
/* The thread's outermost ops that are neither in a graph nor the compiler's. */
tpa_spans tpa_eager_ops_of(tpa_arena *arena, const tpa_linked *linked, const tpa_compiled_code *code,
                           uint32_t track);
/* How the inputs differ: "input 3: [32,64] to [40,64]". NULL when the trace cannot tell. */
const char *tpa_describe_change(tpa_arena *arena, const tpa_linked *linked, const tpa_region *before,
                                const tpa_region *after);
#define TPA_SAME_INPUTS "same inputs"

#endif
