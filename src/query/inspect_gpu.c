/* Gathering one rank's matching GPU events. Text is handled once per group, never per event. */
#include "inspect_state.h"

#include <math.h>

/* Bytes of shared memory that a block may have without opting in to more. */
enum { DEFAULT_SHARED_MEMORY = 48 * 1024 };

typedef struct {
    int64_t gpu_time;      /* of all that it and the ops inside it launched, selected or not */
    double attainable;     /* of the same; NAN when some of that work is unknown */
    uint32_t part_kernels; /* of an op that stands for a part: those that do its own work */
    int64_t matched_time;  /* of the matching events whose inputs it gives */
    uint32_t inputs;       /* an index plus one, once the call is counted there */
    uint32_t outermost;
    bool has_match, is_in_inputs; /* the second: its set of inputs counts it */
} op_call;

/* Events that agree in their site and in the ops around them. */
typedef struct {
    uint32_t variant, caller;
    double occupancy;  /* percent; NAN when not recorded */
    bool is_in_inputs; /* its op's set of inputs lists its variant */
} event_group;

typedef struct {
    const tpa_work *example;
    bool is_after;
    int64_t count, gap;
} neighbour;

typedef struct {
    tpa_found *found;
    tpa_rank_matches *matches;
    const tpa_linked *linked;
    tpa_arena *arena;
    op_call *calls; /* beside the linked ops */
    tpa_pool *group_keys, *neighbour_keys;
    TPA_VEC(event_group) groups;
    TPA_VEC(neighbour) neighbours;
} gatherer;

/* A cost from --model-config belongs to an op that stands for a part, and was never called. */
static bool is_from_config(const tpa_linked *linked, const tpa_work *work)
{
    return tpa_config_cost_at(linked, tpa_cost_index_of(linked, work));
}

/* Whether the config gives the shape of the event's GEMM. Shared experts and `other_proj` are chains of
 * GEMMs, and a backward pass multiplies other shapes. */
static bool is_config_gemm(const tpa_linked *linked, const tpa_work *work)
{
    const tpa_config_cost *given = tpa_config_cost_at(linked, tpa_cost_index_of(linked, work));
    if (!given || work->part == TPA_PART_SHARED_EXPERTS || work->part == TPA_PART_OTHER_PROJ)
        return false;
    return tpa_shared_cost(linked, work)->m > 0 && !tpa_site_of(linked, work)->key.backward &&
           !linked->tree.passes.items[given->pass].is_backward;
}

static void add_work(op_call *call, const tpa_linked *linked, const tpa_work *work)
{
    bool is_helper = tpa_claim_of(linked, work).owner && isnan(tpa_work_flop(linked, work)) &&
                     isnan(tpa_work_bytes(linked, work));
    call->gpu_time += tpa_work_time(work);
    call->attainable += is_helper ? 0 : tpa_work_attainable(linked, work);
}

static op_call *survey_calls(tpa_arena *arena, const tpa_linked *linked)
{
    op_call *calls = TPA_NEW(arena, op_call, linked->ops.count);
    TPA_EACH (work, linked->work) {
        add_work(&calls[tpa_place_of(linked, work).op], linked, work);
        if (is_from_config(linked, work)) {
            add_work(&calls[tpa_claim_of(linked, work).owner], linked, work);
            calls[tpa_claim_of(linked, work).owner].part_kernels += tpa_claim_of(linked, work).share != 0;
        }
    }
    for (size_t i = linked->ops.count; i-- > 1;) {
        op_call *parent = &calls[linked->ops.items[i].parent];
        parent->gpu_time += calls[i].gpu_time;
        parent->attainable += calls[i].attainable;
    }
    for (uint32_t i = 1; i < linked->ops.count; i++) {
        uint32_t parent = linked->ops.items[i].parent;
        calls[i].outermost = parent ? calls[parent].outermost : i;
    }
    return calls;
}

/* The op call whose inputs describe the event: the one that matched, else the one that its cost is from. */
static uint32_t op_of(const gatherer *g, const tpa_work *work)
{
    uint32_t matching = g->matches->matching_op[tpa_place_of(g->linked, work).op];
    if (matching)
        return matching;
    return tpa_claim_of(g->linked, work).owner && !is_from_config(g->linked, work)
               ? tpa_claim_of(g->linked, work).owner
               : tpa_place_of(g->linked, work).op;
}

