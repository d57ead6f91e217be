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
    /* Bytes of packed text. A replayed kernel takes three or four, and one with its own launch twice that. */
    FEWEST_GPU_EVENT_BYTES = 2,
    USUAL_GPU_EVENT_BYTES = 6,
    HOST_SPAN_BYTES = 5,
    PLACE_BYTES = 8,
    LEAST_HOST_SHARE = 10, /* one part in so many of a drawing is the host's, however many GPU events wait */
    MOST_GPU_EVENTS = 2500000, /* of all ranks; more would take a browser seconds to unpack */
    MOST_HOST_SPANS = 400000,  /* more would only make every page large */
    FEWEST_GPU_EVENTS = 100,   /* a rank that does not fit its share with so few is not drawn */
};

static const tpa_column columns[] = {
    TPA_RANK_COLUMN,
    {"packed", TPA_TEXT, TPA_KEY, 0, "Deflated and in base64; a key, as a rank may have several recordings"},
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
        tpa_extent *extent = &extents[tpa_step_of(linked, work)];
        extent->start = tpa_min(extent->start, work->event->span.start);
        extent->end = tpa_max(extent->end, work->event->span.end);
        extent->count++;
    }
    return extents;
}

/* Where there are too many samples, each run of them keeps its highest and its last. */
static void append_memory(tpa_text *json, tpa_drawing *drawing, const tpa_memory_history *device,
                          size_t allowance)
{
    const tpa_memory_sample *samples = device->samples.items;
    size_t count = device->samples.count, run = count <= allowance ? 1 : 2 * count / (allowance + 1) + 1;
    tpa_number_column times = tpa_column_begin(drawing), bytes = tpa_column_begin(drawing);
    int64_t last_time = drawing->origin, last_bytes = 0;
    for (size_t first = 0; first < count; first += run) {
        size_t last = (first + run < count ? first + run : count) - 1, highest = first;
        for (size_t i = first; i <= last; i++)
            if (samples[i].allocation->allocated > samples[highest].allocation->allocated)
                highest = i;
        for (size_t i = highest; i <= last; i++) {
            if (i != highest && i != last)
                continue;
            tpa_draw_number(&times, samples[i].allocation->time - last_time);
            tpa_draw_number(&bytes, samples[i].allocation->allocated - last_bytes);
            last_time = samples[i].allocation->time;
            last_bytes = samples[i].allocation->allocated;
        }
    }
    tpa_append_format(json, "{\"device\":%" PRId64 ",\"before\":%" PRId64 ",\"count\":%zu", device->device,
                      tpa_max(0, samples->allocation->allocated - samples->allocation->bytes),
                      times.heads.length);
    tpa_column_end(drawing, json, "times", &times);
    tpa_column_end(drawing, json, "bytes", &bytes);
    tpa_append_string(json, "}");
}

static void append_details(tpa_text *json, tpa_drawing *drawing)
{
    TPA_EACH (detail, drawing->details) {
        tpa_append(json, ",", detail != drawing->details.items);
        tpa_append_format(json, "{\"start\":%" PRId64 ",\"end\":%" PRId64, detail->start - drawing->origin,
                          detail->end - drawing->origin);
        if (detail->step)
            tpa_append_format(json, ",\"label\":%" PRIu32,
                              tpa_label_of(drawing, TPA_DRAWS_STEP, detail->step));
        tpa_draw_text(drawing, json, "name", detail->name);
        tpa_append_string(json, "}");
    }
}

typedef struct {
    tpa_text text;       /* in the drawing's arena */
    size_t totals_bytes; /* about how much of it is there only for `has_totals` */
} packing;

/* With `has_totals`, a place has its label even if all its events are joined with longer ones. */
static packing packed_drawing(tpa_drawing drawing, const tpa_memory_histories *memory, bool has_totals)
{
    drawing.lanes = drawing.labels = drawing.texts = drawing.bytes = (tpa_text){.arena = drawing.arena};
    drawing.label_ids.arena = drawing.arena;
    drawing.text_ids = tpa_pool_new(drawing.arena);
    tpa_choose_detail(&drawing);
    tpa_draw_gpu_lanes(&drawing);
    tpa_draw_wait_lanes(&drawing);
    tpa_release(drawing.edges.items);
    tpa_draw_host_lanes(&drawing);
    if (!drawing.lanes.length)
        return (packing){0};
    size_t drawn_text = drawing.labels.length + drawing.texts.length;
    for (uint32_t place = 0; has_totals && place < drawing.places.count; place++)
        tpa_label_of(&drawing, TPA_DRAWS_PLACE, place);
    size_t totals_text = drawing.labels.length + drawing.texts.length - drawn_text;

    tpa_text json = {.arena = drawing.arena};
    tpa_append_format(
        &json, "{\"origin\":\"%" PRId64 "\",\"has_all_work\":%s,\"has_totals\":%s,\"details\":[",
        drawing.origin + drawing.linked->trace->recording->base_time, drawing.has_all_work ? "true" : "false",
        has_totals || drawing.has_all_work ? "true" : "false");
    append_details(&json, &drawing);
    tpa_append_string(&json, "],\"memory\":[");
    TPA_EACH (device, *memory) {
        if (device->device == TPA_HOST_MEMORY || !device->samples.count)
            continue;
        tpa_append(&json, ",", json.data[json.length - 1] != '[');
        append_memory(&json, &drawing, device, drawing.host_allowance / 4 / memory->count);
    }
    tpa_append_format(&json, "],\"texts\":[%s],\"labels\":[%s],\"lanes\":[%s]}",
                      tpa_text_string(&drawing.texts), tpa_text_string(&drawing.labels), drawing.lanes.data);
    tpa_append(&json, "", 1);
    tpa_append(&json, tpa_text_string(&drawing.bytes), drawing.bytes.length);
    tpa_release(drawing.bytes.data);
    tpa_text packed = tpa_pack_text(drawing.arena, json.data, json.length);
    return (packing){packed, packed.length * totals_text / json.length};
}

