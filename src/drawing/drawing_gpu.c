/* The lanes of the devices: streams, steps and layers. */
#include "drawing.h"

#include "tpa/base/sort.h"

#include <inttypes.h>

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
        TPA_PUSH(drawing->arena, spans, (tpa_drawn_span){extent.start, extent.end, TPA_DRAWS_STEP, step});
    }
    TPA_SORT(spans, by_start, NULL);
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_BAND_LANE);
    TPA_EACH (span, spans)
        tpa_lane_draw(&lane, *span);
    tpa_lane_end(&lane, "{\"kind\":\"steps\"");
}

/* By module group: the group that names the band of work outside layers. That is the outermost but one, as a
 * model's head is. */
static const uint32_t *outer_groups(tpa_arena *arena, const tpa_linked *linked)
{
    const tpa_module_group *groups = linked->groups[TPA_BY_PATH].items;
    uint32_t *outer = TPA_NEW(arena, uint32_t, linked->groups[TPA_BY_PATH].count + 1);
    for (uint32_t group = 1; group < linked->groups[TPA_BY_PATH].count; group++) {
        uint32_t parent = groups[group].parent;
        outer[group] = groups[parent].parent ? outer[parent] : group;
    }
    return outer;
}

/* Its key is 0 for work in no layer and no module. */
static tpa_drawn_span band_of(const tpa_linked *linked, const tpa_work *work, const uint32_t *outer)
{
    const tpa_span *event = &work->event->span;
    uint32_t layer = (uint32_t)(tpa_layer_of(linked, work) - linked->tree.layers.items);
    if (layer)
        return (tpa_drawn_span){event->start, event->end, TPA_DRAWS_LAYER, layer};
    return (tpa_drawn_span){
        event->start, event->end, TPA_DRAWS_MODULE,
        outer[linked->modules.items[tpa_place_of(linked, work).module].group[TPA_BY_PATH]]};
}

/* A band runs over consecutive events of one layer. Communication has streams of its own, and would cut it.
 */
static void draw_layers(tpa_drawing *drawing, size_t device, const uint32_t *outer)
{
    const tpa_linked *linked = drawing->linked;
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_BAND_LANE);
    tpa_drawn_span band = {0};
    uint32_t band_step = 0;
    TPA_EACH (item, linked->selected.device_work[device]) {
        const tpa_work *work = *item;
        if (tpa_kernel_of(linked, work)->family == TPA_FAMILY_COMMUNICATION)
            continue;
        tpa_drawn_span own = band_of(linked, work, outer);
        uint32_t step = tpa_step_of(linked, work);
        if (own.key != band.key || own.subject != band.subject || step != band_step) {
            if (band.key)
                tpa_lane_draw(&lane, band);
            band = own;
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
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_STREAM_LANE);
    size_t first = linked->tracks[index].first_work;
    for (size_t i = first; i < first + track->gpu.count; i++) {
        const tpa_work *work = &linked->work.items[i];
        if (tpa_is_work_selected(linked, work))
            tpa_lane_draw(&lane, (tpa_drawn_span){work->event->span.start, work->event->span.end,
                                                  TPA_DRAWS_PLACE, drawing->place_of[i], work});
    }
    tpa_lane_end(&lane,
                 tpa_format(drawing->arena, "%s,\"stream\":%" PRId64,
                            device_lane(drawing, "stream", linked->tracks[index].device), track->stream));
}

void tpa_draw_gpu_lanes(tpa_drawing *drawing)
{
    const tpa_linked *linked = drawing->linked;
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        if (linked->trace->tracks.items[track].gpu.count)
            draw_stream(drawing, track);
    TPA_SORT(drawing->edges, tpa_by_leading_integer, NULL);
    draw_steps(drawing);
    const uint32_t *outer = outer_groups(drawing->arena, linked);
    for (size_t device = 0; device < linked->devices.count; device++)
        draw_layers(drawing, device, outer);
}
