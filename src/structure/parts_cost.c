/* Giving each part of each layer the FLOPs and bytes that the config implies.
 *
 * The passes are walked twice: first to see whether the kernels could have done that work in their time, then
 * to hand it to them. */
#include "model_run.h"

#include "tpa/cost/attainable.h"
#include "tpa/link/timing.h"

#include <math.h>

/* A part that beats its floor by more than a datasheet is ever off has smaller weights than the config's. */
static const double most_speed_of_peak = 1.1;
/* The kernels that do one part's own work in one layer, or before or after the layers. */
typedef struct {
    int64_t time, count;
    uint32_t longest; /* in `events` */
    bool has_recorded_cost;
    uint32_t op;
    double flop, bytes, attainable; /* yet to be handed out */
} share;

typedef struct {
    tpa_model_run *run;
    const tpa_config *config;
    bool is_trial;
    double floors[TPA_PART_COUNT], times[TPA_PART_COUNT]; /* nanoseconds, summed by the trial */
    tpa_pool *cost_keys;
    uint32_t op_names[TPA_PART_COUNT];
    tpa_pass *pass;
    tpa_workload load;
} costing;

/* Whether the event does its part's own work, and not a helper's. */
static bool does_own_work(const tpa_model_run *run, uint32_t at)
{
    tpa_part part = run->events.items[at].part;
    if (part == TPA_PART_EXPERTS)
        return tpa_has_role(run, at, TPA_ROLES(EXPERTS));
    if (tpa_part_has_weights(part))
        return tpa_has_role(run, at, TPA_ROLES(GEMM));
    if (part == TPA_PART_ATTENTION || part == TPA_PART_LINEAR_ATTENTION)
        return tpa_has_role(run, at, TPA_ROLES(ATTENTION) | TPA_ROLES(LINEAR_ATTENTION));
    return !tpa_has_role(run, at, TPA_ROLES(TRANSFER));
}

static bool is_helper(const tpa_model_run *run, uint32_t at)
{
    return tpa_has_role(run, at, TPA_ROLES(GEMM_HELPER) | TPA_ROLES(ATTENTION_HELPER)) ||
           run->events.items[at].part == TPA_PART_EXPERTS;
}

static void gather_shares(const tpa_model_run *run, uint32_t first, uint32_t end, share *shares)
{
    for (uint32_t at = first; at < end; at++) {
        const tpa_work *work = tpa_work_at(run, at);
        share *own = &shares[work->part];
        if (!does_own_work(run, at))
            continue;
        if (!own->count++ || tpa_work_time(work) > tpa_work_time(tpa_work_at(run, own->longest)))
            own->longest = at;
        own->time += tpa_work_time(work) + 1; /* the extra nanosecond gives events of no length a share too */
        own->has_recorded_cost |= tpa_claim_of(run->linked, work).owner != 0;
    }
}

/* What a kernel's name shows beats the config. The cache's precision may show in the kernel that writes it.
 */
static tpa_precision precision_of(costing *c, const share *shares, tpa_config_layer layer, tpa_part part)
{
    tpa_precision precision = tpa_part_precision(c->config, layer, part, c->load.tp);
    uint32_t kernel = tpa_work_at(c->run, shares[part].longest)->kernel;
    if (tpa_part_has_weights(part))
        return tpa_shown_precision(tpa_kernel_facts_of(c->run, kernel)->weights, precision, c->config->plain);
    if (part != TPA_PART_ATTENTION && part != TPA_PART_KV_CACHE)
        return precision;
    if (shares[TPA_PART_KV_CACHE].count) {
        uint32_t writer = tpa_work_at(c->run, shares[TPA_PART_KV_CACHE].longest)->kernel;
        precision =
            tpa_shown_precision(tpa_kernel_facts_of(c->run, writer)->cache, precision, c->config->plain);
    }
    return tpa_shown_precision(tpa_kernel_facts_of(c->run, kernel)->cache, precision, c->config->plain);
}

/* A GEMM has two gradients, or with frozen weights one. Attention also computes its scores again. */
static void turn_backward(tpa_part_cost *cost, tpa_part part, bool is_frozen)
{
    if (is_frozen && tpa_part_has_weights(part))
        return;
    cost->flop *= part == TPA_PART_ATTENTION ? 2.5 : 2;
    cost->weight_bytes *= 2;
    cost->min_weight_bytes *= 2;
    cost->max_weight_bytes *= 2;
    cost->activation_bytes *= cost->is_matrix ? 2 : 1;
}

