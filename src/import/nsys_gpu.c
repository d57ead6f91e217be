/* What ran on the GPUs, and what waited for it. */
#include "nsys.h"

#include "tpa/base/search.h"
#include "tpa/base/sort.h"
#include "tpa/trace/copies.h"

#include <inttypes.h>

/* Every table here starts with these columns. */
enum { START, END, DEVICE, STREAM, CORRELATION, PROCESS, OWN_COLUMNS };
#define COMMON_COLUMNS \
    [START] = "start", [END] = "end", [DEVICE] = "deviceId", [STREAM] = "streamId", \
    [CORRELATION] = "?correlationId", [PROCESS] = "?globalPid"

/* A node's id has its graph's in the upper half. */
enum { GRAPH_SHIFT = 32 };

/* By CUPTI's numbers for them, which the export keeps; memory kinds are one less than CUPTI's. */
static const char *const directions[] = {NULL,   "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD",
                                         "DtoA", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH", "DtoD"};
static const char *const memory_kinds[] = {"Pageable", "Pinned",        "Device",        "Array",
                                           "Managed",  "Device Static", "Managed Static"};

/* CUPTI writes "none" as an unsigned -1. */
static int64_t id_or_none(const tpa_rows *rows, int column)
{
    int64_t id = tpa_cell_integer(rows, column);
    return id == UINT32_MAX || tpa_cell_is_null(rows, column) ? -1 : id;
}

static uint32_t stream_of(tpa_nsys *nsys, const tpa_rows *rows)
{
    return tpa_builder_stream(nsys->import->builder, tpa_nsys_process(nsys, tpa_cell_integer(rows, PROCESS)),
                              tpa_cell_integer(rows, DEVICE), id_or_none(rows, STREAM));
}

/* Completes the event from the common columns. */
static void add_work(tpa_nsys *nsys, const tpa_rows *rows, tpa_new_gpu_event *event)
{
    event->span.start = tpa_cell_time(rows, START);
    event->span.end = tpa_cell_time(rows, END);
    event->correlation = (uint64_t)tpa_cell_integer(rows, CORRELATION);
    tpa_builder_add_gpu_event(nsys->import->builder, stream_of(nsys, rows), event);
    tpa_nsys_extend(nsys, &event->span);
    nsys->gpu_event_count++;
}

static void read_kernels(tpa_nsys *nsys, tpa_shape_cache *shapes)
{
    enum {
        NAME = OWN_COLUMNS,
        SHORT_NAME,
        REGISTERS,
        GRID,
        BLOCK = GRID + 3,
        STATIC = BLOCK + 3,
        DYNAMIC,
        NODE
    };
    static const char *const columns[] = {COMMON_COLUMNS,
                                          [NAME] = "?demangledName",
                                          [SHORT_NAME] = "?shortName",
                                          [REGISTERS] = "?registersPerThread",
                                          [GRID] = "?gridX",
                                          "?gridY",
                                          "?gridZ",
                                          [BLOCK] = "?blockX",
                                          "?blockY",
                                          "?blockZ",
                                          [STATIC] = "?staticSharedMemory",
                                          [DYNAMIC] = "?dynamicSharedMemory",
                                          [NODE] = "?graphNodeId"};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, TPA_CUPTI("KERNEL"), columns); tpa_next_row(&rows);) {
        uint64_t node = (uint64_t)tpa_cell_integer(&rows, NODE);
        tpa_launch_shape shape = {.registers = tpa_cell_integer(&rows, REGISTERS),
                                  .shared_bytes =
                                      (int64_t)tpa_cell_count(&rows, STATIC) + tpa_cell_count(&rows, DYNAMIC),
                                  .graph = (int64_t)(node >> GRAPH_SHIFT)};
        for (int axis = 0; axis < 3; axis++) {
            shape.grid[axis] = tpa_cell_integer(&rows, GRID + axis);
            shape.block[axis] = tpa_cell_integer(&rows, BLOCK + axis);
        }
        int naming = tpa_cell_is_null(&rows, NAME) ? SHORT_NAME : NAME;
        tpa_span span = {.name =
                             tpa_name_at(&nsys->strings, tpa_cell_integer(&rows, naming), tpa_import_string),
                         .args = tpa_import_shape(shapes, &shape)};
        add_work(nsys, &rows,
                 &(tpa_new_gpu_event){span, .bytes = -1, .kind = TPA_KERNEL, .graph_node = node});
    }
}

