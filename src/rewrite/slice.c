/* The second pass of a slice: finding each of the file's events in the plan. */
#include "copy.h"
#include "slice_flows.h"
#include "slice_plan.h"

#include "tpa/base/sort.h"
#include "tpa/read/outline.h"
#include "tpa/read/track_finder.h"
#include <inttypes.h>

struct tpa_slicer {
    tpa_arena *arena;
    const tpa_recording *recording;
    tpa_track_finder *finder;
    tpa_time_range range, extent;   /* asked for; and kept, over all ranks */
    tpa_bounds times, correlations; /* an event that meets neither is not kept */
    tpa_slice_plan *plans;          /* beside the recording's traces */
    pthread_mutex_t *ends_lock;
};

/* An event of the file, and where it stands in the store. */
typedef struct {
    const tpa_piece *piece;
    int64_t start, end;
    const tpa_slice_plan *plan;
    uint32_t track_index;
    const tpa_track *track; /* NULL when the store has nothing of its thread */
    const tpa_track_plan *track_plan;
} located;

/* What goes into each of the editor's texts for later. */
enum { HELD_FLOWS, DELAYED_FLOWS };
_Static_assert((int)DELAYED_FLOWS < (int)TPA_NEW_EVENT_KINDS, "the editor has a text for each");

typedef enum { NOT_STORED, DROPPED, KEPT } verdict;

tpa_slicer *tpa_slicer_new(const tpa_recording *recording, tpa_time_range range)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_slicer *slicer = TPA_NEW(arena, tpa_slicer, 1);
    *slicer = (tpa_slicer){arena,
                           recording,
                           tpa_track_finder_new(arena, recording),
                           range,
                           {INT64_MAX, INT64_MIN},
                           TPA_NO_BOUNDS,
                           TPA_NO_BOUNDS,
                           TPA_NEW(arena, tpa_slice_plan, recording->traces.count)};
    slicer->ends_lock = TPA_NEW(arena, pthread_mutex_t, 1);
    pthread_mutex_init(slicer->ends_lock, NULL);
    return slicer;
}

void tpa_slicer_free(tpa_slicer *slicer)
{
    if (slicer)
        tpa_arena_free(slicer->arena);
}

/* A kept event overlaps a kept op, call or GPU event, an anchor, or the selected time. */
static void widen_times(tpa_bounds *times, const tpa_slice_plan *plan)
{
    tpa_widen(times, plan->extent.from, plan->extent.to);
    for (size_t i = 0; i < plan->linked->trace->tracks.count; i++) {
        tpa_integers anchors = plan->tracks[i].anchors;
        if (anchors.count)
            tpa_widen(times, anchors.items[0], TPA_LAST(anchors));
    }
    if (!plan->linked->selected.windows.count)
        tpa_widen(times, plan->range.from, plan->range.to);
    TPA_EACH (window, plan->linked->selected.windows)
        tpa_widen(times, window->start, window->end);
}

static bool needs_chunk(const void *context, const tpa_chunk_outline *chunk)
{
    const tpa_slicer *slicer = context;
    return tpa_bounds_meet(chunk->times, slicer->times) ||
           tpa_bounds_meet(chunk->correlations, slicer->correlations);
}

tpa_slice_size tpa_slicer_add(tpa_slicer *slicer, size_t index, const tpa_linked *linked)
{
    tpa_slice_plan plan = slicer->plans[index] = tpa_plan_slice(slicer->arena, linked, slicer->range);
    slicer->extent.from = tpa_min(slicer->extent.from, plan.extent.from);
    slicer->extent.to = tpa_max(slicer->extent.to, plan.extent.to);
    widen_times(&slicer->times, &plan);
    tpa_widen(&slicer->correlations, plan.correlation_bounds.least, plan.correlation_bounds.most);
    return plan.size;
}

static bool is_within(tpa_time_range range, int64_t time)
{
    return time >= range.from && time < range.to;
}

static size_t first_after(const tpa_track *track, tpa_lane lane, int64_t time)
{
    return tpa_first_above(track->lanes[lane].items, track->lanes[lane].count, tpa_lane_size(lane), time);
}

