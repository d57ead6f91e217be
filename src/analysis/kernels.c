/* GPU time by category, kernel and op. */
#include "tpa/analysis/columns.h"
#include "tpa/analysis/rates.h"
#include "tpa/base/sort.h"
#include "tpa/link/timing.h"

static const tpa_column category_columns[] = {
    {"category", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The first rule that matches the name; other when none does"},
    TPA_COUNT_COLUMN("GPU events"),
    TPA_TIME_COLUMN,
    TPA_SHARE_COLUMN,
    TPA_MEAN_COLUMN(0),
    {"top_kernel", TPA_TEXT, TPA_HEAVIEST, TPA_COMPARED, "The kernel with most of its time"},
    TPA_STEP_COLUMN("time_us", TPA_TIME),
};

static const tpa_schema categories = {"categories",
                                      "Categories",
                                      "GPU time by kind of work",
                                      TPA_COLUMNS(category_columns),
                                      TPA_ADDS_UP | TPA_DIFFED,
                                      .brief_rows = 6};

static const tpa_column kernel_columns[] = {
    TPA_KERNEL_COLUMNS,
    {"kind", TPA_TEXT, TPA_KEY, 0, "kernel, copy or memset"},
    {"category", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "Its category"},
    TPA_COUNT_COLUMN("Times that it ran"),
    TPA_TIME_COLUMN,
    {"share_pct", TPA_PERCENT, TPA_SHARE, TPA_BRIEF | TPA_BAR, "Share of the GPU time"},
    TPA_MEAN_COLUMN(TPA_BRIEF | TPA_COMPARED),
    {"median_us", TPA_TIME, TPA_UNMERGED, 0, "The median duration; empty across ranks"},
    {"min_us", TPA_TIME, TPA_MIN, 0, "The shortest duration"},
    {"max_us", TPA_TIME, TPA_MAX, 0, "The longest duration"},
    {"stddev_us", TPA_TIME, TPA_DEVIATION, 0, "The sample deviation of the durations", "time_us", "count"},
    TPA_RATE_COLUMNS(0),
    {"exclusive_us", TPA_TIME, TPA_SUM, 0,
     "Time that no earlier event of its stream covers; adds up to the streams' busy time"},
    {"misordered_count", TPA_INTEGER, TPA_SUM, 0,
     "Runs in replays whose times are on the wrong kernels; empty for none"},
    TPA_STEP_COLUMN("time_us", TPA_TIME),
    TPA_STEP_COLUMN("count", TPA_REAL),
};

static const tpa_schema kernels = {"kernels",
                                   "Kernels",
                                   "Every GPU event, by its full name",
                                   TPA_COLUMNS(kernel_columns),
                                   TPA_ADDS_UP | TPA_DIFFED,
                                   .brief_rows = 5};

static const tpa_column op_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The innermost op around the launch"},
    {"calls", TPA_INTEGER, TPA_SUM, 0, "Calls of the op that launched something"},
    TPA_COUNT_COLUMN("GPU events"),
    TPA_TIME_COLUMN,
    TPA_SHARE_COLUMN,
    TPA_MEAN_COLUMN(0),
};

static const tpa_schema ops = {"ops",
                               "Ops",
                               "GPU time by the op that launched it",
                               TPA_COLUMNS(op_columns),
                               TPA_ADDS_UP | TPA_DIFFED,
                               .brief_rows = 4};

typedef struct {
    tpa_moments moments;
    int64_t exclusive, misordered, main_count, main_time;
    tpa_integers durations;
    tpa_rates rates;
} kernel_sums;

static void add_kernel(tpa_job *job, uint32_t index, kernel_sums *sums)
{
    const tpa_linked *linked = job->linked;
    tpa_row row = tpa_job_row(job, &kernels);
    tpa_put_kernel(row, linked, index);
    tpa_put(row, "count", sums->moments.count);
    tpa_put(row, "time_us", sums->moments.sum);
    tpa_put(row, "median_us", tpa_median(sums->durations.items, sums->durations.count));
    tpa_put(row, "exclusive_us", sums->exclusive);
    if (sums->misordered)
        tpa_put(row, "misordered_count", sums->misordered);
    tpa_put(row, "min_us", sums->moments.min);
    tpa_put(row, "max_us", sums->moments.max);
    tpa_put_real(row, "stddev_us", tpa_moments_deviation(&sums->moments));
    tpa_put_rates(row, &sums->rates);
    tpa_put_per_step(row, linked, "step_time_us", (double)sums->main_time);
    tpa_put_per_step(row, linked, "step_count", (double)sums->main_count);
    tpa_row_commit(row);

    row = tpa_job_row(job, &categories);
    tpa_put_text(row, "category", linked->categories.items[linked->kernels.items[index].category]);
    tpa_put(row, "count", sums->moments.count);
    tpa_put(row, "time_us", sums->moments.sum);
    tpa_put_per_step(row, linked, "step_time_us", (double)sums->main_time);
    tpa_put_text(row, "top_kernel", linked->kernels.items[index].short_name);
    tpa_row_commit(row);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    kernel_sums *sums = TPA_NEW(job->arena, kernel_sums, linked->kernels.count);
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        tpa_moments_add(&sums[work->kernel].moments, tpa_work_time(work));
        sums[work->kernel].exclusive += tpa_exclusive_time(linked, work);
        sums[work->kernel].misordered += !tpa_is_timing_reliable(linked, work);
        TPA_PUSH(job->arena, sums[work->kernel].durations, tpa_work_time(work));
    }
    TPA_EACH (site, linked->selected.sites) {
        tpa_rates rates = tpa_rates_of(linked, &site->key, site->flop, site->bytes, site->time);
        if (rates.has_flop || rates.has_bytes)
            tpa_rates_add(&sums[site->key.kernel].rates, &rates);
        sums[site->key.kernel].main_count += site->main_count;
        sums[site->key.kernel].main_time += site->main_time;
        tpa_row row = tpa_job_row(job, &ops);
        tpa_put_text(row, "name", tpa_text_of(linked, site->key.op_name));
        if (site->op_calls)
            tpa_put(row, "calls", site->op_calls);
        tpa_put(row, "count", site->count);
        tpa_put(row, "time_us", site->time);
        tpa_row_commit(row);
    }
    for (uint32_t i = 0; i < linked->kernels.count; i++)
        if (sums[i].moments.count)
            add_kernel(job, i, &sums[i]);
}

const tpa_analysis tpa_kernels_analysis = {run, {&categories, &kernels, &ops}};