static const char *label_of(const tpa_rows *rows, int column, const char *const *labels, size_t count)
{
    int64_t number = id_or_none(rows, column);
    return number >= 0 && (size_t)number < count ? labels[number] : NULL;
}

#define LABEL_OF(rows, column, labels) label_of(rows, column, labels, TPA_COUNT(labels))

/* Copies and memsets have no names, but say enough to make Kineto's. */
static void read_transfers(tpa_nsys *nsys, tpa_shape_cache *shapes, const char *table, tpa_kind kind)
{
    enum { BYTES = OWN_COLUMNS, NODE, DIRECTION, SOURCE, TARGET, MEMORY };
    static const char *const columns[] = {
        COMMON_COLUMNS,        [BYTES] = "?bytes",    [NODE] = "?graphNodeId", [DIRECTION] = "?copyKind",
        [SOURCE] = "?srcKind", [TARGET] = "?dstKind", [MEMORY] = "?memKind"};
    tpa_text name = {.arena = nsys->import->scratch};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, table, columns); tpa_next_row(&rows);) {
        tpa_text_clear(&name);
        if (kind == TPA_COPY)
            tpa_append_copy_name(&name, LABEL_OF(&rows, DIRECTION, directions),
                                 LABEL_OF(&rows, SOURCE, memory_kinds),
                                 LABEL_OF(&rows, TARGET, memory_kinds));
        else
            tpa_append_memset_name(&name, LABEL_OF(&rows, MEMORY, memory_kinds));
        uint64_t node = (uint64_t)tpa_cell_integer(&rows, NODE);
        tpa_span span = {
            .name = tpa_import_text(nsys->import, name.data, name.length),
            .args = tpa_import_shape(shapes, &(tpa_launch_shape){.graph = (int64_t)(node >> GRAPH_SHIFT)})};
        int64_t bytes = tpa_cell_is_null(&rows, BYTES) ? -1 : tpa_max(tpa_cell_integer(&rows, BYTES), -1);
        add_work(nsys, &rows, &(tpa_new_gpu_event){span, .bytes = bytes, .kind = kind, .graph_node = node});
    }
}

static void read_whole_graphs(tpa_nsys *nsys, tpa_shape_cache *shapes)
{
    enum { GRAPH = OWN_COLUMNS };
    static const char *const columns[] = {COMMON_COLUMNS, [GRAPH] = "?graphId"};
    tpa_text name = {.arena = nsys->import->scratch};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, TPA_CUPTI("GRAPH_TRACE"), columns);
         tpa_next_row(&rows);) {
        tpa_launch_shape shape = {.graph = tpa_cell_integer(&rows, GRAPH)};
        tpa_text_clear(&name);
        tpa_append_format(&name, "Whole CUDA graph %" PRId64, shape.graph);
        tpa_span span = {.name = tpa_import_text(nsys->import, name.data, name.length),
                         .args = tpa_import_shape(shapes, &shape)};
        add_work(nsys, &rows, &(tpa_new_gpu_event){span, .bytes = -1, .kind = TPA_KERNEL});
    }
    if (name.length)
        tpa_recording_note(
            tpa_recording_of(nsys->import),
            "Graphs were recorded whole, so each replay is one event, with any gaps inside it. To see "
            "their kernels, record with nsys profile --cuda-graph-trace=node.");
}

