/* How many tokens a pass computes, and how many it attends to. */
#include "model_run.h"

#include "tpa/link/option_use.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

const tpa_kernel_facts *tpa_kernel_facts_of(tpa_model_run *run, uint32_t kernel)
{
    if (!run->kernel_facts)
        run->kernel_facts = TPA_NEW(run->arena, tpa_kernel_facts, run->linked->kernels.count);
    tpa_kernel_facts *facts = &run->kernel_facts[kernel];
    if (!facts->is_known)
        *facts = tpa_read_kernel_name(tpa_text_of(run->linked, run->linked->kernels.items[kernel].name));
    return facts;
}

static double recorded_rows(const tpa_model_run *run, const tpa_found_pass *pass)
{
    const tpa_linked *linked = run->linked;
    uint32_t layer = tpa_tower_layers_in(run, pass) ? pass->layer_count - 1 : 0;
    for (uint32_t at = tpa_layer_start(run, pass, layer); at < tpa_layer_start(run, pass, layer + 1); at++) {
        const tpa_work *work = tpa_work_at(run, at);
        const tpa_cost *cost = tpa_shared_cost(linked, work);
        if (work->part == TPA_PART_QKV_PROJ && tpa_claim_of(linked, work).owner && cost->m > 0)
            return (double)cost->m;
    }
    return 0;
}

/* Some kernels start one block for each token. Norms after the first projection may work on single heads. */
static double rows_in_grid(tpa_model_run *run, const tpa_found_pass *pass)
{
    const tpa_linked *linked = run->linked;
    if (tpa_tower_layers_in(run, pass))
        return 0; /* its first grids count patches */
    uint32_t layer = tpa_layer_start(run, pass, 0);
    uint32_t projection = tpa_next_with(run, layer, pass->tail, TPA_ROLES(GEMM));
    uint32_t attention = tpa_next_with(run, layer, pass->tail, TPA_MIXING_ROLES);
    for (uint32_t at = pass->events.first; at < attention; at++) {
        const tpa_work *work = tpa_work_at(run, at);
        if (work->part == TPA_PART_INPUTS || (at > projection && work->part == TPA_PART_NORM))
            continue;
        const char *grid = tpa_arg_text(linked->trace, &work->event->span, TPA_ARG_GRID);
        if (*grid == '[' && tpa_kernel_facts_of(run, work->kernel)->has_token_grid)
            return (double)strtoll(grid + 1, NULL, 10);
    }
    return 0;
}

static double count_tokens(tpa_model_run *run, const tpa_found_pass *pass, const tpa_step *step,
                           tpa_token_source *source)
{
    const double counts[] = {[TPA_TOKENS_MARKED] = (double)step->tokens,
                             [TPA_TOKENS_FROM_SHAPES] = recorded_rows(run, pass),
                             [TPA_TOKENS_GIVEN] = (double)run->linked->options->model.batch_tokens,
                             [TPA_TOKENS_FROM_GRID] = rows_in_grid(run, pass)};
    for (*source = TPA_TOKENS_MARKED; *source < TPA_COUNT(counts); ++*source)
        if (counts[*source] > 0)
            return counts[*source];
    *source = TPA_TOKENS_UNKNOWN;
    return NAN;
}

/* `recorded` is the trace's own figure: 0 for none, NAN for one that cannot be compared. */
static tpa_option_fate fate_of(int64_t given, double recorded)
{
    if (recorded == 0)
        return TPA_APPLIED;
    return round(recorded) == (double)given ? TPA_CONFIRMED : TPA_OVERRULED;
}

