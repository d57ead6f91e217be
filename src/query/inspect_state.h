/* What an inspection has gathered. Its text is interned in its own pool, so that ranks add up. */
#ifndef TPA_QUERY_INSPECT_STATE_H
#define TPA_QUERY_INSPECT_STATE_H

#include "tpa/analysis/rates.h"
#include "tpa/base/json_tree.h"
#include "tpa/base/sort.h"
#include "tpa/cost/parts.h"
#include "tpa/query/inspect.h"

/* Ways to read the pattern, best first. An inspection holds the best that any rank allows. */
typedef enum {
    TPA_NAMES_GPU_WORK, /* it is the whole name of a kernel, or of an op that launches */
    TPA_NAMES_HOST_OP,  /* of an op that launches nothing */
    TPA_FINDS_GPU_WORK, /* it is found in such names */
    TPA_FINDS_HOST_OP,
    TPA_FINDS_NOTHING,
} tpa_reading;

/* The structs below start with their time, by which they are sorted. */

/* The runs of a kernel with one launch shape and one set of input shapes. */
typedef struct {
    int64_t time;
    struct tpa_variant_key {
        uint32_t kernel, grid, block, op, shapes;
        uint32_t config_part; /* stands for the shapes where --model-config gives them */
    } key;
    uint32_t number; /* from 1, heaviest first; set for the report */
    uint32_t category;
    uint64_t parts; /* a bit for each */
    tpa_integers durations;
    tpa_rates rates;
    int64_t modelled_count;
    bool is_approximate;
    int64_t occupancy_time;
    double occupied_time, blocks_per_sm, registers, shared_memory; /* the last three: the largest, or NAN */
} tpa_inspected_variant;

_Static_assert(TPA_PART_COUNT <= 64, "a variant has a bit for each part");

/* The calls of an op with one set of recorded inputs, or of a part whose GEMM --model-config gives. */
typedef struct {
    int64_t time; /* of what matched; 0 for an op that only encloses such calls */
    struct tpa_inputs_key {
        uint32_t op, dims, types, strides, values;
    } key;
    uint32_t number;                   /* from 1, heaviest first; set for the report */
    int64_t count;                     /* calls in which something matched */
    tpa_integers gpu_times, cpu_times; /* of whole calls */
    tpa_integers attainable_times;     /* of those whose work is all known */
    uint32_t part_kernels;             /* the most that did the part's GEMM in one call; 0 for an op */
    uint32_t enclosing;                /* of its first call: an index plus one, or 0 */
    uint32_t kernel;                   /* the first that matched in it */
    tpa_indices variants;              /* may repeat */
    bool is_match;                     /* by the op's name */
    tpa_dtype dtype;                   /* that its formula took */
} tpa_input_set;

typedef struct {
    int64_t time;
    struct tpa_caller_key {
        uint32_t op, module, source, part, phase;
    } key;
    int64_t count;
    tpa_indices variants; /* may repeat */
} tpa_caller;

typedef struct {
    tpa_reading reading;
    tpa_report *report; /* with the tables that ranks add to directly */
    tpa_arena *arena;
    tpa_pool *strings, *variant_keys, *inputs_keys, *caller_keys;
    TPA_VEC(tpa_inspected_variant) variants;
    TPA_VEC(tpa_input_set) inputs;
    TPA_VEC(tpa_caller) callers;
    tpa_integers call_times;   /* what matched in each call of a matching op; for host ops, their own time */
    int64_t count, time;       /* of the GPU events, or the host ops */
    int64_t count_outside_ops; /* events that match by their kernel's name alone */
    bool is_replayed;          /* some event is of a graph replay, and has no op */
} tpa_found;

struct tpa_inspection {
    tpa_arena *arena;
    const char *pattern;
    tpa_regex *regex; /* NULL when the pattern is no regex, and then `regex_error` says why */
    tpa_error regex_error;
    tpa_found found;
    bool has_longer_names; /* the pattern is a whole name, and is found in others too */
    bool has_ops, has_config;
    int64_t gpu_time;                  /* of all that the filters take */
    tpa_pool *kernel_names;            /* of every rank, whether they match or not */
    TPA_VEC(const char *) short_names; /* by id in that pool */
};

/* What matches in one rank. */
typedef struct {
    tpa_arena *arena; /* freed with the rank */
    const tpa_linked *linked;
    tpa_reading reading;
    bool *kernels;
    uint32_t *matching_op; /* by op call: the innermost that matches, from it outwards; 0 for none */
    tpa_sparse op_names;   /* 1 for those that match */
    tpa_map inputs_by_ids; /* from an op's name and args to the index of its inputs, plus one */
    tpa_pool *caller_keys; /* in the rank's ids */
    tpa_indices callers;   /* by group of that pool */
} tpa_rank_matches;

