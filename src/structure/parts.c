/* Finding the parts: ordering the events, parsing them, and writing what was found into the linked trace. */
#include "model_run.h"

/* A module whose forward GEMMs are of several parts says nothing about its backward ones. */
enum { SEVERAL_PARTS = TPA_PART_COUNT };
/* Kinds of layer alternate with a period of at most this many: five with a window to one without, in Gemma 3.
 */
enum { MOST_LAYERS_A_PERIOD = 6 };

/* The memo holds a name's part plus one. */
static tpa_part named_part(const tpa_linked *linked, tpa_sparse *memo, uint32_t name)
{
    if (!name)
        return TPA_NO_PART;
    uint64_t *known = tpa_sparse_at(memo, name);
    if (!*known)
        *known = 1 + tpa_projection_named(tpa_text_of(linked, name));
    return (tpa_part)(*known - 1);
}

/* Names beat the sequence. So does, for a backward GEMM, the part that its module had going forward. */
static void apply_names(tpa_model_run *run)
{
    const tpa_linked *linked = run->linked;
    tpa_sparse memo = tpa_sparse_new(run->arena, tpa_pool_count(linked->trace->strings));
    uint8_t *module_parts = TPA_NEW(run->arena, uint8_t, linked->modules.count);
    for (uint32_t at = 0; at < run->events.count; at++) {
        tpa_model_event *event = &run->events.items[at];
        if (event->role != TPA_ROLE_GEMM || !event->part)
            continue;
        const tpa_work *work = tpa_work_at(run, at);
        uint8_t *of_module = &module_parts[tpa_place_of(linked, work).module];
        tpa_part part = named_part(linked, &memo, tpa_mark_of(linked, work));
        if (!part)
            part = named_part(linked, &memo, linked->modules.items[tpa_place_of(linked, work).module].type);
        bool is_backward = work->launch && work->launch->backward;
        if (!part && is_backward && tpa_place_of(linked, work).module && *of_module != SEVERAL_PARTS)
            part = *of_module;
        if (part)
            event->part = (uint8_t)part;
        if (!is_backward)
            *of_module = !*of_module || *of_module == event->part ? event->part : SEVERAL_PARTS;
    }
    tpa_release(module_parts);
}

/* A split-K reduction follows its GEMM in time, which in a reversed stretch puts it first. */
static void label_helpers(tpa_model_run *run, tpa_event_range stretch)
{
    uint8_t part = TPA_NO_PART;
    for (uint32_t i = 0; i < stretch.end - stretch.first; i++) {
        uint32_t at = stretch.is_backward ? stretch.end - 1 - i : stretch.first + i;
        if (tpa_has_role(run, at, TPA_ROLES(GEMM) | TPA_ROLES(EXPERTS) | TPA_ROLES(ATTENTION)))
            part = run->events.items[at].part;
        else if (part && tpa_has_role(run, at, TPA_ROLES(GEMM_HELPER)))
            run->events.items[at].part = part;
    }
}

/* Positions that hold across vendors. A part that recurs in a layer goes by the last one that does not,
 * as in "norm after o_proj". */
static void name_positions(tpa_model_run *run)
{
    uint32_t names[TPA_PART_COUNT][TPA_PART_COUNT] = {{0}};
    tpa_part landmark = TPA_NO_PART;
    for (uint32_t at = 0; at < run->events.count; at++) {
        tpa_part part = run->events.items[at].part;
        bool recurs = part == TPA_PART_NORM || part == TPA_PART_ELEMENTWISE || part == TPA_PART_HOST_COPIES ||
                      part == TPA_PART_QUANTIZATION || part == TPA_PART_COMMUNICATION;
        if (!recurs)
            landmark = part;
        if (!part || !tpa_replay_of(run->linked, tpa_work_at(run, at)))
            continue;
        uint32_t *name = &names[part][landmark];
        if (!*name && recurs && landmark)
            *name = tpa_link_intern(run->linked, tpa_format(run->arena, "%s after %s", tpa_part_name(part),
                                                            tpa_part_name(landmark)));
        else if (!*name)
            *name = tpa_link_intern(run->linked, tpa_part_name(part));
        run->linked->positions[tpa_work_at(run, at) - run->linked->work.items] = *name;
    }
}

static tpa_pass summarize_pass(const tpa_model_run *run, const tpa_found_pass *found)
{
    uint32_t attention = tpa_next_with(run, found->events.first, found->events.end, TPA_MIXING_ROLES);
    tpa_pass pass = {.step = tpa_step_of(run->linked, tpa_work_at(run, attention)),
                     .source = TPA_FROM_ROLES,
                     .first_work = run->events.items[attention].work,
                     .layer_count = found->layer_count,
                     .is_backward = found->events.is_backward,
                     .is_recomputed = found->events.is_recomputed};
    for (uint32_t i = 0; i < found->layer_count; i++) {
        pass.linear_layers += run->layers.items[found->first_layer + i].kind.is_linear;
        pass.expert_layers += run->layers.items[found->first_layer + i].kind.has_experts;
    }
    for (uint32_t at = found->events.first; at < found->events.end; at++) {
        pass.time += tpa_work_time(tpa_work_at(run, at));
        pass.has_head |= run->events.items[at].part == TPA_PART_LM_HEAD;
    }
    return pass;
}

/* The forward pass that stands for the model: the first of the depth that takes most time. A recording may
 * begin or end in the middle of a pass, so a deeper one wins unless it is rare. */
