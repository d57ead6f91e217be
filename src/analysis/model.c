/* The report of `tpa model`. */
#include "tpa/analysis/model.h"

#include "tpa/cost/attainable.h"
#include "tpa/cost/floor.h"
#include "tpa/cost/footprint.h"
#include "tpa/cost/parts.h"

#include <math.h>

static const tpa_column summary_columns[] = {
    {"model_type", TPA_TEXT, TPA_SAME, 0, "The language model's family"},
    {"model_parameters", TPA_REAL, TPA_SAME, 0, "The language model's weights, without biases and norms"},
    {"active_parameters", TPA_REAL, TPA_SAME, 0, "Those that one token uses, with the embedding"},
    {"layer_count", TPA_INTEGER, TPA_SAME, 0, "Layers with attention of any kind"},
    {"tower_layer_count", TPA_INTEGER, TPA_SAME, 0, "Layers of the vision tower"},
    {"hidden_size", TPA_INTEGER, TPA_SAME, 0, "Values a token"},
    {"vocabulary_size", TPA_INTEGER, TPA_SAME, 0, "Tokens that the head scores"},
    {"unknown_keys", TPA_TEXT, TPA_SAME, 0, "Keys that may change a shape, and are not understood"},
    {"step_weight_bytes", TPA_BYTES, TPA_SAME, 0,
     "The weights that one GPU reads in a decode step, with even routing"},
    {"step_min_weight_bytes", TPA_BYTES, TPA_SAME, 0, "The same if every token chose the same experts"},
    {"step_cache_bytes", TPA_BYTES, TPA_SAME, 0,
     "The cache that it reads and writes; needs --context-length"},
    {"step_floor_us", TPA_TIME, TPA_SAME, 0, "The sum of the parts' floors; needs --gpu-model"},
    {"step_attainable_us", TPA_TIME, TPA_SAME, 0,
     "The sum of their attainable times, with even routing; under --tp with the all-reduces"},
    {"memory_bytes", TPA_BYTES, TPA_SAME, 0, "The weights and cache that one GPU holds"},
    {"fits", TPA_FLAG, TPA_SAME, 0, "They take at most 90% of its memory"},
};

static const tpa_column layer_columns[] = {
    {"first_layer", TPA_INTEGER, TPA_MIN, TPA_BRIEF, "The first of them, from 0"},
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Layers of this kind"},
    {"attention", TPA_TEXT, TPA_KEY, TPA_BRIEF, "Its heads, and what they attend to"},
    {"feed_forward", TPA_TEXT, TPA_KEY, TPA_BRIEF, "Its MLP or experts"},
};