static inline bool tpa_is_host_reading(tpa_reading reading)
{
    return reading == TPA_NAMES_HOST_OP || reading == TPA_FINDS_HOST_OP;
}

/* Accepts NULL, which like "" is 0. */
static inline uint32_t tpa_keep_text(tpa_found *found, const char *text)
{
    return text ? tpa_intern_string(found->strings, text) : 0;
}

static inline const char *tpa_kept_text(const tpa_found *found, uint32_t id)
{
    return tpa_pool_get(found->strings, id);
}

/* The caller deletes it. NULL when it is no JSON. */
static inline cJSON *tpa_parse_kept(const tpa_found *found, uint32_t id)
{
    return tpa_parse_json(tpa_kept_text(found, id), strlen(tpa_kept_text(found, id)), NULL);
}

/* An op that PyTorch's dispatcher knows is named namespace::name. Autograd's nodes and Triton's are not. */
static inline bool tpa_can_be_called(const tpa_found *found, const tpa_input_set *set)
{
    const char *name = tpa_kept_text(found, set->key.op), *colons = strstr(name, "::");
    return set->key.dims && colons && !strpbrk(colons + strlen("::"), ": ");
}

/* The column that the time of what matches goes in. */
static inline const char *tpa_time_key(const tpa_found *found)
{
    return tpa_is_host_reading(found->reading) ? "cpu_time_us" : "time_us";
}

static inline bool tpa_has_one_kernel(const tpa_found *found)
{
    TPA_EACH (variant, found->variants)
        if (variant->key.kernel != found->variants.items[0].key.kernel)
            return false;
    return true;
}

static inline const char *tpa_short_name_of(const tpa_inspection *inspection, const char *name)
{
    return inspection->short_names.items[tpa_pool_find(inspection->kernel_names, name, strlen(name))];
}

extern const tpa_schema tpa_inspect_summary, tpa_inspect_variants, tpa_inspect_one_kernel_variants,
    tpa_inspect_efficiency, tpa_inspect_inputs, tpa_inspect_durations, tpa_inspect_callers,
    tpa_inspect_neighbours, tpa_inspect_matches, tpa_inspect_by_rank;

/* inspect_match.c. Fills in the rank's best reading of the pattern, whatever the filters take. */
bool tpa_match_rank(tpa_inspection *inspection, tpa_rank_matches *matches, tpa_error *error);

/* inspect_gpu.c, inspect_host.c. These add what matches and is selected. */
void tpa_gather_gpu_work(tpa_found *found, tpa_rank_matches *matches);
void tpa_gather_host_ops(tpa_found *found, tpa_rank_matches *matches);

/* inspect_calls.c. These give an index, adding an item if need be. Ids are the rank's. */
uint32_t tpa_inputs_index(tpa_found *found, tpa_rank_matches *matches, uint32_t name, uint32_t args);
/* For an op that stands for a part, and whose cost is a GEMM's. */
uint32_t tpa_part_inputs_index(tpa_found *found, tpa_rank_matches *matches, const tpa_op_call *op);
uint32_t tpa_caller_index(tpa_found *found, tpa_rank_matches *matches, struct tpa_caller_key own);
void tpa_add_match(tpa_found *found, const char *kind, const char *name, int64_t count, int64_t time);
/* Pointers to `count` items that start with a time, the largest time first. */
void **tpa_heaviest_first(tpa_arena *arena, void *items, size_t count, size_t size);
#define TPA_HEAVIEST_FIRST(arena, vec) \
    tpa_heaviest_first(arena, (vec).items, (vec).count, sizeof(*(vec).items))

/* inspect_tables.c, inspect_inputs.c, inspect_durations.c, inspect_headlines.c: in this order. */
void tpa_fill_inspect_tables(tpa_inspection *inspection);
void tpa_fill_inputs(tpa_found *found);
void tpa_fill_durations(tpa_found *found);
void tpa_say_inspect_headlines(const tpa_inspection *inspection);
/* The numbers of these variants, as "1-3, 7"; NULL where there is only one to tell apart. */
const char *tpa_variant_ranges(tpa_found *found, tpa_indices variants);
/* Sorts the durations, of which there must be some, and puts their median and extremes. */
void tpa_put_spread(tpa_row row, tpa_integers *durations);
/* A clause that says why no op's inputs are known, and what would help. */
const char *tpa_why_no_inputs(const tpa_inspection *inspection);

#endif
