/* A lane as columns of numbers. Each is a difference from what can be expected, and so deflates well. */
#include "drawing.h"

#include "tpa/base/sort.h"

_Static_assert((int)TPA_IDLE_CAUSE_COUNT <= (int)TPA_PATH_CLASS_COUNT, "a lane sums either in class_times");

tpa_number_column tpa_column_begin(const tpa_drawing *drawing)
{
    return (tpa_number_column){{.arena = drawing->arena}, {.arena = drawing->arena}};
}

void tpa_draw_number(tpa_number_column *column, int64_t number)
{
    enum { BITS = 7, HAS_MORE = 1 << BITS };
    uint64_t rest = number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
    column->has_values |= number != 0;
    tpa_text *plane = &column->heads;
    do {
        unsigned char byte = (unsigned char)(rest % HAS_MORE | (rest >= HAS_MORE ? HAS_MORE : 0));
        tpa_append(plane, &byte, 1);
        plane = &column->tails;
        rest >>= BITS;
    } while (rest);
}

void tpa_column_end(tpa_drawing *drawing, tpa_text *json, const char *key, tpa_number_column *column)
{
    if (column->has_values) {
        tpa_append_format(json, ",\"%s\":[%zu,%zu]", key, drawing->bytes.length, column->heads.length);
        tpa_append(&drawing->bytes, column->heads.data, column->heads.length);
        tpa_append(&drawing->bytes, tpa_text_string(&column->tails), column->tails.length);
    }
    tpa_release(column->heads.data);
    tpa_release(column->tails.data);
}

tpa_drawn_lane tpa_lane_begin(tpa_drawing *drawing, tpa_lane_form form)
{
    tpa_drawn_lane lane = {drawing, form, .last_time = drawing->origin, .last_launch = drawing->origin};
    for (size_t i = 0; i < TPA_DRAWN_COLUMN_COUNT; i++)
        lane.columns[i] = tpa_column_begin(drawing);
    return lane;
}

static void write_change(tpa_drawn_lane *lane, tpa_drawn_column column, int64_t value, int64_t *expected)
{
    tpa_draw_number(&lane->columns[column], value - *expected);
    *expected = value;
}

/* 0 stands for the label that followed the one before last time; any other is written plus one. */
static void write_label(tpa_drawn_lane *lane, uint32_t label)
{
    uint32_t none = 0;
    uint32_t *expected =
        lane->last_label ? &lane->drawing->histories.items[lane->last_label - 1].successor : &none;
    tpa_draw_number(&lane->columns[TPA_DRAWN_LABELS], *expected == label + 1 ? 0 : label + 1);
    *expected = lane->last_label = label + 1;
}

static void write_move(tpa_drawn_lane *lane, int64_t time)
{
    const tpa_integers *edges = &lane->drawing->edges;
    size_t before = lane->edges_passed;
    while (lane->edges_passed < edges->count && edges->items[lane->edges_passed] <= time)
        lane->last_time = edges->items[lane->edges_passed++];
    bool has_offset = time != lane->last_time;
    tpa_draw_number(&lane->columns[TPA_DRAWN_MOVES],
                    (int64_t)(2 * (lane->edges_passed - before) + has_offset));
    if (has_offset)
        write_change(lane, TPA_DRAWN_OFFSETS, time, &lane->last_time);
}

/* A joined span has no launch. */
static void write_work(tpa_drawn_lane *lane, const tpa_work *work, uint32_t label, bool is_joined)
{
    tpa_drawing *drawing = lane->drawing;
    uint32_t step = tpa_step_of(drawing->linked, work);
    uint32_t step_label = step ? tpa_label_of(drawing, TPA_DRAWS_STEP, step) + 1 : 0;
    tpa_draw_number(&lane->columns[TPA_DRAWN_STEPS], (int64_t)step_label - lane->last_step);
    lane->last_step = step_label;
    tpa_draw_number(&lane->columns[TPA_DRAWN_CRITICAL],
                    drawing->is_critical[work - drawing->linked->work.items]);
    const tpa_linked_call *launch = is_joined ? NULL : work->launch;
    tpa_draw_number(&lane->columns[TPA_DRAWN_THREADS], launch ? launch->track + 1 : 0);
    if (!launch)
        return;
    write_change(lane, TPA_DRAWN_LAUNCHES, launch->call->span.start - lane->last_launch,
                 &drawing->histories.items[label].launch);
    lane->last_launch = launch->call->span.start;
}

