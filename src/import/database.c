#include "database.h"

#include "tpa/base/sort.h"

#include <inttypes.h>
#include <limits.h>
#include <strings.h>

/* Bytes of the smallest row in a page. More rows than that mean that a corrupt file's pages form a loop. */
enum { SMALLEST_ROW = 4 };

bool tpa_has_table(const tpa_database *database, const char *table)
{
    return tpa_has_string(&database->tables, table);
}

void tpa_refuse_database(tpa_database *database, const char *format, ...)
{
    if (database->failed)
        return;
    tpa_text message = {.arena = database->import->scratch};
    va_list args;
    va_start(args, format);
    tpa_append_vformat(&message, format, args);
    va_end(args);
    database->failed = !tpa_import_fail(database->import, TPA_ERROR_OTHER, "%s", tpa_text_string(&message));
}

static void refuse_for_status(tpa_database *database, int status, const char *message)
{
    if (status == SQLITE_NOMEM)
        tpa_out_of_memory();
    if (status == SQLITE_TOOBIG)
        tpa_refuse_database(database, "a cell is longer than the limit of %d MiB",
                            TPA_LONGEST_CELL_BYTES >> 20);
    else
        tpa_refuse_database(database, "the database is damaged: %s", message);
}

void tpa_blame_database(tpa_database *database)
{
    refuse_for_status(database, sqlite3_errcode(database->connection), sqlite3_errmsg(database->connection));
}

/* NULL on failure. */
static sqlite3_stmt *prepare_select(tpa_database *database, const char *columns, const char *table,
                                    const char *rest)
{
    char *query = sqlite3_mprintf("SELECT %s FROM \"%w\" %s", columns, table, rest);
    if (!query)
        tpa_out_of_memory();
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(database->connection, query, -1, &statement, NULL) != SQLITE_OK)
        tpa_blame_database(database);
    sqlite3_free(query);
    return statement;
}

static bool has_column(sqlite3_stmt *all, const char *name)
{
    for (int i = 0; i < sqlite3_column_count(all); i++)
        if (sqlite3_column_name(all, i) && strcasecmp(sqlite3_column_name(all, i), name) == 0)
            return true;
    return false;
}

/* False unless the table has rowids that are many, and close enough together to be read in ranges. */
static bool find_id_range(tpa_database *database, const char *table, int64_t *first, int64_t *last)
{
    char *query = sqlite3_mprintf(
        "SELECT (SELECT min(_rowid_) FROM \"%w\"), (SELECT max(_rowid_) FROM \"%w\")", table, table);
    sqlite3_stmt *statement = NULL;
    bool found = query &&
                 sqlite3_prepare_v2(database->connection, query, -1, &statement, NULL) == SQLITE_OK &&
                 sqlite3_step(statement) == SQLITE_ROW;
    *first = found ? sqlite3_column_int64(statement, 0) : 0;
    *last = found ? sqlite3_column_int64(statement, 1) : 0;
    sqlite3_finalize(statement);
    sqlite3_free(query);
    if (*first < 0 || *last < *first || *last >= INT64_MAX - TPA_BATCH_ROWS)
        return false;
    uint64_t span = (uint64_t)(*last - *first);
    return span > TPA_BATCH_ROWS && span < database->bytes / SMALLEST_ROW;
}

tpa_rows tpa_open_rows(tpa_database *database, const char *table, const char *const *columns, size_t count)
{
    tpa_rows rows = {database};
    if (database->failed || !tpa_has_table(database, table))
        return rows;
    sqlite3_stmt *all = prepare_select(database, "*", table, "");
    tpa_text list = {.arena = database->import->scratch};
    for (size_t i = 0; all && i < count; i++) {
        bool is_optional = *columns[i] == '?';
        const char *name = columns[i] + is_optional;
        if (has_column(all, name))
            tpa_append_format(&list, "%s\"%s\"", i ? "," : "", name);
        else if (is_optional)
            tpa_append_item(&list, ",", "NULL");
        else
            tpa_refuse_database(database, "its table %s has no column %s, so tpa does not know this schema",
                                table, name);
    }
    bool is_prefetched = !database->failed && database->prefetcher && !has_column(all, "_rowid_") &&
                         find_id_range(database, table, &rows.first_id, &rows.last_id);
    sqlite3_finalize(all);
    if (database->failed)
        return rows;
    rows.statement = prepare_select(
        database, "1", table, tpa_format(list.arena, "NOT INDEXED WHERE " TPA_COPY_ROW "%s)", list.data));
    if (rows.statement && is_prefetched)
        rows.by_id = prepare_select(
            database, "1", table,
            tpa_format(list.arena, "NOT INDEXED WHERE " TPA_FROM_ID TPA_COPY_ROW "%s, _rowid_)", list.data));
    if (rows.by_id)
        tpa_start_prefetch(database->prefetcher, tpa_format(list.arena, "%s", sqlite3_sql(rows.by_id)),
                           rows.first_id, rows.last_id);
    return rows;
}

static bool is_within_limits(tpa_database *database, uint64_t row_count)
{
    tpa_error error;
    if (row_count > database->bytes / SMALLEST_ROW)
        tpa_refuse_database(database,
                            "the database is damaged: a table has more rows than the file can hold");
    else if (!tpa_builder_check_tracks(database->import->builder, &error))
        tpa_refuse_database(database, "%s", error.message);
    return !database->failed;
}

