/* A lane as columns of numbers. Times are differences, which are small and so compress well. */
#include "drawing.h"

#include "tpa/base/sort.h"
#include "tpa/cost/parts.h"

#include <inttypes.h>

/* Bytes of a name; the rest of a longer one tells a reader nothing. */
enum { LONGEST_LABEL = 4000 };

void tpa_draw_text(tpa_text *json, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    tpa_text valid = {.arena = json->arena};
    tpa_append_utf8(&valid, text, strnlen(text, LONGEST_LABEL));
    bool is_first = json->data[json->length - 1] == '{';
    tpa_append_format(json, "%s\"%s\":", is_first ? "" : ",", key);
    tpa_append_json(json, valid.data);
    tpa_release(valid.data);
}

void tpa_draw_number(tpa_text *list, int64_t number)
{
    if (list->length)
        tpa_append(list, ",", 1);
    tpa_append_decimal(list, number, 0);
}

static void describe_site(tpa_text *label, const tpa_linked *linked, const tpa_site_key *site)
{
    const tpa_kernel *kernel = &linked->kernels.items[site->kernel];
    tpa_draw_text(label, "name", kernel->short_name);
    tpa_draw_text(label, "full", tpa_text_of(linked, kernel->name));
    tpa_draw_text(label, "category", linked->categories.items[kernel->category]);
    tpa_draw_text(label, "part", tpa_part_name(site->part));
    tpa_draw_text(label, "phase", tpa_phase_name(site->phase));
    tpa_draw_text(label, "op", tpa_text_of(linked, site->op_name));
    tpa_draw_text(label, "shapes", tpa_shapes_of(label->arena, linked, site->owner_args));
    tpa_draw_text(label, "module", linked->groups[TPA_BY_TYPE].items[site->module_group].path);
    tpa_draw_text(label, "source", tpa_source_text(label->arena, linked, site->source));
}

/* Steps may be renumbered when recordings are joined, so the page finds a step's row by its start. */
static void describe_step(tpa_text *label, const tpa_step *step, int64_t origin)
{
    tpa_append_format(label, "\"step\":%" PRId64 ",\"start\":%" PRId64, step->number,
                      step->span.start - origin);
    tpa_draw_text(label, "phase", tpa_phase_name(step->phase));
}

static void describe(tpa_drawing *drawing, tpa_drawn_subject subject, const tpa_drawn_span *span)
{
    const tpa_linked *linked = drawing->linked;
    tpa_text *label = &drawing->labels;
    switch (subject) {
    case TPA_DRAWS_SITE:
        describe_site(label, linked, &linked->selected.sites.items[span->key].key);
        break;
    case TPA_DRAWS_NAME:
        tpa_draw_text(label, "name", span->text ? span->text : tpa_text_of(linked, span->key));
        break;
    case TPA_DRAWS_STEP:
        describe_step(label, &linked->steps.items[span->key], drawing->origin);
        break;
    case TPA_DRAWS_MODULE:
        tpa_draw_text(label, "name", linked->groups[TPA_BY_PATH].items[span->key].label);
        tpa_draw_text(label, "full", linked->groups[TPA_BY_PATH].items[span->key].path);
        break;
    }
}

/* Labels are numbered as they are first drawn, so their order does not depend on string ids. */
static uint32_t label_of(tpa_drawing *drawing, tpa_drawn_subject subject, const tpa_drawn_span *span)
{
    uint64_t identity = span->text ? tpa_hash(span->text, strlen(span->text)) : tpa_pair(subject, span->key);
    uint32_t known = tpa_map_get(&drawing->label_ids, identity);
    if (known)
        return known - 1;
    tpa_append_item(&drawing->labels, ",", "{");
    describe(drawing, subject, span);
    tpa_append_string(&drawing->labels, "}");
    tpa_map_put(&drawing->label_ids, identity, ++drawing->label_count);
    return drawing->label_count - 1;
}

