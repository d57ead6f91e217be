/* What simulations of the run save with cheaper communication. */
#include "tpa/ranks/across_ranks.h"

#include <math.h>

static const tpa_column columns[] = {
    {"change", TPA_TEXT, TPA_KEY, TPA_BRIEF, "What the simulation changes"},
    {"saving_us", TPA_TIME, TPA_MAX, TPA_BRIEF | TPA_MEASURE,
     "What it saves of the warm steps, or without any, of the selection; the mean over ranks"},
    {"baseline_us", TPA_TIME, TPA_SAME, 0, "What those took"},
    {"saving_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF | TPA_BAR, "The saving as a share of that", "saving_us",
     "baseline_us"},
    {"is_upper_bound", TPA_FLAG, TPA_SAME, TPA_BRIEF,
     "Ranks are missing, and are taken to keep up with the change; else empty"},
    {"calls_per_step", TPA_REAL, TPA_SAME, 0, "The collectives that it changes, on one rank"},
    {"mean_bytes", TPA_BYTES, TPA_SAME, 0, "Their mean size"},
};

const tpa_schema tpa_what_if_schema = {"what_if", "What if", "Simulations of all ranks together",
                                       TPA_COLUMNS(columns)};

enum {
    /* Bytes. Below this a collective takes the time of its latency rather than of its size, on any fast link.
     */
    LARGEST_SMALL = 256 << 10,
    /* Nanoseconds: that latency, for a collective of unknown size. */
    LONGEST_SMALL = 50000,
    /* Bytes: the size of DistributedDataParallel's buckets. */
    BUCKET_SIZE = 25 << 20,
    /* In a step. Fewer are a few statistics, not a habit. */
    FEWEST_SMALL = 30,
};

static tpa_row add_row(const tpa_joined_run *run, const char *change, tpa_run_scenario scenario)
{
    tpa_simulated_time time = tpa_price(run, scenario);
    tpa_row row = tpa_row_begin(tpa_report_table(run->report, &tpa_what_if_schema));
    tpa_put_text(row, "change", change);
    tpa_put_real(row, "saving_us", time.saving);
    tpa_put_real(row, "baseline_us", time.baseline);
    tpa_put_real(row, "is_upper_bound", tpa_has_partial_calls(run) ? true : NAN);
    return tpa_row_commit(row);
}

static bool is_small(const tpa_joined_run *run, uint32_t call)
{
    double bytes = run->graphs.calls.items[call].bytes;
    /* With no phase either, it may as well be a layer's. */
    if (isnan(bytes))
        return tpa_form_of(run, call)->phase && tpa_transfer_time(run, call) <= LONGEST_SMALL;
    return bytes <= LARGEST_SMALL;
}

/* What a layer needs at once cannot wait for a bucket: so only gradients and the like, outside the forward
 * pass and outside the groups that split a layer. */
static bool could_be_bucketed(const tpa_joined_run *run, uint32_t call)
{
    const tpa_collective_form *form = tpa_form_of(run, call);
    bool may_wait = !form->phase || tpa_equal(form->phase, tpa_phase_name(TPA_BACKWARD)) ||
                    tpa_equal(form->phase, tpa_phase_name(TPA_OPTIMIZER));
    bool splits_layers =
        form->role && !tpa_equal(form->role, "data") && !tpa_equal(form->role, "sharded_data");
    return may_wait && !splits_layers && !tpa_is_transfer(run, call) && tpa_kind_of_form(form)->sizes_agree &&
           is_small(run, call);
}

static bool is_forward_reduction(const tpa_collective_form *form)
{
    return tpa_equal(form->phase, tpa_phase_name(TPA_FORWARD)) && tpa_kind_of_form(form)->bus_passes;
}

/* A group that is as busy in the forward pass carries activations or their statistics in both. */
static bool *find_gradient_groups(const tpa_joined_run *run)
{
    int64_t *balances = TPA_NEW(run->arena, int64_t, run->group_count);
    for (uint32_t call = 0; call < run->graphs.calls.count; call++) {
        int64_t *balance = &balances[run->group_of[run->graphs.calls.items[call].form]];
        if (could_be_bucketed(run, call))
            *balance += 1;
        else if (is_forward_reduction(tpa_form_of(run, call)) && is_small(run, call))
            *balance -= 2;
    }
    bool *are_of_gradients = TPA_NEW(run->arena, bool, run->group_count);
    for (uint32_t i = 0; i < run->group_count; i++)
        are_of_gradients[i] = balances[i] > 0;
    return are_of_gradients;
}

/* One call for each bucket stays as it is. */
tpa_bucketing tpa_bucket_collectives(const tpa_joined_run *run)
{
    float *shares = TPA_NEW(run->arena, float, run->graphs.calls.count);
    const bool *of_gradients = find_gradient_groups(run);
    double count = 0, bytes = 0, steps = 0;
    TPA_EACH (recording, run->graphs.recordings) {
        steps += !recording->has_measured_steps;
        TPA_EACH_IN (step, run->graphs.steps, recording->steps)
            steps += step->is_measured;
        for (uint32_t i = recording->calls.first; i < recording->calls.end; i++) {
            const tpa_collective_call *call = &run->graphs.calls.items[i];
            shares[i] = could_be_bucketed(run, i) && of_gradients[run->group_of[call->form]] ? 1 : 0;
            if (shares[i] > 0 && tpa_is_step_measured(run, recording, call->step)) {
                count++;
                bytes += call->bytes;
            }
        }
    }
    double buckets = steps * fmax(1, ceil(bytes / steps / BUCKET_SIZE));
    for (size_t i = 0; i < run->graphs.calls.count; i++)
        shares[i] *= (float)fmax(0, 1 - buckets / count);
    return (tpa_bucketing){shares, count / steps, round(bytes / count), count >= FEWEST_SMALL * steps, steps};
}

float *tpa_free_transfers(const tpa_joined_run *run)
{
    float *shares = TPA_NEW(run->arena, float, run->graphs.calls.count);
    for (size_t i = 0; i < run->graphs.calls.count; i++)
        shares[i] = 1;
    return shares;
}

void tpa_add_what_ifs(const tpa_joined_run *run, const tpa_rank_savings *stragglers)
{
    if (stragglers)
        add_row(run, "stragglers are like their peers", (tpa_run_scenario){.ranks = stragglers});
    add_row(run, "transfers take no time", (tpa_run_scenario){.transfers = tpa_free_transfers(run)});
    tpa_bucketing bucketing = tpa_bucket_collectives(run);
    if (!bucketing.is_habit)
        return;
    tpa_row row =
        add_row(run, "small collectives are bucketed", (tpa_run_scenario){.transfers = bucketing.shares});
    tpa_put_real(row, "calls_per_step", bucketing.calls_per_step);
    tpa_put_real(row, "mean_bytes", bucketing.mean_bytes);
}