/* Frames and annotations have no offsets. Two with the same start and end share their fate in any case. */
static verdict look_up(const located *event, bool has_end)
{
    static const tpa_lane lanes[] = {TPA_LANE_GPU, TPA_LANE_CALLS, TPA_LANE_OPS, TPA_LANE_FRAMES,
                                     TPA_LANE_ANNOTATIONS};
    verdict found = NOT_STORED;
    for (const tpa_lane *lane = lanes; event->track && lane < lanes + TPA_COUNT(lanes); lane++) {
        bool has_offsets = *lane != TPA_LANE_FRAMES && *lane != TPA_LANE_ANNOTATIONS;
        for (size_t i = first_after(event->track, *lane, event->start); i-- > 0;) {
            const tpa_span *span = tpa_lane_span(event->track, *lane, i);
            bool is_kept = event->track_plan->keeps[*lane][i];
            if (span->start != event->start)
                break;
            if (has_end && span->end != event->end)
                continue;
            if (has_offsets && tpa_event_offset(event->track, *lane, i) == event->piece->offset)
                return is_kept ? KEPT : DROPPED;
            if ((!has_offsets || !has_end) && found != KEPT)
                found = is_kept ? KEPT : DROPPED;
        }
    }
    return found;
}

/* For what tpa does not plan: instants, counters, waits, and the GPU's copies of annotations. */
static bool keeps_other(const located *event)
{
    const tpa_slice_plan *plan = event->plan;
    int64_t correlation = tpa_record_number(event->piece->record, TPA_FIELD_CORRELATION, 0);
    if (correlation)
        return tpa_map_get(&plan->correlations, (uint64_t)correlation);
    if (event->track && event->end > event->start) {
        if (tpa_covers_any(event->track_plan->anchors, event->start, event->end))
            return true;
        if (event->track->gpu.count)
            return false;
    }
    if (event->track_plan->is_of_host)
        return tpa_plan_takes_moment(plan, event->track_index, event->start);
    return is_within(plan->extent, event->start);
}

/* A flow's end stands at the start of an op, or inside a call or a GPU event. Sets that one's offset. */
static bool binds_to_kept(const located *event, uint64_t *offset)
{
    static const tpa_lane lanes[] = {TPA_LANE_GPU, TPA_LANE_CALLS, TPA_LANE_OPS};
    for (const tpa_lane *lane = lanes; event->track && lane < lanes + TPA_COUNT(lanes); lane++) {
        size_t after = first_after(event->track, *lane, event->start);
        const tpa_span *span = after ? tpa_lane_span(event->track, *lane, after - 1) : NULL;
        if (span && event->track_plan->keeps[*lane][after - 1] &&
            (event->start < span->end || event->start == span->start)) {
            *offset = tpa_event_offset(event->track, *lane, after - 1);
            return true;
        }
    }
    return false;
}

static void append_event(tpa_text *out, const tpa_piece *event)
{
    tpa_append_string(out, ",\n");
    tpa_append_slice(out, event->text);
}

static bool keeps_end(const tpa_slicer *slicer, const located *event)
{
    pthread_mutex_lock(slicer->ends_lock);
    bool keeps = event->track && tpa_plan_keeps_end(event->plan, event->track_index, event->start);
    pthread_mutex_unlock(slicer->ends_lock);
    return keeps;
}

/* Most flows repeat a launch's correlation, so the plan knows whether they are whole. The others must wait.
 */
static bool keeps_flow(const located *event, char phase, uint32_t trace, tpa_text *later)
{
    const tpa_record *record = event->piece->record;
    uint64_t span_offset;
    if (!binds_to_kept(event, &span_offset))
        return false;
    tpa_kept_call call =
        tpa_map_get(&event->plan->correlations, (uint64_t)tpa_record_number(record, TPA_FIELD_ID, 0));
    if (!call || !tpa_slice_is(record->words[TPA_WORD_CATEGORY], "\"" TPA_LAUNCH_FLOW_CATEGORY "\"")) {
        tpa_hold_flow(&later[HELD_FLOWS], event->piece, phase, trace);
        return false;
    }
    /* Perfetto rejects a flow that the file lists ahead of the span that it starts with. */
    bool is_early = event->piece->offset < span_offset;
    if (call == TPA_KEPT_CALL_WITH_FLOW && is_early)
        append_event(&later[DELAYED_FLOWS], event->piece);
    return call == TPA_KEPT_CALL_WITH_FLOW && !is_early;
}

static bool keeps_timed(const located *event, char phase)
{
    verdict found = phase == 'X' || phase == 'B' ? look_up(event, phase == 'X') : NOT_STORED;
    return found == NOT_STORED ? phase != 'B' && keeps_other(event) : found == KEPT;
}

static char phase_of(const tpa_record *record)
{
    tpa_slice word = record->words[TPA_WORD_PHASE];
    if (word.length != strlen("\"X\""))
        return '\0';
    return word.at[1];
}