static tpa_workload workload_of(tpa_model_run *run, const tpa_found_pass *pass, const tpa_step *step,
                                tpa_token_source *source)
{
    const tpa_linked *linked = run->linked;
    tpa_workload load = {.tokens = count_tokens(run, pass, step, source),
                         .sequences = step->batch > 0 ? (double)step->batch : NAN,

                         .tp = (double)linked->tree.tp,
                         .expert_ways = (double)linked->tree.expert_ways,
                         .is_decode = step->phase == TPA_DECODE,
                         .has_extent = step->has_extent,
                         .extent = step->extent};
    const tpa_model_options *given = &linked->options->model;
    double marked_length = step->has_extent ? NAN : 0, length = (double)given->context_length;
    if (step->cached_tokens > 0 && step->batch > 0)
        length = marked_length = (double)step->cached_tokens / (double)step->batch;
    tpa_record_use(linked, TPA_OPTION_CONTEXT_LENGTH, fate_of(given->context_length, marked_length));
    tpa_record_use(linked, TPA_OPTION_BATCH_TOKENS,
                   fate_of(given->batch_tokens, *source == TPA_TOKENS_GIVEN ? 0 : load.tokens));
    if (linked->tree.is_training && length)
        load.sequences = fmax(load.tokens / length, 1);
    if (!load.has_extent && length)
        tpa_assume_context(&load, length);
    /* A server needs logits for each sequence's last token only. Without a count, one keeps the floor true.
     */
    load.logit_rows = linked->tree.is_training || load.is_decode ? load.tokens : fmax(load.sequences, 1);
    return load;
}

/* Of the language model alone: a step with an image and one without run the same model. */
static uint32_t depth_of(const tpa_model_run *run, size_t pass)
{
    return run->passes.items[pass].layer_count - tpa_tower_layers_in(run, &run->passes.items[pass]);
}

/* A step's marker describes a pass only if it is the step's one pass through the whole model. */
static const tpa_step **steps_of_passes(const tpa_model_run *run)
{
    static const tpa_step unmarked = {.batch = -1, .tokens = -1, .cached_tokens = -1};
    const tpa_linked *linked = run->linked;
    const tpa_pass *passes = linked->tree.passes.items;
    const tpa_step **steps = TPA_NEW(run->arena, const tpa_step *, run->passes.count);
    for (size_t i = 0; i < run->passes.count; i++) {
        const tpa_linked_call *launch = linked->work.items[passes[i].first_work].launch;
        steps[i] = launch ? tpa_serving_step_of(linked, launch) : &unmarked;
        if (steps[i] == linked->serving_steps.items || depth_of(run, i) != linked->tree.model_layers)
            steps[i] = &unmarked;
    }
    const tpa_step *shared = NULL;
    for (size_t i = 0; i < run->passes.count; i++) {
        if (i + 1 < run->passes.count && steps[i] == steps[i + 1])
            shared = steps[i];
        if (steps[i] == shared)
            steps[i] = &unmarked;
    }
    return steps;
}

typedef struct {
    int64_t start;
    const tpa_workload *load;
} timed_workload;

static int64_t start_of(const tpa_linked *linked, const tpa_pass *pass)
{
    return linked->work.items[pass->first_work].event->span.start;
}

/* Passes of another depth are a draft model's or an encoder's, or were cut by the recording. Backward and
 * recomputed work has the tokens of the latest forward pass. */
const tpa_workload *tpa_find_workloads(tpa_model_run *run)
{
    const tpa_linked *linked = run->linked;
    tpa_workload *loads = TPA_NEW(run->arena, tpa_workload, run->passes.count);
    const tpa_step **steps = steps_of_passes(run);
    TPA_VEC(timed_workload) forward = {0};
    for (size_t i = 0; i < run->passes.count; i++) {
        tpa_pass *pass = &linked->tree.passes.items[i];
        if (pass->is_backward || pass->is_recomputed || depth_of(run, i) != linked->tree.model_layers)
            continue;
        loads[i] = workload_of(run, &run->passes.items[i], steps[i], &pass->token_source);
        pass->is_modelled = pass->token_source != TPA_TOKENS_UNKNOWN;
        pass->lacks_context = pass->is_modelled && !loads[i].has_extent;
        TPA_PUSH(run->arena, forward, (timed_workload){start_of(linked, pass), &loads[i]});
    }
    assert(forward.items); /* the main pass is among them */
    TPA_SORT(forward, tpa_by_leading_integer, NULL);
    for (size_t i = 0; i < run->passes.count; i++) {
        tpa_pass *pass = &linked->tree.passes.items[i];
        size_t earlier = TPA_FIRST_ABOVE(forward, start_of(linked, pass));
        if (!(pass->is_backward || pass->is_recomputed) || !earlier ||
            depth_of(run, i) > linked->tree.model_layers)
            continue;
        loads[i] = *forward.items[earlier - 1].load;
        pass->is_modelled = !isnan(loads[i].tokens);
    }
    return loads;
}
