/* Memory that grows from step to step, and what allocates the blocks that stay. */
#include "tpa/analysis/memory_history.h"

#include "tpa/analysis/columns.h"
#include "tpa/analysis/memory_tables.h"
#include "tpa/base/search.h"
#include "tpa/base/sort.h"

/* The first step sets up, and the blocks of the last may be freed in the next: growth needs one between. */
enum { FEWEST_STEPS = 3 };

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    TPA_DEVICE_COLUMN,
    {"op", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The outermost op that allocated it"},
    {"module", TPA_TEXT, TPA_KEY, 0, "The path of the innermost module"},
    {"source", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The application's innermost Python frame"},
    {"bytes", TPA_BYTES, TPA_MAX, TPA_BRIEF | TPA_MEASURE | TPA_BAR,
     "What it leaves allocated in a step: the mean, without the first and the last"},
    {"steps", TPA_INTEGER, TPA_MAX, TPA_BRIEF, "The steps that were looked at"},
};

static const tpa_schema memory_leaks = {"memory_leaks", "Memory that is never freed",
                                        "What allocates, in every step, blocks that outlive all steps",
                                        TPA_COLUMNS(columns), TPA_PER_RANK};

static const tpa_column summary[] = {
    {"memory_growth_bytes", TPA_BYTES, TPA_MAX, 0,
     "How much more is allocated after each step, on the device that grows most; empty under three steps"},
};

/* The starts of the selected steps of the program's loop, and then the end of the last. A server's memory
 * follows its requests. */
static tpa_integers step_bounds(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    const bool *is_selected = linked->selected.steps.is_selected;
    tpa_integers bounds = {0};
    const tpa_step *last = NULL;
    for (size_t i = 1; i < linked->steps.count; i++) {
        const tpa_step *step = &linked->steps.items[i];
        if (!is_selected[i] || step->status == TPA_UNTIMED || tpa_is_serving(step->phase))
            continue;
        /* What happens in a step that is left out would count for its neighbour. */
        if (last && (step != last + 1 || step->span.start < last->span.start))
            break;
        TPA_PUSH(job->arena, bounds, step->span.start);
        last = step;
    }
    if (last)
        TPA_PUSH(job->arena, bounds, tpa_max(last->span.end, last->host_end));
    return bounds;
}

static bool is_before(const void *sample, const void *time)
{
    return ((const tpa_memory_sample *)sample)->allocation->time < *(const int64_t *)time;
}

static int64_t level_before(const tpa_memory_history *device, int64_t time)
{
    size_t next = tpa_count_preceding(device->samples.items, device->samples.count, sizeof(tpa_memory_sample),
                                      is_before, &time);
    const tpa_allocation *near = device->samples.items[next ? next - 1 : 0].allocation;
    return next || near->bytes < 0 ? tpa_max(0, near->allocated)
                                   : tpa_max(0, tpa_max(0, near->allocated) - near->bytes);
}

/* The lower median, so that of two steps both must grow. */
static int64_t growth_of(tpa_arena *arena, const tpa_memory_history *device, tpa_integers bounds)
{
    tpa_integers changes = {0};
    for (size_t i = 2; i < bounds.count; i++)
        TPA_PUSH(arena, changes,
                 level_before(device, bounds.items[i]) - level_before(device, bounds.items[i - 1]));
    TPA_SORT(changes, tpa_by_leading_integer, NULL);
    return changes.items[(changes.count - 1) / 2];
}

typedef struct {
    tpa_block_owner owner;
    double bytes;
    size_t steps, last_step; /* counting from 1 */
} keeper;

static void add_leaks(tpa_job *job, const tpa_memory_history *device, tpa_integers bounds)
{
    const tpa_memory_sample *samples = device->samples.items;
    const uint32_t *releases = tpa_find_releases(job->arena, device);
    tpa_owner_finder finder = tpa_owner_finder_new(job);
    tpa_pool *keys = tpa_pool_new(job->arena);
    TPA_VEC(keeper) keepers = {0};
    size_t step_count = bounds.count - 1;
    for (size_t i = 0; i < device->samples.count; i++) {
        size_t step = TPA_FIRST_ABOVE(bounds, samples[i].allocation->time);
        bool is_freed =
            releases[i] < device->samples.count && samples[releases[i]].allocation->time < TPA_LAST(bounds);
        if (samples[i].allocation->bytes <= 0 || !samples[i].allocation->address || is_freed || !step ||
            step >= step_count)
            continue;
        tpa_block_owner owner = tpa_owner_of_block(&finder, &samples[i]);
        uintptr_t key[] = {(uintptr_t)owner.op, owner.place.source,
                           (uintptr_t)tpa_module_path(job->linked, owner.place.module, TPA_BY_PATH)};
        uint32_t index = TPA_GROUP(keys, key);
        if (index >= keepers.count)
            TPA_PUSH(job->arena, keepers, (keeper){owner});
        keeper *own = &keepers.items[index];
        own->bytes += step > 1 ? (double)samples[i].allocation->bytes : 0;
        own->steps += step != own->last_step;
        own->last_step = step;
    }
    TPA_EACH (own, keepers) {
        if (own->steps < step_count - 1)
            continue;
        tpa_row row = tpa_job_row(job, &memory_leaks);
        tpa_put_text(row, "device", tpa_memory_device_name(job->arena, device));
        tpa_put_place(job, row, own->owner.place);
        tpa_put_text(row, "op", own->owner.op);
        tpa_put_real(row, "bytes", own->bytes / (double)(step_count - 2));
        tpa_put(row, "steps", (int64_t)step_count);
        tpa_row_commit(row);
    }
}

static void run(tpa_job *job)
{
    tpa_memory_histories all = tpa_gather_memory(job);
    tpa_integers bounds = all.count ? step_bounds(job) : (tpa_integers){0};
    if (bounds.count <= FEWEST_STEPS)
        return;
    int64_t most = INT64_MIN;
    TPA_EACH (device, all) {
        if (!tpa_memory_peak(device))
            continue;
        int64_t growth = growth_of(job->arena, device, bounds);
        most = tpa_max(most, growth);
        tpa_put(tpa_summary(job->report), "memory_growth_bytes", most);
        tpa_row row = tpa_job_row(job, &tpa_memory_schema);
        tpa_put_text(row, "device", tpa_memory_device_name(job->arena, device));
        tpa_put(row, "growth_bytes", growth);
        tpa_row_commit(row);
        if (growth > 0)
            add_leaks(job, device, bounds);
    }
}

const tpa_analysis tpa_memory_growth_analysis = {run, {&memory_leaks}, TPA_SUMMARY(summary)};