static uint32_t count_call(gatherer *g, uint32_t number)
{
    const tpa_linked *linked = g->linked;
    const tpa_op_call *op = &linked->ops.items[number];
    const op_call *call = &g->calls[number];
    uint32_t inputs = 1 + (call->part_kernels ? tpa_part_inputs_index(g->found, g->matches, op)
                                              : tpa_inputs_index(g->found, g->matches, op->name, op->args));
    tpa_input_set *set = &g->found->inputs.items[inputs - 1];
    set->part_kernels = (uint32_t)tpa_max(set->part_kernels, call->part_kernels);
    if (op->cost)
        set->dtype = linked->costs.items[op->cost].cost.dtype;
    TPA_PUSH(g->found->arena, set->gpu_times, call->gpu_time);
    if (call->attainable > 0 && call->attainable < 0x1p62)
        TPA_PUSH(g->found->arena, set->attainable_times, llround(call->attainable));
    if (op->number)
        TPA_PUSH(g->found->arena, set->cpu_times,
                 tpa_duration(&linked->trace->tracks.items[op->track].ops.items[op->number - 1].span));
    return inputs;
}

/* The ops around it are counted too: a benchmark falls back on them where a vendor's op is missing. */
static void count_call_and_enclosing(gatherer *g, uint32_t number)
{
    for (uint32_t inner = 0; number; inner = number, number = g->linked->ops.items[number].parent) {
        bool was_counted = g->calls[number].inputs != 0;
        if (!was_counted)
            g->calls[number].inputs = count_call(g, number);
        tpa_input_set *inner_set = inner ? &g->found->inputs.items[g->calls[inner].inputs - 1] : NULL;
        if (inner_set && !inner_set->enclosing && g->calls[inner].inputs != g->calls[number].inputs)
            inner_set->enclosing = g->calls[number].inputs;
        if (was_counted)
            return;
    }
}

/* The inputs of a call that the event is in. */
static tpa_input_set *inputs_of(gatherer *g, uint32_t number)
{
    count_call_and_enclosing(g, number);
    return &g->found->inputs.items[g->calls[number].inputs - 1];
}

static void add_to_inputs(gatherer *g, const tpa_work *work, uint32_t number, event_group *group)
{
    op_call *call = &g->calls[number];
    tpa_input_set *set = inputs_of(g, number);
    if (!group->is_in_inputs)
        TPA_PUSH(g->found->arena, set->variants, group->variant);
    group->is_in_inputs = true;
    if (!set->kernel)
        set->kernel = tpa_keep_text(g->found, tpa_text_of(g->linked, work->event->span.name));
    set->count += !call->is_in_inputs;
    set->time += tpa_work_time(work);
    call->is_in_inputs = true;
}

/* The config's GEMM stands in for an op that a benchmark could not call. */
static void add_to_call(gatherer *g, const tpa_work *work, uint32_t op, event_group *group)
{
    bool can_be_called = op && tpa_can_be_called(g->found, inputs_of(g, op));
    uint32_t described =
        !can_be_called && is_config_gemm(g->linked, work) ? tpa_claim_of(g->linked, work).owner : op;
    if (described)
        add_to_inputs(g, work, described, group);
    g->calls[op].has_match = true;
    g->calls[op].matched_time += tpa_work_time(work);
}

