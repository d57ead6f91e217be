/* Each op and shape against the datasheet. */
#include "tpa/analysis/columns.h"
#include "tpa/analysis/op_shapes.h"
#include "tpa/analysis/rates.h"
#include "tpa/base/sort.h"
#include "tpa/cost/attainable.h"
#include "tpa/table/fields.h"

#include <math.h>

static const tpa_column shape_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The innermost op that has a formula, else the innermost op"},
    {"shapes", TPA_TEXT, TPA_KEY, TPA_BRIEF, "Its tensor inputs"},
    {"dtype", TPA_TEXT, TPA_SAME, 0, "The precision that chose the peak"},
    TPA_COUNT_COLUMN("Calls; for a row in parentheses, GPU events"),
    TPA_TIME_COLUMN,
    {"above_roofline_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_BAR, "Modelled time beyond the ideal time"},
    {"ideal_us", TPA_TIME, TPA_SUM, 0, "The larger of the compute and memory floors"},
    {"attainable_us", TPA_TIME, TPA_SUM, 0, "What a well-tuned library takes for the modelled work"},
    {"attainable_basis", TPA_TEXT, TPA_HEAVIEST, 0,
     "What its curve was fitted to: this GPU's benchmarks or traces; user for --curves; or borrowed from "
     "another GPU or type"},
    {"bound", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "compute, memory, or latency for calls too short to tell"},
    TPA_RATE_COLUMNS(TPA_BRIEF),
    {"unmodelled_us", TPA_TIME, TPA_SUM, 0, "GPU time without an estimate, such as an MoE op's routing"},
    {"modelled_count", TPA_INTEGER, TPA_SUM, 0, "Calls that have an estimate"},
    {"flop_per_call", TPA_FLOP, TPA_RATIO, 0, "Mean FLOPs of those calls", "flop", "modelled_count"},
    {"bytes_per_call", TPA_BYTES, TPA_RATIO, 0, "Mean bytes of those calls", "bytes", "modelled_count"},
    {"flop_per_byte", TPA_REAL, TPA_RATIO, 0, "Arithmetic intensity", "flop", "bytes"},
    {"mean_us", TPA_TIME, TPA_RATIO, TPA_COMPARED, "GPU time per call", "time_us", "count"},
    {"basis", TPA_TEXT, TPA_HEAVIEST, 0,
     "estimate; approximate where it rests on an assumption; inductor for Inductor's own figures; user for "
     "--formulas"},
    {"unaligned", TPA_TEXT, TPA_HEAVIEST, 0,
     "A GEMM's N or K that is no multiple of 16 bytes, as tensor cores need"},
    {"top_kernel", TPA_TEXT, TPA_HEAVIEST, 0, "Its heaviest kernel; in a run, on slowest_rank"},
    {"module", TPA_TEXT, TPA_HEAVIEST, 0, "Where that kernel spends most: the path of module types"},
    {"source", TPA_TEXT, TPA_HEAVIEST, 0, "And the source line"},
    TPA_STEP_COLUMN("time_us", TPA_TIME),
    TPA_STEP_COLUMN("count", TPA_REAL),
    TPA_STEP_COLUMN("above_roofline_us", TPA_TIME),
};

static const tpa_schema op_shapes = {"op_shapes", "Roofline",
                                     "Estimated FLOPs and bytes by op and shapes, against the datasheet",
                                     TPA_COLUMNS(shape_columns), TPA_ADDS_UP | TPA_DIFFED};

