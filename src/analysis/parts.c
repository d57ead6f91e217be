/* GPU time by part of the model, against each part's floor. */
#include "top_kernels.h"

#include "part_floors.h"
#include "tpa/analysis/columns.h"
#include "tpa/analysis/rates.h"

#include "tpa/base/sort.h"
#include "tpa/link/timing.h"
#include "tpa/table/fields.h"

#include <math.h>

static const tpa_column columns[] = {
    {"part", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The part of the model, from the order of the kernels"},
    {"phase", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The serving phase"},
    TPA_TIME_COLUMN,
    {"share_pct", TPA_PERCENT, TPA_SHARE, TPA_BRIEF, "Share of the GPU time"},
    {"ideal_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_COMPARED,
     "Its floor: the larger of the compute and memory floors"},
    {"attainable_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_COMPARED,
     "What a well-tuned library takes for the work that has a floor"},
    {"above_floor_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_BAR,
     "Its exclusive time beyond the floor, or all of it without one; only when the products have floors"},
    {"floor_pct", TPA_PERCENT, TPA_RATIO, TPA_BRIEF, "The floor as a share of its time", "ideal_us",
     "time_us"},
    {"beats_floor", TPA_FLAG, TPA_MAX, 0,
     "It is faster than its floor, as small tensors from a cache are, so that is withheld"},
    {"bound", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "What sets the floor: compute or memory"},
    TPA_RATE_COLUMNS(0),
    {"min_bytes", TPA_BYTES, TPA_SUM, 0, "The bytes if every token chose the same experts"},
    {"max_bytes", TPA_BYTES, TPA_SUM, 0, "The bytes if the tokens chose as many experts as they can"},
    {"possible_bytes", TPA_BYTES, TPA_SUM, 0,
     "The most that the experts' time allows at the peak bandwidth, where even routing needs more"},
    {"dtype", TPA_TEXT, TPA_HEAVIEST, 0, "The precision that chose the peak"},
    {"bits", TPA_REAL, TPA_HEAVIEST, 0, "Bits for one weight with its scales, or for one value in the cache"},
    {"exclusive_us", TPA_TIME, TPA_SUM, 0, "Its time that no earlier event of the stream covers"},
    {"count", TPA_INTEGER, TPA_SUM, 0, "GPU events"},
    {"warm_time_us", TPA_TIME, TPA_SUM, 0, "Its exclusive time in the warm steps"},
    {"warm_ideal_us", TPA_TIME, TPA_SUM, 0, "Its floor in the warm steps"},
    {"warm_count", TPA_INTEGER, TPA_SUM, 0, "Its GPU events in the warm steps"},
    {"top_kernel", TPA_TEXT, TPA_HEAVIEST, 0, "Its heaviest kernel"},
    TPA_STEP_COLUMN("time_us", TPA_TIME),
    TPA_STEP_COLUMN("ideal_us", TPA_TIME),
    TPA_STEP_COLUMN("attainable_us", TPA_TIME),
    TPA_STEP_COLUMN("above_floor_us", TPA_TIME),
};

static const tpa_schema parts = {"parts",
                                 "Parts",
                                 "GPU time by part of a transformer, against the part's floor",
                                 TPA_COLUMNS(columns),
                                 TPA_ADDS_UP | TPA_DIFFED,
                                 "above_floor_us",
                                 .brief_rows = 8};

typedef struct {
    int64_t floored_time; /* a copy across the bus has bytes, but no floor */
    int64_t count, time, exclusive, unreliable_time, warm_count, warm_time;
    double ideal, attainable, warm_ideal, fewer_bytes, more_bytes;
    int64_t main_time, main_exclusive;
    double main_ideal, main_attainable;
    tpa_rates rates;
    const tpa_site *heaviest, *heaviest_modelled;
    TPA_VEC(const tpa_site *) sites;
} part_sums;

typedef part_sums sums_by_phase[TPA_PHASE_COUNT];

static part_sums *sums_of(sums_by_phase *all, const tpa_site_key *site)
{
    return &all[site->part][tpa_is_serving(site->phase) ? site->phase : TPA_NO_PHASE];
}

/* NULL unless the site's cost came from the config. */
static const tpa_config_cost *config_cost_of(const tpa_linked *linked, const tpa_site *site)
{
    uint32_t first = linked->tree.first_cost;
    return first && site->key.cost >= first ? &linked->tree.costs.items[site->key.cost - first] : NULL;
}

static void add_site(const tpa_linked *linked, part_sums *sums, const tpa_site *site)
{
    tpa_rates rates = tpa_rates_of(linked, &site->key, site->flop, site->bytes, site->time);
    tpa_rates_add(&sums->rates, &rates);
    sums->count += site->count;
    sums->time += site->time;
    double attainable = tpa_is_avoidable(linked, site->key.part) ? 0 : fmax(site->attainable, 0);
    sums->attainable += attainable;
    sums->main_attainable += attainable * (double)site->main_count / (double)site->count;
    double ideal = tpa_least_time(linked, &site->key, site->flop, site->bytes);
    sums->ideal += ideal;
    sums->main_time += site->main_time;
    sums->main_ideal += ideal * (double)site->main_count / (double)site->count;
    if (site->key.cost && !isnan(tpa_floor_of(linked, &site->key, 0, 0).memory))
        sums->floored_time += site->time;
    const tpa_config_cost *range = config_cost_of(linked, site);
    if (range && !isnan(range->min_bytes)) {
        sums->fewer_bytes += (double)site->owner_calls * range->min_bytes - rates.bytes;
        sums->more_bytes += (double)site->owner_calls * range->max_bytes - rates.bytes;
    }
    if (!sums->heaviest || site->time > sums->heaviest->time)
        sums->heaviest = site;
    if (rates.has_bytes && (!sums->heaviest_modelled || site->time > sums->heaviest_modelled->time))
        sums->heaviest_modelled = site;
}

/* Without steps, everything counts as warm. Times that the recorder misplaced support no finding. */
static void add_events(tpa_job *job, sums_by_phase *all)
{
    const tpa_linked *linked = job->linked;
    tpa_measured_steps steps = linked->selected.steps;
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        const tpa_site_key *site = &tpa_site_of(linked, work)->key;
        part_sums *sums = sums_of(all, site);
        sums->exclusive += tpa_exclusive_time(linked, work);
        if (tpa_is_in_main_step(linked, work))
            sums->main_exclusive += tpa_exclusive_time(linked, work);
        if (!tpa_is_timing_reliable(linked, work)) {
            sums->unreliable_time += tpa_work_time(work);
        } else if (!steps.main_count || steps.is_measured[tpa_step_of(linked, work)]) {
            sums->warm_count++;
            sums->warm_time += tpa_exclusive_time(linked, work);
            sums->warm_ideal +=
                tpa_least_time(linked, site, tpa_work_flop(linked, work), tpa_work_bytes(linked, work));
        }
    }
}

/* Shapes show a GEMM's precision, but not whether its weights are packed: its bytes do. */
static double bits_of(const tpa_linked *linked, const tpa_site *site)
{
    enum { PLAIN_BITS = 16 };
    if (config_cost_of(linked, site))
        return config_cost_of(linked, site)->bits;
    const tpa_cost *cost = &linked->costs.items[site->key.cost].cost;
    double weights = (double)cost->n * (double)cost->k;
    if (cost->dtype == TPA_DTYPE_FP8 || cost->dtype == TPA_DTYPE_INT8)
        return 8;
    if (cost->dtype == TPA_DTYPE_FP4)
        return 4;
    bool is_plain = cost->dtype == TPA_DTYPE_BF16 || cost->dtype == TPA_DTYPE_FP16;
    return is_plain && weights > 0 && cost->bytes * 8 >= weights * PLAIN_BITS ? PLAIN_BITS : NAN;
}

/* Whether most of the part's time may be other kernels', so that it cannot be set against the floor. */
static bool is_unreliable(const part_sums *sums)
{
    return 2 * sums->unreliable_time > sums->time;
}

static bool has_main_gemm(tpa_part part)
{
    return tpa_part_has_weights(part) || part == TPA_PART_ATTENTION;
}

static void put_estimates(const tpa_linked *linked, tpa_row row, const part_sums *sums)
{
    const tpa_rates *rates = &sums->rates;
    bool is_routed_unevenly = sums->fewer_bytes < 0 && rates->memory_floor > (double)rates->modelled_time;
    if (is_routed_unevenly && !is_unreliable(sums))
        tpa_put_real(row, "possible_bytes",
                     rates->bytes * (double)rates->modelled_time / rates->memory_floor);
    if (is_unreliable(sums) || is_routed_unevenly) {
        tpa_put_real(row, "flop", rates->flop);
        tpa_put_real(row, "bytes", rates->bytes);
    } else {
        tpa_put_rates(row, rates);
    }
    tpa_put_real(row, "min_bytes", rates->bytes + fmin(sums->fewer_bytes, 0));
    tpa_put_real(row, "max_bytes", rates->bytes + fmax(sums->more_bytes, 0));
    if (has_main_gemm(sums->heaviest->key.part)) {
        tpa_put_text(row, "dtype",
                     tpa_dtype_name(linked->costs.items[sums->heaviest_modelled->key.cost].cost.dtype));
        tpa_put_real(row, "bits", bits_of(linked, sums->heaviest_modelled));
    }
    /* Tiny kernels, such as those that prepare the inputs, are bound by latency: their floor says nothing. */
    static const double least_floor_share = 0.001;
    bool is_sliver =
        2 * sums->floored_time < sums->time || sums->ideal < least_floor_share * (double)sums->time;
    if (!(sums->ideal > 0) || is_unreliable(sums) || (is_sliver && !has_main_gemm(sums->heaviest->key.part)))
        return;
    if (sums->ideal > (double)sums->time) {
        tpa_put(row, "beats_floor", true);
        return;
    }
    tpa_put_real(row, "ideal_us", sums->ideal);
    if (sums->attainable > 0 && !is_routed_unevenly)
        tpa_put_real(row, "attainable_us", fmax(sums->attainable, sums->ideal));
    tpa_put_real(row, "warm_ideal_us", sums->warm_ideal);
    tpa_put_text(row, "bound", rates->compute_floor > rates->memory_floor ? "compute" : "memory");
}

static void put_step(const tpa_linked *linked, tpa_row row, const part_sums *sums)
{
    double ideal = tpa_known(row, PARTS_IDEAL_US) ? sums->main_ideal : 0;
    tpa_put_per_step(row, linked, "step_time_us", (double)sums->main_time);
    if (tpa_known(row, PARTS_IDEAL_US))
        tpa_put_per_step(row, linked, "step_ideal_us", ideal);
    if (tpa_known(row, PARTS_ATTAINABLE_US))
        tpa_put_per_step(row, linked, "step_attainable_us", fmax(sums->main_attainable, ideal));
    if (tpa_known(row, PARTS_ABOVE_FLOOR_US))
        tpa_put_per_step(row, linked, "step_above_floor_us",
                         tpa_get(row, PARTS_BEATS_FLOOR) ? 0 : fmax((double)sums->main_exclusive - ideal, 0));
}

static void add_part(tpa_job *job, const part_sums *sums, tpa_phase phase, bool has_floors, bool is_ranked)
{
    const char *name = tpa_part_name(sums->heaviest->key.part);
    tpa_row row = tpa_job_row(job, &parts);
    tpa_put_text(row, "part", name ? name : "(no part)");
    tpa_put_text(row, "phase", tpa_phase_name(phase));
    tpa_put(row, "count", sums->count);
    tpa_put(row, "time_us", sums->time);
    tpa_put(row, "exclusive_us", sums->exclusive);
    tpa_put(row, "warm_count", sums->warm_count);
    tpa_put(row, "warm_time_us", sums->warm_time);
    tpa_put_text(row, "top_kernel", job->linked->kernels.items[sums->heaviest->key.kernel].short_name);
    TPA_EACH (site, sums->sites)
        tpa_add_row_kernel(job, &tpa_part_kernels_schema, row, (*site)->key.kernel, (*site)->time);
    /* A few small ops with shapes are no estimate for a part. Its GEMM is, whatever runs around that. */
    bool has_gemm = has_floors && has_main_gemm(sums->heaviest->key.part);
    if (sums->heaviest_modelled && (has_gemm || 2 * sums->rates.modelled_time >= sums->time))
        put_estimates(job->linked, row, sums);
    if (is_ranked && !is_unreliable(sums))
        tpa_put(row, "above_floor_us",
                tpa_get(row, PARTS_BEATS_FLOOR) ? 0
                                                : tpa_max(sums->exclusive - tpa_get(row, PARTS_IDEAL_US), 0));
    put_step(job->linked, row, sums);
    tpa_row_commit(row);
}

static bool is_mostly_reliable(sums_by_phase *all)
{
    part_sums total = {0};
    for (tpa_part part = 0; part < TPA_PART_COUNT; part++)
        for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++) {
            total.time += all[part][phase].time;
            total.unreliable_time += all[part][phase].unreliable_time;
        }
    return !is_unreliable(&total);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    if (!linked->tree.layer_count)
        return;
    tpa_put(tpa_summary(job->report), "layer_count", linked->tree.layer_count);
    sums_by_phase *all = TPA_NEW(job->arena, sums_by_phase, TPA_PART_COUNT);
    TPA_EACH (site, linked->selected.sites) {
        part_sums *sums = sums_of(all, &site->key);
        add_site(linked, sums, site);
        TPA_PUSH(job->arena, sums->sites, site);
    }
    add_events(job, all);
    /* Where most times are unreliable, the few other parts must not lead the table. */
    bool has_floors = tpa_has_floors(linked), is_ranked = has_floors && is_mostly_reliable(all);
    for (tpa_part part = 0; part < TPA_PART_COUNT; part++)
        for (tpa_phase phase = 0; phase < TPA_PHASE_COUNT; phase++)
            if (all[part][phase].heaviest)
                add_part(job, &all[part][phase], phase, has_floors, is_ranked);
}

