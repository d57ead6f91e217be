/* Where each kernel stands: what a diff pairs replacements by, and what the flame graph draws. */
#include "tpa/analysis/columns.h"
#include "tpa/link/timing.h"

static const tpa_column columns[] = {
    {"phase", TPA_TEXT, TPA_KEY, 0, "The serving phase"},
    {"module", TPA_TEXT, TPA_KEY, 0, "The path of module types"},
    {"op", TPA_TEXT, TPA_KEY, 0, "The op of op_shapes"},
    {"shapes", TPA_TEXT, TPA_KEY, 0, "Its tensor inputs"},
    {"pass", TPA_TEXT, TPA_KEY, 0, "backward, for work in a backward pass"},
    {"training_phase", TPA_TEXT, TPA_KEY, 0, "forward, backward or optimizer"},
    {"slot", TPA_TEXT, TPA_KEY, 0, "The position in a graph layer"},
    {"kernel", TPA_TEXT, TPA_KEY, 0, "The full name"},
    {"short_name", TPA_TEXT, TPA_SAME, 0, "A readable name"},
    {"category", TPA_TEXT, TPA_HEAVIEST, 0, "Its category"},
    TPA_COUNT_COLUMN("GPU events"),
    TPA_TIME_COLUMN,
    {"overlap_us", TPA_TIME, TPA_SUM, 0, "The part of it that earlier events of its stream cover"},
    TPA_STEP_COLUMN("time_us", TPA_TIME),
    {"attainable_us", TPA_TIME, TPA_SUM, 0, "What a well-tuned library takes for its known work"},
    {"modelled_time_us", TPA_TIME, TPA_SUM, 0, "The GPU time of that work"},
    {"flop", TPA_FLOP, TPA_SUM, 0, "Its FLOPs"},
    {"bytes", TPA_BYTES, TPA_SUM, 0, "Its bytes"},
};

static const tpa_schema places = {"places", "Places", "GPU time by module, op, shapes and kernel",
                                  TPA_COLUMNS(columns), TPA_STATE | TPA_ADDS_UP};

/* By site. */
static int64_t *sum_overlaps(tpa_arena *arena, const tpa_linked *linked)
{
    int64_t *overlaps = TPA_NEW(arena, int64_t, linked->selected.sites.count);
    for (size_t i = 0; linked->timing && linked->timing->exclusive && i < linked->work.count; i++) {
        const tpa_work *work = &linked->work.items[i];
        if (linked->selected.site_of[i])
            overlaps[linked->selected.site_of[i] - 1] +=
                tpa_work_time(work) - tpa_exclusive_time(linked, work);
    }
    return overlaps;
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    const int64_t *overlaps = sum_overlaps(job->arena, linked);
    TPA_EACH (site, linked->selected.sites) {
        const tpa_kernel *kernel = &linked->kernels.items[site->key.kernel];
        const tpa_module_group *group = &linked->groups[TPA_BY_TYPE].items[site->key.module_group];
        tpa_row row = tpa_job_row(job, &places);
        tpa_put_text(row, tpa_is_serving(site->key.phase) ? "phase" : "training_phase",
                     tpa_phase_name(site->key.phase));
        tpa_put_text(row, "module", group->path);
        tpa_put_text(row, "op", tpa_text_of(linked, site->key.owner_name));
        tpa_put_text(row, "shapes", tpa_shapes_of(job->arena, linked, site->key.owner_args));
        tpa_put_text(row, "pass", site->key.backward ? "backward" : NULL);
        tpa_put_text(row, "slot", tpa_text_of(linked, site->key.position));
        tpa_put_text(row, "kernel", tpa_text_of(linked, kernel->name));
        tpa_put_text(row, "short_name", kernel->short_name);
        tpa_put_text(row, "category", linked->categories.items[kernel->category]);
        tpa_put(row, "count", site->count);
        tpa_put(row, "time_us", site->time);
        tpa_put(row, "overlap_us", overlaps[site - linked->selected.sites.items]);
        tpa_put_per_step(row, linked, "step_time_us", (double)site->main_time);
        if (site->attainable > 0) {
            tpa_put_real(row, "attainable_us", site->attainable);
            tpa_put(row, "modelled_time_us", site->time);
            tpa_put_real(row, "flop", site->flop);
            tpa_put_real(row, "bytes", site->bytes);
        }
        tpa_row_commit(row);
    }
}

const tpa_analysis tpa_places_analysis = {run, {&places}};
