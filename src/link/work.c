/* Listing the GPU events with their kernels and devices. */
#include "tpa/link/stages.h"

#include "tpa/base/parallel_sort.h"
#include "tpa/link/correlate.h"
#include "tpa/link/lanes.h"

/* ROCm numbers devices its own way, so an id that is not listed takes after those that are. */
const tpa_fingerprint *tpa_fingerprint_of(const tpa_trace *trace, int64_t id)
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
    const tpa_fingerprint *fingerprint = tpa_fingerprint_of(linked->trace, id);
    tpa_linked_device device = {id, fingerprint && *fingerprint->name ? fingerprint->name : NULL,
                                linked->options->gpu, false};
    if (!device.gpu && fingerprint)
        device.gpu = tpa_datasheet_match(linked->options->datasheet, fingerprint, &device.inferred);
    if (!device.gpu && fingerprint) {
        device.gpu =
            tpa_datasheet_match_partition(linked->options->datasheet, fingerprint, linked->work_arena);
        device.inferred = device.gpu != NULL;
    }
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

/* Kernels are numbered in the order of their first events. */
static uint32_t kernel_of(tpa_linked *linked, tpa_map *numbers, const tpa_gpu_event *event, tpa_kind kind)
{
    uint64_t key = tpa_pair(kind, event->span.name);
    uint32_t number = tpa_map_get(numbers, key);
    if (!number) {
        TPA_PUSH(linked->work_arena, linked->kernels, (tpa_kernel){event->span.name, kind});
        tpa_map_put(numbers, key, number = (uint32_t)linked->kernels.count);
    }
    return number - 1;
}

void tpa_gather_work(tpa_linked *linked)
{
    find_devices(linked);
    TPA_RESERVE(linked->work_arena, linked->work, linked->work.count);
    /* Beside the work, as a device's tracks stand together. */
    const tpa_work **by_device = tpa_resize(linked->work_arena, NULL, linked->work.count, sizeof(void *));

    tpa_map numbers = {.arena = tpa_arena_new()};
    size_t next = 0;
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        TPA_EACH (event, linked->trace->tracks.items[track].gpu) {
            linked->has_marks |= tpa_arg_id(linked->trace, &event->span, TPA_ARG_MARK) != 0;
            tpa_kind kind =
                tpa_gpu_kind(&linked->trace->tracks.items[track], next - linked->tracks[track].first_work);
            linked->work.items[next] = (tpa_work){.event = event,
                                                  .track = track,
                                                  .kind = kind,
                                                  .kernel = kernel_of(linked, &numbers, event, kind)};
            by_device[next] = &linked->work.items[next];
            next++;
        }
    }
    tpa_arena_free(numbers.arena);
    TPA_EACH (device, linked->devices) {
        device->work.items = by_device;
        by_device += device->work.count;
        TPA_PARALLEL_SORT(linked->options->threads, device->work, tpa_by_work_start, NULL);
    }
}

const char *const tpa_no_op_names[] = {
    [TPA_NO_LAUNCH] = "(no launch)", [TPA_IN_REPLAY] = "(graph replay)", [TPA_OUTSIDE_OPS] = "(no op)"};

const char *tpa_op_name_of(const tpa_linked *linked, const tpa_work *work)
{
    if (tpa_place_of(linked, work).op)
        return tpa_text_of(linked, linked->ops.items[tpa_place_of(linked, work).op].name);
    return tpa_no_op_names[tpa_why_no_op(linked, work)];
}

const char *tpa_shapes_of(tpa_arena *arena, const tpa_linked *linked, uint32_t args)
{
    tpa_span op = {.args = args};
    if (!tpa_arg_id(linked->trace, &op, TPA_ARG_DIMS))
        return "";
    return tpa_describe_shapes(arena, tpa_arg_text(linked->trace, &op, TPA_ARG_DIMS),
                               tpa_arg_text(linked->trace, &op, TPA_ARG_TYPES));
}