/* Whether a prefetched batch has just the rows that must come next. Its last column is their id. */
static bool continues_ids(const tpa_rows *rows, const tpa_row_batch *batch)
{
    int64_t next_id = rows->first_id + (int64_t)rows->count;
    size_t due = (size_t)tpa_min(rows->last_id + 1 - next_id, TPA_BATCH_ROWS);
    if ((batch->status != SQLITE_ROW && batch->status != SQLITE_DONE) ||
        batch->values.count != due * batch->width)
        return false;
    for (size_t row = 0; row < due; row++)
        if (batch->values.items[(row + 1) * batch->width - 1].value != next_id + (int64_t)row)
            return false;
    return true;
}

static void end_prefetch(tpa_rows *rows)
{
    if (rows->by_id)
        tpa_stop_prefetch(rows->database->prefetcher);
    sqlite3_finalize(rows->by_id);
    rows->by_id = NULL;
}

/* False after the last, or on failure. */
static bool next_batch(tpa_rows *rows)
{
    tpa_database *database = rows->database;
    if (!is_within_limits(database, rows->count))
        return false;
    rows->next_value = 0;
    if (rows->by_id) {
        rows->batch = tpa_next_prefetched(database->prefetcher, rows->by_id);
        if (!rows->batch || continues_ids(rows, rows->batch))
            return rows->batch;
        /* In a damaged table, looking up ids loses rows without an error. So a plain scan reads the rest. */
        end_prefetch(rows);
        rows->batch = NULL;
        rows->to_skip = rows->count;
    }
    if (!rows->batch || rows->batch->status == SQLITE_ROW) {
        tpa_fill_batch(&database->batch, rows->statement);
        rows->batch = &database->batch;
        for (; rows->to_skip && rows->next_value < rows->batch->values.count; rows->to_skip--)
            rows->next_value += rows->batch->width;
    } else {
        rows->batch = NULL;
    }
    int status = rows->batch ? rows->batch->status : SQLITE_DONE;
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        refuse_for_status(database, status, sqlite3_errstr(status));
    return rows->batch && !database->failed;
}

bool tpa_next_row(tpa_rows *rows)
{
    if (!rows->statement)
        return false;
    while (!rows->batch || rows->next_value == rows->batch->values.count) {
        if (next_batch(rows))
            continue;
        end_prefetch(rows);
        sqlite3_finalize(rows->statement);
        rows->statement = NULL;
        return false;
    }
    rows->values = rows->batch->values.items + rows->next_value;
    rows->next_value += rows->batch->width;
    rows->count++;
    return true;
}

tpa_slice tpa_cell_bytes(const tpa_rows *rows, int column)
{
    const tpa_sql_value *value = &rows->values[column];
    if (value->type != SQLITE_TEXT)
        return (tpa_slice){"", 0};
    return (tpa_slice){rows->batch->bytes.data + value->value, value->length};
}

const char *tpa_cell_text(const tpa_rows *rows, int column)
{
    if (rows->values[column].type == SQLITE_INTEGER)
        return tpa_format(rows->database->import->scratch, "%" PRId64, rows->values[column].value);
    return tpa_cell_bytes(rows, column).at;
}

int tpa_cell_count(const tpa_rows *rows, int column)
{
    int64_t count = tpa_cell_integer(rows, column);
    return count > 0 && count <= INT_MAX ? (int)count : 0;
}

tpa_string_table tpa_read_strings(tpa_database *database, const char *table, const char *column)
{
    enum { ID, TEXT };
    const char *const columns[] = {[ID] = "id", [TEXT] = column};
    tpa_arena *scratch = database->import->scratch;
    tpa_string_table strings = {
        database->import, tpa_pool_new(scratch), {.arena = scratch}, {.arena = scratch}};
    for (tpa_rows rows = TPA_OPEN_ROWS(database, table, columns); tpa_next_row(&rows);) {
        uint32_t text = tpa_intern_string(strings.texts, tpa_cell_text(&rows, TEXT));
        if (text)
            tpa_map_put(&strings.by_id, (uint64_t)tpa_cell_integer(&rows, ID), text);
    }
    return strings;
}

const char *tpa_string_at(const tpa_string_table *strings, int64_t id)
{
    return tpa_pool_get(strings->texts, tpa_map_get(&strings->by_id, (uint64_t)id));
}

uint32_t tpa_name_at(tpa_string_table *strings, int64_t id, uint32_t (*make)(tpa_import *, const char *))
{
    uint32_t name = tpa_map_get(&strings->imported, (uint64_t)id);
    if (!name && (name = make(strings->import, tpa_string_at(strings, id))))
        tpa_map_put(&strings->imported, (uint64_t)id, name);
    return name;
}

const char *tpa_rocm_schema_version(tpa_database *database, const char *table)
{
    enum { TAG, VALUE };
    static const char *const columns[] = {[TAG] = "tag", [VALUE] = "value"};
    const char *version = "";
    for (tpa_rows rows = TPA_OPEN_ROWS(database, table, columns); tpa_next_row(&rows);)
        if (!*version && tpa_equal(tpa_cell_text(&rows, TAG), "schema_version"))
            version = tpa_format(database->import->scratch, "%.20s", tpa_cell_text(&rows, VALUE));
    return version;
}