static const tpa_column part_columns[] = {
    {"part", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The part of the model"},
    {"bits", TPA_REAL, TPA_KEY, TPA_BRIEF, "Of a weight with its scales, or of a value in the cache"},
    {"dtype", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The precision whose peak applies"},
    {"count", TPA_INTEGER, TPA_SUM, TPA_BRIEF, "Layers that have it"},
    {"flop", TPA_FLOP, TPA_SUM, TPA_BRIEF, "FLOPs"},
    {"bytes", TPA_BYTES, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "All that it reads and writes, with even routing"},
    {"weight_bytes", TPA_BYTES, TPA_SUM, 0, "Of those, weights"},
    {"cache_bytes", TPA_BYTES, TPA_SUM, 0, "Of those, cache"},
    {"ideal_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Its floor; for experts, if every token chose the same"},
    {"attainable_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "What a well-tuned library takes; for experts, with even routing"},
};

static const tpa_schema summary = {"summary", "Summary", "What was read from the config",
                                   TPA_COLUMNS(summary_columns)};
static const tpa_schema layers = {
    "model_layers", "Layers",      "The config's kinds of layer", TPA_COLUMNS(layer_columns),
    TPA_ASCENDING,  "first_layer", .brief_rows = SIZE_MAX};
static const tpa_schema parts = {"model_parts", "Parts", "The work of one GPU in a decode step",
                                 TPA_COLUMNS(part_columns), .brief_rows = SIZE_MAX};
const tpa_schema *const tpa_model_schemas[] = {&summary, &layers, &parts, NULL};

static const char *describe_attention(tpa_arena *arena, const tpa_config *c, tpa_config_layer layer)
{
    const tpa_layer_sizes *s = layer.sizes;
    if (layer.is_linear)
        return tpa_format(arena, "linear, %.0f heads of %.0f x %.0f", c->linear.value_heads,
                          c->linear.key_size, c->linear.value_size);
    tpa_text text = {.arena = arena};
    tpa_append_format(&text, "%.0f heads of %.0f", s->heads, s->head_size);
    if (c->kv_rank)
        tpa_append_format(&text, ", latent %.0f", c->kv_rank + c->rope_size);
    else
        tpa_append_format(&text, ", %.0f KV%s", s->kv_heads, s->reuses_cache ? " reused" : "");
    if (layer.has_window)
        tpa_append_format(&text, ", window %.0f", s->window);
    if (s->compression)
        tpa_append_format(&text, ", 1 key in %.0f", s->compression);
    if (s->chosen_keys)
        tpa_append_format(&text, ", top %.0f%s", s->chosen_keys, s->has_indexer ? "" : " reused");
    return text.data;
}

static const char *describe_feed_forward(tpa_arena *arena, const tpa_config *c, tpa_config_layer layer)
{
    tpa_text text = {.arena = arena};
    if (layer.has_experts)
        tpa_append_format(&text, "%.0f of %.0f experts of %.0f", c->active_experts, c->experts,
                          c->expert_width);
    else if (layer.has_mlp)
        tpa_append_format(&text, "%sMLP of %.0f", c->gates_mlp ? "gated " : "", layer.sizes->mlp_width);
    if (layer.has_experts && c->shared_width)
        tpa_append_format(&text, ", shared %.0f", c->shared_width);
    return text.length ? text.data : "none";
}

static void add_layers(tpa_report *report, const tpa_config *config)
{
    TPA_EACH (layer, config->layers) {
        tpa_row row = tpa_row_begin(tpa_report_table(report, &layers));
        tpa_put(row, "first_layer", layer - config->layers.items);
        tpa_put(row, "count", 1);
        tpa_put_text(row, "attention", describe_attention(report->arena, config, *layer));
        tpa_put_text(row, "feed_forward", describe_feed_forward(report->arena, config, *layer));
        tpa_row_commit(row);
    }
}

/* NAN once any part's is unknown. */
typedef struct {
    double weight_bytes, min_weight_bytes, cache_bytes, floor, attainable;
} step_totals;

static void add_part(tpa_report *report, const tpa_part_work *work, const tpa_gpu *gpu, double attainable,
                     step_totals *step)
{
    const tpa_part_cost *cost = &work->cost;
    double other_bytes = cost->cache_bytes + cost->activation_bytes;
    tpa_floor floor =
        tpa_floor_on(gpu, &(tpa_cost){.dtype = work->precision.compute, .matrix = cost->is_matrix},
                     cost->flop, cost->min_weight_bytes + other_bytes);
    /* Where the datasheet lacks the peak, the bytes still set a floor. */
    bool is_known = !isnan(cost->flop);
    double least_time = is_known ? fmax(floor.ideal, floor.least_memory) : NAN;
    tpa_row row = tpa_row_begin(tpa_report_table(report, &parts));
    tpa_put_text(row, "part", tpa_part_name(work->part));
    tpa_put_real(row, "bits", work->precision.bits ? round(work->precision.bits * 1000) / 1000 : NAN);
    tpa_put_text(row, "dtype", cost->is_matrix ? tpa_dtype_name(work->precision.compute) : NULL);
    tpa_put(row, "count", 1);
    tpa_put_real(row, "flop", round(cost->flop));
    tpa_put_real(row, "bytes", round(cost->weight_bytes + other_bytes));
    tpa_put_real(row, "weight_bytes", round(cost->weight_bytes));
    tpa_put_real(row, "cache_bytes", is_known ? round(cost->cache_bytes) : NAN);
    tpa_put_real(row, "ideal_us", least_time);
    tpa_put_real(row, "attainable_us", attainable);
    tpa_row_commit(row);
    if (tpa_part_has_weights(work->part)) {
        step->weight_bytes += cost->weight_bytes;
        step->min_weight_bytes += is_known ? cost->min_weight_bytes : NAN;
    } else if (work->part == TPA_PART_ATTENTION || work->part == TPA_PART_LINEAR_ATTENTION ||
               work->part == TPA_PART_KV_CACHE) {
        step->cache_bytes += is_known ? cost->cache_bytes : NAN;
    }
    if (work->part == TPA_PART_ATTENTION && !is_known)
        return;
    step->floor += least_time;
    step->attainable += attainable;
}

static double attainable_of(const tpa_config *config, const tpa_workload *load, const tpa_part_work *work,
                            const tpa_gpu *gpu)
{
    tpa_cost call = tpa_call_of_part(config, work->layer, work->part, load, work->precision, &work->cost);
    return isnan(work->cost.flop) ? NAN : tpa_attainable_on(gpu, &call);
}

/* Each block of a layer that is split sums its outputs. Returns the time of all; NAN for an unknown link. */
static double add_all_reduces(tpa_report *report, const tpa_config *config, const tpa_workload *load,
                              const tpa_gpu *gpu)
{
    int64_t count = 0;
    TPA_EACH (layer, config->layers)
        count += 1 + (layer->has_mlp || layer->has_experts);
    double bytes = load->tokens * config->hidden * config->plain.bits / 8;
    double time =
        (double)count * tpa_attainable_collective(gpu, TPA_CURVE_ENGINE_ALL_REDUCE, bytes, load->tp);
    tpa_row row = tpa_row_begin(tpa_report_table(report, &parts));
    tpa_put_text(row, "part", tpa_part_name(TPA_PART_COMMUNICATION));
    tpa_put(row, "count", (int64_t)config->layers.count);
    tpa_put_real(row, "attainable_us", time);
    tpa_row_commit(row);
    return time;
}

static void add_memory(tpa_report *report, const tpa_config *config, const tpa_workload *load,
                       tpa_part_works works, const tpa_gpu *gpu)
{
    tpa_footprint held = {0};
    TPA_EACH (work, works)
        tpa_add_footprint(&held, config, work, load, work->precision.bits);
    double all = round(held.weights) + round(held.cache), least = isnan(all) ? held.least : all;
    double room = gpu ? tpa_usable_bytes(gpu) : NAN;
    tpa_put_real(tpa_summary(report), "memory_bytes", all);
    if (all <= room || least > room)
        tpa_put(tpa_summary(report), "fits", all <= room);
    if (least > room)
        TPA_HEADLINE(report, "It does not fit: %s%s a GPU, which has room for %s.",
                     isnan(all) ? "at least " : "", tpa_format_scaled(report->arena, least, "B"),
                     tpa_format_scaled(report->arena, room, "B"));
}

static void add_step(tpa_report *report, const tpa_model_options *model, const tpa_gpu *gpu)
{
    double batch = fmax((double)model->batch_tokens, 1), tp = fmax((double)model->tp, 1);
    tpa_workload load = {batch, batch, batch, tp, tp, .is_decode = true};
    if (model->context_length)
        tpa_assume_context(&load, (double)model->context_length);
    step_totals step = {0};
    tpa_part_works works = tpa_pass_work(report->arena, model->config, &load);
    TPA_EACH (work, works) {
        if (work->cost.is_matrix)
            work->precision.compute = tpa_supported_dtype(gpu, work->precision.compute);
        add_part(report, work, gpu, attainable_of(model->config, &load, work, gpu), &step);
    }
    if (gpu && tp > 1)
        step.attainable += add_all_reduces(report, model->config, &load, gpu);
    add_memory(report, model->config, &load, works, gpu);
    tpa_row row = tpa_summary(report);
    tpa_put_real(row, "step_weight_bytes", round(step.weight_bytes));
    tpa_put_real(row, "step_min_weight_bytes", round(step.min_weight_bytes));
    tpa_put_real(row, "step_cache_bytes", round(step.cache_bytes));
    tpa_put_real(row, "step_floor_us", step.floor);
    tpa_put_real(row, "step_attainable_us", step.attainable);
    if (isnan(step.weight_bytes)) {
        if (!model->config->doubted_keys)
            TPA_NOTE(report, "The method of quantisation is not known, so neither are the weights' bytes.");
        return;
    }
    tpa_text line = {.arena = report->arena};
    tpa_append_format(&line, "A decode step of batch %.0f reads %s of weights", batch,
                      tpa_format_scaled(report->arena, step.weight_bytes, "B"));
    if (step.cache_bytes >= 0)
        tpa_append_format(&line, " and %s of cache", tpa_format_scaled(report->arena, step.cache_bytes, "B"));
    TPA_HEADLINE(report, "%s%s.", line.data,
                 tp > 1 ? tpa_format(report->arena, " on each of %.0f GPUs", tp) : "");
    if (gpu && step.floor >= 0)
        TPA_HEADLINE(report, "Its floor on %s is %s%s.", gpu->id, tpa_format_time(report->arena, step.floor),
                     step.min_weight_bytes < step.weight_bytes ? ", if every token chooses the same experts"
                                                               : "");
    if (step.attainable >= 0)
        TPA_HEADLINE(
            report, "Well-tuned kernels would take about %s%s%s.",
            tpa_format_time(report->arena, step.attainable),
            isnan(step.cache_bytes) ? ", without attention" : "",
            step.min_weight_bytes < step.weight_bytes ? ", with even routing; real routing reads less" : "");
    else if (gpu && step.floor >= 0)
        TPA_NOTE(report, "The datasheet lacks a peak or the link of %s, so the step has no attainable time.",
                 gpu->id);
    if (!gpu)
        TPA_NOTE(report, "For the step's floor, give --gpu-model (see tpa datasheet).");
    if (isnan(step.cache_bytes))
        TPA_NOTE(report, "Attention and its cache are not counted: give --context-length.");
}

static void add_sizes(tpa_report *report, const tpa_config *config)
{
    double all = tpa_config_parameters(config, false), active = tpa_config_parameters(config, true);
    tpa_row row = tpa_summary(report);
    tpa_put_text(row, "model_type", tpa_report_text(report, config->model_type));
    tpa_put_real(row, "model_parameters", all);
    tpa_put_real(row, "active_parameters", active);
    tpa_put(row, "layer_count", (int64_t)config->layers.count);
    tpa_put_real(row, "tower_layer_count", config->tower.layers ? config->tower.layers : NAN);
    tpa_put_real(row, "hidden_size", config->hidden);
    tpa_put_real(row, "vocabulary_size", config->vocabulary);
    tpa_put_text(row, "unknown_keys", config->doubted_keys);
    tpa_text line = {.arena = report->arena};
    tpa_append_format(&line, "%.80s: %zu layers, hidden size %.0f",
                      *config->model_type ? config->model_type : "The model", config->layers.count,
                      config->hidden);
    if (all > 0)
        tpa_append_format(&line, ", %.4gB parameters", all / 1e9);
    if (active < all)
        tpa_append_format(&line, " (%.3gB active)", active / 1e9);
    TPA_HEADLINE(report, "%s.", line.data);
    if (config->tower.layers)
        TPA_NOTE(report, "The figures leave out a vision tower of %.0f layers.", config->tower.layers);
    if (config->doubted_keys)
        tpa_report_warn(report, "model_not_understood", 1, "%s", tpa_describe_doubts(report->arena, config));
}

tpa_report *tpa_describe_model(const tpa_model_options *model, const tpa_gpu *gpu, tpa_error *error)
{
    const tpa_config *config = model->config;
    if (model->tp && fmod(config->heads, (double)model->tp) != 0) {
        tpa_fail(error, "--tp: the %.0f heads of %s cannot be split among %lld GPUs", config->heads,
                 config->path, (long long)model->tp);
        return NULL;
    }
    tpa_report *report = tpa_report_new("model", &summary);
    TPA_PUSH(report->arena, report->inputs, tpa_report_text(report, config->path));
    add_sizes(report, config);
    add_layers(report, config);
    add_step(report, model, gpu);
    tpa_report_finish(report, tpa_model_schemas);
    return report;
}
