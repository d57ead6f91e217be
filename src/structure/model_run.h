/* Giving GPU events their part of a transformer, and from a config their FLOPs and bytes. */
#ifndef TPA_STRUCTURE_MODEL_RUN_H
#define TPA_STRUCTURE_MODEL_RUN_H

#include "tpa/cost/part_roles.h"
#include "tpa/link/stages.h"

typedef struct {
    uint32_t work;
    uint8_t role; /* a tpa_kernel_role */
    uint8_t part; /* a tpa_part */
} tpa_model_event;

/* Events of one device and direction, in the order of the forward pass: a backward pass is held reversed.
 * No pass runs on from one stretch into the next. */
typedef struct {
    uint32_t first, end; /* in `events` */
    bool is_backward, is_recomputed;
    bool is_frozen; /* going backward, weights get no gradient */
    bool
        is_mixed; /* recomputed work that nothing marks runs among the backward work, so order says nothing */
} tpa_event_range;

typedef struct {
    uint32_t first; /* in `events` */
    tpa_config_layer kind;
    uint32_t module; /* the layer module around its attention, or 0 */
} tpa_found_layer;

typedef struct {
    tpa_event_range events;
    uint32_t tail;                     /* where the last layer ends */
    uint32_t first_layer, layer_count; /* in `layers` */
} tpa_found_pass;

typedef struct {
    tpa_arena *arena;
    tpa_linked *linked;
    TPA_VEC(tpa_model_event) events;
    TPA_VEC(tpa_event_range) stretches;
    TPA_VEC(tpa_found_layer) layers;
    TPA_VEC(tpa_found_pass) passes; /* beside the linked ones */
    const tpa_found_pass *main;     /* the forward pass that stands for the model; NULL when there is none */
    const uint32_t *layer_modules;  /* from tpa_find_layer_modules */
    tpa_kernel_facts *kernel_facts; /* by kernel, read when first needed */
} tpa_model_run;

/* Modules that stand for a launch's replays and for sections of them. Each is added with its first event.
 * Start with the first three members. */
typedef struct {
    tpa_linked *linked;
    const tpa_linked_call *launch;
    const char *root_name, *name;
    uint64_t structure;
    uint32_t root, section, marked, mark;
} tpa_inferred_modules;

/* `name` is NULL for events that go straight under the root, and must last until the next section. */
void tpa_begin_inferred_module(tpa_inferred_modules *modules, const char *name, uint64_t structure);
/* Leaves an event alone that has another module than the launch. */
void tpa_move_to_inferred_module(tpa_inferred_modules *modules, tpa_work *work);
/* Layers are of one variant when the same kernels do their heavy work: a structure is the sum of these. */
uint64_t tpa_layer_variant_term(const tpa_linked *linked, uint32_t kernel);

/* By module call: the call around it, or itself, that is a layer; 0 for none. Marks those calls. */
uint32_t *tpa_find_layer_modules(tpa_arena *arena, tpa_linked *linked);
/* Gives the tree the layers of the passes that roles showed, then those that modules or repetition show. */
void tpa_fill_layers(tpa_model_run *run);

/* Fills the tree. The caller frees the result's arena. */
tpa_model_run *tpa_find_parts(tpa_linked *linked);
/* Gives replayed events their positions, and piecewise graphs their modules. */
void tpa_name_parts(tpa_model_run *run);
/* Gives the replayed events that are left their inferred modules, and a position where they have no part. */
void tpa_add_graph_modules(tpa_linked *linked);
/* Gives the parts the FLOPs and bytes of the options' config. */
void tpa_cost_parts(tpa_model_run *run);

/* Fills `events`, with their roles, and `stretches`. Leaves both empty when nothing could be attention. */
void tpa_order_model_events(tpa_model_run *run);
/* Sets the parts of the stretch's events, and adds its passes and layers. */
void tpa_parse_stretch(tpa_model_run *run, tpa_event_range stretch);
/* Adds a module for each layer of a pass that piecewise graphs replay. */
void tpa_add_piecewise_layers(tpa_model_run *run, const tpa_found_pass *pass);

