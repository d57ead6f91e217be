/* Summing the critical path by class and by kernel, in sections side by side. */
#include "critical_path.h"

#include "tpa/base/sort.h"
#include "tpa/link/timing.h"

typedef struct {
    tpa_leg leg;
    tpa_resumption resumption;
} host_leg;

typedef struct {
    tpa_map positions; /* by key, plus one */
    tpa_path_kernels list;
} kernel_set;

typedef struct {
    const tpa_walked_path *path;
    tpa_arena *arena;
    tpa_class_times time;
    kernel_set kernels;
    TPA_VEC(host_leg) host_legs; /* last first */
    tpa_resumption resumption;   /* of the leg that was walked last */
    size_t later_host_legs;      /* in other sections */
} section_sums;

struct tpa_path_walk {
    tpa_walked_path *path;
    size_t count;
    tpa_path_section sections[TPA_MOST_PORTIONS];
    section_sums sums[TPA_MOST_PORTIONS];
};

static void add_to_kernel(kernel_set *set, const tpa_path_kernel *part)
{
    uint32_t position = tpa_map_get(&set->positions, part->key);
    if (!position || position > set->list.count) {
        TPA_PUSH(set->positions.arena, set->list, *part);
        tpa_map_put(&set->positions, part->key, (uint32_t)set->list.count);
        return;
    }
    tpa_path_kernel *kernel = &set->list.items[position - 1];
    tpa_warm_merge(&kernel->count, part->count);
    tpa_warm_merge(&kernel->time, part->time);
    if (part->longest_time > kernel->longest_time) {
        kernel->longest = part->longest;
        kernel->longest_time = part->longest_time;
    }
}

/* The events of misordered replays share one row, as their own times mean nothing. */
static void tally_kernel(section_sums *sums, const tpa_leg *leg)
{
    const tpa_linked *linked = sums->path->job->linked;
    const tpa_work *work = &linked->work.items[leg->subject];
    tpa_path_class path_class = tpa_class_of_leg(sums->path->schedule, leg);
    uint64_t key = tpa_is_timing_reliable(linked, work)
                       ? tpa_pair(work->kernel + 1, tpa_owner_name_of(linked, work))
                       : path_class;
    int64_t time = leg->end - leg->start, warm = tpa_covered(&sums->path->warm, leg->start, leg->end);
    add_to_kernel(&sums->kernels, &(tpa_path_kernel){key, work, time, path_class, .count = {1, warm > 0},
                                                     .time = {time, warm}});
    sums->time.all[path_class] += time;
    sums->time.warm[path_class] += warm;
}

static void add_warm_classes(section_sums *sums, const tpa_leg *leg)
{
    const tpa_cover *warm = &sums->path->warm;
    for (size_t i = TPA_FIRST_ABOVE(*warm, leg->end - 1); i-- > 0 && warm->items[i].end > leg->start;) {
        tpa_leg part = *leg;
        part.start = tpa_max(leg->start, warm->items[i].start);
        part.end = tpa_min(leg->end, warm->items[i].end);
        tpa_add_leg_classes(sums->path->schedule, &part, sums->time.warm);
    }
}

static int64_t hideable_time(const tpa_class_times *time)
{
    return time->all[TPA_PATH_HOST] + time->all[TPA_PATH_LAUNCH_DELAY] + time->all[TPA_PATH_SYNC_DELAY];
}

static void add_leg(void *context, const tpa_leg *leg)
{
    section_sums *sums = context;
    if (leg->kind == TPA_EDGE_RUN) {
        tally_kernel(sums, leg);
        sums->resumption = (tpa_resumption){&sums->path->job->linked->work.items[leg->subject]};
        return;
    }
    int64_t before = hideable_time(&sums->time);
    tpa_add_leg_classes(sums->path->schedule, leg, sums->time.all);
    add_warm_classes(sums, leg);
    sums->resumption.host_time += hideable_time(&sums->time) - before;
    if (!leg->on_gpu)
        TPA_PUSH(sums->arena, sums->host_legs, (host_leg){*leg, sums->resumption});
}

static void walk_section(void *context, size_t number)
{
    tpa_path_walk *walk = context;
    tpa_arena *arena = tpa_arena_new();
    section_sums sums = {walk->path, arena, .kernels.positions.arena = arena};
    tpa_walk_path_section(walk->path->schedule, walk->sections[number], add_leg, &sums);
    walk->sums[number] = sums;
}

tpa_path_walk *tpa_walk_path(tpa_walked_path *path)
{
    tpa_path_walk *walk = TPA_NEW(path->job->arena, tpa_path_walk, 1);
    walk->path = path;
    walk->count = tpa_divide_critical_path(path->schedule, walk->sections);
    tpa_parallel(path->job->options->threads, walk->count, walk_section, walk);
    return walk;
}

static void move_host_legs(void *context, size_t number)
{
    const tpa_path_walk *walk = context;
    const section_sums *sums = &walk->sums[number];
    size_t place = walk->path->host_legs.count - sums->later_host_legs;
    TPA_EACH (own, sums->host_legs) {
        walk->path->host_legs.items[--place] = own->leg;
        walk->path->resumptions[place] = own->resumption;
    }
    tpa_arena_free(sums->arena);
}

void tpa_finish_walk(tpa_path_walk *walk)
{
    tpa_walked_path *path = walk->path;
    tpa_arena *arena = path->job->arena;
    kernel_set kernels = {.positions.arena = arena};
    for (section_sums *sums = walk->sums; sums < walk->sums + walk->count; sums++) {
        for (tpa_path_class path_class = 0; path_class < TPA_PATH_CLASS_COUNT; path_class++) {
            path->time.all[path_class] += sums->time.all[path_class];
            path->time.warm[path_class] += sums->time.warm[path_class];
        }
        TPA_EACH (kernel, sums->kernels.list)
            add_to_kernel(&kernels, kernel);
        sums->later_host_legs = path->host_legs.count;
        path->host_legs.count += sums->host_legs.count;
    }
    path->kernels = kernels.list;
    TPA_RESERVE(arena, path->host_legs, path->host_legs.count);
    path->resumptions = tpa_resize(arena, NULL, path->host_legs.count, sizeof(tpa_resumption));
    tpa_parallel(path->job->options->threads, walk->count, move_host_legs, walk);
}
