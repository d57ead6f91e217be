/* rocprofv3's database. Each process has its own tables, whose names end in a uuid. */
#include "database.h"

#include "rocprof.h"
#include "tpa/base/sort.h"

#include <stdlib.h>

enum { KNOWN_SCHEMA = 3 };

static const char dispatch_table[] = "rocpd_kernel_dispatch";

/* A row of rocpd_event. Its own correlation_id is the user's external id. */
typedef struct {
    uint64_t stack_id; /* what the other formats call the correlation */
    int64_t category;
    uint32_t message;
} event_row;

typedef struct {
    tpa_database *database;
    const char *uuid;
    tpa_rocprof_process process;
    tpa_string_table strings;
    TPA_VEC(event_row) events;
    tpa_map event_by_id; /* an index plus one */
} reader;

static bool sniff(const tpa_database *database)
{
    TPA_EACH (table, database->tables)
        if (tpa_starts_with(*table, dispatch_table))
            return true;
    return false;
}

static const char *table_named(const reader *r, const char *name)
{
    return tpa_format(r->process.arena, "%s%s", name, r->uuid);
}

#define ROWS_OF(r, name, columns) TPA_OPEN_ROWS((r)->database, table_named(r, name), columns)

static event_row event_at(const reader *r, const tpa_rows *rows, int column)
{
    uint32_t known = tpa_map_get(&r->event_by_id, (uint64_t)tpa_cell_integer(rows, column));
    if (!known || known > r->events.count || tpa_cell_is_null(rows, column))
        return (event_row){0};
    return r->events.items[known - 1];
}

/* NULL unless the text is a valid JSON object. */
static const char *object_in(const tpa_rows *rows, int column)
{
    const char *text = tpa_skip_blanks(tpa_cell_text(rows, column));
    return *text == '{' && tpa_json_skip(text, 0) ? text : NULL;
}

/* The process's row also holds its environment, which stays unread. */
static void read_identity(reader *r)
{
    static const char *const process_columns[] = {"pid"}, *const node_columns[] = {"?hostname"};
    tpa_recording *recording = tpa_recording_of(r->database->import);
    for (tpa_rows rows = ROWS_OF(r, "rocpd_info_process", process_columns); tpa_next_row(&rows);)
        r->process.pid = tpa_cell_integer(&rows, 0);
    for (tpa_rows rows = ROWS_OF(r, "rocpd_info_node", node_columns); tpa_next_row(&rows);)
        if (*tpa_cell_text(&rows, 0))
            recording->host = tpa_pool_get(recording->strings,
                                           tpa_import_string(r->database->import, tpa_cell_text(&rows, 0)));
}

static void read_agents(reader *r)
{
    enum { ID, TYPE, INDEX, NAME, PROPERTIES };
    static const char *const columns[] = {[ID] = "id",
                                          [TYPE] = "type",
                                          [INDEX] = "?type_index",
                                          [NAME] = "?product_name",
                                          [PROPERTIES] = "?extdata"};
    for (tpa_rows rows = ROWS_OF(r, "rocpd_info_agent", columns); tpa_next_row(&rows);) {
        if (!tpa_equal(tpa_cell_text(&rows, TYPE), "GPU"))
            continue;
        tpa_rocprof_gpu gpu = {tpa_cell_text(&rows, NAME), (int64_t)r->process.gpus.count};
        tpa_rocprof_describe_gpu(r->process.arena, object_in(&rows, PROPERTIES), &gpu);
        if (!tpa_cell_is_null(&rows, INDEX))
            gpu.index = tpa_cell_integer(&rows, INDEX);
        tpa_rocprof_add_gpu(&r->process, tpa_cell_integer(&rows, ID), gpu);
    }
}

static void read_events(reader *r)
{
    enum { ID, STACK, CATEGORY, EXTRA };
    static const char *const columns[] = {
        [ID] = "id", [STACK] = "stack_id", [CATEGORY] = "?category_id", [EXTRA] = "?extdata"};
    tpa_text message = {.arena = r->process.arena};
    for (tpa_rows rows = ROWS_OF(r, "rocpd_event", columns); tpa_next_row(&rows);) {
        tpa_slice value = tpa_json_member(object_in(&rows, EXTRA), "message");
        tpa_text_clear(&message);
        if (value.at)
            tpa_json_text(&message, value);
        TPA_PUSH(r->process.arena, r->events,
                 (event_row){(uint64_t)tpa_cell_integer(&rows, STACK), tpa_cell_integer(&rows, CATEGORY),
                             tpa_intern(r->process.texts, message.data, message.length)});
        tpa_map_put(&r->event_by_id, (uint64_t)tpa_cell_integer(&rows, ID), (uint32_t)r->events.count);
    }
}

/* Both tables of GPU work start with these columns. */
enum { START, END, EVENT, STREAM, QUEUE, OWN_COLUMNS };
#define WORK_COLUMNS \
    [START] = "start", [END] = "end", [EVENT] = "event_id", [STREAM] = "?stream_id", [QUEUE] = "?queue_id"

static tpa_rocprof_work work_in(const reader *r, const tpa_rows *rows, tpa_kind kind)
{
    tpa_new_gpu_event event = {{tpa_cell_time(rows, START), tpa_cell_time(rows, END)},
                               event_at(r, rows, EVENT).stack_id,
                               -1,
                               .kind = kind};
    return (tpa_rocprof_work){event, .stream = tpa_cell_integer(rows, STREAM),
                              .queue = tpa_cell_integer(rows, QUEUE)};
}

