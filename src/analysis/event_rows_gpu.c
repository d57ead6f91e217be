/* The columns of a GPU event, and where each comes from. */
#include "event_cells.h"

#include "tpa/analysis/collective_work.h"
#include "tpa/analysis/columns.h"
#include "tpa/link/cursor.h"
#include "tpa/link/timing.h"

#include <assert.h>

/* Each entry: its name in the code, then its tpa_column. */
#define EVENT_COLUMNS(X) \
    X(RANK, "rank", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The rank") \
    X(START, "start_us", TPA_TIME, TPA_KEY, TPA_BRIEF, "Its start, from the rank's first event") \
    X(DEVICE, "device", TPA_INTEGER, TPA_KEY, 0, "The device") \
    X(STREAM, "stream", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The stream") \
    X(POSITION, "position", TPA_INTEGER, TPA_KEY, 0, "Its number on the stream") \
    X(TIME, "time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Its duration") \
    X(SHORT_NAME, "short_name", TPA_TEXT, TPA_SAME, TPA_BRIEF, "A readable name") \
    X(KIND, "kind", TPA_TEXT, TPA_SAME, 0, "kernel, copy or memset") \
    X(CATEGORY, "category", TPA_TEXT, TPA_SAME, TPA_BRIEF, "Its category") \
    X(CORRELATION, "correlation", TPA_INTEGER, TPA_SAME, 0, "Its correlation id") \
    X(LAUNCH, "launch", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The API call") \
    X(LAUNCH_START, "launch_start_us", TPA_TIME, TPA_SAME, 0, "The call's start") \
    X(LAUNCH_TIME, "launch_cpu_time_us", TPA_TIME, TPA_SAME, 0, "The call's duration") \
    X(THREAD, "thread", TPA_TEXT, TPA_SAME, 0, "The call's thread") \
    X(OP, "op", TPA_TEXT, TPA_SAME, TPA_BRIEF, "The innermost op") \
    X(MODULE, "module", TPA_TEXT, TPA_SAME, 0, "The path of the innermost module") \
    X(SOURCE, "source", TPA_TEXT, TPA_SAME, TPA_BRIEF, \
      "The application's innermost Python frame: file, line and function") \
    X(SHAPES, "shapes", TPA_TEXT, TPA_SAME, 0, "The op's tensor inputs") \
    X(OP_STACK, "op_stack", TPA_TEXT, TPA_SAME, 0, "The ops around the call, outermost first; at most 32") \
    X(ANNOTATIONS, "annotations", TPA_TEXT, TPA_SAME, 0, \
      "The annotations around the call on its thread, likewise") \
    X(STEP, "step", TPA_INTEGER, TPA_SAME, 0, "The step") \
    X(PHASE, "phase", TPA_TEXT, TPA_SAME, 0, "The phase") \
    X(GRAPH, "graph", TPA_INTEGER, TPA_SAME, 0, "The graph that it was replayed in") \
    X(PART, "part", TPA_TEXT, TPA_SAME, 0, "Its part of the model") \
    X(FLOP, "flop", TPA_FLOP, TPA_SUM, 0, "Its share of the op's estimated FLOPs") \
    X(BYTES, "bytes", TPA_BYTES, TPA_SUM, 0, "Its share of the op's estimated bytes") \
    X(NAME, "name", TPA_TEXT, TPA_SAME, TPA_LONG, "The full name")

#define SQL_COLUMNS(X) \
    X(ID, "id", TPA_INTEGER, TPA_SAME, 0, "Unique in the run; rises along a stream") \
    X(LAUNCH_ID, "launch_id", TPA_INTEGER, TPA_SAME, 0, "The id of its API call in host_events") \
    X(EXCLUSIVE, "exclusive_us", TPA_TIME, TPA_SUM, 0, \
      "The part of its duration that no earlier event of its stream covers") \
    X(IDEAL, "ideal_us", TPA_TIME, TPA_SUM, 0, \
      "The least time that its estimated FLOPs and bytes could take") \
    X(ATTAINABLE, "attainable_us", TPA_TIME, TPA_SUM, 0, "What a well-tuned library takes for that work") \
    X(MODULE_TYPE, "module_type", TPA_TEXT, TPA_SAME, 0, "The class of the innermost module") \
    X(RECOMPUTED, "recomputed", TPA_FLAG, TPA_SAME, 0, \
      "It is forward work that ran again in the backward pass") \
    X(GRID, "grid", TPA_TEXT, TPA_SAME, 0, "The kernel's grid") \
    X(BLOCK, "block", TPA_TEXT, TPA_SAME, 0, "The kernel's block") \
    X(COPIED, "copied_bytes", TPA_INTEGER, TPA_SUM, 0, "The recorded size of a copy or memset")

#define AS_NAME(name, ...) name,
#define AS_COLUMN(name, ...) {__VA_ARGS__},

typedef enum { EVENT_COLUMNS(AS_NAME) SQL_COLUMNS(AS_NAME) COLUMN_COUNT } column_name;
static const tpa_column columns[] = {EVENT_COLUMNS(AS_COLUMN) SQL_COLUMNS(AS_COLUMN)};
_Static_assert(COLUMN_COUNT < 64, "a sink has a bit for each column");

const tpa_schema tpa_gpu_events_schema = {"gpu_events", "GPU events",
                                          "One row per kernel, copy or memset, with all that it belongs to",
                                          TPA_COLUMNS(columns)};
const tpa_schema tpa_events_schema = {
    "events", "Events", "One row per GPU event, with its launch chain",
    columns,  ID,       TPA_ADDS_UP | TPA_ON_REQUEST | TPA_PER_RANK | TPA_ASCENDING};

/* Deeper stacks keep their innermost part, so that a pathological nest costs no more than a real one. */
enum { DEEPEST_STACK = 32 };

typedef struct {
    const tpa_linked *linked;
    tpa_arena *arena;
    int64_t rank, origin, last_id;
    const int64_t *first_host_ids;
    tpa_text_memo sources, shapes;
    tpa_pool *chains;
    tpa_text chain;
    uint32_t *annotations;            /* by call: an id in `chains`; NULL until it is needed */
    tpa_collective_works collectives; /* likewise all zeroes */
} reader;

static void annotate_calls(reader *r)
{
    const tpa_linked *linked = r->linked;
    tpa_cursor cursor = {0};
    r->annotations = TPA_NEW(r->arena, uint32_t, linked->calls.count);
    TPA_EACH (call, linked->calls) {
        if (call == linked->calls.items || call[-1].track != call->track)
            cursor = TPA_CURSOR(r->arena, linked->trace->tracks.items[call->track].annotations);
        tpa_cursor_seek(&cursor, call->call->span.start);
        tpa_text_clear(&r->chain);
        size_t first = cursor.open.count > DEEPEST_STACK ? cursor.open.count - DEEPEST_STACK : 0;
        for (size_t i = first; i < cursor.open.count; i++)
            tpa_append_item(&r->chain, " > ", tpa_text_of(linked, cursor.open.items[i].span->name));
        r->annotations[call - linked->calls.items] = tpa_intern(r->chains, r->chain.data, r->chain.length);
    }
}

static const char *op_stack_of(reader *r, const tpa_work *work)
{
    const tpa_linked *linked = r->linked;
    uint32_t stack[DEEPEST_STACK];
    size_t depth = 0;
    for (uint32_t op = tpa_place_of(linked, work).op; op && depth < DEEPEST_STACK;
         op = linked->ops.items[op].parent)
        stack[depth++] = op;
    tpa_text_clear(&r->chain);
    while (depth)
        tpa_append_item(&r->chain, " > ", tpa_text_of(linked, linked->ops.items[stack[--depth]].name));
    return tpa_pool_get(r->chains, tpa_intern(r->chains, r->chain.data, r->chain.length));
}

static tpa_cell of_launch(reader *r, const tpa_linked_call *launch, column_name column)
{
    const tpa_linked *linked = r->linked;
    switch (column) {
    case LAUNCH:
        return tpa_text_cell(tpa_text_of(linked, launch->call->span.name));
    case LAUNCH_START:
        return tpa_integer_cell(launch->call->span.start - r->origin);
    case LAUNCH_TIME:
        return tpa_integer_cell(tpa_duration(&launch->call->span));
    case THREAD:
        return tpa_text_cell(tpa_text_of(linked, linked->trace->tracks.items[launch->track].tid));
    case PHASE:
        return tpa_text_cell(tpa_phase_name(launch->phase));
    case RECOMPUTED:
        return tpa_integer_cell(launch->recomputed);
    case LAUNCH_ID:
        return tpa_integer_cell(r->first_host_ids[launch->track] +
                                tpa_spans_before_call(&linked->trace->tracks.items[launch->track],
                                                      tpa_call_index(linked, launch)));
    default:
        assert(column == ANNOTATIONS);
        if (!r->annotations)
            annotate_calls(r);
        return tpa_text_cell(tpa_pool_get(r->chains, r->annotations[launch - linked->calls.items]));
    }
}

static tpa_cell cell_if(bool is_known, int64_t value)
{
    return is_known ? tpa_integer_cell(value) : (tpa_cell){0};
}

static tpa_cell time_cell(double time)
{
    return time < 0x1p62 ? tpa_integer_cell(llround(time)) : (tpa_cell){0};
}

static tpa_cell ideal_of(const tpa_linked *linked, const tpa_work *work)
{
    double ideal =
        tpa_floor_of_work(linked, work, tpa_work_flop(linked, work), tpa_work_bytes(linked, work)).ideal;
    return time_cell(ideal);
}

static tpa_cell cell_of(reader *r, const tpa_work *work, column_name column)
{
    const tpa_linked *linked = r->linked;
    const tpa_gpu_event *event = work->event;
    const tpa_track *stream = &linked->trace->tracks.items[work->track];
    switch (column) {
    case RANK:
        return tpa_integer_cell(r->rank);
    case START:
        return tpa_integer_cell(event->span.start - r->origin);
    case DEVICE:
        return tpa_integer_cell(stream->device);
    case STREAM:
        return tpa_integer_cell(stream->stream);
    case POSITION:
        return tpa_integer_cell(event - stream->gpu.items);
    case TIME:
        return tpa_integer_cell(tpa_work_time(work));
    case SHORT_NAME:
        return tpa_text_cell(tpa_kernel_of(linked, work)->short_name);
    case KIND:
        return tpa_text_cell(tpa_kind_name(work->kind));
    case CATEGORY:
        return tpa_text_cell(linked->categories.items[tpa_kernel_of(linked, work)->category]);
    case CORRELATION:
        return cell_if(tpa_work_correlation(linked, work), (int64_t)tpa_work_correlation(linked, work));
    case OP:
        return tpa_text_cell(tpa_op_name_of(linked, work));
    case MODULE:
        return tpa_text_cell(tpa_module_path(linked, tpa_place_of(linked, work).module, TPA_BY_PATH));
    case SOURCE:
        return tpa_memo_cell(&r->sources, linked, tpa_place_of(linked, work).source, tpa_source_text);
    case SHAPES:
        return tpa_memo_cell(&r->shapes, linked, linked->ops.items[tpa_place_of(linked, work).op].args,
                             tpa_shapes_of);
    case OP_STACK:
        return tpa_text_cell(op_stack_of(r, work));
    case STEP: {
        uint32_t step = tpa_step_of(linked, work);
        return cell_if(step, linked->steps.items[step].number);
    }
    case GRAPH:
        return cell_if(tpa_replay_of(linked, work), linked->replays.items[tpa_replay_of(linked, work)].graph);
    case PART:
        return tpa_text_cell(tpa_part_name(work->part));
    case FLOP:
        return tpa_real_cell(tpa_work_flop(linked, work));
    case BYTES:
        return tpa_real_cell(tpa_work_bytes(linked, work));
    case NAME:
        return tpa_text_cell(tpa_text_of(linked, event->span.name));
    case ID:
        return tpa_integer_cell(r->last_id + 1 + (work - linked->work.items));
    case EXCLUSIVE:
        return tpa_integer_cell(tpa_exclusive_time(linked, work));
    case IDEAL:
        return ideal_of(linked, work);
    case ATTAINABLE:
        if (!r->collectives.linked)
            r->collectives = tpa_size_collectives(r->arena, linked);
        return time_cell(tpa_event_attainable(&r->collectives, work));
    case MODULE_TYPE:
        return tpa_text_cell(
            tpa_text_of(linked, linked->modules.items[tpa_place_of(linked, work).module].type));
    case GRID:
        return tpa_text_cell(tpa_arg_text(linked->trace, &event->span, TPA_ARG_GRID));
    case BLOCK:
        return tpa_text_cell(tpa_arg_text(linked->trace, &event->span, TPA_ARG_BLOCK));
    case COPIED:
        return cell_if(tpa_recorded_bytes(linked, work) >= 0, tpa_recorded_bytes(linked, work));
    default:
        return work->launch ? of_launch(r, work->launch, column) : (tpa_cell){0};
    }
}

void tpa_list_gpu_events(const tpa_linked *linked, int64_t rank, tpa_last_ids ids, tpa_row_sink sink)
{
    tpa_arena *arena = tpa_arena_new();
    reader r = {linked,
                arena,
                rank,
                tpa_time_origin(linked),
                ids.gpu_event,
                tpa_first_host_ids(arena, linked->trace, ids.host_event),
                .sources.positions.arena = arena,
                .shapes.positions.arena = arena,
                .chains = tpa_pool_new(arena),
                .chain.arena = arena};
    tpa_cell cells[COLUMN_COUNT] = {0};
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        for (column_name column = 0; column < COLUMN_COUNT; column++)
            if (sink.columns >> column & 1)
                cells[column] = cell_of(&r, work, column);
        sink.take(sink.context, cells);
    }
    if (sink.end)
        sink.end(sink.context);
    tpa_arena_free(arena);
}
