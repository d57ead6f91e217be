/* How much each kernel and category varies from step to step, which tells a diff's changes from noise. */
#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"

#include <math.h>

static const tpa_column spread_columns[] = {
    {"table", TPA_TEXT, TPA_KEY, 0, "kernels or categories"},
    {"name", TPA_TEXT, TPA_KEY, 0, "The row of that table"},
    {"steps", TPA_INTEGER, TPA_SUM, 0, "Steps"},
    {"time_us", TPA_TIME, TPA_SUM, 0, "Its GPU time in those steps"},
    {"stddev_us", TPA_TIME, TPA_DEVIATION, 0, "The deviation of its time per step", "time_us", "steps"},
};

static const tpa_schema step_spread = {"step_spread", "Step spread", "How much rows vary from step to step",
                                       TPA_COLUMNS(spread_columns), TPA_STATE | TPA_ASCENDING};

/* Neighbours in the linked work. A step has about one such for each stream. */
typedef struct {
    const tpa_work *items;
    size_t count;
} work_run;

typedef TPA_VEC(work_run) work_runs;

/* By step: its selected work. */
static work_runs *list_work(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    work_runs *lists = TPA_NEW(job->arena, work_runs, linked->steps.count);
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        work_runs *runs = &lists[tpa_step_of(linked, work)];
        if (runs->count && TPA_LAST(*runs).items + TPA_LAST(*runs).count == work)
            TPA_LAST(*runs).count++;
        else
            TPA_PUSH(job->arena, *runs, (work_run){work, 1});
    }
    return lists;
}

static void take_sum(tpa_moments *moments, int64_t *sums, size_t item)
{
    if (sums[item])
        tpa_moments_add(&moments[item], sums[item]);
    sums[item] = 0;
}

/* Items are the kernels, then the categories. `sums` is all zeroes, before and after. */
static void add_step(tpa_job *job, work_runs runs, int64_t *sums, tpa_moments *moments)
{
    const tpa_linked *linked = job->linked;
    tpa_indices kernels = {0};
    TPA_EACH (run, runs) {
        TPA_EACH (work, *run) {
            if (!sums[work->kernel])
                TPA_PUSH(job->arena, kernels, work->kernel);
            sums[work->kernel] += tpa_work_time(work);
        }
    }
    TPA_EACH (kernel, kernels) {
        sums[linked->kernels.count + linked->kernels.items[*kernel].category] += sums[*kernel];
        take_sum(moments, sums, *kernel);
    }
    TPA_EACH (kernel, kernels)
        take_sum(moments, sums, linked->kernels.count + linked->kernels.items[*kernel].category);
    tpa_release(kernels.items);
}

/* A step without an item counts as zero for it. */
static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    if (linked->steps.count <= 2)
        return;
    const work_runs *lists = list_work(job);
    size_t kernel_count = linked->kernels.count, item_count = kernel_count + linked->categories.count;
    int64_t *sums = TPA_NEW(job->arena, int64_t, item_count), step_count = 0;
    tpa_moments *moments = TPA_NEW(job->arena, tpa_moments, item_count);
    for (size_t step = 1; step < linked->steps.count; step++) {
        step_count += lists[step].count != 0;
        add_step(job, lists[step], sums, moments);
    }
    for (size_t i = 0; step_count > 1 && i < item_count; i++) {
        double absent = (double)(step_count - moments[i].count), mean = moments[i].mean;
        double squares =
            moments[i].squares + mean * mean * (double)moments[i].count * absent / (double)step_count;
        tpa_row row = tpa_job_row(job, &step_spread);
        tpa_put_text(row, "table", i < kernel_count ? "kernels" : "categories");
        tpa_put_text(row, "name",
                     i < kernel_count ? tpa_text_of(linked, linked->kernels.items[i].name)
                                      : linked->categories.items[i - kernel_count]);
        tpa_put(row, "steps", step_count);
        tpa_put(row, "time_us", moments[i].sum);
        tpa_put_real(row, "stddev_us", sqrt(squares / (double)(step_count - 1)));
        tpa_row_commit(row);
    }
}

const tpa_analysis tpa_step_spread_analysis = {run, {&step_spread}, .stands_alone = true};
