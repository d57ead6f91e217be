/* The lanes that say why time passed: the critical path, and each device's idle time. */
#include "drawing.h"

#include "tpa/analysis/pauses.h"
#include "tpa/base/sort.h"

#include <inttypes.h>

/* The start of the longest stretch before `end`, from `start` on, in which the same thing held up the thread,
 * or nothing did. */
static int64_t last_change(const tpa_holdups *thread, int64_t start, int64_t end)
{
    const tpa_cover *covers[] = {&thread->profiler, &thread->start_up, &thread->data_loading};
    for (size_t i = 0; i < TPA_COUNT(covers); i++) {
        size_t after = TPA_FIRST_ABOVE(*covers[i], end - 1);
        const tpa_stretch *holdup = after ? &covers[i]->items[after - 1] : NULL;
        if (holdup)
            start = tpa_max(start, holdup->end < end ? holdup->end : holdup->start);
    }
    return start;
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
    for (tpa_leg part = *leg; part.end > leg->start; part.end = part.start) {
        if (!leg->on_gpu)
            part.start = last_change(&walk->schedule->idle->threads[leg->subject], leg->start, part.end);
        tpa_path_class path_class = tpa_class_of_leg(walk->schedule, &part);
        if (drawing->path.count && TPA_LAST(drawing->path).start == part.end &&
            TPA_LAST(drawing->path).path_class == path_class)
            TPA_LAST(drawing->path).start = part.start;
        else
            TPA_PUSH(walk->arena, drawing->path, (tpa_path_span){part.start, part.end, path_class});
    }
}

/* The dependency graph is far larger than its path, so it is freed at once. */
void tpa_find_drawn_path(tpa_arena *arena, tpa_drawing *drawing)
{
    drawing->is_critical = TPA_NEW(arena, bool, drawing->linked->work.count);
    if (!drawing->linked->work.count)
        return;
    tpa_arena *scratch = tpa_arena_new();
    path_walk walk = {drawing, arena, tpa_schedule_build_for_path(scratch, drawing->linked)};
    tpa_walk_critical_path(walk.schedule, take_leg, &walk);
    tpa_arena_free(scratch);
}

static void draw_path(tpa_drawing *drawing)
{
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_CLASS_LANE);
    for (size_t i = drawing->path.count; i-- > 0;) {
        const tpa_path_span *span = &drawing->path.items[i];
        tpa_lane_draw(&lane, (tpa_drawn_span){span->start, span->end, TPA_DRAWS_PATH, span->path_class});
    }
    tpa_lane_end(&lane, "{\"kind\":\"path\"");
}

typedef TPA_VEC(tpa_drawn_span) gap_parts;

static tpa_idle_cause first_cause(const int64_t *times, tpa_idle_cause cause)
{
    while (cause < TPA_IDLE_CAUSE_COUNT && !times[cause])
        cause++;
    return cause;
}

/* Its parts of one cause each, the last first. The host's come before the launch is handed over, and one
 * other cause has the rest. */
static void split_gap(tpa_drawing *drawing, int64_t start, const tpa_work *next, gap_parts *parts)
{
    int64_t end = next->event->span.start, times[TPA_IDLE_CAUSE_COUNT] = {0};
    tpa_split_idle(drawing->idle, start, end, next, times);
    tpa_idle_cause rest = first_cause(times, TPA_IDLE_LAUNCH_DELAY);
    if (rest < TPA_IDLE_CAUSE_COUNT) {
        TPA_PUSH(drawing->arena, *parts, (tpa_drawn_span){end - times[rest], end, TPA_DRAWS_IDLE, rest});
        end -= times[rest];
    }
    for (; end > start; end = TPA_LAST(*parts).start) {
        uint32_t track = next->launch->track;
        int64_t since = last_change(&drawing->idle->threads[track], start, end);
        int64_t own[TPA_IDLE_CAUSE_COUNT] = {0};
        tpa_split_host_time(drawing->idle, track, since, end, own);
        TPA_PUSH(drawing->arena, *parts,
                 (tpa_drawn_span){since, end, TPA_DRAWS_IDLE, first_cause(own, TPA_IDLE_HOST)});
    }
}

/* Gaps are those of all the device's work, so that a filter does not turn busy time into idle time. */
static void draw_gaps(tpa_drawing *drawing, const tpa_linked_device *device)
{
    const tpa_linked *linked = drawing->linked;
    tpa_drawn_lane lane = tpa_lane_begin(drawing, TPA_CLASS_LANE);
    gap_parts parts = {0};
    int64_t reach = INT64_MIN;
    bool has_begun = false;
    TPA_EACH (work, device->work) {
        if (tpa_is_work_selected(linked, *work)) {
            int64_t start = has_begun ? reach : tpa_max(reach, tpa_first_gap_start(linked, *work));
            if (start < (*work)->event->span.start)
                split_gap(drawing, start, *work, &parts);
            while (parts.count)
                tpa_lane_draw(&lane, parts.items[--parts.count]);
            has_begun = true;
        }
        reach = tpa_max(reach, (*work)->event->span.end);
    }
    tpa_lane_end(&lane, tpa_format(drawing->arena, "{\"kind\":\"idle\",\"device\":%" PRId64, device->id));
}

void tpa_draw_wait_lanes(tpa_drawing *drawing)
{
    draw_path(drawing);
    TPA_EACH (device, drawing->linked->devices)
        draw_gaps(drawing, device);
}
