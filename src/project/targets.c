/* --to-gpu and its kin as a source of scenarios: one rank's part. */
#include "projection.h"

#include "tpa/link/timing.h"
#include "tpa/schedule/collective_list.h"
#include "tpa/table/fields.h"

#include <math.h>

/* Beyond these shares of the GPU time, a prediction would be mostly a guess. */
static const double most_unknown = 0.25, most_guessed = 0.5;
/* Nanoseconds: about a day. Far more would overflow the simulator's sums. */
static const double longest_gpu_time = 1e14;

typedef struct {
    double before, after, doubt;
} time_sums;

/* New collectives have a place of their own after the bases. */
enum { ADDED = TPA_CARRY_BASIS_COUNT };

typedef struct {
    time_sums rows[ADDED + 1][TPA_CURVE_FAMILY_COUNT][2]; /* the last: whether the curve is borrowed */
    double by_basis[ADDED + 1], whole;
    double guessed_attention, guessed_replayed;
} tally;

static const char *work_phrase(int basis, tpa_curve_family family)
{
    static const char *const phrases[ADDED + 1] = {[TPA_CARRY_UNTOUCHED] = "not concerned",
                                                   [TPA_CARRY_NAMESAKE] = "no shapes, but a known kernel",
                                                   [TPA_CARRY_STREAMING] = "no shapes, memory-bound",
                                                   [TPA_CARRY_KEPT] = "over an unknown link",
                                                   [TPA_CARRY_UNKNOWN] = "unknown",
                                                   [ADDED] = "new collectives"};
    return basis == TPA_CARRY_WORK ? tpa_curve_family_name(family) : phrases[basis];
}

static const char *scaling_phrase(int basis, bool borrows)
{
    static const char *const phrases[ADDED + 1] = {
        [TPA_CARRY_UNTOUCHED] = "as recorded",
        [TPA_CARRY_WORK] = "as its attainable time",
        [TPA_CARRY_NAMESAKE] = "as that kernel's runs with shapes",
        [TPA_CARRY_STREAMING] = "by the bytes that its time suggests",
        [TPA_CARRY_KEPT] = "at the recorded rate",
        [TPA_CARRY_UNKNOWN] = "could not be scaled; as the mean known kernel",
        [ADDED] = "at their attainable time"};
    return basis == TPA_CARRY_WORK && borrows ? "as its attainable time, on a borrowed curve"
                                              : phrases[basis];
}

static void add_assumptions(tpa_job *job, size_t number, const tally *sums)
{
    for (int basis = 0; basis <= ADDED; basis++)
        for (tpa_curve_family family = 0; family < TPA_CURVE_FAMILY_COUNT; family++)
            for (int borrows = 0; borrows < 2; borrows++) {
                time_sums own = sums->rows[basis][family][borrows];
                if (own.before == 0 && own.after == 0)
                    continue;
                tpa_row row = tpa_job_row(job, &tpa_assumptions_schema);
                tpa_put(row, "scenario", (int64_t)number);
                tpa_put_text(row, "work", work_phrase(basis, family));
                tpa_put_text(row, "scaling", scaling_phrase(basis, borrows));
                tpa_put(row, "is_known_work", basis <= TPA_CARRY_NAMESAKE || basis == ADDED);
                tpa_put_real(row, "time_us", own.before);
                tpa_put_real(row, "projected_us", own.after);
                tpa_put_real(row, "uncertainty_us", own.doubt);
                tpa_row_commit(row);
            }
}

/* `time` is what the scenario left of the event before it was carried. */
static void count_event(tally *sums, const tpa_linked *linked, const tpa_work *work, double time,
                        const tpa_carried *carried)
{
    double recorded = (double)tpa_work_time(work), after = time * carried->factor;
    time_sums *own = &sums->rows[carried->basis][carried->family][carried->borrows];
    *own = (time_sums){own->before + recorded, own->after + after, own->doubt + after * carried->doubt};
    sums->rows[ADDED][0][0].after += carried->added;
    sums->rows[ADDED][0][0].doubt += carried->added * TPA_DOUBT_OF_NEW_COLLECTIVE;
    /* A collective's time is mostly waiting, and no recording option gives its link. */
    if (tpa_is_communication(tpa_kernel_of(linked, work)))
        return;
    sums->by_basis[carried->basis] += recorded;
    sums->whole += recorded;
    if (carried->basis != TPA_CARRY_UNKNOWN && carried->basis != TPA_CARRY_STREAMING)
        return;
    sums->guessed_attention += work->part == TPA_PART_ATTENTION ? recorded : 0;
    sums->guessed_replayed += tpa_replay_of(linked, work) ? recorded : 0;
}