static uint32_t add_cost(costing *c, tpa_config_layer layer, tpa_part part, const tpa_part_cost *cost,
                         const tpa_cost *call, tpa_precision precision)
{
    tpa_linked *linked = c->run->linked;
    /* Attention's work differs from step to step, and must not split its sites: the events hold their own. */
    bool varies = part == TPA_PART_ATTENTION;
    double least = cost->min_weight_bytes + cost->activation_bytes;
    double most = cost->max_weight_bytes + cost->activation_bytes;
    double key[] = {part,  precision.bits, precision.compute, cost->is_matrix, varies ? 0 : cost->flop,
                    least, most,           c->load.is_decode};
    uint32_t index = TPA_GROUP(c->cost_keys, key);
    if (index == linked->tree.costs.count) {
        bool is_range = part == TPA_PART_EXPERTS;
        TPA_PUSH(linked->arena, linked->tree.costs,
                 (tpa_config_cost){is_range ? least : NAN, is_range ? most : NAN, precision.bits, layer,
                                   (uint32_t)(c->pass - linked->tree.passes.items)});
        TPA_PUSH(linked->arena, linked->costs, (tpa_op_cost){*call});
    }
    if (!c->op_names[part])
        c->op_names[part] =
            tpa_link_intern(linked, tpa_format(c->run->arena, "config::%s", tpa_part_name(part)));
    TPA_PUSH(linked->arena, linked->ops,
             (tpa_op_call){.name = c->op_names[part], .cost = linked->tree.first_cost + index});
    return (uint32_t)linked->ops.count - 1;
}

static void cost_part(costing *c, share *shares, tpa_config_layer layer, tpa_part part)
{
    tpa_linked *linked = c->run->linked;
    share *own = &shares[part];
    tpa_precision precision = precision_of(c, shares, layer, part);
    tpa_part_cost cost = tpa_part_cost_of(c->config, layer, part, &c->load, precision.bits);
    if (!precision.bits || isnan(cost.flop + cost.weight_bytes + cost.cache_bytes + cost.activation_bytes))
        return;
    /* Recorded shapes win, but they show neither which experts ran nor, as a rule, a layer's window. */
    if (part == TPA_PART_EXPERTS ||
        (part == TPA_PART_ATTENTION && (layer.has_window || layer.sizes->chosen_keys)))
        own->has_recorded_cost = false;
    if (c->pass->is_backward)
        turn_backward(&cost, part, linked->tree.is_frozen);
    const tpa_work *work = tpa_work_at(c->run, own->longest);
    const tpa_gpu *gpu = linked->devices.items[linked->tracks[work->track].device].gpu;
    bool can_compare = gpu && tpa_is_timing_reliable(linked, work);
    double other_bytes = cost.cache_bytes + cost.activation_bytes;
    if (c->is_trial) {
        if (can_compare && !own->has_recorded_cost) {
            tpa_floor floor =
                tpa_floor_on(gpu, &(tpa_cost){.dtype = precision.compute, .matrix = cost.is_matrix},
                             cost.flop, cost.min_weight_bytes + other_bytes);
            c->floors[part] += fmax(floor.compute, floor.memory);
            c->times[part] += (double)own->time;
        }
        return;
    }
    if (linked->tree.too_fast_parts >> part & 1)
        return;
    c->pass->flop += cost.flop;
    c->pass->weights_flop += tpa_part_has_weights(part) ? cost.flop : 0;
    c->pass->weight_bytes += cost.weight_bytes;
    c->pass->min_weight_bytes += cost.min_weight_bytes;
    c->pass->cache_bytes += cost.cache_bytes;
    if (own->has_recorded_cost)
        return;
    tpa_cost call = tpa_call_of_part(c->config, layer, part, &c->load, precision, &cost);
    own->op = add_cost(c, layer, part, &cost, &call, precision);
    own->attainable = ceil(tpa_attainable_on(gpu, &call));
    own->flop = round(cost.flop);
    own->bytes = round(cost.weight_bytes + other_bytes);
}

/* Whole numbers in proportion to time; the last event takes what is left. */
static void hand_out(tpa_linked *linked, tpa_work *work, share *own)
{
    int64_t time = tpa_work_time(work) + 1;
    double fraction = (double)time / (double)own->time;
    tpa_share taken = {round(own->flop * fraction), round(own->bytes * fraction),
                       round(own->attainable * fraction)};
    tpa_own_claim(linked, work)->share = tpa_add_share(linked, taken);
    own->flop -= taken.flop;
    own->bytes -= taken.bytes;
    own->attainable -= taken.attainable;
    own->time -= time;
}

