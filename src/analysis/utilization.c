/* The run's FLOPs, and the share of the peak that they reach in a warm step. */
#include "mfu.h"

#include "tpa/analysis/rates.h"
#include "tpa/base/sort.h"
#include "tpa/link/option_use.h"

#include <math.h>

static const tpa_column summary_columns[] = {
    {"utilization_time_us", TPA_TIME, TPA_SUM, 0,
     "What flop_utilization_pct divides by: the warm steps' periods, scaled from their useful FLOPs to all. "
     "Without steps, the time from the first launched event to the last"},
    {"mfu_pct", TPA_PERCENT, TPA_MIN, 0,
     "In training: the model's FLOPs in a warm step, as a share of the dense 16-bit peak; of the lowest "
     "rank"},
    {"mfu_peak_tflop_per_s", TPA_REAL, TPA_SAME, 0, "That peak"},
    {"mfu_source", TPA_TEXT, TPA_SAME, 0, "What gave those FLOPs: shapes, config or parameters"},
    {"mfu_is_lower_bound", TPA_FLAG, TPA_MAX, 0, "Some of the model's FLOPs are unknown, and left out"},
};

static void add_work(const tpa_linked *linked, const tpa_work *work, tpa_measured_work *sum)
{
    const tpa_site_key *site = &tpa_site_of(linked, work)->key;
    if (tpa_is_matrix_family(tpa_kernel_of(linked, work)->family)) {
        sum->matrix_time += tpa_work_time(work);
        sum->modelled_matrix_time += site->cost ? tpa_work_time(work) : 0;
        bool is_shaped = site->cost && !tpa_config_cost_at(linked, site->cost);
        sum->shaped_matrix_time += is_shaped ? tpa_work_time(work) : 0;
    }
    tpa_add_model_flop(linked, work, sum);
    if (tpa_work_flop(linked, work) > 0 && !site->recomputed)
        sum->floor += fmax(
            tpa_floor_of(linked, site, tpa_work_flop(linked, work), tpa_work_bytes(linked, work)).compute, 0);
}

static void measure_steps(tpa_job *job, const tpa_work_list *device_work, const bool *is_main,
                          tpa_measured_work *sum)
{
    const tpa_linked *linked = job->linked;
    bool *is_counted = TPA_NEW(job->arena, bool, linked->steps.count);
    TPA_EACH (work, *device_work) {
        uint32_t step = tpa_step_of(linked, *work);
        if (!step || !is_main[step])
            continue;
        add_work(linked, *work, sum);
        if (!is_counted[step])
            sum->time += tpa_period_of(&linked->steps.items[step]);
        is_counted[step] = true;
    }
    tpa_release(is_counted);
}

/* Events before the first one with a launch are left over from before the recording. The time in which
 * other events ran between the selected ones is theirs. */
static void measure_window(const tpa_linked *linked, const tpa_work_list *all, tpa_measured_work *sum)
{
    int64_t reach = INT64_MIN;
    bool continues = false;
    TPA_EACH (work, *all) {
        bool counts = tpa_is_work_selected(linked, *work) && ((*work)->launch || reach > INT64_MIN) &&
                      (!linked->selected.steps.main_count || tpa_is_in_main_step(linked, *work));
        if (counts) {
            const tpa_span *span = &(*work)->event->span;
            add_work(linked, *work, sum);
            sum->time += tpa_max(0, span->end - (continues ? reach : tpa_max(reach, span->start)));
            reach = tpa_max(reach, span->end);
        }
        continues = counts;
    }
}

static tpa_measured_work measure(tpa_job *job, const tpa_measured_steps *steps)
{
    const tpa_linked *linked = job->linked;
    /* One device's part of a step takes the whole step. */
    bool by_steps =
        steps->main_count &&
        (!steps->lack_work || (!linked->selected.filters.annotation && !linked->selected.filters.phase));
    tpa_measured_work sum = {0};
    for (size_t device = 0; device < linked->devices.count; device++) {
        if (by_steps)
            measure_steps(job, &linked->selected.device_work[device], steps->is_main, &sum);
        else
            measure_window(linked, &linked->devices.items[device].work, &sum);
    }
    return sum;
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    tpa_rates total = {0};
    TPA_EACH (site, linked->selected.sites) {
        tpa_rates rates = tpa_rates_of(linked, &site->key, site->flop, site->bytes, site->time);
        tpa_rates_add(&total, &rates);
    }
    tpa_row summary = tpa_summary(job->report);
    tpa_put(summary, "modelled_time_us", total.modelled_time);
    tpa_put_real(summary, "flop", total.has_flop ? total.flop : NAN);
    /* Some kernels' FLOPs over all of the time would say nothing, whether filtered out or unmodelled. */
    bool has_flop = tpa_has_compute_floor(&total) || linked->options->model.parameters > 0;
    tpa_measured_steps steps = linked->selected.steps;
    bool picks_kernels = linked->selected.filters.match || linked->selected.filters.has_stream ||
                         linked->trace->recording->is_thinned;
    if (!has_flop || (steps.lack_work && picks_kernels)) {
        tpa_record_use(linked, TPA_OPTION_PARAMETERS, TPA_UNNEEDED);
        return;
    }
    tpa_measured_work measured = measure(job, &steps);
    tpa_put_mfu(job, &steps, &measured);
    if (measured.floor == 0 ||
        measured.modelled_matrix_time < measured.matrix_time - measured.matrix_time / 2)
        return;
    tpa_put_real(summary, "compute_floor_us", total.compute_floor);
    tpa_put_real(summary, "utilization_time_us",
                 (double)measured.time * total.compute_floor / measured.floor);
}

const tpa_analysis tpa_utilization_analysis = {run, {NULL}, TPA_SUMMARY(summary_columns)};
