/* The floor of a step, what it consists of, and what the config could not give. */
#include "part_floors.h"
#include "tpa/analysis/analysis.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <math.h>

static const tpa_column summary[] = {
    {"step_floor_us", TPA_TIME, TPA_MAX, 0,
     "The sum of the kernels' floors in one step of the main kind, on one GPU"},
    {"step_weight_bytes", TPA_BYTES, TPA_MAX, 0,
     "The weights that such a step's forward passes read, by the config and with even routing"},
    {"step_min_weight_bytes", TPA_BYTES, TPA_MAX, 0, "The same if every token chose the same experts"},
    {"step_cache_bytes", TPA_BYTES, TPA_MAX, 0,
     "The cache that they read and write; null when its size is unknown"},
    {"step_floor_bound", TPA_TEXT, TPA_SAME, 0, "What sets most of that floor: compute or memory"},
    {"model_type", TPA_TEXT, TPA_SAME, 0, "The family of the config's model, when it fits the trace"},
    {"model_parameters", TPA_REAL, TPA_MAX, 0, "The weights of the config's model, when it fits the trace"},
};

static void put_floor(tpa_job *job, const tpa_measured_steps *steps)
{
    const tpa_linked *linked = job->linked;
    double total = 0, by_compute = 0;
    tpa_coverage coverage = {0};
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work) || !steps->is_main[tpa_step_of(linked, work)])
            continue;
        const tpa_site_key *site = &tpa_site_of(linked, work)->key;
        tpa_add_coverage(&coverage, linked, site, tpa_work_time(work));
        /* As in the budget's ideal work: a perfect step would hide or avoid copies and communication. */
        const tpa_kernel *kernel = tpa_kernel_of(linked, work);
        if (!site->cost || kernel->kind != TPA_KERNEL || kernel->family == TPA_FAMILY_COMMUNICATION)
            continue;
        double floor =
            tpa_least_time(linked, site, tpa_work_flop(linked, work), tpa_work_bytes(linked, work));
        total += floor;
        by_compute +=
            tpa_floor_of(linked, site, tpa_work_flop(linked, work), tpa_work_bytes(linked, work)).compute >=
                    floor
                ? floor
                : 0;
    }
    if (!(total > 0) || !tpa_is_covered(&coverage, linked))
        return;
    if (total > (double)steps->main_time * (double)linked->devices.count) {
        TPA_NOTE(job->report, "The step beats its floor, so it gets none: its data may come from a cache, or "
                              "the datasheet is wrong.");
        return;
    }
    tpa_row row = tpa_summary(job->report);
    tpa_put_real(row, "step_floor_us", total / (double)steps->main_count / (double)linked->devices.count);
    tpa_put_text(row, "step_floor_bound", 2 * by_compute > total ? "compute" : "memory");
}

static void put_config_totals(tpa_job *job, const tpa_measured_steps *steps)
{
    const tpa_linked *linked = job->linked;
    tpa_pass sum = {0};
    TPA_EACH (pass, linked->tree.passes) {
        if (!pass->is_modelled || pass->is_backward || pass->is_recomputed || !steps->is_main[pass->step])
            continue;
        sum.flop += pass->flop;
        sum.weight_bytes += pass->weight_bytes;
        sum.min_weight_bytes += pass->min_weight_bytes;
        sum.cache_bytes += pass->cache_bytes;
        sum.lacks_context |= pass->lacks_context;
    }
    if (!(sum.flop > 0))
        return;
    tpa_row row = tpa_summary(job->report);
    double devices = (double)linked->devices.count, count = (double)steps->main_count * devices;
    bool knows_cache = !sum.lacks_context && !(linked->tree.too_fast_parts >> TPA_PART_ATTENTION & 1);
    tpa_put_real(row, "step_weight_bytes", round(sum.weight_bytes / count));
    tpa_put_real(row, "step_min_weight_bytes", round(sum.min_weight_bytes / count));
    tpa_put_real(row, "step_cache_bytes",
                 knows_cache && !linked->tree.is_training ? round(sum.cache_bytes / count) : NAN);
}

