/* Whether a config describes the model in a trace, and how that model is split among GPUs. */
#include "model_run.h"

#include "tpa/link/option_use.h"

#include <math.h>

/* Engines pad matrices to their kernels' tiles, and adapters add a little. */
static const double most_padding = 1.25;

uint32_t tpa_tower_layers_in(const tpa_model_run *run, const tpa_found_pass *pass)
{
    const tpa_config *config = run->linked->options->model.config;
    bool has_both = (double)pass->layer_count == (double)config->layers.count + config->tower.layers;
    return has_both ? (uint32_t)config->tower.layers : 0;
}

tpa_config_layer tpa_layer_by_config(const tpa_model_run *run, const tpa_found_pass *pass, uint32_t layer)
{
    const tpa_config *config = run->linked->options->model.config;
    tpa_config_layer stated =
        config->layers.items[(layer - tpa_tower_layers_in(run, pass)) % config->layers.count];
    tpa_config_layer shown = run->layers.items[pass->first_layer + layer].kind;
    shown.has_window = stated.has_window;
    shown.sizes = stated.sizes;
    return shown;
}

/* The layer whose shapes are compared. The GEMMs that join a tower to the model lie in the model's first. */
static uint32_t sample_layer(const tpa_model_run *run, const tpa_found_pass *pass)
{
    return tpa_tower_layers_in(run, pass) ? pass->layer_count - 1 : 0;
}

/* The weights of the layer's GEMMs of that part by their recorded shapes; 0 when some have none. */
static double recorded_weights(const tpa_model_run *run, const tpa_found_pass *pass, uint32_t layer,
                               tpa_part part)
{
    const tpa_linked *linked = run->linked;
    double weights = 0;
    uint32_t last_op = 0;
    for (uint32_t at = tpa_layer_start(run, pass, layer); at < tpa_layer_start(run, pass, layer + 1); at++) {
        const tpa_work *work = tpa_work_at(run, at);
        if (work->part != part || !tpa_has_role(run, at, TPA_ROLES(GEMM)))
            continue;
        const tpa_cost *cost = tpa_shared_cost(linked, work);
        if (!tpa_claim_of(linked, work).owner || cost->m <= 0)
            return 0;
        weights += tpa_claim_of(linked, work).owner != last_op ? cost->flop / (2 * (double)cost->m) : 0;
        last_op = tpa_claim_of(linked, work).owner;
    }
    return weights;
}

/* The size of the group that the pass communicates in, where a kernel records it; else 0. */
static int64_t recorded_group_size(const tpa_model_run *run, uint32_t first, uint32_t end, uint32_t roles)
{
    for (uint32_t at = first; at < end; at++) {
        if (!tpa_has_role(run, at, roles))
            continue;
        double size =
            tpa_arg_number(run->linked->trace, &tpa_work_at(run, at)->event->span, TPA_ARG_GROUP_SIZE);
        if (size > 1 && size <= (double)UINT32_MAX)
            return (int64_t)size;
    }
    return 0;
}

/* The config's weights of an output projection over the recorded ones; infinite without shapes. */
static double recorded_split(const tpa_model_run *run, const tpa_found_pass *pass)
{
    tpa_config_layer kind = tpa_layer_by_config(run, pass, sample_layer(run, pass));
    return tpa_part_weights(run->linked->options->model.config, kind, TPA_PART_O_PROJ, 1) /
           recorded_weights(run, pass, sample_layer(run, pass), TPA_PART_O_PROJ);
}