/* A row's time is then more than its floor and the time above that. */
static void note_overlap(tpa_report *report)
{
    static const double notable_overlap_pct = 3;
    const tpa_table *table = tpa_report_find(report, parts.name);
    if (!tpa_table_sum(table, PARTS_ABOVE_FLOOR_US))
        return;
    double overlap = 100 - 100 * (double)tpa_table_sum(table, PARTS_EXCLUSIVE_US) /
                               (double)tpa_table_sum(table, PARTS_TIME_US);
    if (overlap >= notable_overlap_pct)
        TPA_NOTE(
            report,
            "%.0f%% of the parts' time overlaps the kernel before, and does not count as above the floor.",
            overlap);
}

static void conclude(tpa_run_results *results)
{
    tpa_report *report = results->report;
    const tpa_table *table = tpa_report_find(report, parts.name);
    tpa_text beaten = {.arena = results->arena};
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row row = tpa_row_at(table, i);
        const char *part = tpa_get_text(row, PARTS_PART);
        if (tpa_known(row, PARTS_POSSIBLE_BYTES))
            TPA_NOTE(report,
                     "Routing was uneven: the experts' time allows at most %.0f%% of the bytes that even "
                     "routing reads.",
                     100 * tpa_get_real(row, PARTS_POSSIBLE_BYTES) / tpa_get_real(row, PARTS_BYTES));
        if (tpa_get(row, PARTS_BEATS_FLOOR) && part && !strstr(tpa_text_string(&beaten), part))
            tpa_append_item(&beaten, ", ", part);
    }
    if (beaten.length)
        TPA_NOTE(report, "Faster than memory allows, as from a cache, and so without a floor: %s.",
                 beaten.data);
    note_overlap(report);
}

static const tpa_column summary[] = {
    {"layer_count", TPA_INTEGER, TPA_MAX, 0, "The layers of the transformer that a rank runs"},
};

const tpa_analysis tpa_parts_analysis = {run, {&parts}, conclude, TPA_SUMMARY(summary)};