/* Names take room too, and times pack as well as they repeat, so the size is known only afterwards. GPU
 * events come first: the host gives up its room before any are joined. Returns whether there is more to give
 * up. */
static bool shrink(tpa_drawing *drawing, size_t share, size_t size, double *margin)
{
    /* So that the next try is the last, as a rule. It adds up, as steps and lanes do not shrink. */
    static const double further_margin = 0.9;
    size_t least_host = share / LEAST_HOST_SHARE / HOST_SPAN_BYTES;
    if (drawing->host_allowance > least_host) {
        int64_t excess = (int64_t)(2 * (size - share) / HOST_SPAN_BYTES + least_host / 2);
        drawing->host_allowance =
            (size_t)tpa_max((int64_t)least_host, (int64_t)drawing->host_allowance - excess);
        return true;
    }
    *margin *= further_margin;
    double factor = *margin * (double)share / (double)size;
    drawing->gpu_allowance = (size_t)(factor * (double)drawing->gpu_allowance);
    drawing->host_allowance = (size_t)(factor * (double)drawing->host_allowance);
    return drawing->gpu_allowance >= FEWEST_GPU_EVENTS;
}

static void allow_spans(tpa_drawing *drawing, size_t sharing_ranks)
{
    int64_t share = TPA_DRAWINGS_BYTES / (int64_t)sharing_ranks, count = (int64_t)drawing->work_count;
    int64_t most = tpa_min(share / FEWEST_GPU_EVENT_BYTES, MOST_GPU_EVENTS / (int64_t)sharing_ranks);
    int64_t host_bytes = tpa_max(share / LEAST_HOST_SHARE, share - count * USUAL_GPU_EVENT_BYTES);
    drawing->gpu_allowance = (size_t)tpa_min(tpa_max(count, 2 * (int64_t)FEWEST_GPU_EVENTS), most);
    drawing->host_allowance = (size_t)tpa_min(host_bytes / HOST_SPAN_BYTES, MOST_HOST_SPANS);
}

static void run(tpa_job *job)
{
    const tpa_linked *linked = job->linked;
    size_t ranks = job->options->page_inputs * linked->trace->recording->traces.count;
    if (!ranks)
        return;
    size_t sharing_ranks = ranks < MOST_SHARING_RANKS ? ranks : MOST_SHARING_RANKS;
    size_t share = TPA_DRAWINGS_BYTES / sharing_ranks;
    tpa_memory_histories memory = tpa_gather_memory(job);
    tpa_drawing drawing = {.linked = linked, .origin = tpa_time_origin(linked), .has_other_ranks = ranks > 1};
    tpa_find_drawn_path(job->arena, &drawing);
    tpa_find_places(job->arena, &drawing);
    drawing.idle = tpa_index_idle(job->arena, linked);
    drawing.step_extents = step_extents(job->arena, linked);
    allow_spans(&drawing, sharing_ranks);
    bool has_totals = drawing.places.count * PLACE_BYTES <= share / 2;

    double margin = 1;
    for (bool tries = true; tries;) {
        drawing.arena = tpa_arena_new();
        packing tried = packed_drawing(drawing, &memory, has_totals);
        tpa_text packed = tried.text;
        bool fits = packed.length <= share;
        /* No joining shrinks the totals, so places with long names could crowd out every event. */
        if (!fits && tried.totals_bytes > share / 2) {
            has_totals = false;
            margin = 1;
        } else {
            tries = !fits && shrink(&drawing, share, packed.length, &margin);
        }
        if (fits && packed.length) {
            tpa_row row = tpa_job_row(job, &drawings);
            tpa_put_text(row, "packed", packed.data);
            tpa_row_commit(row);
        }
        tpa_arena_free(drawing.arena);
    }
}

const tpa_analysis tpa_drawing_analysis = {run, {&drawings}, .is_slow = true};