static const tpa_found_pass *find_main_pass(tpa_model_run *run)
{
    enum { RARE = 4 }; /* times less GPU time than the commonest depth's */
    const tpa_pass *passes = run->linked->tree.passes.items;
    int64_t *times = TPA_NEW(run->arena, int64_t, run->layers.count + 1), most = 0;
    for (size_t i = 0; i < run->passes.count; i++) {
        if (passes[i].is_backward || passes[i].is_recomputed)
            continue;
        times[passes[i].layer_count] += passes[i].time + 1;
        most = tpa_max(most, times[passes[i].layer_count]);
    }
    const tpa_found_pass *main = NULL;
    TPA_EACH (pass, run->passes) {
        bool is_common = RARE * times[pass->layer_count] > most;
        if (is_common && !pass->events.is_backward && !pass->events.is_recomputed &&
            (!main || pass->layer_count > main->layer_count))
            main = pass;
    }
    tpa_release(times);
    return main;
}

/* Where nothing shows that a pass ends, it runs on through many steps. Then one whole step holds the model.
 */
static uint32_t count_layers(const tpa_model_run *run, const tpa_found_pass *pass)
{
    uint32_t step = 0, changes = 0, in_second_step = 0;
    for (uint32_t layer = 0; layer < pass->layer_count; layer++) {
        uint32_t attention =
            tpa_next_with(run, tpa_layer_start(run, pass, layer), pass->tail, TPA_MIXING_ROLES);
        uint32_t own_step = tpa_step_of(run->linked, tpa_work_at(run, attention));
        changes += layer && own_step != step;
        in_second_step += changes == 1;
        step = own_step;
    }
    /* Steps that were inferred from repeating kernels may themselves be single layers. */
    return changes > 1 && in_second_step > MOST_LAYERS_A_PERIOD ? in_second_step : pass->layer_count;
}

static void write_parts(tpa_model_run *run)
{
    tpa_linked *linked = run->linked;
    TPA_EACH (work, linked->work) {
        if (tpa_kernel_of(linked, work)->family == TPA_FAMILY_COMMUNICATION)
            work->part = TPA_PART_COMMUNICATION;
        else if (work->launch && work->launch->phase == TPA_OPTIMIZER)
            work->part = TPA_PART_OPTIMIZER;
    }
    TPA_EACH (event, run->events)
        if (event->part)
            linked->work.items[event->work].part = event->part;
}

/* By the GEMMs for each block of attention, which holds however the recording cuts its passes. */
static bool has_frozen_weights(const tpa_model_run *run)
{
    /* A trained matrix takes two backward GEMMs. A frozen one takes one, or with an adapter five for three.
     * Blocks that run only forward, as a frozen encoder's do, blur the ratio: then it must be nearer to one.
     */
    static const double least_trained_ratio = 1.8, least_blurred_ratio = 1.3;
    double gemms[2] = {0}, blocks[2] = {0}; /* forward and backward */
    TPA_EACH (stretch, run->stretches) {
        if (stretch->is_recomputed || stretch->is_mixed)
            continue;
        bool follows_gemm = false;
        for (uint32_t at = stretch->first; at < stretch->end; at++) {
            bool is_gemm = tpa_has_role(run, at, TPA_ROLES(GEMM));
            bool attends = tpa_has_role(run, at, TPA_MIXING_ROLES);
            gemms[stretch->is_backward] += is_gemm;
            blocks[stretch->is_backward] += attends && follows_gemm;
            follows_gemm = is_gemm || (follows_gemm && !attends);
        }
    }
    double least = blocks[false] == blocks[true] ? least_trained_ratio : least_blurred_ratio;
    return blocks[false] > 1 && gemms[true] * blocks[false] < least * gemms[false] * blocks[true];
}

static void find_parts(tpa_model_run *run)
{
    tpa_linked *linked = run->linked;
    tpa_order_model_events(run);
    linked->tree.is_frozen = linked->tree.is_training && has_frozen_weights(run);
    TPA_EACH (stretch, run->stretches) {
        stretch->is_frozen = linked->tree.is_frozen;
        tpa_parse_stretch(run, *stretch);
    }
    if (!run->passes.count)
        return;
    apply_names(run);
    TPA_EACH (stretch, run->stretches)
        label_helpers(run, *stretch);
    TPA_EACH (pass, run->passes)
        TPA_PUSH(linked->arena, linked->tree.passes, summarize_pass(run, pass));
    run->main = find_main_pass(run);
    /* Only repeated layers make a model a transformer. */
    if (!run->main || count_layers(run, run->main) < 2) {
        run->main = NULL;
        run->passes.count = linked->tree.passes.count = 0;
        return;
    }
    linked->tree.layer_count = count_layers(run, run->main);
    write_parts(run);
}

tpa_model_run *tpa_find_parts(tpa_linked *linked)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_model_run *run = TPA_NEW(arena, tpa_model_run, 1);
    *run = (tpa_model_run){.arena = arena, .linked = linked};
    run->layer_modules = tpa_find_layer_modules(arena, linked);
    find_parts(run);
    tpa_fill_layers(run);
    return run;
}

void tpa_name_parts(tpa_model_run *run)
{
    if (run->main)
        name_positions(run);
    TPA_EACH (pass, run->passes)
        tpa_add_piecewise_layers(run, pass);
}
