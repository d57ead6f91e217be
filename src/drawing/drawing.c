/* The data of the page's timeline: one packed drawing for each rank, made only when a page is written. */
#include "drawing.h"
#include "tpa/analysis/memory_history.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"
#include "tpa/report/pack.h"
#include "tpa/report/page.h"

#include <inttypes.h>

enum {
    MOST_SHARING_RANKS = 16, /* a smaller share would not hold a step; the page then leaves ranks out */
    /* Bytes of packed text, measured on real traces. A GPU event brings a gap and legs of the path. */
    GPU_EVENT_BYTES = 20,
    HOST_SPAN_BYTES = 6,
    FEWEST_BYTES = 4096, /* a rank that does not fit its share at this allowance is not drawn */
};

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    {"packed", TPA_TEXT, TPA_KEY, 0,
     "JSON, deflated and in base64; a key, as a rank may have several recordings"},
};

static const tpa_schema drawings = {"drawings", "Drawings", "What the page's timeline draws",
                                    TPA_COLUMNS(columns),
                                    TPA_STATE | TPA_ON_REQUEST | TPA_PER_RANK | TPA_ASCENDING};

static const tpa_extent *step_extents(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_extent *extents = TPA_NEW(arena, tpa_extent, linked->steps.count + 1);
    for (size_t step = 0; step <= linked->steps.count; step++)
        extents[step] = (tpa_extent){INT64_MAX, INT64_MIN};
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        tpa_extent *extent = &extents[TPA_STEP_OF(linked, work)];
        extent->start = tpa_min(extent->start, work->event->span.start);
        extent->end = tpa_max(extent->end, work->event->span.end);
    }
    return extents;
}

typedef struct {
    tpa_drawing *drawing;
    tpa_arena *arena;
    const tpa_schedule *schedule;
} path_walk;

static void take_leg(void *context, const tpa_leg *leg)
{
    const path_walk *walk = context;
    tpa_drawing *drawing = walk->drawing;
    if (leg->kind == TPA_EDGE_RUN)
        drawing->is_critical[leg->subject] = true;
    if (leg->end <= leg->start)
        return;
    tpa_path_class path_class = tpa_class_of_leg(walk->schedule, leg);
    if (drawing->path.count && TPA_LAST(drawing->path).start == leg->end &&
        TPA_LAST(drawing->path).path_class == path_class)
        TPA_LAST(drawing->path).start = leg->start;
    else
        TPA_PUSH(walk->arena, drawing->path, (tpa_path_span){leg->start, leg->end, path_class});
}

/* The dependency graph is far larger than its path, so it is freed at once. */
static void find_path(tpa_arena *arena, tpa_drawing *drawing)
{
    drawing->is_critical = TPA_NEW(arena, bool, drawing->linked->work.count);
    if (!drawing->linked->work.count)
        return;
    tpa_arena *scratch = tpa_arena_new();
    path_walk walk = {drawing, arena, tpa_schedule_build_for_path(scratch, drawing->linked)};
    tpa_walk_critical_path(walk.schedule, take_leg, &walk);
    tpa_arena_free(scratch);
}

/* Where there are too many samples, each run of them keeps its highest and its last. */
static void append_memory(tpa_text *json, const tpa_drawing *drawing, const tpa_memory_history *device,
                          size_t allowance)
{
    const tpa_memory_sample *samples = device->samples.items;
    size_t count = device->samples.count, run = count <= allowance ? 1 : 2 * count / (allowance + 1) + 1;
    tpa_text times = {.arena = json->arena}, bytes = {.arena = json->arena};
    int64_t last_time = drawing->origin, last_bytes = 0;
    for (size_t first = 0; first < count; first += run) {
        size_t last = (first + run < count ? first + run : count) - 1, highest = first;
        for (size_t i = first; i <= last; i++)
            if (samples[i].allocation->allocated > samples[highest].allocation->allocated)
                highest = i;
        for (size_t i = highest; i <= last; i++) {
            if (i != highest && i != last)
                continue;
            tpa_draw_number(&times, samples[i].time - last_time);
            tpa_draw_number(&bytes, samples[i].allocation->allocated - last_bytes);
            last_time = samples[i].time;
            last_bytes = samples[i].allocation->allocated;
        }
    }
    tpa_append_format(json, "{\"device\":%" PRId64 ",\"before\":%" PRId64 ",\"times\":[%s],\"bytes\":[%s]}",
                      device->device, tpa_max(0, samples->allocation->allocated - samples->allocation->bytes),
                      times.data, bytes.data);
}

