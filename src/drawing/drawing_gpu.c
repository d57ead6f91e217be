/* The lanes of the devices: steps, layers, streams and idle gaps; and the critical path. */
#include "drawing.h"

#include "tpa/base/sort.h"

#include <inttypes.h>

enum {
    SHORTEST_GAP = 5000, /* nanoseconds; queued kernels follow each other within this */
};

static const char *device_lane(const tpa_drawing *drawing, const char *kind, size_t device)
{
    return tpa_format(drawing->arena, "{\"kind\":\"%s\",\"device\":%" PRId64, kind,
                      drawing->linked->devices.items[device].id);
}

static int by_start(const void *a, const void *b, const void *context)
{
    const tpa_drawn_span *x = a, *y = b;
    (void)context;
    return TPA_ORDER(x->start, y->start);
}

/* A step is drawn as its period, or without one as its GPU work. */
static void draw_steps(tpa_drawing *drawing)
{
    TPA_VEC(tpa_drawn_span) spans = {0};
    for (uint32_t step = 1; step < drawing->linked->steps.count; step++) {
        tpa_extent extent = drawing->step_extents[step];
        const tpa_step *own = &drawing->linked->steps.items[step];
        if (extent.start > extent.end)
            continue;
        if (own->status != TPA_UNTIMED)
            extent = (tpa_extent){own->period.start, own->period.end};
        TPA_PUSH(drawing->arena, spans, (tpa_drawn_span){extent.start, extent.end, step});
    }
    TPA_SORT(spans, by_start, NULL);
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_DRAWS_STEP);
    TPA_EACH (span, spans)
        tpa_lane_draw(&lane, *span);
    tpa_lane_end(&lane, "{\"kind\":\"steps\"");
}

/* By module group: the group that names its band. That is the layer around it; else the outermost but one, as
 * a model's head is. */
static const uint32_t *band_groups(tpa_arena *arena, const tpa_linked *linked)
{
    const tpa_module_group *groups = linked->groups[TPA_BY_PATH].items;
    uint32_t *bands = TPA_NEW(arena, uint32_t, linked->groups[TPA_BY_PATH].count + 1);
    for (uint32_t group = 1; group < linked->groups[TPA_BY_PATH].count; group++) {
        uint32_t parent = groups[group].parent;
        bool is_outer = !groups[parent].parent && !groups[parent].is_layer;
        bands[group] = groups[group].is_layer || is_outer ? group : bands[parent];
    }
    return bands;
}

/* A band runs over consecutive events of one layer. Communication has streams of its own, and would cut it.
 */
static void draw_layers(tpa_drawing *drawing, size_t device, const uint32_t *bands)
{
    const tpa_linked *linked = drawing->linked;
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_DRAWS_MODULE);
    tpa_drawn_span band = {0};
    uint32_t band_step = 0;
    TPA_EACH (item, linked->selected.device_work[device]) {
        const tpa_work *work = *item;
        if (tpa_kernel_of(linked, work)->family == TPA_FAMILY_COMMUNICATION)
            continue;
        uint32_t key = bands[linked->modules.items[work->place.module].group[TPA_BY_PATH]];
        uint32_t step = TPA_STEP_OF(linked, work);
        if (key != band.key || step != band_step) {
            if (band.key)
                tpa_lane_draw(&lane, band);
            band = (tpa_drawn_span){work->event->span.start, work->event->span.end, key};
            band_step = step;
        }
        band.end = tpa_max(band.end, work->event->span.end);
    }
    if (band.key)
        tpa_lane_draw(&lane, band);
    tpa_lane_end(&lane, device_lane(drawing, "layers", device));
}

static void draw_stream(tpa_drawing *drawing, uint32_t index)
{
    const tpa_linked *linked = drawing->linked;
    const tpa_track *track = &linked->trace->tracks.items[index];
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_DRAWS_SITE);
    size_t first = linked->tracks[index].first_work;
    for (size_t i = first; i < first + track->gpu.count; i++) {
        const tpa_work *work = &linked->work.items[i];
        if (tpa_is_work_selected(linked, work))
            tpa_lane_draw(&lane, (tpa_drawn_span){work->event->span.start, work->event->span.end,
                                                  linked->selected.site_of[i] - 1, .launch = work->launch,
                                                  .is_critical = drawing->is_critical[i]});
    }
    tpa_lane_end(&lane,
                 tpa_format(drawing->arena, "%s,\"stream\":%" PRId64,
                            device_lane(drawing, "stream", linked->tracks[index].device), track->stream));
}

/* Gaps are those of all the device's work, so that a filter does not turn busy time into idle time. The
 * first begins with the critical path. */
static void draw_gaps(tpa_drawing *drawing, size_t device)
{
    const tpa_linked *linked = drawing->linked;
    if (!drawing->path.count)
        return;
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_DRAWS_NAME);
    int64_t reach = TPA_LAST(drawing->path).start;
    TPA_EACH (item, linked->devices.items[device].work) {
        const tpa_work *work = *item;
        int64_t start = work->event->span.start;
        if (start - reach >= SHORTEST_GAP && tpa_is_work_selected(linked, work)) {
            const char *cause = tpa_main_idle_cause(drawing->idle, reach, start, work);
            tpa_lane_draw(&lane, (tpa_drawn_span){reach, start, .text = cause, .launch = work->launch});
        }
        reach = tpa_max(reach, work->event->span.end);
    }
    tpa_lane_end(&lane, device_lane(drawing, "idle", device));
}

static void draw_path(tpa_drawing *drawing)
{
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_DRAWS_NAME);
    for (size_t i = drawing->path.count; i-- > 0;) {
        const tpa_path_span *span = &drawing->path.items[i];
        tpa_lane_draw(
            &lane, (tpa_drawn_span){span->start, span->end, .text = tpa_path_class_name(span->path_class)});
    }
    tpa_lane_end(&lane, "{\"kind\":\"path\"");
}

void tpa_draw_gpu_lanes(tpa_drawing *drawing)
{
    const tpa_linked *linked = drawing->linked;
    const uint32_t *bands = band_groups(drawing->arena, linked);
    draw_steps(drawing);
    draw_path(drawing);
    for (size_t device = 0; device < linked->devices.count; device++) {
        draw_layers(drawing, device, bands);
        draw_gaps(drawing, device);
    }
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        if (linked->trace->tracks.items[track].gpu.count)
            draw_stream(drawing, track);
}