static const tpa_column ceiling_columns[] = {
    {"model", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The row of the datasheet"},
    {"dtype", TPA_TEXT, TPA_KEY, TPA_BRIEF, "A precision that the trace uses"},
    {"peak_tflop_per_s", TPA_REAL, TPA_MAX, TPA_BRIEF, "The dense peak"},
    {"peak_gb_per_s", TPA_REAL, TPA_MAX, TPA_BRIEF, "The memory bandwidth"},
};

static const tpa_schema ceilings = {
    "ceilings", "Ceilings",        "The peaks that the shares refer to", TPA_COLUMNS(ceiling_columns),
    0,          "peak_tflop_per_s"};

const char *tpa_unaligned_sizes(tpa_arena *arena, const tpa_cost *cost)
{
    /* The values in 16 bytes. */
    static const int64_t multiples[TPA_DTYPE_COUNT] = {[TPA_DTYPE_FP16] = 8,
                                                       [TPA_DTYPE_BF16] = 8,
                                                       [TPA_DTYPE_FP8] = 16,
                                                       [TPA_DTYPE_INT8] = 16,
                                                       [TPA_DTYPE_TF32] = 4};
    int64_t multiple = multiples[cost->dtype];
    tpa_text text = {.arena = arena};
    if (multiple && cost->n > multiple && cost->n % multiple)
        tpa_append_format(&text, "N=%lld", (long long)cost->n);
    if (multiple && cost->k > multiple && cost->k % multiple)
        tpa_append_format(&text, "%sK=%lld", text.length ? ", " : "", (long long)cost->k);
    return text.data;
}

static const char *basis_of(const tpa_op_cost *cost)
{
    if (cost->from_user)
        return "user";
    if (cost->from_inductor)
        return "inductor";
    return cost->cost.approximate ? "approximate" : "estimate";
}

const char *tpa_bound_of_shape(const tpa_op_shape *shape)
{
    const tpa_rates *rates = &shape->rates;
    double calls = (double)tpa_max(shape->modelled_calls, 1);
    if (rates->ideal_unknown || !(rates->has_flop || rates->has_bytes))
        return NULL;
    tpa_floor floor = {rates->compute_floor / calls, rates->memory_floor / calls, rates->ideal / calls};
    return tpa_bound_of(floor, (double)rates->modelled_time / calls);
}

static void put_estimates(tpa_job *job, tpa_row row, const tpa_op_shape *sums)
{
    const tpa_op_cost *cost = &job->linked->costs.items[sums->heaviest->key.cost];
    const tpa_rates *rates = &sums->rates;
    tpa_put_rates(row, rates);
    tpa_put(row, "modelled_count", sums->modelled_calls);
    tpa_put_text(row, "dtype", tpa_dtype_name(cost->cost.dtype));
    tpa_put_text(row, "basis", basis_of(cost));
    /* Engines pad the sizes that a config gives. */
    uint32_t first_of_config = job->linked->tree.first_cost;
    if (!first_of_config || sums->heaviest->key.cost < first_of_config)
        tpa_put_text(row, "unaligned", tpa_unaligned_sizes(job->arena, &cost->cost));
    if (rates->ideal_unknown)
        return;
    tpa_put_real(row, "ideal_us", rates->ideal);
    const tpa_gpu *gpu = job->linked->devices.items[sums->heaviest->key.device].gpu;
    if (gpu && sums->attainable > 0) {
        tpa_put_real(row, "attainable_us", sums->attainable);
        tpa_put_text(row, "attainable_basis", tpa_attainable_basis(gpu, &cost->cost));
    }
    tpa_put_real(row, "above_roofline_us", fmax((double)rates->modelled_time - rates->ideal, 0));
    tpa_put_per_step(row, job->linked, "step_above_roofline_us", fmax(sums->main_above_roofline, 0));
    tpa_put_text(row, "bound", tpa_bound_of_shape(sums));
}

static void add_shape(tpa_job *job, const tpa_op_shape *sums)
{
    const tpa_linked *linked = job->linked;
    const tpa_site_key *site = &sums->heaviest->key;
    tpa_row row = tpa_job_row(job, &op_shapes);
    tpa_put_text(row, "name", tpa_text_of(linked, site->owner_name));
    tpa_put_text(row, "shapes", sums->shapes);
    /* Work outside any op has no calls to count. */
    tpa_put(row, "count", sums->calls ? sums->calls : sums->events);
    tpa_put(row, "time_us", sums->time);
    tpa_put_per_step(row, linked, "step_time_us", (double)sums->main_time);
    tpa_put_per_step(row, linked, "step_count", (double)(sums->calls ? sums->main_calls : sums->main_events));
    tpa_put(row, "unmodelled_us", sums->time - sums->rates.modelled_time);
    tpa_put_text(row, "top_kernel", linked->kernels.items[site->kernel].short_name);
    tpa_put_text(row, "module", linked->groups[TPA_BY_TYPE].items[site->module_group].path);
    tpa_put_text(row, "source", tpa_source_text(job->arena, linked, site->source));
    if (sums->rates.has_flop || sums->rates.has_bytes)
        put_estimates(job, row, sums);
    tpa_row_commit(row);
}

static void add_ceiling(tpa_job *job, const tpa_site_key *site)
{
    const tpa_gpu *gpu = job->linked->devices.items[site->device].gpu;
    const tpa_cost *cost = &job->linked->costs.items[site->cost].cost;
    double peak = tpa_gpu_peak(gpu, cost->dtype, cost->matrix);
    if (!(cost->flop > 0 && peak > 0))
        return;
    bool is_widened = !cost->matrix && cost->dtype != TPA_DTYPE_FP64;
    tpa_row row = tpa_job_row(job, &ceilings);
    tpa_put_text(row, "model", gpu->id);
    tpa_put_text(row, "dtype", tpa_dtype_name(is_widened ? TPA_DTYPE_FP32 : cost->dtype));
    tpa_put_real(row, "peak_tflop_per_s", peak);
    tpa_put_real(row, "peak_gb_per_s", gpu->gb_per_s);
    tpa_row_commit(row);
}

/* A row is described by a site with an estimate, and by a kernel that does the op's real work. */
static int standing_of(const tpa_linked *linked, const tpa_site *site)
{
    return 2 * (site->key.cost != 0) + !linked->kernels.items[site->key.kernel].is_helper;
}

static bool describes_better(const tpa_linked *linked, const tpa_site *site, const tpa_site *held)
{
    int order = TPA_ORDER(standing_of(linked, site), standing_of(linked, held));
    return order ? order > 0 : site->time > held->time;
}

static void add_site(const tpa_linked *linked, tpa_op_shape *sums, const tpa_site *site)
{
    tpa_rates rates = tpa_rates_of(linked, &site->key, site->flop, site->bytes, site->time);
    tpa_rates_add(&sums->rates, &rates);
    if (describes_better(linked, site, sums->heaviest))
        sums->heaviest = site;
    sums->attainable += fmax(site->attainable, 0);
    sums->time += site->time;
    sums->main_time += site->main_time;
    sums->main_events += site->main_count;
    sums->main_calls += site->main_calls;
    if (rates.modelled_time)
        sums->main_above_roofline +=
            (double)site->main_time - rates.ideal * (double)site->main_count / (double)site->count;
    sums->events += site->count;
    sums->calls += site->owner_calls;
    sums->modelled_calls += site->key.cost ? site->owner_calls : 0;
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    tpa_pool *keys = tpa_pool_new(job->arena), *shapes = tpa_pool_new(job->results_arena);
    tpa_map shapes_by_args = {.arena = job->arena};
    tpa_op_shapes *all = TPA_NEW(job->results_arena, tpa_op_shapes, 1);
    all->row_of_site = TPA_NEW(job->results_arena, uint32_t, linked->selected.sites.count);
    job->results->shapes = all;
    bool has_shapes = false;
    TPA_EACH (site, linked->selected.sites) {
        uint32_t text = tpa_map_get(&shapes_by_args, site->key.owner_args);
        if (!text) {
            text = 1 + tpa_intern_string(shapes, tpa_shapes_of(job->arena, linked, site->key.owner_args));
            tpa_map_put(&shapes_by_args, site->key.owner_args, text);
        }
        uint32_t key[] = {site->key.owner_name, text}, index = TPA_GROUP(keys, key);
        if (index >= all->rows.count)
            TPA_PUSH(job->results_arena, all->rows, (tpa_op_shape){tpa_pool_get(shapes, text - 1), site});
        all->row_of_site[site - linked->selected.sites.items] = index;
        add_site(linked, &all->rows.items[index], site);
        has_shapes |= *all->rows.items[index].shapes || site->key.cost;
    }
    all->rows.count = has_shapes ? all->rows.count : 0;
    for (size_t i = 0; i < all->rows.count; i++) {
        add_shape(job, &all->rows.items[i]);
        add_ceiling(job, &all->rows.items[i].heaviest->key);
    }
    TPA_EACH (note, linked->cost_notes)
        TPA_NOTE(job->report, "%s", *note);
}

/* Says which ops have a share above 100%, if they take at least `least_time` together. */
static void note_excess(tpa_report *report, const char *share, double least_time, const char *peak,
                        const char *causes)
{
    const tpa_table *table = tpa_report_find(report, op_shapes.name);
    tpa_row longest = {0};
    size_t count = 0;
    double time = 0;
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row row = tpa_row_at(table, i);
        if (!(round(tpa_get_real_by_key(row, share)) > 100))
            continue;
        time += tpa_get_real(row, OP_SHAPES_TIME_US);
        if (!count++ || tpa_get(row, OP_SHAPES_TIME_US) > tpa_get(longest, OP_SHAPES_TIME_US))
            longest = row;
    }
    if (!count || time < least_time)
        return;
    const char *others =
        count > 1 ? tpa_format(report->arena, " (%zu rows of op_shapes pass 100%%)", count) : "";
    TPA_NOTE(report, "%.200s reaches %.0f%% of the %s%s: %s, or its formula or the datasheet is wrong.",
             tpa_get_text(longest, OP_SHAPES_NAME), tpa_get_real_by_key(longest, share), peak, others,
             causes);
}

static void conclude(tpa_run_results *results)
{
    tpa_report *report = results->report;
    /* Nearly every trace has a few small ops that find their inputs in cache. */
    static const double notable_share_of_gpu_time = 0.01;
    note_excess(report, "compute_pct", 0, "peak FLOP rate",
                "it does less arithmetic than is counted, as Winograd convolution does");
    note_excess(report, "bandwidth_pct",
                notable_share_of_gpu_time * tpa_get_real(tpa_summary(report), SUMMARY_GPU_TIME_US),
                "memory bandwidth", "it finds its inputs in cache or reads only part of them");
}

const tpa_analysis tpa_roofline_analysis = {run, {&op_shapes, &ceilings}, conclude};
