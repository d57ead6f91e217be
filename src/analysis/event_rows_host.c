/* A thread's annotations, frames, ops and calls as one nest, in which each has an id, a parent and a depth.
 */
#include "event_cells.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"
#include "tpa/link/compiling.h"

enum { ID, RANK, THREAD, KIND, NAME, START, TIME, PARENT, DEPTH, STEP, PHASE, SHAPES, COLUMN_COUNT };

static const tpa_column columns[COLUMN_COUNT] = {
    [ID] = {"id", TPA_INTEGER, TPA_KEY, 0, "Unique in the run"},
    [RANK] = TPA_RANK_COLUMN,
    [THREAD] = {"thread", TPA_TEXT, TPA_SAME, 0, "Its thread"},
    [KIND] = {"kind", TPA_TEXT, TPA_SAME, 0, "annotation, frame, op or call"},
    [NAME] = {"name", TPA_TEXT, TPA_SAME, 0, "Its name"},
    [START] = {"start_us", TPA_TIME, TPA_SAME, 0, "Its start, from the rank's first event"},
    [TIME] = {"cpu_time_us", TPA_TIME, TPA_SUM, 0, "Its duration"},
    [PARENT] = {"parent_id", TPA_INTEGER, TPA_SAME, 0,
                "The innermost event of its thread that holds most of it"},
    [DEPTH] = {"depth", TPA_INTEGER, TPA_SAME, 0, "0 for one that has no parent"},
    [STEP] = {"step", TPA_INTEGER, TPA_SAME, 0, "The step in which it starts"},
    [PHASE] = {"phase", TPA_TEXT, TPA_SAME, 0, "The phase in which it starts"},
    [SHAPES] = {"shapes", TPA_TEXT, TPA_SAME, 0, "An op's tensor inputs"},
};

const tpa_schema tpa_host_events_schema = {
    "host_events", "Host events", "One row per annotation, Python frame, op or API call, nested by thread",
    TPA_COLUMNS(columns)};

static const char *const kinds[TPA_HOST_LANE_COUNT] = {"annotation", "frame", "op", "call"};

typedef struct {
    int64_t end, id;
} open_event;

typedef struct {
    const tpa_linked *linked;
    tpa_row_sink sink;
    int64_t origin;
    tpa_text_memo shapes;
    TPA_VEC(open_event) open;
    tpa_cell cells[COLUMN_COUNT];
} lister;

static const tpa_span *span_at(const tpa_track *track, size_t lane, size_t index)
{
    tpa_lane stored = tpa_host_lanes[lane];
    if (index == track->lanes[stored].count)
        return NULL;
    return (const tpa_span *)(track->lanes[stored].items + index * tpa_lane_size(stored));
}

static void put_context(lister *l, uint32_t track, const tpa_span *span)
{
    const tpa_linked *linked = l->linked;
    if (l->sink.columns >> STEP & 1) {
        const tpa_window *step =
            tpa_window_at(&linked->step_windows, linked->tracks[track].process, span->start);
        l->cells[STEP] = step ? tpa_integer_cell(linked->steps.items[step->item].number) : (tpa_cell){0};
    }
    if (l->sink.columns >> PHASE & 1)
        l->cells[PHASE] = tpa_text_cell(tpa_phase_name(tpa_phase_at(linked, track, span->start)));
    if (l->sink.columns >> SHAPES & 1)
        l->cells[SHAPES] = tpa_memo_cell(&l->shapes, linked, span->args, tpa_shapes_of);
}

/* The lanes have clocks of their own, and an annotation begins inside the frame that opens it. So spans do
 * not nest exactly, and the middle of one decides which others are around it. */
static void add_event(lister *l, uint32_t track, const tpa_span *span, int64_t id)
{
    int64_t middle = span->start + tpa_duration(span) / 2;
    while (l->open.count && TPA_LAST(l->open).end <= middle)
        l->open.count--;
    if (tpa_is_selected(l->linked, track, span->start)) {
        l->cells[ID] = tpa_integer_cell(id);
        l->cells[NAME] = tpa_text_cell(tpa_text_of(l->linked, span->name));
        l->cells[START] = tpa_integer_cell(span->start - l->origin);
        l->cells[TIME] = tpa_integer_cell(tpa_duration(span));
        l->cells[PARENT] = l->open.count ? tpa_integer_cell(TPA_LAST(l->open).id) : (tpa_cell){0};
        l->cells[DEPTH] = tpa_integer_cell((int64_t)l->open.count);
        put_context(l, track, span);
        l->sink.take(l->sink.context, l->cells);
    }
    TPA_PUSH(l->shapes.positions.arena, l->open, (open_event){span->end, id});
}

static void list_thread(lister *l, uint32_t index, int64_t id)
{
    const tpa_track *track = &l->linked->trace->tracks.items[index];
    size_t taken[TPA_HOST_LANE_COUNT] = {0};
    const tpa_span *next[TPA_HOST_LANE_COUNT];
    for (size_t lane = 0; lane < TPA_HOST_LANE_COUNT; lane++)
        next[lane] = span_at(track, lane, 0);
    l->open.count = 0;
    l->cells[THREAD] = tpa_text_cell(tpa_text_of(l->linked, track->tid));
    for (;;) {
        size_t first = 0;
        for (size_t lane = 1; lane < TPA_HOST_LANE_COUNT; lane++)
            if (next[lane] && (!next[first] || tpa_by_nesting(next[lane], next[first], NULL) < 0))
                first = lane;
        if (!next[first])
            return;
        l->cells[KIND] = tpa_text_cell(kinds[first]);
        if (tpa_host_lanes[first] != TPA_LANE_OPS || !tpa_is_fake_op(l->linked, index, next[first]))
            add_event(l, index, next[first], id);
        id++;
        next[first] = span_at(track, first, ++taken[first]);
    }
}

void tpa_list_host_events(const tpa_linked *linked, int64_t rank, tpa_last_ids ids, tpa_row_sink sink)
{
    tpa_arena *arena = tpa_arena_new();
    const int64_t *first_ids = tpa_first_host_ids(arena, linked->trace, ids.host_event);
    lister l = {linked, sink, tpa_time_origin(linked), .shapes.positions.arena = arena,
                .cells[RANK] = tpa_integer_cell(rank)};
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        list_thread(&l, track, first_ids[track]);
    if (sink.end)
        sink.end(sink.context);
    tpa_arena_free(arena);
}