/* It stands for `count` spans, which cover `time`. */
static void write_span(tpa_drawn_lane *lane, tpa_drawn_span span, int64_t count, int64_t time)
{
    tpa_drawing *drawing = lane->drawing;
    uint32_t label = tpa_label_of(drawing, span.subject, span.key);
    write_label(lane, label);
    if (lane->form == TPA_STREAM_LANE || lane->form == TPA_HOST_LANE) {
        tpa_label_history *history = &drawing->histories.items[label];
        /* A host span may lie inside the one before, so its pause counts from that one's start. */
        write_change(lane, TPA_DRAWN_PAUSES, span.start - lane->last_time, &history->pause);
        write_change(lane, TPA_DRAWN_DURATIONS, span.end - span.start, &history->duration);
        lane->last_time = lane->form == TPA_HOST_LANE ? span.start : span.end;
    } else {
        write_move(lane, span.start);
        write_move(lane, span.end);
    }
    tpa_draw_number(&lane->columns[TPA_DRAWN_JOINED], count - 1);
    if (count > 1)
        tpa_draw_number(&lane->columns[TPA_DRAWN_TIMES], time);
    if (span.work) {
        write_work(lane, span.work, label, count > 1);
        TPA_PUSH(drawing->arena, drawing->edges, span.start);
        TPA_PUSH(drawing->arena, drawing->edges, span.end);
    }
    lane->count++;
}

/* Side by side from the group's start, each as long as its class's time. */
static void write_classes(tpa_drawn_lane *lane)
{
    tpa_drawn_span span = {.end = lane->group_start, .subject = lane->longest.subject};
    for (; span.key < TPA_COUNT(lane->class_times); span.key++) {
        int64_t time = lane->class_times[span.key];
        span.start = span.end;
        span.end += time;
        lane->class_times[span.key] = 0;
        if (time)
            write_span(lane, span, lane->group_count, time);
    }
}

/* A group goes by its longest span. */
static void close_group(tpa_drawn_lane *lane)
{
    if (!lane->group_count)
        return;
    tpa_drawn_span group = lane->longest;
    group.start = lane->group_start;
    group.end = lane->group_end;
    if (lane->form == TPA_CLASS_LANE)
        write_classes(lane);
    else
        write_span(lane, group, lane->group_count, lane->group_time);
    lane->group_count = 0;
}

static void join_group(tpa_drawn_lane *lane, tpa_drawn_span span)
{
    if (!lane->group_count) {
        lane->group_start = lane->group_end = span.start;
        lane->group_time = 0;
        lane->longest = span;
    }
    if (span.end - span.start > lane->longest.end - lane->longest.start)
        lane->longest = span;
    if (lane->form == TPA_CLASS_LANE)
        lane->class_times[span.key] += span.end - span.start;
    lane->group_time += tpa_max(0, span.end - tpa_max(span.start, lane->group_end));
    lane->group_end = tpa_max(lane->group_end, span.end);
    lane->group_count++;
}

/* Host spans nest, and steps are what the reader finds the rest by: neither are joined. */
static bool stands_alone(const tpa_drawn_lane *lane, tpa_drawn_span span)
{
    const tpa_drawing *drawing = lane->drawing;
    return drawing->has_all_work || lane->form == TPA_HOST_LANE || span.subject == TPA_DRAWS_STEP ||
           span.end - span.start >= drawing->bin_width || tpa_is_in_detail(drawing, span.start, false);
}

void tpa_lane_draw(tpa_drawn_lane *lane, tpa_drawn_span span)
{
    if (stands_alone(lane, span)) {
        close_group(lane);
        write_span(lane, span, 1, 0);
        return;
    }
    int64_t origin = lane->drawing->origin, width = lane->drawing->bin_width;
    if (lane->group_count && (span.start - origin) / width != (lane->group_start - origin) / width)
        close_group(lane);
    join_group(lane, span);
}

void tpa_lane_end(tpa_drawn_lane *lane, const char *opening)
{
    static const char *const keys[TPA_DRAWN_COLUMN_COUNT] = {
        [TPA_DRAWN_LABELS] = "labels",       [TPA_DRAWN_PAUSES] = "pauses",
        [TPA_DRAWN_DURATIONS] = "durations", [TPA_DRAWN_MOVES] = "moves",
        [TPA_DRAWN_OFFSETS] = "offsets",     [TPA_DRAWN_JOINED] = "joined",
        [TPA_DRAWN_TIMES] = "times",         [TPA_DRAWN_STEPS] = "steps",
        [TPA_DRAWN_THREADS] = "threads",     [TPA_DRAWN_LAUNCHES] = "launches",
        [TPA_DRAWN_CRITICAL] = "critical"};
    close_group(lane);
    if (!lane->count)
        return;
    tpa_text *json = &lane->drawing->lanes;
    tpa_append_item(json, ",", opening);
    tpa_append_format(json, ",\"count\":%zu", lane->count);
    for (size_t i = 0; i < TPA_DRAWN_COLUMN_COUNT; i++)
        tpa_column_end(lane->drawing, json, keys[i], &lane->columns[i]);
    tpa_append_string(json, "}");
}
