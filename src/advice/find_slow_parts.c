/* Parts of a model that are kept wider than the rest, or that run far above what their work needs. */
#include "advised_ops.h"
#include "finders.h"

#include "tpa/link/timing.h"

#include <math.h>

/* Up to here weights count as quantised; 8 bits is also as narrow as any part can be expected to go. */
static const double quantized_bits = 8, most_quantized_bits = 9;
/* A part with less of the time than this is too small to be named. */
static const double least_share = 0.02;

/* One part in one serving phase, over the measured steps. */
typedef struct {
    tpa_row row; /* of parts */
    tpa_part part;
    double time, count;
    double needed; /* by its work at the datasheet's peaks; for the experts, under even routing */
    double attainable;
    const tpa_site *heaviest; /* of those with an attainable time */
    double kept;              /* the share of its time that the remedy leaves */
} part_sums;

typedef struct {
    part_sums all[TPA_PART_COUNT * TPA_PHASE_COUNT];
    double time;
} model_sums;

#define EACH_PART(own, model) \
    for (part_sums * (own) = (model)->all; (own) < (model)->all + TPA_COUNT((model)->all); (own)++)

static part_sums *sums_of(model_sums *model, const tpa_work *work)
{
    tpa_phase phase =
        work->launch && tpa_is_serving(work->launch->phase) ? work->launch->phase : TPA_NO_PHASE;
    return &model->all[work->part * TPA_PHASE_COUNT + phase];
}

/* NULL without a config that fits; then the ops' own findings speak. */
static model_sums *sum_parts(const tpa_advisor *a)
{
    const tpa_linked *linked = a->rank->linked;
    if (!linked->options->model.config || linked->tree.mismatch)
        return NULL;
    model_sums *model = TPA_NEW(a->arena, model_sums, 1);
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work) || !tpa_is_timing_reliable(linked, work) ||
            (a->rank->steps.main_count && !a->rank->steps.is_measured[tpa_step_of(linked, work)]))
            continue;
        part_sums *own = sums_of(model, work);
        tpa_floor floor =
            tpa_floor_of_work(linked, work, tpa_work_flop(linked, work), tpa_work_bytes(linked, work));
        own->time += (double)tpa_exclusive_time(linked, work);
        own->count++;
        const tpa_site *site = tpa_site_of(linked, work);
        own->attainable += fmax(tpa_work_attainable(linked, work), 0);
        if (site->attainable > 0 && (!own->heaviest || site->time > own->heaviest->time))
            own->heaviest = site;
        own->needed += fmax(0, fmax(floor.compute, floor.memory));
        model->time += (double)tpa_exclusive_time(linked, work);
    }
    const tpa_table *parts = tpa_advisor_table(a, PARTS_TABLE);
    EACH_PART (own, model) {
        own->part = (tpa_part)((own - model->all) / TPA_PHASE_COUNT);
        own->kept = 1;
        const char *phase = tpa_phase_name((tpa_phase)((own - model->all) % TPA_PHASE_COUNT));
        for (size_t i = 0; own->count > 0 && i < tpa_row_count(parts); i++) {
            tpa_row row = tpa_row_at(parts, i);
            if (tpa_equal(tpa_get_text(row, PARTS_PART), tpa_part_name(own->part)) &&
                (phase ? tpa_equal(tpa_get_text(row, PARTS_PHASE), phase) : !tpa_known(row, PARTS_PHASE)))
                own->row = row;
        }
    }
    return model;
}

/* Routers stay wide for accuracy, and are bound by latency. */
static bool has_large_weights(const part_sums *own)
{
    return own->row.cells && tpa_part_has_weights(own->part) && own->part != TPA_PART_ROUTER;
}

static bool has_floor(const part_sums *own)
{
    return own->needed > 0 && tpa_known(own->row, PARTS_IDEAL_US);
}

static bool is_judged(const model_sums *model, const part_sums *own)
{
    return has_floor(own) && tpa_known(own->row, PARTS_ABOVE_FLOOR_US) &&
           own->time >= least_share * model->time;
}

static bool is_memory_bound(const part_sums *own)
{
    return tpa_equal(tpa_get_text(own->row, PARTS_BOUND), "memory");
}

static double efficiency_of(const part_sums *own)
{
    return fmin(1, own->needed / own->time);
}

static bool price(tpa_advisor *a, model_sums *model)
{
    tpa_scenario fix = tpa_new_fix(a);
    TPA_EACH (work, a->rank->linked->work)
        if (tpa_can_be_fixed(a, work))
            tpa_scale_work(&fix, work, sums_of(model, work)->kept);
    return tpa_price_fix(a, &fix, true);
}