static void read_dispatches(reader *r)
{
    enum { AGENT = OWN_COLUMNS, KERNEL, SHARED, GRID, BLOCK = GRID + 3 };
    static const char *const columns[] = {WORK_COLUMNS,
                                          [AGENT] = "agent_id",
                                          [KERNEL] = "kernel_id",
                                          [SHARED] = "?group_segment_size",
                                          [GRID] = "?grid_size_x",
                                          "?grid_size_y",
                                          "?grid_size_z",
                                          [BLOCK] = "?workgroup_size_x",
                                          "?workgroup_size_y",
                                          "?workgroup_size_z"};
    tpa_string_table symbols =
        tpa_read_strings(r->database, table_named(r, "rocpd_info_kernel_symbol"), "display_name");
    for (tpa_rows rows = ROWS_OF(r, dispatch_table, columns); tpa_next_row(&rows);) {
        tpa_launch_shape shape = {.shared_bytes = tpa_cell_integer(&rows, SHARED)};
        for (int axis = 0; axis < 3; axis++) {
            shape.grid[axis] = tpa_cell_integer(&rows, GRID + axis);
            shape.block[axis] = tpa_cell_integer(&rows, BLOCK + axis);
        }
        tpa_count_grid_in_blocks(&shape);
        tpa_rocprof_work work = work_in(r, &rows, TPA_KERNEL);
        uint32_t name = tpa_name_at(&symbols, tpa_cell_integer(&rows, KERNEL), tpa_import_kernel_name);
        work.event.span.name = name ? name : tpa_import_string(r->database->import, TPA_UNKNOWN_KERNEL);
        work.event.span.args = tpa_import_shape(&r->process.file->shapes, &shape);
        work.agent = work.source_agent = tpa_cell_integer(&rows, AGENT);
        TPA_PUSH(r->process.arena, r->process.work, work);
    }
}

static void read_copies(reader *r)
{
    enum { NAME = OWN_COLUMNS, TARGET, SOURCE, SIZE };
    static const char *const columns[] = {WORK_COLUMNS, [NAME] = "?name_id", [TARGET] = "dst_agent_id",
                                          [SOURCE] = "src_agent_id", [SIZE] = "size"};
    for (tpa_rows rows = ROWS_OF(r, "rocpd_memory_copy", columns); tpa_next_row(&rows);) {
        tpa_rocprof_work work = work_in(r, &rows, TPA_COPY);
        work.event.span.name = tpa_name_at(&r->strings, tpa_cell_integer(&rows, NAME), tpa_import_copy_name);
        work.event.bytes = tpa_max(tpa_cell_integer(&rows, SIZE), -1);
        work.agent = tpa_cell_integer(&rows, TARGET);
        work.source_agent = tpa_cell_integer(&rows, SOURCE);
        TPA_PUSH(r->process.arena, r->process.work, work);
    }
}

/* API calls and ROCTx ranges. */
static void read_regions(reader *r)
{
    enum { THREAD = EVENT + 1, NAME };
    static const char *const columns[] = {
        [START] = "start", [END] = "end", [EVENT] = "event_id", [THREAD] = "tid", [NAME] = "name_id"};
    for (tpa_rows rows = ROWS_OF(r, "rocpd_region", columns); tpa_next_row(&rows);) {
        event_row event = event_at(r, &rows, EVENT);
        const char *name = tpa_string_at(&r->strings, tpa_cell_integer(&rows, NAME));
        tpa_rocprof_call call = {tpa_cell_time(&rows, START), tpa_cell_time(&rows, END),
                                 tpa_cell_integer(&rows, THREAD), event.stack_id,
                                 event.message ? event.message : tpa_intern_string(r->process.texts, name)};
        /* Other tools that write this schema have categories of their own. */
        if (!tpa_rocprof_domain_of(tpa_string_at(&r->strings, event.category), &call.domain))
            call.domain = !event.message && tpa_starts_with(name, "hip") ? TPA_HIP_CALL : TPA_ROCTX_RANGE;
        TPA_PUSH(r->process.arena, r->process.calls, call);
    }
}

static void check_version(const reader *r)
{
    const char *version = tpa_rocm_schema_version(r->database, table_named(r, "rocpd_metadata"));
    if (!*version)
        version = tpa_rocm_schema_version(r->database, "rocpd_metadata");
    if (!*version && tpa_has_table(r->database, table_named(r, "rocpd_timestamp")))
        version = "4";
    if (*version && strtol(version, NULL, 10) != KNOWN_SCHEMA)
        tpa_refuse_database(
            r->database,
            "it is a rocpd database of schema version %s, and tpa reads version %d; convert it with "
            "rocpd convert -i FILE --output-format csv",
            version, KNOWN_SCHEMA);
}

static void load(tpa_database *database)
{
    tpa_rocprof file = tpa_rocprof_begin(database->import);
    TPA_EACH (table, database->tables) {
        if (!tpa_starts_with(*table, dispatch_table))
            continue;
        reader r = {database, *table + strlen(dispatch_table), tpa_rocprof_begin_process(&file)};
        r.event_by_id.arena = r.process.arena;
        check_version(&r);
        r.strings = tpa_read_strings(database, table_named(&r, "rocpd_string"), "string");
        read_identity(&r);
        read_agents(&r);
        read_events(&r);
        read_dispatches(&r);
        read_copies(&r);
        read_regions(&r);
        tpa_rocprof_end_process(&r.process);
    }
    database->failed = database->failed || !tpa_rocprof_end(&file);
}

const tpa_database_importer tpa_rocpd_importer = {sniff, load};