static uint32_t variant_index(gatherer *g, const tpa_work *work, const tpa_op_call *op)
{
    tpa_found *found = g->found;
    const tpa_linked *linked = g->linked;
    const tpa_span *event = &work->event->span;
    const tpa_kernel *kernel = tpa_kernel_of(linked, work);
    struct tpa_variant_key key = {
        .kernel = tpa_keep_text(found, tpa_text_of(linked, kernel->name)),
        .grid = tpa_keep_text(found, tpa_arg_text(linked->trace, event, TPA_ARG_GRID)),
        .block = tpa_keep_text(found, tpa_arg_text(linked->trace, event, TPA_ARG_BLOCK)),
        .op = tpa_keep_text(found, tpa_text_of(linked, op->name)),
        .shapes = tpa_keep_text(found, tpa_shapes_of(g->arena, linked, op->args)),
        .config_part = is_from_config(linked, work) ? work->part : 0};
    uint32_t index = TPA_GROUP(found->variant_keys, key);
    if (index == found->variants.count)
        TPA_PUSH(found->arena, found->variants,
                 (tpa_inspected_variant){.key = key,
                                         .category =
                                             tpa_keep_text(found, linked->categories.items[kernel->category]),
                                         .blocks_per_sm = NAN,
                                         .registers = NAN,
                                         .shared_memory = NAN});
    return index;
}

/* Kineto reckons without the opt-in, and writes 0 for a kernel that uses it. */
static double occupancy_of(const tpa_trace *trace, const tpa_span *event)
{
    double percent = tpa_arg_number(trace, event, TPA_ARG_OCCUPANCY);
    bool is_beyond_kineto =
        percent == 0 && tpa_arg_number(trace, event, TPA_ARG_SHARED_MEMORY) > DEFAULT_SHARED_MEMORY;
    return percent >= 0 && percent <= 100 && !is_beyond_kineto ? percent : NAN;
}

typedef struct {
    uint32_t site, op_name, op_args, outermost_name;
} group_key;

static event_group new_group(gatherer *g, const tpa_work *work, uint32_t op, const group_key *key)
{
    const tpa_site_key *site = &tpa_site_of(g->linked, work)->key;
    struct tpa_caller_key own = {op ? key->outermost_name : site->op_name, site->module_group, site->source,
                                 site->part, site->phase};
    event_group group = {variant_index(g, work, &g->linked->ops.items[op]),
                         tpa_caller_index(g->found, g->matches, own)};
    TPA_PUSH(g->found->arena, g->found->callers.items[group.caller].variants, group.variant);

    tpa_inspected_variant *variant = &g->found->variants.items[group.variant];
    const tpa_trace *trace = g->linked->trace;
    const tpa_span *event = &work->event->span;
    group.occupancy = occupancy_of(trace, event);
    variant->blocks_per_sm =
        fmax(variant->blocks_per_sm, tpa_arg_number(trace, event, TPA_ARG_BLOCKS_PER_SM));
    variant->registers = fmax(variant->registers, tpa_arg_number(trace, event, TPA_ARG_REGISTERS));
    variant->shared_memory =
        fmax(variant->shared_memory, tpa_arg_number(trace, event, TPA_ARG_SHARED_MEMORY));
    variant->parts |= UINT64_C(1) << site->part;
    variant->is_approximate |= g->linked->costs.items[site->cost].cost.approximate;
    return group;
}

/* Valid until the next call. */
static event_group *group_of(gatherer *g, const tpa_work *work, uint32_t op)
{
    const tpa_op_call *ops = g->linked->ops.items;
    group_key key = {g->linked->selected.site_of[work - g->linked->work.items], ops[op].name, ops[op].args,
                     ops[g->calls[op].outermost].name};
    uint32_t index = TPA_GROUP(g->group_keys, key);
    if (index == g->groups.count)
        TPA_PUSH(g->arena, g->groups, new_group(g, work, op, &key));
    return &g->groups.items[index];
}

static void add_to_group(gatherer *g, const tpa_work *work, event_group group)
{
    int64_t time = tpa_work_time(work);
    tpa_caller *caller = &g->found->callers.items[group.caller];
    caller->count++;
    caller->time += time;

    tpa_inspected_variant *variant = &g->found->variants.items[group.variant];
    variant->time += time;
    TPA_PUSH(g->found->arena, variant->durations, time);
    tpa_rates rates = tpa_rates_of(g->linked, &tpa_site_of(g->linked, work)->key,
                                   tpa_work_flop(g->linked, work), tpa_work_bytes(g->linked, work), time);
    if (rates.has_flop || rates.has_bytes) {
        tpa_rates_add(&variant->rates, &rates);
        variant->modelled_count++;
    }
    if (!isnan(group.occupancy)) {
        variant->occupancy_time += time;
        variant->occupied_time += (double)time * group.occupancy / 100;
    }
}

