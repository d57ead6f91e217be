/* The run's part of --to-gpu and its kin: a row for each target, and what it rests on. */
#include "projection.h"

#include "tpa/analysis/columns.h"
#include "tpa/table/fields.h"

#include <math.h>

/* From this share of a step on, the host's own work sets the pace. */
static const double host_bound_pct = 80;
/* Two recordings of one program differ by about this much. */
static const double least_uncertainty_pct = 2;

static const tpa_column scenario_columns[] = {
    {"scenario", TPA_INTEGER, TPA_KEY, 0, "From 1, in the order of the lists"},
    {"gpu", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The row of the datasheet"},
    {"batch", TPA_REAL, TPA_MAX, TPA_BRIEF, "Sequences in a step of the main kind"},
    {"batch_factor", TPA_REAL, TPA_MAX, TPA_BRIEF, "--to-batch, where it is a factor"},
    {"context", TPA_REAL, TPA_MAX, TPA_BRIEF, "Their mean length in tokens"},
    {"dtype", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The precision of the GEMMs; null for a recorded mix"},
    {"cache_dtype", TPA_TEXT, TPA_SAME, TPA_BRIEF, "--to-cache-dtype"},
    {"tp", TPA_REAL, TPA_MAX, TPA_BRIEF, "GPUs that share each layer"},
    {"step_us", TPA_TIME, TPA_MAX, TPA_BRIEF, "The projected step time"},
    {"uncertainty_pct", TPA_PERCENT, TPA_MAX, TPA_BRIEF, "It holds the truth four times in five"},
    {"tokens_per_s_per_gpu", TPA_REAL, TPA_MAX, TPA_BRIEF, "The throughput of such steps"},
    {"memory_bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF,
     "On one GPU: a served config's weights and cache, or else the peak, from the recorded one"},
    {"fits", TPA_FLAG, TPA_MIN, TPA_BRIEF, "They take at most usable_bytes"},
    {"host_bound", TPA_FLAG, TPA_MAX, TPA_BRIEF, "The host's own work takes 80% of the step or more"},
    {"host_pct", TPA_PERCENT, TPA_MAX, 0, "That share"},
    {"ttft_us", TPA_TIME, TPA_MAX, 0, "Time to first token"},
    {"itl_us", TPA_TIME, TPA_MAX, 0, "Inter-token latency"},
    {"gpu_time_us", TPA_TIME, TPA_SUM, 0, "The projected sum of all GPU events' durations"},
    {"elapsed_us", TPA_TIME, TPA_MAX, 0, "The projected elapsed time"},
    {"tokens_per_gpu", TPA_REAL, TPA_MAX, 0, "A step's tokens over the GPUs that share them"},
    {"weight_bytes", TPA_BYTES, TPA_MAX, 0, "The weights on one GPU"},
    {"cache_bytes", TPA_BYTES, TPA_MAX, 0, "The cache of the step's sequences on one GPU"},
    {"least_bytes", TPA_BYTES, TPA_MAX, 0,
     "Where memory_bytes is unknown: the weights and cache that are known"},
    {"usable_bytes", TPA_BYTES, TPA_MIN, 0, "90% of the GPU's memory"},
};

static const tpa_column assumption_columns[] = {
    {"scenario", TPA_INTEGER, TPA_KEY, 0, "As in scenarios; null for the mean of a grid"},
    {"work", TPA_TEXT, TPA_KEY, TPA_BRIEF, "A family of kernels, or what is known of the others"},
    TPA_TIME_COLUMN,
    {"share_pct", TPA_PERCENT, TPA_SUM, TPA_BRIEF, "Share of the recorded GPU time"},
    {"projected_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "Its time in the scenario"},
    {"uncertainty_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "By how much that may be off"},
    {"scaling", TPA_TEXT, TPA_KEY, TPA_BRIEF, "How its time was changed"},
    {"is_known_work", TPA_FLAG, TPA_MAX, 0, "Its FLOPs and bytes are known, or not needed"},
};

const tpa_schema tpa_scenarios_schema = {"scenarios",
                                         "Scenarios",
                                         "A prediction for each combination of the --to options",
                                         TPA_COLUMNS(scenario_columns),
                                         TPA_ASCENDING | TPA_NEEDS_COMPANY,
                                         "scenario",
                                         TPA_MOST_TARGETS};
const tpa_schema tpa_assumptions_schema = {"assumptions", "Assumptions", "What was scaled how",
                                           TPA_COLUMNS(assumption_columns), .brief_rows = 12};

static tpa_row copy_row(tpa_report *report, const tpa_schema *schema, tpa_row from)
{
    tpa_row row = tpa_row_begin(tpa_report_table(report, schema));
    for (size_t column = 0; column < schema->column_count; column++)
        tpa_put_cell(row, column, from.cells[column]);
    return row;
}

typedef struct {
    double recorded, projected, doubt, unknown;
} assumed_time;

static assumed_time sum_assumptions(const tpa_table *table, size_t number)
{
    assumed_time sum = {0};
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row row = tpa_row_at(table, i);
        if (tpa_get(row, ASSUMPTIONS_SCENARIO) != (int64_t)number)
            continue;
        sum.recorded += (double)tpa_get(row, ASSUMPTIONS_TIME_US);
        sum.projected += (double)tpa_get(row, ASSUMPTIONS_PROJECTED_US);
        sum.doubt += (double)tpa_get(row, ASSUMPTIONS_UNCERTAINTY_US);
        sum.unknown +=
            tpa_get(row, ASSUMPTIONS_IS_KNOWN_WORK) ? 0 : (double)tpa_get(row, ASSUMPTIONS_TIME_US);
    }
    return sum;
}

/* A grid's rows merge into their mean, for which a projected time would say nothing. */
static void copy_assumptions(const tpa_projection *p, const tpa_table *table, size_t number, double whole)
{
    double count = (double)tpa_row_count(tpa_table_in(p->run->report, SCENARIOS_TABLE));
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row from = tpa_row_at(table, i);
        if (tpa_get(from, ASSUMPTIONS_SCENARIO) != (int64_t)number)
            continue;
        tpa_row row = copy_row(p->report, &tpa_assumptions_schema, from);
        double time = tpa_get_real(from, ASSUMPTIONS_TIME_US) / count;
        tpa_put_real(row, "time_us", time);
        tpa_put_real(row, "share_pct", 100 * time / whole);
        static const char *const of_one_scenario[] = {"scenario", "projected_us", "uncertainty_us"};
        for (size_t key = 0; count > 1 && key < TPA_COUNT(of_one_scenario); key++)
            tpa_put_cell(row, (size_t)tpa_column_index(row.table, of_one_scenario[key]), (tpa_cell){0});
        tpa_row_commit(row);
    }
}

tpa_row tpa_add_prediction(const tpa_projection *p, size_t number, const tpa_variant *variant)
{
    const tpa_table *assumptions = tpa_table_in(p->run->report, ASSUMPTIONS_TABLE);
    assumed_time time = sum_assumptions(assumptions, number);
    copy_assumptions(p, assumptions, number, time.recorded);
    double periods = 0, paces = 0, count = 0;
    for (size_t i = 0; i < p->run->graphs.steps.count; i++) {
        const tpa_rank_step *step = &p->run->graphs.steps.items[i];
        if (!tpa_is_projected_step(step) || !step->is_main)
            continue;
        periods += p->outcome.steps[i].baseline - p->outcome.steps[i].saving;
        paces += fmax((double)variant->steps[i].host_pace, 0);
        count++;
    }
    tpa_row row = copy_row(p->report, &tpa_scenarios_schema,
                           tpa_row_at(tpa_table_in(p->run->report, SCENARIOS_TABLE), number - 1));
    static const double ns_per_s = 1e9;
    tpa_put_real(row, "step_us", periods / count);
    tpa_put_real(row, "tokens_per_s_per_gpu",
                 tpa_get_real(row, SCENARIOS_TOKENS_PER_GPU) * count / periods * ns_per_s);
    if (periods > 0) {
        tpa_put_real(row, "host_pct", fmin(100 * paces / periods, 100));
        tpa_put(row, "host_bound", 100 * paces / periods >= host_bound_pct);
    }
    tpa_put_real(row, "ttft_us", tpa_time_to_first_token(p, true));
    tpa_put_real(row, "itl_us", tpa_inter_token_latency(p, true));
    tpa_put_real(row, "gpu_time_us", time.projected);
    tpa_put_real(row, "elapsed_us", p->outcome.elapsed.baseline - p->outcome.elapsed.saving);
    tpa_put_real(row, "uncertainty_pct", fmax(100 * time.doubt / time.projected, least_uncertainty_pct));
    return tpa_row_commit(row);
}

/* "b200, fp8, batch 128, context 4096, TP 2". */
static const char *describe(tpa_arena *arena, tpa_row row)
{
    static const struct {
        tpa_field_id field;
        const char *label;
    } sizes[] = {{SCENARIOS_BATCH, "batch "},
                 {SCENARIOS_BATCH_FACTOR, "batch x"},
                 {SCENARIOS_CONTEXT, "context "},
                 {SCENARIOS_TP, "TP "}};
    tpa_text text = {.arena = arena};
    tpa_append_string(&text, tpa_known(row, SCENARIOS_GPU) ? tpa_get_text(row, SCENARIOS_GPU) : "these GPUs");
    if (tpa_known(row, SCENARIOS_DTYPE))
        tpa_append_item(&text, ", ", tpa_get_text(row, SCENARIOS_DTYPE));
    if (tpa_known(row, SCENARIOS_CACHE_DTYPE))
        tpa_append_format(&text, ", %s cache", tpa_get_text(row, SCENARIOS_CACHE_DTYPE));
    for (size_t i = 0; i < TPA_COUNT(sizes); i++)
        if (tpa_known(row, sizes[i].field) &&
            !(sizes[i].field == SCENARIOS_BATCH_FACTOR && tpa_known(row, SCENARIOS_BATCH)))
            tpa_append_format(&text, ", %s%.10g", sizes[i].label, tpa_get_real(row, sizes[i].field));
    return text.data;
}

static const char *bytes_of(const tpa_projection *p, tpa_row row, tpa_field_id field)
{
    return tpa_format_scaled(p->arena, tpa_get_real(row, field), "B");
}

void tpa_state_prediction(const tpa_projection *p, tpa_row row)
{
    tpa_row summary = tpa_summary(p->report);
    double uncertainty = tpa_get_real(row, SCENARIOS_UNCERTAINTY_PCT);
    double throughput = tpa_get_real(row, SCENARIOS_TOKENS_PER_S_PER_GPU);
    tpa_put_real(summary, "uncertainty_pct", uncertainty);
    tpa_put_real(summary, "tokens_per_s_per_gpu", throughput);
    tpa_put_real(summary, "memory_bytes", tpa_get_real(row, SCENARIOS_MEMORY_BYTES));
    TPA_HEADLINE(p->report, "Predicted for %s, give or take %.0f%%%s.", describe(p->arena, row), uncertainty,
                 isnan(throughput) ? "" : tpa_format(p->arena, ": %.0f tokens/s a GPU", throughput));
    if (tpa_get(row, SCENARIOS_HOST_BOUND))
        TPA_HEADLINE(p->report, "The step is host-bound: the host's own work takes %.0f%% of it.",
                     tpa_get_real(row, SCENARIOS_HOST_PCT));
    if (!tpa_known(row, SCENARIOS_FITS))
        return;
    bool has_cache = tpa_known(row, SCENARIOS_CACHE_BYTES);
    tpa_put(summary, "fits", tpa_get(row, SCENARIOS_FITS));
    if (tpa_known(row, SCENARIOS_LEAST_BYTES)) {
        TPA_HEADLINE(p->report, "It does not fit: at least %s a GPU, which has room for %s.",
                     bytes_of(p, row, SCENARIOS_LEAST_BYTES), bytes_of(p, row, SCENARIOS_USABLE_BYTES));
        return;
    }
    const char *held =
        tpa_known(row, SCENARIOS_WEIGHT_BYTES)
            ? tpa_format(p->arena, "%s of weights", bytes_of(p, row, SCENARIOS_WEIGHT_BYTES))
            : tpa_format(p->arena, "a peak of about %s", bytes_of(p, row, SCENARIOS_MEMORY_BYTES));
    TPA_HEADLINE(p->report, "It %s: %s%s a GPU, which has room for %s.",
                 tpa_get(row, SCENARIOS_FITS) ? "fits" : "does not fit", held,
                 has_cache ? tpa_format(p->arena, " and %s of cache", bytes_of(p, row, SCENARIOS_CACHE_BYTES))
                           : "",
                 bytes_of(p, row, SCENARIOS_USABLE_BYTES));
}

/* Of those that are not known not to fit: the one with most of the field, or with `sign` -1 least. */
static tpa_row best_of(const tpa_table *table, tpa_field_id field, double sign)
{
    tpa_row best = {0};
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row row = tpa_row_at(table, i);
        if (tpa_known(row, field) && (!tpa_known(row, SCENARIOS_FITS) || tpa_get(row, SCENARIOS_FITS)) &&
            !(sign * tpa_get_real(best, field) >= sign * tpa_get_real(row, field)))
            best = row;
    }
    return best;
}

void tpa_state_grid(const tpa_projection *p)
{
    const tpa_table *table = tpa_table_in(p->report, SCENARIOS_TABLE);
    bool has_steps = tpa_known(tpa_row_at(table, 0), SCENARIOS_STEP_US);
    tpa_field_id time = has_steps ? SCENARIOS_STEP_US : SCENARIOS_ELAPSED_US;
    tpa_row fastest = best_of(table, time, -1), fullest = best_of(table, SCENARIOS_TOKENS_PER_S_PER_GPU, 1);
    if (!fastest.cells) {
        TPA_HEADLINE(p->report, "None of the %zu scenarios fits in memory.", tpa_row_count(table));
        return;
    }
    TPA_HEADLINE(p->report, "Shortest %s: %s, for %s.", has_steps ? "step" : "elapsed time",
                 tpa_format_time(p->arena, tpa_get_real(fastest, time)), describe(p->arena, fastest));
    if (fullest.cells)
        TPA_HEADLINE(p->report, "Most throughput: %.0f tokens/s a GPU, for %s%s.",
                     tpa_get_real(fullest, SCENARIOS_TOKENS_PER_S_PER_GPU), describe(p->arena, fullest),
                     tpa_known(fullest, SCENARIOS_FITS) ? "" : ", if that fits in memory");
}

void tpa_note_assumptions(const tpa_projection *p, const tpa_question *question)
{
    const tpa_table *assumptions = tpa_table_in(p->run->report, ASSUMPTIONS_TABLE);
    double unknown = 0;
    bool waits_for_loader = tpa_table_lookup(tpa_table_in(p->run->report, CRITICAL_PATH_TABLE),
                                             CRITICAL_PATH_CLASS, tpa_path_class_name(TPA_PATH_DATA_LOADING))
                                .cells;
    TPA_NOTE(p->report, "Each kernel keeps its efficiency; between vendors, a library's keeps half. The host "
                        "and the gaps are as recorded, with the "
                        "profiler's overhead.");
    TPA_EACH (asked, question->targets) {
        assumed_time time = sum_assumptions(assumptions, (size_t)(asked - question->targets.items) + 1);
        unknown = fmax(unknown, 100 * time.unknown / time.recorded);
        if (asked->target.tp > TPA_GPUS_IN_A_NODE)
            TPA_NOTE(p->report,
                     "More than %d GPUs are taken to share one fast link; between machines, "
                     "collectives are far slower.",
                     TPA_GPUS_IN_A_NODE);
        if (asked->target.dtype == TPA_DTYPE_FP8 || asked->target.dtype == TPA_DTYPE_INT8 ||
            asked->target.dtype == TPA_DTYPE_FP4)
            TPA_NOTE(p->report, "Weights and inputs are both quantised. The head, routers and convolutions "
                                "stay as they are.");
        else if (asked->target.dtype)
            TPA_NOTE(p->report,
                     "Only GEMMs, convolutions and attention change their type, not the kernels between.");
        if ((asked->target.batch || asked->target.batch_factor) && waits_for_loader)
            TPA_NOTE(p->report,
                     "Data loading grows with the batch. A wait for the loader's workers can grow more.");
        TPA_EACH (step, p->run->graphs.steps)
            if (asked->target.batch && step->phase && !step->is_main && step->phase != TPA_DECODE)
                TPA_NOTE(p->report,
                         "--to-batch N is for the main phase; steps of other phases keep their batch.");
    }
    if (unknown >= 1)
        TPA_NOTE(p->report, "%s%.0f%% of the GPU time has no known work, and is scaled by a guess.",
                 question->targets.count > 1 ? "Up to " : "", unknown);
}
