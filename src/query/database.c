/* The tables as an SQLite file, for pandas, DuckDB or Datasette. Events are written as each rank is read. */
#include "tpa/query/query.h"

#include "catalogue.h"
#include "relay.h"

/* The file is a temporary one until it is whole, so it needs no journal. The largest pages take fewest
 * writes. */
static const char opening[] = "PRAGMA page_size = 65536; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                              "PRAGMA threads = 2; BEGIN";
/* SQLite sorts integers fastest where no NULL is among them. The price is that a search for events without a
 * parent scans the table. */
static const char closing[] =
    "CREATE INDEX gpu_events_by_launch ON gpu_events (launch_id);"
    "CREATE INDEX gpu_events_by_step ON gpu_events (rank, step);"
    "CREATE INDEX gpu_events_by_short_name ON gpu_events (short_name);"
    "CREATE INDEX host_events_by_parent ON host_events (parent_id) WHERE parent_id IS NOT NULL;"
    "COMMIT";

/* Starting a statement costs as much as inserting a row, so one takes many. Old SQLite binds 999 values. */
enum { MOST_VALUES = 999 };

struct tpa_database {
    tpa_arena *arena;
    tpa_sql_tables tables;
    sqlite3 *connection;
    int status; /* the first that was no success */
    int cause;  /* its errno, or 0 */
    tpa_last_ids ids;
    const tpa_sql_table *filled; /* the table that `insertion` fills */
    /* While ids have no gaps they are left to SQLite, which then appends without a search. */
    const tpa_column *implied_id;
    int64_t last_ids[TPA_SQL_FIRST_OF_REPORT]; /* that each table of events has */
    sqlite3_stmt *insertion;
    size_t held_count, bound_count; /* cells that wait for it, and that it takes */
    tpa_cell held[MOST_VALUES], bound[MOST_VALUES];
};

static void check(tpa_database *database, int status)
{
    if (database->status != SQLITE_OK || status == SQLITE_OK || status == SQLITE_DONE)
        return;
    database->status = status;
    /* SQLite's own word for a quota or a limit on file size is "disk I/O error". */
    if (status == SQLITE_IOERR)
        sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_LAST_ERRNO, &database->cause);
}

static bool is_sound(const tpa_database *database, tpa_error *error)
{
    return database->status == SQLITE_OK ||
           tpa_fail(error, "cannot write the database: %s",
                    database->cause ? strerror(database->cause) : sqlite3_errstr(database->status));
}

static void prepare_insertion(tpa_database *database)
{
    tpa_text names = {.arena = tpa_arena_new()}, row = names, sql = names;
    TPA_EACH (column, database->filled->columns) {
        if (column == database->implied_id)
            continue;
        tpa_append_item(&names, ", ", tpa_format(names.arena, "\"%s\"", column->key));
        tpa_append_item(&row, ", ", "?");
    }
    tpa_append_format(&sql, "INSERT OR FAIL INTO \"%s\" (%s) VALUES ", database->filled->name, names.data);
    for (size_t i = 0; i < database->held_count; i += database->filled->columns.count)
        tpa_append_format(&sql, "%s(%s)", i ? ", " : "", row.data);
    sqlite3_finalize(database->insertion);
    check(database, sqlite3_prepare_v2(database->connection, sql.data, -1, &database->insertion, NULL));
    tpa_arena_free(sql.arena);
    database->bound_count = database->held_count;
    memset(database->bound, 0, sizeof database->bound);
}

static void bind_cell(sqlite3_stmt *insertion, int parameter, tpa_type type, tpa_cell cell)
{
    if (!cell.known)
        sqlite3_bind_null(insertion, parameter);
    else if (type == TPA_TEXT)
        sqlite3_bind_text(insertion, parameter, cell.text, -1, SQLITE_STATIC);
    else if (tpa_is_sql_real(type))
        sqlite3_bind_double(insertion, parameter, tpa_sql_real(type, cell));
    else
        sqlite3_bind_int64(insertion, parameter, cell.integer);
}