/* `layer` is NULL before and after the layers. */
static void cost_section(costing *c, uint32_t first, uint32_t end, const tpa_config_layer *layer)
{
    share shares[TPA_PART_COUNT] = {{0}};
    gather_shares(c->run, first, end, shares);
    for (tpa_part part = 0; part < TPA_PART_COUNT; part++)
        if (shares[part].count && (layer || part == TPA_PART_EMBEDDING || part == TPA_PART_LM_HEAD))
            cost_part(c, shares, layer ? *layer : (tpa_config_layer){0}, part);
    for (uint32_t at = first; !c->is_trial && at < end; at++) {
        tpa_work *work = tpa_work_at(c->run, at);
        share *own = &shares[work->part];
        if (!own->op || !(does_own_work(c->run, at) || is_helper(c->run, at)))
            continue;
        *tpa_own_claim(c->run->linked, work) = (tpa_claim){own->op};
        if (does_own_work(c->run, at))
            hand_out(c->run->linked, work, own);
    }
}

static void cost_pass(costing *c, const tpa_found_pass *pass)
{
    const tpa_model_run *run = c->run;
    if (!tpa_tower_layers_in(run, pass))
        cost_section(c, pass->events.first, tpa_layer_start(run, pass, 0), NULL);
    for (uint32_t i = tpa_tower_layers_in(run, pass); i < pass->layer_count; i++) {
        tpa_config_layer layer = tpa_layer_by_config(run, pass, i);
        cost_section(c, tpa_layer_start(run, pass, i), tpa_layer_start(run, pass, i + 1), &layer);
    }
    cost_section(c, pass->tail, pass->events.end, NULL);
}

/* An MFU must not depend on which GEMMs were told apart. Only a pipeline's stage goes by the parts it shows.
 */
static void count_all_flop(costing *c)
{
    tpa_part_works works = tpa_pass_work(c->run->arena, c->config, &c->load);
    c->pass->flop = c->pass->weights_flop = 0;
    TPA_EACH (work, works) {
        /* FLOPs are known where a precision is not. */
        double flop = fmax(tpa_part_cost_of(c->config, work->layer, work->part, &c->load, 0).flop, 0);
        c->pass->flop += flop;
        c->pass->weights_flop += tpa_part_has_weights(work->part) ? flop : 0;
    }
    tpa_release(works.items);
}

static void cost_passes(costing *c, const tpa_workload *loads)
{
    for (size_t i = 0; i < c->run->passes.count; i++) {
        c->pass = &c->run->linked->tree.passes.items[i];
        c->load = c->pass->load = loads[i];
        if (!c->pass->is_modelled)
            continue;
        cost_pass(c, &c->run->passes.items[i]);
        const tpa_tree *tree = &c->run->linked->tree;
        if (!c->is_trial && tree->is_training && tree->stages == 1 && !c->pass->is_backward)
            count_all_flop(c);
    }
}

/* Large weights cannot come from a cache, so beating their floor refutes the config. Other parts may be read
 * from a cache, or do less than the formula says, as sparse attention does: they only lose their figures. */
static const char *judge_trial(const costing *c)
{
    tpa_linked *linked = c->run->linked;
    for (tpa_part part = 0; part < TPA_PART_COUNT; part++) {
        bool is_large =
            tpa_part_has_weights(part) && part != TPA_PART_ROUTER && part != TPA_PART_SHARED_EXPERTS;
        if (is_large && c->floors[part] > most_speed_of_peak * c->times[part])
            return tpa_format(linked->arena,
                              "its %s would run at %.0f%% of the GPU's peak; check --tp and the precision",
                              tpa_part_name(part), 100 * c->floors[part] / c->times[part]);
        if (c->floors[part] > c->times[part])
            linked->tree.too_fast_parts |= 1U << part;
    }
    return NULL;
}

void tpa_cost_parts(tpa_model_run *run)
{
    tpa_tree *tree = &run->linked->tree;
    tree->mismatch = tpa_fit_config(run);
    if (tree->mismatch)
        return;
    costing c = {run, run->linked->options->model.config, true, .cost_keys = tpa_pool_new(run->arena)};
    const tpa_workload *loads = tpa_find_workloads(run);
    cost_passes(&c, loads);
    tree->mismatch = judge_trial(&c);
    if (tree->mismatch)
        return;
    c.is_trial = false;
    tree->first_cost = (uint32_t)run->linked->costs.count;
    cost_passes(&c, loads);
}