/* Sets the linked parts' tp, expert_ways and stages. Returns why the config does not fit, or NULL. */
const char *tpa_fit_config(tpa_model_run *run);
/* The layers with which the pass begins that are a vision tower's, and not the language model's. */
uint32_t tpa_tower_layers_in(const tpa_model_run *run, const tpa_found_pass *pass);
/* One of the language model's layers: of the kind that its kernels show, with the config's sizes. */
tpa_config_layer tpa_layer_by_config(const tpa_model_run *run, const tpa_found_pass *pass, uint32_t layer);
/* One for each pass. Marks the linked passes that the config can describe. */
const tpa_workload *tpa_find_workloads(tpa_model_run *run);
const tpa_kernel_facts *tpa_kernel_facts_of(tpa_model_run *run, uint32_t kernel);

static inline tpa_work *tpa_work_at(const tpa_model_run *run, uint32_t event)
{
    return &run->linked->work.items[run->events.items[event].work];
}

/* Where the pass's layer begins; for one past the last, where that one ends. */
static inline uint32_t tpa_layer_start(const tpa_model_run *run, const tpa_found_pass *pass, uint32_t layer)
{
    return layer < pass->layer_count ? run->layers.items[pass->first_layer + layer].first : pass->tail;
}

/* Going backward, a matrix takes two GEMMs: one for its input's gradient and one for its own. */
static inline uint32_t tpa_gemms_per_matrix(tpa_event_range stretch)
{
    return stretch.is_backward && !stretch.is_frozen ? 2 : 1;
}

/* A set of roles. */
#define TPA_ROLES(name) (1U << TPA_ROLE_##name)
_Static_assert(TPA_ROLE_COUNT <= 32, "a set of roles has 32 bits");

enum {
    TPA_MIXING_ROLES = TPA_ROLES(ATTENTION) | TPA_ROLES(ATTENTION_HELPER) | TPA_ROLES(LINEAR_ATTENTION),
    TPA_NORM_ROLES = TPA_ROLES(NORM) | TPA_ROLES(COMPILED_REDUCTION) | TPA_ROLES(ALL_REDUCE_NORM),
    TPA_REDUCING_ROLES = TPA_ROLES(ALL_REDUCE) | TPA_ROLES(ALL_REDUCE_NORM),
    TPA_COMMUNICATION_ROLES = TPA_REDUCING_ROLES | TPA_ROLES(COMMUNICATION) | TPA_ROLES(EXCHANGE),
};

static inline bool tpa_has_role(const tpa_model_run *run, uint32_t event, uint32_t roles)
{
    return roles >> run->events.items[event].role & 1;
}

/* The first event from `first` up to `end` that has one of the roles, or `end`. */
static inline uint32_t tpa_next_with(const tpa_model_run *run, uint32_t first, uint32_t end, uint32_t roles)
{
    while (first < end && !tpa_has_role(run, first, roles))
        first++;
    return first < end ? first : end;
}

/* One past the last such event, or `first`. */
static inline uint32_t tpa_past_last_with(const tpa_model_run *run, uint32_t first, uint32_t end,
                                          uint32_t roles)
{
    while (end > first && !tpa_has_role(run, end - 1, roles))
        end--;
    return end > first ? end : first;
}

static inline uint32_t tpa_count_with(const tpa_model_run *run, uint32_t first, uint32_t end, uint32_t roles)
{
    uint32_t count = 0;
    for (; first < end; first++)
        count += tpa_has_role(run, first, roles);
    return count;
}

static inline bool tpa_any_with(const tpa_model_run *run, uint32_t first, uint32_t end, uint32_t roles)
{
    return tpa_next_with(run, first, end, roles) < end;
}

#endif