/* A flow may instead be put into `later`. */
static bool keeps_event(const tpa_slicer *slicer, const tpa_piece *piece, tpa_text *later)
{
    const tpa_record *record = piece->record;
    char phase = phase_of(record);
    tpa_found_track found;
    bool is_found = tpa_find_track(slicer->finder, record, &found);
    const tpa_slice_plan *plan = is_found ? &slicer->plans[found.trace] : NULL;
    if (phase == 'M') {
        tpa_slice name = record->words[TPA_WORD_NAME];
        bool is_of_process = !tpa_starts_with(name.length ? name.at : "", "\"tpa_") ||
                             tpa_slice_is(name, "\"" TPA_PROCESS_MARK "\"");
        return is_of_process ? !plan || plan->linked : !tpa_slice_is(name, "\"" TPA_SLICE_MARK "\"");
    }
    located event = {piece, tpa_record_number(record, TPA_FIELD_START, 0), .plan = plan};
    if (!plan)
        return !(phase && strchr("stfBE", phase)) && is_within(slicer->extent, event.start);
    if (!plan->linked || event.start == INT64_MIN ||
        __builtin_add_overflow(event.start, tpa_record_number(record, TPA_FIELD_DURATION, 0), &event.end))
        return false;
    event.track_index = found.track;
    event.track =
        found.is_own_track ? &slicer->recording->traces.items[found.trace].tracks.items[found.track] : NULL;
    event.track_plan = &plan->tracks[found.track];
    if (phase == 's' || phase == 't' || phase == 'f')
        return keeps_flow(&event, phase, found.trace, later);
    return phase == 'E' ? keeps_end(slicer, &event) : keeps_timed(&event, phase);
}

static void copy_if_kept(const void *slicer, const tpa_piece *event, tpa_text *out, tpa_text *later)
{
    if (keeps_event(slicer, event, later))
        append_event(out, event);
}

static void append_time(tpa_text *text, const char *key, int64_t time)
{
    tpa_append_format(text, ", \"%s\": ", key);
    tpa_append_us(text, time);
}

/* Without their neighbours and the work that filters leave out, steps could not be found or timed again. */
static void append_steps(tpa_text *text, const tpa_slicer *slicer, const tpa_linked *linked)
{
    const bool *is_selected = linked->selected.steps.is_selected;
    for (size_t i = 1; i < linked->steps.count; i++) {
        const tpa_step *step = &linked->steps.items[i];
        if (!is_selected[i] || step->span.start >= slicer->range.to ||
            tpa_max(step->span.end, step->period.end) <= slicer->range.from)
            continue;
        bool is_cut = step->span.start < slicer->range.from ||
                      tpa_max(step->span.end, step->host_end) > slicer->range.to;
        tpa_append_item(text, ", ", "{\"name\": ");
        tpa_append_json(text, tpa_text_of(linked, step->span.name));
        tpa_append_format(text, ", \"rank\": %" PRId64 ", \"source\": %d, \"status\": %d",
                          linked->trace->rank, step->source, is_cut ? TPA_UNTIMED : step->status);
        append_time(text, "start", step->span.start);
        append_time(text, "end", step->span.end);
        append_time(text, "period_start", step->period.start);
        append_time(text, "period_end", step->period.end);
        tpa_append_string(text, "}");
    }
}

bool tpa_write_slice(const tpa_slicer *slicer, const char *filters, const tpa_damage *damage, tpa_input input,
                     const tpa_read_options *options, tpa_sink *sink, tpa_error *error)
{
    tpa_text mark = {.arena = slicer->arena}, closing = {.arena = slicer->arena};
    tpa_open_mark(&mark, TPA_SLICE_MARK);
    tpa_append_string(&mark, "\"selection\": ");
    tpa_append_json(&mark, filters);
    tpa_text steps = {.arena = slicer->arena};
    bool thins = slicer->recording->is_thinned;
    for (size_t i = 0; i < slicer->recording->traces.count; i++) {
        const tpa_linked *linked = slicer->plans[i].linked;
        if (!linked)
            continue;
        append_steps(&steps, slicer, linked);
        thins |= linked->selected.steps.lack_work;
    }
    tpa_append_string(&mark, thins ? ", \"thinned\": true" : "");
    tpa_append_format(&mark, ", \"steps\": [%s]}}", tpa_text_string(&steps));
    tpa_append_damage_mark(&closing, damage);
    tpa_editor editor = {slicer,
                         copy_if_kept,
                         .opening = mark.data,
                         .closing = closing.data,
                         .revise_later = tpa_release_whole_flows,
                         .guide = {options->outline, slicer, needs_chunk}};
    return tpa_copy_trace(input, options, &editor, sink, error);
}