static void note_model(tpa_job *job)
{
    const tpa_tree *tree = &job->linked->tree;
    const tpa_config *config = job->linked->options->model.config;
    tpa_text split = {.arena = job->arena};
    if (tree->tp > 1)
        tpa_append_format(&split, ", tensor parallel over %" PRId64 " GPUs", tree->tp);
    if (tree->expert_ways > tree->tp)
        tpa_append_format(&split, ", experts over %" PRId64 " GPUs", tree->expert_ways);
    if (tree->stages > 1)
        tpa_append_format(&split, ", in %" PRId64 " pipeline stages", tree->stages);
    double parameters = tpa_config_parameters(config, false);
    tpa_put_real(tpa_summary(job->report), "model_parameters", parameters);
    if (*config->model_type)
        tpa_put_text(tpa_summary(job->report), "model_type",
                     tpa_report_text(job->report, config->model_type));
    if (config->doubted_keys)
        tpa_report_warn(job->report, "model_not_understood", 1, "%s",
                        tpa_describe_doubts(job->arena, config));
    else
        TPA_NOTE(job->report, "Floors are estimates from the config: %zu layers, %.3gB parameters%s.",
                 config->layers.count, parameters / 1e9, tpa_text_string(&split));
    for (tpa_part part = 0; part < TPA_PART_COUNT; part++)
        if (tree->too_fast_parts >> part & 1)
            TPA_NOTE(job->report, "%s beats its floor, so it gets none: its data may be narrower, or cached.",
                     tpa_part_name(part));
}

static void note_gaps(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    bool lacks_context = false, lacks_tokens = false, used_grid = false;
    bool has_tower = false;
    double tower_layers = linked->options->model.config->tower.layers;
    uint32_t other_depth = 0;
    TPA_EACH (pass, linked->tree.passes) {
        bool is_forward = pass->source == TPA_FROM_ROLES && !pass->is_backward && !pass->is_recomputed;
        /* Recorded shapes may have given attention its cost. */
        lacks_context |=
            pass->lacks_context &&
            (linked->tree.is_training || !tpa_claim_of(linked, &linked->work.items[pass->first_work]).owner);
        used_grid |= pass->token_source == TPA_TOKENS_FROM_GRID;
        double extra_layers = (double)pass->layer_count - linked->tree.model_layers;
        if (is_forward && tower_layers &&
            (extra_layers == tower_layers || (extra_layers && pass->layer_count == tower_layers)))
            has_tower = true;
        else if (is_forward && extra_layers)
            other_depth++;
        else if (is_forward)
            lacks_tokens |= !pass->is_modelled;
    }
    if (lacks_context && linked->tree.is_training)
        TPA_NOTE(
            job->report,
            "The sequence length is unknown, so the config gives attention no FLOPs: give --context-length.");
    else if (lacks_context)
        TPA_NOTE(job->report,
                 "Attention has no floor where the trace lacks context lengths: record with vLLM's "
                 "detailed_trace_annotation or SGLang's detailed_annotations, or give --context-length.");
    if (lacks_tokens)
        TPA_NOTE(job->report,
                 "Passes whose number of tokens is not recorded have no floor: give --batch-tokens.");
    if (used_grid)
        TPA_NOTE(
            job->report,
            "Tokens that no marker counts are read from a kernel's grid; --batch-tokens overrides that.");
    if (has_tower)
        TPA_NOTE(job->report,
                 "The vision tower's %.0f layers have FLOPs and floors only where shapes are recorded.",
                 tower_layers);
    if (other_depth)
        TPA_NOTE(job->report,
                 "Passes of another depth than the config's (a draft model's, or cut short) have no floor.");
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    const tpa_config *config = linked->options->model.config;
    if (linked->tree.mismatch) {
        tpa_report_warn(job->report, "model_mismatch", 1,
                        "%s does not fit the trace, and gave no figures: %s", config->path,
                        linked->tree.mismatch);
        return;
    }
    if (config) {
        note_model(job);
        note_gaps(job);
    } else if (linked->tree.layer_count > 1 && !tpa_has_floors(linked)) {
        TPA_NOTE(job->report,
                 "For the floor of each part of the model, pass its config.json to --model-config.");
    }
    tpa_measured_steps steps = linked->selected.steps;
    if (steps.lack_work || (config && config->doubted_keys))
        return;
    if (steps.main_count && linked->costs.count > 1)
        put_floor(job, &steps);
    if (steps.main_count && config)
        put_config_totals(job, &steps);
}

const tpa_analysis tpa_step_floor_analysis = {run, {NULL}, NULL, TPA_SUMMARY(summary)};