static const char *missing_recording(const tpa_linked *linked, const tally *sums, double guessed)
{
    if (linked->tree.first_cost && 2 * sums->guessed_attention > guessed)
        return "record with vLLM's detailed_trace_annotation or SGLang's detailed_annotations, or give "
               "--context-length";
    if (linked->tree.first_cost)
        return "give --batch-tokens, or record with record_shapes=True";
    bool has_shapes = false;
    TPA_EACH (site, linked->selected.sites)
        has_shapes |= site->key.cost != 0;
    if (2 * sums->guessed_replayed > guessed && !linked->options->captures)
        return "give --model-config, or record the graphs' capture with record_shapes=True and give it to "
               "--capture";
    return has_shapes
               ? "give --model-config, or describe the ops with --formulas"
               : "record with record_shapes=True, give --model-config, or describe the ops with --formulas";
}

static bool check_known(tpa_job *job, const tally *sums)
{
    double unknown = sums->by_basis[TPA_CARRY_UNKNOWN],
           guessed = unknown + sums->by_basis[TPA_CARRY_STREAMING];
    if (unknown <= most_unknown * sums->whole && guessed <= most_guessed * sums->whole)
        return true;
    return tpa_fail(&job->error, "no prediction: %.0f%% of the GPU time has no known work; %s",
                    100 * guessed / sums->whole, missing_recording(job->linked, sums, guessed));
}

/* The precision of nearly all the GEMM time. A mix has none, as where 4-bit weights are widened to multiply:
 * to name one would suggest that asking for it changes nothing. Heads and routers are wide in any model. */
static tpa_dtype recorded_dtype(const tpa_linked *linked)
{
    static const double nearly_all = 0.9;
    double times[TPA_DTYPE_COUNT] = {0}, whole = 0;
    TPA_EACH (site, linked->selected.sites) {
        const tpa_cost *cost = &linked->costs.items[site->key.cost].cost;
        if (!cost->matrix || cost->is_attention || site->key.part == TPA_PART_LM_HEAD ||
            site->key.part == TPA_PART_ROUTER)
            continue;
        whole += (double)site->time;
        const tpa_config_cost *given = tpa_config_cost_at(linked, site->key.cost);
        double bits = given ? given->bits : NAN;
        tpa_precision asked = tpa_target_precision(&(tpa_target){.dtype = cost->dtype}, site->key.part,
                                                   (tpa_precision){bits, cost->dtype});
        times[cost->dtype] += isnan(bits) || asked.bits == bits ? (double)site->time : 0;
    }
    for (tpa_dtype dtype = 0; dtype < TPA_DTYPE_COUNT; dtype++)
        if (times[dtype] > nearly_all * whole)
            return dtype;
    return TPA_DTYPE_UNKNOWN;
}

/* The workload of the main steps on the target. */
typedef struct {
    double tokens;               /* of a mean step, on one GPU's account; NAN when unknown */
    const tpa_workload *largest; /* the pass that holds most cache; may be NULL */
} main_load;

static void consider_load(main_load *main, const tpa_workload *load)
{
    main->tokens += load->tokens;
    if (!main->largest || load->extent.key_tokens > main->largest->extent.key_tokens)
        main->largest = load;
}

static main_load main_load_of(tpa_job *job, const tpa_carrier *carrier)
{
    const tpa_linked *linked = job->linked;
    tpa_measured_steps steps = linked->selected.steps;
    main_load main = {0};
    TPA_EACH (pass, linked->tree.passes)
        if (pass->is_modelled && !pass->is_backward && !pass->is_recomputed && linked->tree.first_cost &&
            (!steps.main_count || steps.is_main[pass->step]))
            consider_load(&main, &tpa_resizing_of(carrier, &linked->work.items[pass->first_work])->after);
    if (main.largest) {
        double gpus = main.largest->tp * (double)linked->tree.stages * (double)linked->devices.count;
        main.tokens /= gpus * (double)steps.main_count;
        return main;
    }
    /* Without a config, a server's ranks are taken to share every token. */
    bool *is_counted = TPA_NEW(job->arena, bool, linked->steps.count);
    TPA_EACH (work, linked->work) {
        uint32_t step = tpa_step_of(linked, work);
        if (steps.is_main[step] && !is_counted[step] && work->launch && linked->steps.items[step].phase) {
            is_counted[step] = true;
            consider_load(&main, &tpa_resizing_of(carrier, work)->after);
        }
    }
    double gpus = fmax((double)linked->trace->recording->world_size, (double)linked->devices.count);
    main.tokens = main.largest ? main.tokens / gpus / (double)steps.main_count : NAN;
    return main;
}