/* Where reading the weights sets the time, narrower weights cut it in proportion. */
void tpa_find_wide_weights(tpa_advisor *a)
{
    model_sums *model = sum_parts(a);
    const part_sums *narrow = NULL, *first = NULL;
    if (!model)
        return;
    EACH_PART (own, model)
        if (has_large_weights(own) && tpa_get_real(own->row, PARTS_BITS) < most_quantized_bits &&
            (!narrow || own->time > narrow->time))
            narrow = own;
    tpa_text names = {.arena = a->arena};
    double time = 0;
    size_t count = 0;
    EACH_PART (own, model) {
        if (!narrow || !has_large_weights(own) || !is_judged(model, own) ||
            (own - narrow) % TPA_PHASE_COUNT ||
            !(tpa_get_real(own->row, PARTS_BITS) >= most_quantized_bits) || !is_memory_bound(own))
            continue;
        first = first && first->time >= own->time ? first : own;
        count++;
        tpa_append_item(&names, ", ", tpa_part_name(own->part));
        time += own->time;
        own->kept = 1 - efficiency_of(own) * (1 - quantized_bits / tpa_get_real(own->row, PARTS_BITS));
    }
    if (!first || !price(a, model))
        return;
    double narrow_bits = tpa_get_real(narrow->row, PARTS_BITS);
    tpa_add_finding(
        a, (tpa_finding){
               tpa_format(a->arena, "%s keep%s %.0f-bit weights in a %.0f-bit model", names.data,
                          count > 1 ? "" : "s", tpa_get_real(first->row, PARTS_BITS), floor(narrow_bits)),
               tpa_format(a->arena,
                          "%s %.0f%% of the GPU time, bound by reading weights. Those of %s take %.3g bits.",
                          count > 1 ? "They take" : "It takes", 100 * time / model->time,
                          tpa_part_name(narrow->part), narrow_bits),
               tpa_get_text(first->row, PARTS_TOP_KERNEL),
               "Quantise these weights too, and check the accuracy. The saving assumes 8 bits.", "parts",
               tpa_part_name(first->part)});
}

/* What the part takes beyond its attainable time, if that is more than the curve may be off. */
static double excess_of(const tpa_advisor *a, const model_sums *model, const part_sums *own)
{
    bool can_be_tuned = has_large_weights(own) || own->part == TPA_PART_ATTENTION;
    if (!can_be_tuned || !own->heaviest || !is_judged(model, own))
        return 0;
    bool is_slow = own->time > tpa_least_slowdown(a->rank->linked, &own->heaviest->key) * own->attainable;
    return is_slow ? own->time - own->attainable : 0;
}

static const char *remedy_for(tpa_part part)
{
    if (part == TPA_PART_ATTENTION)
        return "Try the engine's other attention backends: --attention-backend in vLLM and SGLang.";
    if (part == TPA_PART_EXPERTS)
        return "Try the engine's other MoE backends, or tune the fused MoE kernel for this GPU and batch.";
    return "Tune this GEMM for its shape, or try another GEMM library.";
}

void tpa_find_part_above_floor(tpa_advisor *a)
{
    model_sums *model = sum_parts(a);
    if (!model)
        return;
    part_sums *worst = NULL;
    double most = 0;
    EACH_PART (own, model) {
        double excess = excess_of(a, model, own);
        worst = excess > most ? own : worst;
        most = fmax(most, excess);
    }
    if (!worst)
        return;
    worst->kept = 1 - most / worst->time;
    if (!price(a, model))
        return;
    const char *part = tpa_part_name(worst->part);
    tpa_add_finding(
        a, (tpa_finding){
               tpa_format(a->arena, "The %s%s kernels take %.1f times their attainable time%s", part,
                          tpa_ends_with(part, "experts") ? "'" : "", worst->time / worst->attainable,
                          worst->part == TPA_PART_EXPERTS ? " under even routing" : ""),
               tpa_format(a->arena,
                          "They take %.0f%% of the GPU time, at an estimated %.0f%% of %s. Tuned kernels "
                          "reach %.0f%%. %s",
                          100 * worst->time / model->time, 100 * efficiency_of(worst),
                          is_memory_bound(worst) ? "the memory bandwidth" : "the peak FLOP rate",
                          100 * worst->needed / worst->attainable,
                          tpa_attainable_source(a, &worst->heaviest->key)),
               tpa_get_text(worst->row, PARTS_TOP_KERNEL), remedy_for(worst->part), "parts", part});
}
