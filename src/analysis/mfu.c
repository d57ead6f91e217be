#include "mfu.h"

#include "tpa/link/option_use.h"

#include <math.h>

/* Fused attention's backward pass has five products, of which one computes the scores again. */
static const double attention_gradients_share = 0.8;
/* Of the matrix kernels' time. Helpers and the odd op without a formula take a few percent. */
static const double least_complete_share = 0.95;
/* Training in fp8 may pass the 16-bit peak, but not by half. */
static const double most_mfu_pct = 150;

typedef struct {
    double flop; /* 0 when this way gives none */
    const char *source;
    bool is_lower_bound;
} model_flop;

void tpa_add_model_flop(const tpa_linked *linked, const tpa_work *work, tpa_measured_work *sum)
{
    const tpa_site_key *site = &tpa_site_of(linked, work)->key;
    const tpa_cost *cost = &linked->costs.items[site->cost].cost;
    if (site->recomputed || site->phase == TPA_OPTIMIZER)
        return;
    sum->forward_communicates |=
        !site->backward && tpa_kernel_of(linked, work)->family == TPA_FAMILY_COMMUNICATION;
    if (!site->cost || !cost->matrix)
        return;
    double flop = fmax(tpa_work_flop(linked, work), 0);
    if (site->backward)
        sum->backward_flop += flop * (cost->is_attention ? attention_gradients_share : 1);
    else
        sum->forward_flop += flop;
}

/* A weight is multiplied once going forward, once for its input's gradient, and if trained once for its own.
 */
static double products_per_weight(const tpa_linked *linked)
{
    return linked->tree.is_frozen ? 2 : 3;
}

static bool is_measured_forward(const tpa_pass *pass, const tpa_measured_steps *steps)
{
    return pass->source == TPA_FROM_ROLES && !pass->is_backward && !pass->is_recomputed &&
           steps->is_main[pass->step];
}

static model_flop by_shapes(const tpa_measured_steps *steps, const tpa_measured_work *work)
{
    if (2 * work->shaped_matrix_time < work->matrix_time)
        return (model_flop){0};
    /* Whole steps have at most two gradients for each product. More is recomputation that nothing marks. */
    double most_backward = steps->main_count && work->forward_flop > 0 ? 2 * work->forward_flop : INFINITY;
    return (model_flop){work->forward_flop + fmin(work->backward_flop, most_backward), "shapes",
                        (double)work->modelled_matrix_time <
                            least_complete_share * (double)work->matrix_time};
}

static model_flop by_config(const tpa_linked *linked, const tpa_measured_steps *steps)
{
    const tpa_config *config = linked->options->model.config;
    model_flop sum = {0, "config"};
    if (!config || config->doubted_keys || linked->tree.mismatch)
        return sum;
    TPA_EACH (pass, linked->tree.passes) {
        if (!is_measured_forward(pass, steps))
            continue;
        /* Attention has both its gradients, whatever is frozen. */
        sum.flop += products_per_weight(linked) * pass->weights_flop + 3 * (pass->flop - pass->weights_flop);
        sum.is_lower_bound |=
            !pass->is_modelled || pass->lacks_context || pass->layer_count != linked->tree.model_layers;
    }
    return sum;
}

static model_flop by_parameters(const tpa_linked *linked, const tpa_measured_steps *steps,
                                const tpa_measured_work *work)
{
    const tpa_model_options *model = &linked->options->model;
    double passes = 0;
    bool has_experts = false;
    TPA_EACH (pass, linked->tree.passes) {
        passes += is_measured_forward(pass, steps) && pass->layer_count == linked->tree.layer_count;
        has_experts |= pass->expert_layers > 0;
    }
    /* A recorded count is of all weights, and a token may use, or a GPU hold, only some of them. */
    if (model->parameters_are_recorded && (has_experts || work->forward_communicates))
        return (model_flop){0};
    passes = fmax(passes, (double)steps->main_count * (double)linked->devices.count);
    double weights = model->parameters / fmax((double)model->tp, 1);
    return (model_flop){2 * products_per_weight(linked) * weights * (double)model->batch_tokens * passes,
                        "parameters"};
}

/* What the user asked for, else the first that is complete, else the largest part. */
static model_flop choose(const tpa_linked *linked, const tpa_measured_steps *steps,
                         const tpa_measured_work *work)
{
    model_flop ways[] = {by_shapes(steps, work), by_config(linked, steps),
                         by_parameters(linked, steps, work)};
    model_flop asked = ways[TPA_COUNT(ways) - 1], largest = {0};
    if (asked.flop > 0 && !linked->options->model.parameters_are_recorded)
        return asked;
    for (size_t i = 0; i < TPA_COUNT(ways); i++) {
        if (ways[i].flop > 0 && !ways[i].is_lower_bound)
            return ways[i];
        largest = ways[i].flop > largest.flop ? ways[i] : largest;
    }
    return largest;
}

/* The mean over the devices; NAN when one has none. */
static double sixteen_bit_peak(const tpa_linked *linked)
{
    double sum = 0;
    TPA_EACH (device, linked->devices)
        sum += fmax(tpa_gpu_peak(device->gpu, TPA_DTYPE_BF16, true),
                    tpa_gpu_peak(device->gpu, TPA_DTYPE_FP16, true));
    return sum / (double)linked->devices.count;
}

void tpa_put_mfu(tpa_job *job, const tpa_measured_steps *steps, const tpa_measured_work *work)
{
    const tpa_linked *linked = job->linked;
    const tpa_model_options *model = &linked->options->model;
    /* Kernels alone show a backward pass only in a transformer. Elsewhere --parameters is taken at its word.
     */
    bool is_asked = model->parameters > 0 && !model->parameters_are_recorded;
    bool may_train = linked->is_training || linked->tree.is_training ||
                     (is_asked && !linked->tree.layer_count && linked->serving_steps.count <= 1);
    /* Where no steps are known, nothing shows that a chosen span holds whole ones. */
    bool is_whole = !steps->lack_work && (steps->main_count || tpa_takes_all_host_events(linked));
    model_flop chosen = may_train && is_whole ? choose(linked, steps, work) : (model_flop){0};
    double peak = sixteen_bit_peak(linked), pct = 100 * chosen.flop / (peak * 1e3 * (double)work->time);
    tpa_record_use(linked, TPA_OPTION_PARAMETERS,
                   pct > 0 && tpa_equal(chosen.source, "parameters") ? TPA_APPLIED : TPA_UNNEEDED);
    if (!(pct > 0))
        return;
    if (pct > most_mfu_pct) {
        TPA_NOTE(job->report,
                 "The MFU from the %s would be %.0f%%, so there is none: check --batch-tokens and --tp.",
                 chosen.source, pct);
        return;
    }
    tpa_row summary = tpa_summary(job->report);
    tpa_put_real(summary, "mfu_pct", pct);
    tpa_put_real(summary, "mfu_peak_tflop_per_s", peak);
    tpa_put_text(summary, "mfu_source", chosen.source);
    tpa_put(summary, "mfu_is_lower_bound", chosen.is_lower_bound);
    if (linked->tree.is_frozen && !tpa_equal(chosen.source, "shapes"))
        TPA_NOTE(job->report,
                 "The backward pass has too few GEMMs for weight gradients, as under LoRA, so MFU "
                 "counts none.");
}