void tpa_nsys_read_gpu_work(tpa_nsys *nsys)
{
    tpa_shape_cache shapes = {nsys->import};
    read_kernels(nsys, &shapes);
    read_transfers(nsys, &shapes, TPA_CUPTI("MEMCPY"), TPA_COPY);
    read_transfers(nsys, &shapes, TPA_CUPTI("MEMSET"), TPA_MEMSET);
    read_whole_graphs(nsys, &shapes);
}

/* One cudaEventRecord. */
typedef struct {
    int64_t process, event, correlation, stream;
} event_record;

typedef TPA_VEC(event_record) event_records;

static int by_event_and_call(const void *a, const void *b, const void *context)
{
    (void)context;
    const event_record *x = a, *y = b;
    if (x->process != y->process)
        return TPA_ORDER(x->process, y->process);
    return x->event != y->event ? TPA_ORDER(x->event, y->event) : TPA_ORDER(x->correlation, y->correlation);
}

static event_records read_event_records(tpa_nsys *nsys)
{
    enum { OWNER, EVENT, CALL, QUEUE };
    static const char *const columns[] = {
        [OWNER] = "?globalPid", [EVENT] = "?eventId", [CALL] = "?correlationId", [QUEUE] = "?streamId"};
    event_records records = {0};
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, TPA_CUPTI("CUDA_EVENT"), columns);
         tpa_next_row(&rows);)
        TPA_PUSH(nsys->import->scratch, records,
                 (event_record){tpa_nsys_process(nsys, tpa_cell_integer(&rows, OWNER)),
                                id_or_none(&rows, EVENT), tpa_cell_integer(&rows, CALL),
                                id_or_none(&rows, QUEUE)});
    TPA_SORT(records, by_event_and_call, NULL);
    return records;
}

static bool comes_before(const void *record, const void *wait)
{
    return by_event_and_call(record, wait, NULL) < 0;
}

/* A wait is for the event's last record before it; correlations rise with time. NULL when there is none. */
static const event_record *last_record_before(const event_records *records, event_record wait)
{
    size_t count = tpa_count_preceding(records->items, records->count, sizeof wait, comes_before, &wait);
    const event_record *found = count ? &records->items[count - 1] : NULL;
    return found && found->process == wait.process && found->event == wait.event ? found : NULL;
}

/* The numbers in syncType differ between versions, but what a record names tells its kind. */
static const char *sync_name(bool names_event, bool names_stream)
{
    if (names_event)
        return names_stream ? "Stream Wait Event" : "Event Sync";
    return names_stream ? "Stream Sync" : "Context Sync";
}

void tpa_nsys_read_syncs(tpa_nsys *nsys)
{
    enum { EVENT = OWN_COLUMNS };
    static const char *const columns[] = {COMMON_COLUMNS, [EVENT] = "?eventId"};
    event_records records = read_event_records(nsys);
    for (tpa_rows rows = TPA_OPEN_ROWS(nsys->database, TPA_CUPTI("SYNCHRONIZATION"), columns);
         tpa_next_row(&rows);) {
        event_record wait = {tpa_nsys_process(nsys, tpa_cell_integer(&rows, PROCESS)),
                             id_or_none(&rows, EVENT), tpa_cell_integer(&rows, CORRELATION),
                             id_or_none(&rows, STREAM)};
        const event_record *awaited = wait.event >= 0 ? last_record_before(&records, wait) : NULL;
        tpa_span span = {tpa_cell_time(&rows, START), tpa_cell_time(&rows, END),
                         tpa_import_string(nsys->import, sync_name(wait.event >= 0, wait.stream >= 0))};
        tpa_builder_add_sync(nsys->import->builder, stream_of(nsys, &rows),
                             (tpa_sync){span, (uint64_t)wait.correlation,
                                        awaited ? (uint64_t)awaited->correlation : 0, wait.stream,
                                        awaited ? awaited->stream : -1});
    }
    tpa_release(records.items);
}