static void describe_target(tpa_job *job, size_t number, const tpa_target *target, const tpa_carrier *carrier)
{
    const tpa_linked *linked = job->linked;
    const tpa_gpu *gpu = target->gpu ? target->gpu : linked->devices.items[0].gpu;
    main_load main = main_load_of(job, carrier);
    tpa_row row = tpa_job_row(job, &tpa_scenarios_schema);
    tpa_put(row, "scenario", (int64_t)number);
    tpa_put_text(row, "gpu", gpu ? gpu->id : NULL);
    tpa_put_text(row, "dtype", tpa_dtype_name(target->dtype ? target->dtype : recorded_dtype(linked)));
    tpa_put_text(row, "cache_dtype", tpa_dtype_name(target->cache_dtype));
    tpa_put_real(row, "batch_factor", target->batch_factor ? target->batch_factor : NAN);
    tpa_put_real(row, "tokens_per_gpu", main.tokens);
    if (main.largest) {
        tpa_put_real(row, "batch", round(main.largest->sequences));
        tpa_put_real(row, "context", round(tpa_context_of(main.largest)));
        tpa_put_real(row, "tp", main.largest->tp > 0 ? main.largest->tp : NAN);
        if (gpu && linked->tree.first_cost && !linked->tree.is_training)
            tpa_put_memory(job, row, target, gpu, main.largest);
    }
    if (gpu && !tpa_known(row, SCENARIOS_USABLE_BYTES))
        tpa_put_recorded_memory(job, row, target, gpu);
    tpa_row_commit(row);
}

static double batch_growth(const tpa_linked *linked, const tpa_target *target, const tpa_carrier *carrier)
{
    TPA_EACH (pass, linked->tree.passes)
        if (target->batch && pass->is_modelled)
            return tpa_resizing_of(carrier, &linked->work.items[pass->first_work])->batch;
    return target->batch_factor ? target->batch_factor : 1;
}

bool tpa_apply_target(tpa_job *job, size_t number, tpa_scenario *scenario, tpa_link_change *links)
{
    const tpa_linked *linked = job->linked;
    tpa_target target = job->options->question->targets.items[number - 1].target;
    target.changes_libraries = true;
    tpa_carrier *carrier = tpa_carrier_new(scenario->arena, linked, target);
    if (tpa_carry_obstacle(carrier))
        return tpa_fail(&job->error, "no prediction: %s", tpa_carry_obstacle(carrier));
    tally *sums = TPA_NEW(scenario->arena, tally, 1);
    double total = 0;
    TPA_EACH (work, linked->work) {
        tpa_carried carried = tpa_carry(carrier, work);
        /* What a fix has taken off is no inefficiency any more. */
        double fixed = job->results->fixes ? tpa_kept_share(job->results->fixes, work) : 1;
        carried.factor *= fixed > 0 ? pow(fixed, -carried.lost) : 1;
        carried.factor = tpa_factor_with_waiting(carried.factor, carried.waiting);
        double kept = tpa_kept_share(scenario, work), left = kept * (double)tpa_exclusive_time(linked, work);
        total += kept * (double)tpa_work_time(work) * carried.factor + carried.added;
        if (!(total < longest_gpu_time))
            return tpa_fail(&job->error, "no prediction: the GPU time would be more than a day");
        if (left == 0)
            carried.added = 0;
        if (tpa_is_work_selected(linked, work))
            count_event(sums, linked, work, kept * (double)tpa_work_time(work), &carried);
        /* A new collective lengthens the kernel that it follows. */
        tpa_scale_work(scenario, work, carried.factor + (left > 0 ? carried.added / left : 0));
    }
    TPA_EACH (work, job->results->contracted->call_work) {
        tpa_carried carried = tpa_carry(carrier, &linked->work.items[*work]);
        *links++ = (tpa_link_change){(float)carried.waiting, (float)carried.factor};
    }
    tpa_scale_data_loading(scenario, batch_growth(linked, &target, carrier));
    add_assumptions(job, number, sums);
    describe_target(job, number, &target, carrier);
    return check_known(job, sums);
}
