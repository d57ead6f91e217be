/* What a new batch, context and parallel width make of each step's and each pass's workload. */
#include "carrier.h"

#include "tpa/base/text.h"

#include <math.h>

double tpa_context_of(const tpa_workload *load)
{
    return load->has_extent ? load->extent.key_tokens / load->sequences : NAN;
}

double tpa_token_growth(const tpa_resizing *resizing)
{
    /* A longer prompt or sample has more new tokens. A mixed step's are set by the server's budget. */
    bool holds_whole_sequences = !resizing->before.is_decode && !(resizing->before.extent.decode.sk > 0);
    return resizing->batch * (holds_whole_sequences ? resizing->context : 1);
}

static tpa_length_sums grown(tpa_length_sums sums, const tpa_resizing *resizing)
{
    double batch = resizing->batch, tokens = tpa_token_growth(resizing);
    double queries = tokens / batch, keys = resizing->context;
    sums = (tpa_length_sums){sums.requests * batch, sums.sq * tokens, sums.sk * batch * keys,
                             sums.sqsq * tokens * queries, sums.sqsk * tokens * keys};
    /* No sequence is shorter than its new tokens. */
    sums.sk = fmax(sums.sk, sums.sq);
    sums.sqsk = fmax(sums.sqsk, sums.sqsq);
    return sums;
}

static tpa_resizing resizing_of(const tpa_target *target, tpa_workload load, bool is_main_phase)
{
    if (isnan(load.sequences) && load.is_decode)
        load.sequences = load.tokens;
    tpa_resizing resizing = {load, load, target->batch_factor ? target->batch_factor : 1, 1};
    if (target->batch && is_main_phase && load.sequences > 0)
        resizing.batch = target->batch / load.sequences;
    if (target->context && tpa_context_of(&load) > 0)
        resizing.context = target->context / tpa_context_of(&load);
    tpa_workload *after = &resizing.after;
    after->tokens *= tpa_token_growth(&resizing);
    after->sequences *= resizing.batch;
    after->logit_rows *= load.logit_rows == load.tokens ? tpa_token_growth(&resizing) : resizing.batch;
    if (load.has_extent && (resizing.batch != 1 || resizing.context != 1))
        tpa_attention_extent_of(grown(load.extent.prefill, &resizing), grown(load.extent.decode, &resizing),
                                &after->extent);
    if (target->tp && load.tp > 0) {
        after->expert_ways *= target->tp / load.tp;
        after->tp = target->tp;
    }
    return resizing;
}

static tpa_workload marked_load(const tpa_linked *linked, const tpa_step *step)
{
    return (tpa_workload){.tokens = step->tokens > 0 ? (double)step->tokens : NAN,
                          .sequences = step->batch > 0 ? (double)step->batch : NAN,
                          .logit_rows = NAN,
                          .tp = (double)linked->tree.tp,
                          .expert_ways = (double)linked->tree.expert_ways,
                          .is_decode = step->phase == TPA_DECODE,
                          .has_extent = step->has_extent,
                          .extent = step->extent};
}

/* The serving step that owns the event, as it does the sampling after its marker. */
static size_t step_of(const tpa_linked *linked, const tpa_work *work)
{
    const tpa_window *window = tpa_serving_window_of(linked, work);
    return window ? window->item : 0;
}

/* The serving phase of the steps that the step time is of; TPA_NO_PHASE where they have none. */
static tpa_phase main_phase(const tpa_carrier *c)
{
    tpa_measured_steps steps = c->linked->selected.steps;
    for (size_t i = 1; i < c->linked->steps.count; i++)
        if (steps.is_main[i] && c->linked->steps.items[i].phase)
            return c->linked->steps.items[i].phase;
    /* The program's own loop may hold a server's steps. */
    TPA_EACH (step, c->linked->serving_steps)
        if (step->phase == TPA_DECODE)
            return TPA_DECODE;
    return TPA_NO_PHASE;
}

static void check_target(tpa_carrier *c, bool knows_batch, bool knows_context)
{
    const tpa_target *target = &c->target;
    const tpa_config *config = c->linked->tree.first_cost ? c->linked->options->model.config : NULL;
    if (c->linked->tree.mismatch)
        tpa_note_obstacle(
            c, tpa_format(c->arena, "the config does not fit the trace: %s", c->linked->tree.mismatch));
    if (target->batch && !knows_batch)
        tpa_note_obstacle(c,
                          "the trace does not say what its batch is: give a factor, such as --to-batch x2");
    if (target->context && !knows_context)
        tpa_note_obstacle(c, "the trace does not say how long its sequences are: record with vLLM's "
                             "detailed_trace_annotation or SGLang's detailed_annotations, or give "
                             "--model-config and --context-length");
    if ((target->context || target->cache_dtype) && c->linked->tree.too_fast_parts >> TPA_PART_ATTENTION & 1)
        tpa_note_obstacle(
            c, "attention is faster than reading its cache would be, so its work is unknown: check "
               "--context-length, or record with detailed markers");
    if ((target->tp || target->cache_dtype) && !config)
        tpa_note_obstacle(c, tpa_format(c->arena, "%s needs the model's config.json: give --model-config",
                                        target->tp ? "--to-tp" : "--to-cache-dtype"));
    if (target->cache_dtype && c->linked->tree.is_training)
        tpa_note_obstacle(c, "--to-cache-dtype is for inference: training has no KV cache");
    if (target->tp && config && fmod(config->heads, target->tp) != 0)
        tpa_note_obstacle(c, tpa_format(c->arena, "the model's %.0f heads cannot be split among %.0f GPUs",
                                        config->heads, target->tp));
}

void tpa_find_resizings(tpa_carrier *c)
{
    const tpa_linked *linked = c->linked;
    size_t step_count = linked->serving_steps.count;
    tpa_phase phase = main_phase(c);
    c->resizings = TPA_NEW(c->arena, tpa_resizing, step_count + linked->tree.passes.count);
    bool knows_batch = false, knows_context = false, *has_pass = TPA_NEW(c->arena, bool, step_count);
    for (size_t i = 0; i < step_count + linked->tree.passes.count; i++) {
        const tpa_pass *pass = i < step_count ? NULL : &linked->tree.passes.items[i - step_count];
        if (pass && !pass->is_modelled)
            continue;
        size_t index = pass ? step_of(linked, &linked->work.items[pass->first_work]) : i;
        const tpa_step *step = &linked->serving_steps.items[index];
        bool is_main_phase = !phase || step->phase == phase;
        c->resizings[i] =
            resizing_of(&c->target, pass ? pass->load : marked_load(linked, step), is_main_phase);
        knows_batch |= is_main_phase && c->resizings[i].before.sequences > 0;
        if (c->target.batch_factor && is_main_phase && c->resizings[i].after.sequences < 0.5)
            tpa_note_obstacle(c, "--to-batch leaves less than one sequence");
        knows_context |= tpa_context_of(&c->resizings[i].before) > 0;
        /* What runs around the layers goes with the step's first pass. */
        if (pass && !has_pass[index])
            c->resizings[index] = c->resizings[i];
        has_pass[index] |= pass != NULL;
    }
    check_target(c, knows_batch, knows_context);
}

const tpa_resizing *tpa_resizing_of(const tpa_carrier *carrier, const tpa_work *work)
{
    const tpa_linked *linked = carrier->linked;
    const tpa_layer *layer = tpa_layer_of(linked, work);
    if (layer != linked->tree.layers.items && linked->tree.passes.items[layer->pass].is_modelled)
        return &carrier->resizings[linked->serving_steps.count + layer->pass];
    return &carrier->resizings[step_of(linked, work)];
}
