/* Listing the GPU events with their kernels and devices. */
#include "tpa/link/stages.h"

#include "tpa/base/parallel_sort.h"
#include "tpa/link/lanes.h"

/* ROCm numbers devices its own way, so an id that is not listed takes after those that are. */
static const tpa_fingerprint *fingerprint_of(const tpa_trace *trace, int64_t id)
{
    const tpa_device *first = NULL;
    bool all_alike = true;
    TPA_EACH (device, trace->recording->devices) {
        if (device->rank >= 0 && device->rank != trace->rank)
            continue;
        if (device->id == id)
            return &device->fingerprint;
        first = first ? first : device;
        all_alike &= tpa_equal(first->fingerprint.name, device->fingerprint.name) &&
                     first->fingerprint.sm_count == device->fingerprint.sm_count;
    }
    return first && all_alike ? &first->fingerprint : NULL;
}

static void add_device(tpa_linked *linked, int64_t id)
{
    const tpa_fingerprint *fingerprint = fingerprint_of(linked->trace, id);
    tpa_linked_device device = {id, fingerprint && *fingerprint->name ? fingerprint->name : NULL,
                                linked->options->gpu, false};
    if (!device.gpu && fingerprint)
        device.gpu = tpa_datasheet_match(linked->options->datasheet, fingerprint, &device.inferred);
    TPA_PUSH(linked->work_arena, linked->devices, device);
}

int tpa_by_work_start(const void *a, const void *b, const void *context)
{
    (void)context;
    return TPA_ORDER((*(const tpa_work *const *)a)->event->span.start,
                     (*(const tpa_work *const *)b)->event->span.start);
}

static void find_devices(tpa_linked *linked)
{
    uint32_t last_pid = UINT32_MAX;
    TPA_EACH (track, linked->trace->tracks) {
        tpa_linked_track *stream = &linked->tracks[tpa_track_index(linked, track)];
        stream->first_work = (uint32_t)linked->work.count;
        if (!track->gpu.count)
            continue;
        if (track->pid != last_pid)
            add_device(linked, track->device);
        last_pid = track->pid;
        stream->device = (uint32_t)linked->devices.count - 1;
        linked->work.count += track->gpu.count;
        TPA_LAST(linked->devices).work.count += track->gpu.count;
    }
}

/* Distinct kernels, in the order of their first events. */
typedef struct {
    tpa_map numbers; /* plus one */
    TPA_VEC(tpa_kernel) list;
} kernel_set;

static uint32_t number_of(kernel_set *set, tpa_kernel kernel)
{
    uint64_t key = tpa_pair(kernel.kind, kernel.name);
    uint32_t number = tpa_map_get(&set->numbers, key);
    if (!number) {
        TPA_PUSH(set->numbers.arena, set->list, kernel);
        tpa_map_put(&set->numbers, key, number = (uint32_t)set->list.count);
    }
    return number - 1;
}

/* Each portion numbers the kernels its own way at first. */
typedef struct {
    tpa_linked *linked;
    kernel_set kernels[TPA_MOST_PORTIONS];
    tpa_indices final_numbers[TPA_MOST_PORTIONS];
    bool has_marks[TPA_MOST_PORTIONS];
    const tpa_work **by_device; /* beside the work, as a device's tracks stand together */
} gatherer;

static void list_work(void *context, tpa_lane_piece piece)
{
    gatherer *g = context;
    kernel_set *kernels = &g->kernels[piece.portion];
    if (!kernels->numbers.arena)
        kernels->numbers.arena = tpa_arena_new();
    const tpa_gpu_event *events = g->linked->trace->tracks.items[piece.track].gpu.items;
    tpa_work *work = g->linked->work.items + g->linked->tracks[piece.track].first_work;
    for (size_t i = piece.first; i < piece.end; i++) {
        if (tpa_arg_id(g->linked->trace, &events[i].span, TPA_ARG_MARK))
            g->has_marks[piece.portion] = true;
        work[i] = (tpa_work){.event = &events[i],
                             .track = piece.track,
                             .kernel = number_of(kernels, (tpa_kernel){events[i].span.name, events[i].kind})};
    }
}

static void join_kernels(tpa_arena *scratch, gatherer *g)
{
    kernel_set all = {.numbers.arena = scratch};
    for (size_t i = 0; i < TPA_MOST_PORTIONS; i++) {
        TPA_EACH (kernel, g->kernels[i].list)
            TPA_PUSH(scratch, g->final_numbers[i], number_of(&all, *kernel));
        tpa_arena_free(g->kernels[i].numbers.arena);
        g->linked->has_marks |= g->has_marks[i];
    }
    TPA_APPEND(g->linked->work_arena, g->linked->kernels, all.list);
}

static void finish_work(void *context, tpa_lane_piece piece)
{
    const gatherer *g = context;
    size_t before = g->linked->tracks[piece.track].first_work;
    for (size_t i = before + piece.first; i < before + piece.end; i++) {
        tpa_work *work = &g->linked->work.items[i];
        work->kernel = g->final_numbers[piece.portion].items[work->kernel];
        g->by_device[i] = work;
    }
}

void tpa_gather_work(tpa_linked *linked)
{
    find_devices(linked);
    TPA_RESERVE(linked->work_arena, linked->work, linked->work.count);
    gatherer g = {linked,
                  .by_device = tpa_resize(linked->work_arena, NULL, linked->work.count, sizeof(void *))};
    tpa_arena *scratch = tpa_arena_new();
    tpa_parallel_lane(linked, TPA_LANE_GPU, list_work, &g);
    join_kernels(scratch, &g);
    tpa_parallel_lane(linked, TPA_LANE_GPU, finish_work, &g);
    tpa_arena_free(scratch);
    TPA_EACH (device, linked->devices) {
        device->work.items = g.by_device;
        g.by_device += device->work.count;
        TPA_PARALLEL_SORT(linked->options->threads, device->work, tpa_by_work_start, NULL);
    }
}

const char *const tpa_no_op_names[] = {
    [TPA_NO_LAUNCH] = "(no launch)", [TPA_IN_REPLAY] = "(graph replay)", [TPA_OUTSIDE_OPS] = "(no op)"};

const char *tpa_op_name_of(const tpa_linked *linked, const tpa_work *work)
{
    if (work->place.op)
        return tpa_text_of(linked, linked->ops.items[work->place.op].name);
    return tpa_no_op_names[tpa_why_no_op(work)];
}

const char *tpa_shapes_of(tpa_arena *arena, const tpa_linked *linked, uint32_t args)
{
    tpa_span op = {.args = args};
    if (!tpa_arg_id(linked->trace, &op, TPA_ARG_DIMS))
        return "";
    return tpa_describe_shapes(arena, tpa_arg_text(linked->trace, &op, TPA_ARG_DIMS),
                               tpa_arg_text(linked->trace, &op, TPA_ARG_TYPES));
}