static void insert_held(void *context)
{
    tpa_database *database = context;
    if (database->held_count && database->held_count != database->bound_count)
        prepare_insertion(database);
    size_t count = database->held_count;
    database->held_count = 0;
    if (!count || database->status != SQLITE_OK)
        return;
    int parameter = 0;
    for (size_t i = 0; i < count;) {
        TPA_EACH (column, database->filled->columns) {
            tpa_cell cell = database->held[i], *bound = &database->bound[i++];
            if (column == database->implied_id)
                continue;
            parameter++;
            if (cell.known != bound->known || cell.integer != bound->integer)
                bind_cell(database->insertion, parameter, column->type, *bound = cell);
        }
    }
    check(database, sqlite3_step(database->insertion));
    sqlite3_reset(database->insertion);
}

static void take_row(void *context, const tpa_cell *cells)
{
    tpa_database *database = context;
    size_t width = database->filled->columns.count;
    if (database->held_count + width > MOST_VALUES)
        insert_held(database);
    memcpy(database->held + database->held_count, cells, width * sizeof *cells);
    database->held_count += width;
}

static void take_event(void *context, const tpa_cell *cells)
{
    tpa_database *database = context;
    const tpa_sql_table *table = database->filled;
    int64_t *last_id = &database->last_ids[table - database->tables.items],
            id = cells[table->id_column].integer;
    if (database->implied_id && id != *last_id + 1) {
        insert_held(database);
        database->implied_id = NULL;
        database->bound_count = 0;
    }
    *last_id = id;
    take_row(database, cells);
}

static tpa_row_sink sink_into(tpa_database *database, size_t table)
{
    database->filled = &database->tables.items[table];
    database->bound_count = 0;
    bool has_ids = table < TPA_SQL_FIRST_OF_REPORT;
    database->implied_id = has_ids ? &database->filled->columns.items[database->filled->id_column] : NULL;
    return (tpa_row_sink){TPA_ALL_COLUMNS, has_ids ? take_event : take_row, database, insert_held};
}

static void execute(tpa_database *database, const char *sql)
{
    if (database->status == SQLITE_OK)
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

tpa_database *tpa_database_new(const char *path, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_database *database = TPA_NEW(arena, tpa_database, 1);
    *database = (tpa_database){arena, tpa_list_sql_tables(arena)};
    /* SQLite may take a name that starts with "file:" for a URI. */
    const char *plain_path = *path == '/' ? path : tpa_format(arena, "./%s", path);
    check(database, sqlite3_open_v2(plain_path, &database->connection,
                                    SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL));
    execute(database, opening);
    for (size_t i = 0; i < database->tables.count; i++)
        execute(database, tpa_sql_definition(arena, &database->tables.items[i], i <= TPA_SQL_HOST_EVENTS));
    if (is_sound(database, error))
        return database;
    tpa_database_free(database);
    return NULL;
}

typedef struct {
    const tpa_linked *linked;
    int64_t rank;
    tpa_last_ids ids;
} rank_events;

static void list_gpu_events(void *context, tpa_row_sink sink)
{
    const rank_events *events = context;
    tpa_list_gpu_events(events->linked, events->rank, events->ids, sink);
}

static void list_host_events(void *context, tpa_row_sink sink)
{
    const rank_events *events = context;
    tpa_list_host_events(events->linked, events->rank, events->ids, sink);
}

static void add_events(tpa_database *database, size_t table, tpa_row_lister *list, rank_events events)
{
    tpa_relay_rows(events.linked->options->threads, list, &events, sink_into(database, table),
                   database->tables.items[table].columns.count);
}

bool tpa_database_add_rank(void *database, const tpa_linked *linked, tpa_origin origin, tpa_error *error)
{
    tpa_database *own = database;
    rank_events events = {linked, origin.rank, own->ids};
    add_events(own, TPA_SQL_GPU_EVENTS, list_gpu_events, events);
    add_events(own, TPA_SQL_HOST_EVENTS, list_host_events, events);
    tpa_pass_ids(linked, &own->ids);
    return is_sound(own, error);
}

bool tpa_database_finish(tpa_database *database, const tpa_report *run, tpa_error *error)
{
    for (size_t i = TPA_SQL_FIRST_OF_REPORT; i < database->tables.count; i++)
        tpa_list_report_rows(run, &database->tables.items[i], sink_into(database, i));
    execute(database, closing);
    return is_sound(database, error);
}

void tpa_database_free(tpa_database *database)
{
    if (!database)
        return;
    sqlite3_finalize(database->insertion);
    sqlite3_close(database->connection);
    tpa_arena_free(database->arena);
}