uint32_t tpa_step_label(tpa_drawing *drawing, uint32_t step)
{
    return label_of(drawing, TPA_DRAWS_STEP, &(tpa_drawn_span){.key = step});
}

tpa_drawn_lane tpa_lane_begin(tpa_drawing *drawing, tpa_drawn_subject subject)
{
    tpa_drawn_lane lane = {drawing, subject, .last_end = drawing->origin, .last_launch = drawing->origin};
    lane.pauses = lane.durations = lane.labels = lane.counts = lane.times = lane.threads = lane.launches =
        lane.critical = (tpa_text){.arena = drawing->arena};
    return lane;
}

/* A group goes by its longest span. */
static void close_group(tpa_drawn_lane *lane)
{
    if (!lane->group_count)
        return;
    bool is_joined = lane->group_count > 1;
    const tpa_linked_call *launch = is_joined ? NULL : lane->longest.launch;
    int64_t launched = launch ? launch->call->span.start : lane->last_launch;
    tpa_draw_number(&lane->pauses, lane->group_start - lane->last_end);
    tpa_draw_number(&lane->durations, lane->group_end - lane->group_start);
    tpa_draw_number(&lane->labels, label_of(lane->drawing, lane->subject, &lane->longest));
    tpa_draw_number(&lane->counts, lane->group_count);
    tpa_draw_number(&lane->times, is_joined ? lane->group_time : 0);
    tpa_draw_number(&lane->threads, launch ? (int64_t)launch->track : -1);
    tpa_draw_number(&lane->launches, launched - lane->last_launch);
    tpa_draw_number(&lane->critical, lane->longest.is_critical);
    lane->has_groups |= is_joined;
    lane->has_launches |= launch != NULL;
    lane->has_critical |= lane->longest.is_critical;
    lane->last_end = lane->group_end;
    lane->last_launch = launched;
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
    lane->group_time += tpa_max(0, span.end - tpa_max(span.start, lane->group_end));
    lane->group_end = tpa_max(lane->group_end, span.end);
    lane->group_count++;
}

void tpa_lane_draw_alone(tpa_drawn_lane *lane, tpa_drawn_span span)
{
    close_group(lane);
    join_group(lane, span);
    close_group(lane);
}

void tpa_lane_draw(tpa_drawn_lane *lane, tpa_drawn_span span)
{
    const tpa_drawing *drawing = lane->drawing;
    int64_t width = drawing->bin_width;
    if (span.end - span.start >= width || tpa_is_in_detail(drawing, span.start, false)) {
        tpa_lane_draw_alone(lane, span);
        return;
    }
    if (lane->group_count &&
        (span.start - drawing->origin) / width != (lane->group_start - drawing->origin) / width)
        close_group(lane);
    join_group(lane, span);
}

void tpa_lane_end(tpa_drawn_lane *lane, const char *opening)
{
    close_group(lane);
    if (!lane->pauses.length)
        return;
    const struct {
        const char *key;
        const tpa_text *list;
        bool is_used;
    } columns[] = {
        {"pauses", &lane->pauses, true},
        {"durations", &lane->durations, true},
        {"labels", &lane->labels, true},
        {"counts", &lane->counts, lane->has_groups},
        {"times", &lane->times, lane->has_groups},
        {"threads", &lane->threads, lane->has_launches},
        {"launches", &lane->launches, lane->has_launches},
        {"critical", &lane->critical, lane->has_critical},
    };
    tpa_text *json = &lane->drawing->json;
    tpa_append_item(json, ",", opening);
    for (size_t i = 0; i < TPA_COUNT(columns); i++) {
        if (columns[i].is_used) {
            tpa_append_format(json, ",\"%s\":[", columns[i].key);
            tpa_append(json, columns[i].list->data, columns[i].list->length);
            tpa_append_string(json, "]");
        }
        tpa_release(columns[i].list->data);
    }
    tpa_append_string(json, "}");
}