static void append_details(tpa_text *json, tpa_drawing *drawing)
{
    TPA_EACH (detail, drawing->details) {
        tpa_append(json, ",", detail != drawing->details.items);
        tpa_append_format(json, "{\"start\":%" PRId64 ",\"end\":%" PRId64, detail->start - drawing->origin,
                          detail->end - drawing->origin);
        if (detail->step)
            tpa_append_format(json, ",\"label\":%" PRIu32, tpa_step_label(drawing, detail->step));
        tpa_draw_text(json, "name", detail->name);
        tpa_append_string(json, "}");
    }
}

/* Draws with allowances that should take about `bytes`. The text lives in the drawing's arena. */
static tpa_text packed_drawing(tpa_drawing drawing, const tpa_memory_histories *memory, size_t bytes)
{
    drawing.json = drawing.labels = (tpa_text){.arena = drawing.arena};
    drawing.label_ids.arena = drawing.arena;
    drawing.gpu_allowance = bytes / 2 / GPU_EVENT_BYTES;
    size_t gpu_bytes = GPU_EVENT_BYTES * tpa_choose_detail(&drawing);
    drawing.host_allowance = (bytes - gpu_bytes) / HOST_SPAN_BYTES;
    tpa_draw_gpu_lanes(&drawing);
    tpa_draw_host_lanes(&drawing);

    tpa_text json = {.arena = drawing.arena};
    tpa_append_format(&json, "{\"origin\":\"%" PRId64 "\",\"has_all_work\":%s,\"details\":[",
                      drawing.origin + drawing.linked->trace->recording->base_time,
                      drawing.has_all_work ? "true" : "false");
    append_details(&json, &drawing);
    tpa_append_string(&json, "],\"memory\":[");
    TPA_EACH (device, *memory) {
        if (device->device == TPA_HOST_MEMORY || !device->samples.count)
            continue;
        tpa_append(&json, ",", json.data[json.length - 1] != '[');
        append_memory(&json, &drawing, device, drawing.gpu_allowance / 2 / memory->count);
    }
    tpa_append_format(&json, "],\"labels\":[%s],\"lanes\":[%s]}", tpa_text_string(&drawing.labels),
                      tpa_text_string(&drawing.json));
    return drawing.json.length ? tpa_pack_text(drawing.arena, json.data, json.length) : drawing.json;
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    size_t ranks = job->options->page_inputs * linked->trace->recording->traces.count;
    if (!ranks)
        return;
    size_t share = TPA_DRAWINGS_BYTES / (ranks < MOST_SHARING_RANKS ? ranks : MOST_SHARING_RANKS);
    tpa_memory_histories memory = tpa_gather_memory(job);
    tpa_drawing drawing = {.linked = linked, .origin = tpa_time_origin(linked), .has_other_ranks = ranks > 1};
    find_path(job->arena, &drawing);
    drawing.idle = tpa_index_idle(job->arena, linked);
    drawing.step_extents = step_extents(job->arena, linked);

    /* Names take room too, so the size is known only afterwards. */
    bool fits = false;
    for (size_t bytes = share; !fits && bytes >= FEWEST_BYTES; bytes = bytes * 2 / 3) {
        drawing.arena = tpa_arena_new();
        tpa_text packed = packed_drawing(drawing, &memory, bytes);
        fits = packed.length <= share;
        if (fits && packed.length) {
            tpa_row row = tpa_job_row(job, &drawings);
            tpa_put_text(row, "packed", packed.data);
            tpa_row_commit(row);
        }
        tpa_arena_free(drawing.arena);
    }
}

const tpa_analysis tpa_drawing_analysis = {run, {&drawings}};
