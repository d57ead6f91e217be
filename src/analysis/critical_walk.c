/* Summing the critical path by class and by kernel. */
#include "critical_path.h"

#include "tpa/base/sort.h"
#include "tpa/link/timing.h"

typedef struct {
    tpa_walked_path *path;
    tpa_arena *arena;
    tpa_map kernel_places; /* by key, plus one */
    TPA_VEC(tpa_resumption) resumptions;
    tpa_resumption resumption; /* of the leg that was walked last */
    int64_t gpu_end;
} walker;

static void add_to_kernel(walker *w, const tpa_path_kernel *part)
{
    uint32_t position = tpa_map_get(&w->kernel_places, part->key);
    if (!position || position > w->path->kernels.count) {
        TPA_PUSH(w->arena, w->path->kernels, *part);
        tpa_map_put(&w->kernel_places, part->key, (uint32_t)w->path->kernels.count);
        return;
    }
    tpa_path_kernel *kernel = &w->path->kernels.items[position - 1];
    tpa_warm_merge(&kernel->count, part->count);
    tpa_warm_merge(&kernel->time, part->time);
    if (part->longest_time > kernel->longest_time) {
        kernel->longest = part->longest;
        kernel->longest_time = part->longest_time;
    }
}

/* The events of misordered replays share one row, as their own times mean nothing. */
static void tally_kernel(walker *w, const tpa_leg *leg)
{
    const tpa_linked *linked = w->path->job->linked;
    const tpa_work *work = &linked->work.items[leg->subject];
    tpa_path_class path_class = tpa_class_of_leg(w->path->schedule, leg);
    uint64_t key = tpa_is_timing_reliable(linked, work)
                       ? tpa_pair(work->kernel + 1, tpa_owner_name_of(linked, work))
                       : path_class;
    int64_t time = leg->end - leg->start, warm = tpa_covered(&w->path->warm, leg->start, leg->end);
    add_to_kernel(
        w, &(tpa_path_kernel){key, work, time, path_class, .count = {1, warm > 0}, .time = {time, warm}});
    w->path->time.all[path_class] += time;
    w->path->time.warm[path_class] += warm;
}

static void add_warm_classes(walker *w, const tpa_leg *leg)
{
    const tpa_cover *warm = &w->path->warm;
    for (size_t i = TPA_FIRST_ABOVE(*warm, leg->end - 1); i-- > 0 && warm->items[i].end > leg->start;) {
        tpa_leg part = *leg;
        part.start = tpa_max(leg->start, warm->items[i].start);
        part.end = tpa_min(leg->end, warm->items[i].end);
        tpa_add_leg_classes(w->path->schedule, &part, w->path->time.warm);
    }
}

static int64_t hideable_time(const tpa_class_times *time)
{
    return time->all[TPA_PATH_HOST] + time->all[TPA_PATH_LAUNCH_DELAY] + time->all[TPA_PATH_SYNC_DELAY];
}

static void add_leg(void *context, const tpa_leg *leg)
{
    walker *w = context;
    if (leg->kind == TPA_EDGE_RUN) {
        tally_kernel(w, leg);
        w->resumption = (tpa_resumption){&w->path->job->linked->work.items[leg->subject]};
        return;
    }
    int64_t before = hideable_time(&w->path->time);
    tpa_add_leg_classes(w->path->schedule, leg, w->path->time.all);
    add_warm_classes(w, leg);
    if (leg->end > w->gpu_end) {
        tpa_leg tail = *leg;
        tail.start = tpa_max(leg->start, w->gpu_end);
        tpa_add_leg_classes(w->path->schedule, &tail, w->path->time.tail);
    }
    w->resumption.host_time += hideable_time(&w->path->time) - before;
    if (leg->on_gpu)
        return;
    TPA_PUSH(w->arena, w->path->host_legs, *leg);
    TPA_PUSH(w->arena, w->resumptions, w->resumption);
}

void tpa_walk_path(tpa_walked_path *path)
{
    walker w = {path, path->job->arena, {.arena = path->job->arena}, .gpu_end = INT64_MIN};
    TPA_EACH (track, path->job->linked->trace->tracks)
        if (track->gpu.count)
            w.gpu_end = tpa_max(w.gpu_end, TPA_LAST(track->gpu).span.end);
    tpa_walk_critical_path(path->schedule, add_leg, &w);
    TPA_REVERSE(path->host_legs);
    TPA_REVERSE(w.resumptions);
    path->resumptions = w.resumptions.items;
}