/* `other` is next to `work` in the linked vector. An op's own kernels are not its neighbours. */
static void add_neighbour(gatherer *g, const tpa_work *work, const tpa_work *other)
{
    const uint32_t *matching_op = g->matches->matching_op;
    uint32_t call = matching_op[tpa_place_of(g->linked, work).op];
    if (other->track != work->track || (call && call == matching_op[tpa_place_of(g->linked, other).op]))
        return;
    bool is_after = other > work;
    uint32_t key[] = {is_after, other->kernel, g->linked->ops.items[tpa_place_of(g->linked, other).op].name,
                      !other->launch, tpa_replay_of(g->linked, other) != 0};
    uint32_t index = TPA_GROUP(g->neighbour_keys, key);
    if (index == g->neighbours.count)
        TPA_PUSH(g->arena, g->neighbours, (neighbour){other, is_after});
    const tpa_span *first = &(is_after ? work : other)->event->span;
    const tpa_span *second = &(is_after ? other : work)->event->span;
    g->neighbours.items[index].count++;
    g->neighbours.items[index].gap += tpa_max(second->start - first->end, 0);
}

static void commit_neighbours(const gatherer *g)
{
    TPA_EACH (item, g->neighbours) {
        tpa_row row = tpa_row_begin(tpa_report_table(g->found->report, &tpa_inspect_neighbours));
        tpa_put_text(row, "side", item->is_after ? "after" : "before");
        tpa_put_text(row, "name", tpa_text_of(g->linked, tpa_kernel_of(g->linked, item->example)->name));
        tpa_put_text(row, "op", tpa_op_name_of(g->linked, item->example));
        tpa_put(row, "count", item->count);
        tpa_put(row, "gap_us", item->gap);
        tpa_row_commit(row);
    }
}

static void add_event(gatherer *g, const tpa_work *work)
{
    uint32_t op = op_of(g, work);
    g->found->count++;
    g->found->time += tpa_work_time(work);
    g->found->count_outside_ops += !g->matches->matching_op[tpa_place_of(g->linked, work).op];
    g->found->is_replayed |= tpa_replay_of(g->linked, work) && !op;
    event_group *group = group_of(g, work, op);
    add_to_group(g, work, *group);
    add_to_call(g, work, op, group);
    if (work != g->linked->work.items)
        add_neighbour(g, work, work - 1);
    if (work != &TPA_LAST(g->linked->work))
        add_neighbour(g, work, work + 1);
}

static void add_matching_kernels(const gatherer *g)
{
    TPA_EACH (site, g->linked->selected.sites) {
        const tpa_kernel *kernel = &g->linked->kernels.items[site->key.kernel];
        if (g->matches->kernels[site->key.kernel])
            tpa_add_match(g->found, tpa_kind_name(kernel->kind), tpa_text_of(g->linked, kernel->name),
                          site->count, site->time);
    }
}

static void add_matching_ops(const gatherer *g)
{
    for (uint32_t i = 1; i < g->linked->ops.count; i++) {
        const op_call *call = &g->calls[i];
        if (g->matches->matching_op[i] != i || !call->has_match)
            continue;
        g->found->inputs.items[call->inputs - 1].is_match = true;
        TPA_PUSH(g->found->arena, g->found->call_times, call->matched_time);
    }
}

void tpa_gather_gpu_work(tpa_found *found, tpa_rank_matches *matches)
{
    const tpa_linked *linked = matches->linked;
    tpa_arena *arena = matches->arena;
    gatherer g = {found,
                  matches,
                  linked,
                  arena,
                  survey_calls(arena, linked),
                  .group_keys = tpa_pool_new(arena),
                  .neighbour_keys = tpa_pool_new(arena)};
    TPA_EACH (work, linked->work)
        if (tpa_is_work_selected(linked, work) &&
            (matches->kernels[work->kernel] || matches->matching_op[tpa_place_of(linked, work).op]))
            add_event(&g, work);
    commit_neighbours(&g);
    add_matching_kernels(&g);
    add_matching_ops(&g);
}