/* The GPUs that share each layer: 1 unless every layer sums its results across GPUs, and 0 when unknown. */
static int64_t shown_tp(const tpa_model_run *run, const tpa_found_pass *pass, int64_t stage_gpus)
{
    const tpa_linked *linked = run->linked;
    uint32_t first = tpa_layer_start(run, pass, 0);
    /* RCCL gives all collectives one name. Training also gathers weights in every layer; serving does not. */
    uint32_t roles = TPA_REDUCING_ROLES;
    if (!linked->tree.is_training)
        roles |= TPA_ROLES(COMMUNICATION);
    uint32_t summing_layers = 0, tower_layers = tpa_tower_layers_in(run, pass);
    for (uint32_t layer = tower_layers; layer < pass->layer_count; layer++) {
        uint32_t start = tpa_layer_start(run, pass, layer), end = tpa_layer_start(run, pass, layer + 1);
        /* Attention that is data-parallel leaves the collectives around the experts only. */
        uint32_t experts = tpa_next_with(run, start, end, TPA_ROLES(ROUTING) | TPA_ROLES(EXPERTS));
        bool sums = tpa_any_with(run, start, experts, TPA_REDUCING_ROLES);
        summing_layers += sums || (experts == end && tpa_any_with(run, start, end, roles));
    }
    if (2 * summing_layers <= pass->layer_count - tower_layers)
        return 1;
    int64_t size =
        recorded_group_size(run, first, linked->tree.is_training ? pass->tail : pass->events.end, roles);
    if (size)
        return size;
    double ratio = recorded_split(run, pass);
    if (ratio >= 2 && ratio <= (double)stage_gpus && ratio == floor(ratio))
        return (int64_t)ratio;
    return stage_gpus > 1 ? stage_gpus : 0;
}

/* Layers that sum nothing are whole, whatever --tp says, unless the shapes show that one shard ran alone. */
static int64_t choose_tp(const tpa_model_run *run, const tpa_found_pass *pass, int64_t stage_gpus)
{
    int64_t given = run->linked->options->model.tp, shown = shown_tp(run, pass, stage_gpus);
    bool is_refuted = given > 1 && shown == 1 && recorded_split(run, pass) != (double)given;
    tpa_record_use(run->linked, TPA_OPTION_TP, is_refuted ? TPA_OVERRULED : TPA_APPLIED);
    return given && !is_refuted ? given : shown;
}

/* Whether tokens travel to experts on other GPUs. */
static bool exchanges_tokens(const tpa_model_run *run, const tpa_found_pass *pass, int64_t tp)
{
    uint32_t roles = TPA_ROLES(EXCHANGE);
    if (tp == 1 && !run->linked->tree.is_training)
        roles = TPA_COMMUNICATION_ROLES;
    uint32_t expert_layers = run->linked->tree.passes.items[pass - run->passes.items].expert_layers;
    return expert_layers &&
           tpa_count_with(run, tpa_layer_start(run, pass, 0), pass->tail, roles) >= expert_layers;
}

/* A pipeline stage holds its share of the layers, and sends or receives activations. 0 when none would fit.
 */
static int64_t pipeline_stages(const tpa_model_run *run, const tpa_found_pass *pass, int64_t gpus)
{
    size_t layers = run->linked->options->model.config->layers.count;
    if (pass->layer_count == layers + tpa_tower_layers_in(run, pass))
        return 1;
    int64_t stages = llround((double)layers / pass->layer_count);
    bool is_share =
        stages > 1 && gpus % stages == 0 && fabs((double)layers / (double)stages - pass->layer_count) <= 1;
    bool has_embedding = false;
    for (uint32_t at = pass->events.first; at < tpa_layer_start(run, pass, 0); at++)
        has_embedding |= run->events.items[at].part == TPA_PART_EMBEDDING ||
                         tpa_replay_of(run->linked, tpa_work_at(run, at));
    bool is_whole = has_embedding && run->linked->tree.passes.items[pass - run->passes.items].has_head;
    bool sends =
        tpa_any_with(run, 0, (uint32_t)run->events.count, TPA_ROLES(EXCHANGE) | TPA_ROLES(COMMUNICATION));
    return is_share && sends && !is_whole ? stages : 0;
}

