/* A profiler's SQLite file, read table by table and by column name. There are no joins and no views, so the
 * work stays linear whatever the file holds. After a failure every table reads as empty. */
#ifndef TPA_IMPORT_DATABASE_H
#define TPA_IMPORT_DATABASE_H

#include "row_batches.h"
#include "tpa/base/map.h"
#include "values.h"

#include <ctype.h>
#include <stdlib.h>

enum { TPA_LONGEST_CELL_BYTES = 32 << 20 };

typedef struct {
    tpa_import *import;
    sqlite3 *connection;
    uint64_t bytes;
    tpa_strings tables;
    tpa_row_batch batch;        /* for a table that is read without the prefetcher */
    tpa_prefetcher *prefetcher; /* NULL when no other thread helps */
    bool failed;                /* the import's error says why */
} tpa_database;

/* A schema. Each is one file that defines a global `const tpa_database_importer NAME = {...}`. */
typedef struct tpa_database_importer {
    bool (*sniff)(const tpa_database *database);
    /* Fills the import's builder, or calls tpa_refuse_database. */
    void (*load)(tpa_database *database);
} tpa_database_importer;

/* Ends with NULL. */
extern const tpa_database_importer *const tpa_database_importer_registry[];

/* Reads a database from a file that is not compressed, with the importer that knows it. */
bool tpa_import_database(tpa_import *import, int descriptor);

bool tpa_has_table(const tpa_database *database, const char *table);
/* Keeps the first failure's message. */
TPA_PRINTF(2) void tpa_refuse_database(tpa_database *database, const char *format, ...);
/* Refuses it with SQLite's own message. */
void tpa_blame_database(tpa_database *database);

typedef struct {
    tpa_database *database;
    sqlite3_stmt *statement; /* NULL once the rows have ended */
    sqlite3_stmt *by_id;     /* the prefetcher's query; NULL when the rows do not come from there */
    int64_t first_id, last_id;
    uint64_t count, to_skip;
    const tpa_row_batch *batch;
    size_t next_value; /* in the batch */
    const tpa_sql_value *values;
} tpa_rows;

/* Cells are then read by their position in `columns`. A name that starts with "?" may be missing, and reads
 * as NULL. A missing table has no rows. The caller must step through all the rows before it opens others. */
tpa_rows tpa_open_rows(tpa_database *database, const char *table, const char *const *columns, size_t count);
#define TPA_OPEN_ROWS(database, table, columns) tpa_open_rows(database, table, columns, TPA_COUNT(columns))
bool tpa_next_row(tpa_rows *rows);

static inline bool tpa_cell_is_null(const tpa_rows *rows, int column)
{
    return rows->values[column].type == SQLITE_NULL;
}

/* "" for NULL. Holds until the next row. */
const char *tpa_cell_text(const tpa_rows *rows, int column);
tpa_slice tpa_cell_bytes(const tpa_rows *rows, int column);

/* 0 for NULL. */
static inline int64_t tpa_cell_integer(const tpa_rows *rows, int column)
{
    if (rows->values[column].type == SQLITE_TEXT)
        return strtoll(tpa_cell_text(rows, column), NULL, 10);
    return rows->values[column].value;
}

/* TPA_NO_TIME for a cell that holds no number. */
static inline int64_t tpa_cell_time(const tpa_rows *rows, int column)
{
    bool is_number =
        rows->values[column].type == SQLITE_INTEGER || isdigit((unsigned char)*tpa_cell_text(rows, column));
    return is_number ? tpa_cell_integer(rows, column) : TPA_NO_TIME;
}

/* An int, or 0 when it is none or negative. */
int tpa_cell_count(const tpa_rows *rows, int column);

/* A table of strings by id. */
typedef struct {
    tpa_import *import;
    tpa_pool *texts;
    tpa_map by_id;
    tpa_map imported; /* from a string's id to the id of its name in the recording */
} tpa_string_table;

tpa_string_table tpa_read_strings(tpa_database *database, const char *table, const char *column);
/* "" for an id that is not there. */
const char *tpa_string_at(const tpa_string_table *strings, int64_t id);
/* Makes a name of the string, once. An id must always come with the same function. */
uint32_t tpa_name_at(tpa_string_table *strings, int64_t id, uint32_t (*make)(tpa_import *, const char *));

/* The schema_version in a table of tags and values, as ROCm's two profilers keep it; else "". */
const char *tpa_rocm_schema_version(tpa_database *database, const char *table);

#endif