static const char *compare_layer_kinds(const tpa_linked *linked, const tpa_pass *pass, int64_t stages)
{
    uint32_t linear = 0, with_experts = 0;
    TPA_EACH (layer, linked->options->model.config->layers) {
        linear += layer->is_linear;
        with_experts += layer->has_experts;
    }
    if (stages == 1 ? pass->expert_layers != with_experts : pass->expert_layers > with_experts)
        return tpa_format(linked->arena, "it has %u layers with experts, and the trace has %u", with_experts,
                          pass->expert_layers);
    if (stages == 1 ? pass->linear_layers != linear : pass->linear_layers > linear)
        return tpa_format(linked->arena, "it has %u layers of linear attention, and the trace has %u", linear,
                          pass->linear_layers);
    return NULL;
}

/* Latent attention multiplies by some of its input weights after attention, so only the MLP is compared. */
static const char *compare_shapes(const tpa_model_run *run, const tpa_found_pass *pass, int64_t tp)
{
    static const tpa_part parts[] = {TPA_PART_GATE_UP_PROJ, TPA_PART_DOWN_PROJ, TPA_PART_QKV_PROJ,
                                     TPA_PART_O_PROJ};
    const tpa_config *config = run->linked->options->model.config;
    tpa_config_layer kind = tpa_layer_by_config(run, pass, sample_layer(run, pass));
    for (size_t i = 0; i < (config->kv_rank || config->o_rank ? 2 : TPA_COUNT(parts)); i++) {
        double recorded = recorded_weights(run, pass, sample_layer(run, pass), parts[i]);
        double expected =
            tpa_config_doubts(config, parts[i]) ? 0 : tpa_part_weights(config, kind, parts[i], (double)tp);
        if (recorded > 0 && expected > 0 && (recorded > expected * most_padding || recorded < expected))
            return tpa_format(run->linked->arena,
                              "with --tp %lld its %s has %.0f weights, and the recorded shapes have %.0f",
                              (long long)tp, tpa_part_name(parts[i]), expected, recorded);
    }
    return NULL;
}

/* A tower that runs as a pass of its own may be deeper than the language model, and so seem the main pass. */
static const tpa_found_pass *language_pass(const tpa_model_run *run)
{
    const tpa_config *config = run->linked->options->model.config;
    if (run->main->layer_count != config->tower.layers || run->main->layer_count == config->layers.count)
        return run->main;
    TPA_EACH (pass, run->passes)
        if (pass->layer_count == config->layers.count && !pass->events.is_backward &&
            !pass->events.is_recomputed)
            return pass;
    return run->main;
}

const char *tpa_fit_config(tpa_model_run *run)
{
    tpa_linked *linked = run->linked;
    const tpa_config *config = linked->options->model.config;
    if (!run->main)
        return "the trace's kernels show no transformer layers";
    const tpa_found_pass *pass = run->main = language_pass(run);
    const tpa_recording *recording = linked->trace->recording;
    int64_t gpus = tpa_max(tpa_max(recording->world_size, (int64_t)recording->traces.count),
                           (int64_t)linked->devices.count);
    int64_t stages = pipeline_stages(run, pass, gpus);
    if (!stages)
        return tpa_format(linked->arena, "it has %zu layers, and the trace has %u", config->layers.count,
                          pass->layer_count);
    const char *mismatch =
        compare_layer_kinds(linked, &linked->tree.passes.items[pass - run->passes.items], stages);
    if (mismatch)
        return mismatch;
    int64_t tp = choose_tp(run, pass, gpus / stages);
    if (!tp)
        return "the layers are split among GPUs, but the trace does not say how many: give --tp";
    if (fmod(config->heads, (double)tp) != 0)
        return tpa_format(linked->arena, "its %.0f heads cannot be split among %lld GPUs: check --tp",
                          config->heads, (long long)tp);
    linked->tree.tp = tp;
    linked->tree.model_layers = pass->layer_count - tpa_tower_layers_in(run, pass);
    linked->tree.stages = stages;
    linked->tree.expert_ways = exchanges_tokens(run, pass, tp) ? tpa_max(gpus / stages, tp) : tp;
    return compare_shapes(run, pass, tp);
}
