/* Opens an SQLite file, gzipped or not, and hands it to the importer that knows its schema. */
#include "database.h"

#include "descriptor_vfs.h"
#include "tpa/base/temporary.h"
#include "tpa/import/file_kind.h"
#include "tpa/read/members.h"
#include "tpa/read/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Offsets in the file's header, of big-endian numbers. */
enum { PAGE_SIZE_AT = 16, CHANGE_COUNTER_AT = 24, PAGE_COUNT_AT = 28, VALID_FOR_AT = 92, HEADER_BYTES = 100 };
/* A page size of 1 stands for this. */
enum { LARGEST_PAGE = 1 << 16 };
/* Profilers write a few hundred. Each table's name is compared with every other's. */
enum { MOST_TABLES = 20000 };
/* Three threads fetch rows as fast as one imports them. In a small file, opening their connections costs
 * more. */
enum { MOST_USEFUL_THREADS = 4, SMALLEST_SHARED_FILE = 256 << 10 };
/* Each page is read once, so SQLite's cache is of little use. */
#define SMALL_CACHE "PRAGMA cache_size = 64"

static bool sniff(tpa_slice head)
{
    static const char magic[] = "SQLite format 3";
    return head.length >= sizeof magic && memcmp(head.at, magic, sizeof magic) == 0;
}

static uint64_t big_endian(const unsigned char *at, size_t width)
{
    uint64_t number = 0;
    for (size_t i = 0; i < width; i++)
        number = number << 8 | at[i];
    return number;
}

/* SQLite would only say "malformed". */
static void check_length(tpa_database *database, int descriptor)
{
    unsigned char header[HEADER_BYTES];
    if (pread(descriptor, header, sizeof header, 0) != sizeof header) {
        tpa_refuse_database(database, "the database is cut off inside its header");
        return;
    }
    uint64_t page_size = big_endian(header + PAGE_SIZE_AT, 2);
    uint64_t bytes = (page_size == 1 ? LARGEST_PAGE : page_size) * big_endian(header + PAGE_COUNT_AT, 4);
    bool is_count_valid = big_endian(header + CHANGE_COUNTER_AT, 4) == big_endian(header + VALID_FOR_AT, 4);
    if (is_count_valid && bytes > database->bytes)
        tpa_refuse_database(database, "the database is cut off: it has %" PRIu64 " of its %" PRIu64 " bytes",
                            database->bytes, bytes);
}

/* The connection is to be closed even when this fails. */
static bool open_connection(int descriptor, sqlite3 **connection)
{
    if (tpa_open_descriptor(descriptor, connection) != SQLITE_OK)
        return false;
    sqlite3_limit(*connection, SQLITE_LIMIT_LENGTH, TPA_LONGEST_CELL_BYTES);
    sqlite3_db_config(*connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(*connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return tpa_allow_batches(*connection) == SQLITE_OK &&
           sqlite3_exec(*connection, SMALL_CACHE, NULL, NULL, NULL) == SQLITE_OK;
}

/* Virtual tables have no page of their own, and would run code. */
static void list_tables(tpa_database *database)
{
    static const char query[] =
        "SELECT 1 FROM sqlite_master WHERE CASE WHEN type = 'table' AND rootpage > 0 THEN " TPA_COPY_ROW
        "name) END";
    tpa_rows rows = {database};
    if (sqlite3_prepare_v2(database->connection, query, -1, &rows.statement, NULL) != SQLITE_OK)
        tpa_blame_database(database);
    tpa_arena *scratch = database->import->scratch;
    while (tpa_next_row(&rows)) {
        TPA_PUSH(scratch, database->tables, tpa_format(scratch, "%s", tpa_cell_text(&rows, 0)));
        if (database->tables.count > MOST_TABLES)
            tpa_refuse_database(database, "it has more tables than the limit of %d", MOST_TABLES);
    }
}

static bool load_by_schema(tpa_database *database)
{
    for (const tpa_database_importer *const *importer = tpa_database_importer_registry; *importer;
         importer++) {
        if ((*importer)->sniff(database)) {
            (*importer)->load(database);
            return !database->failed;
        }
    }
    if (tpa_has_table(database, "STRING_IDS") &&
        (tpa_has_table(database, "NPU_INFO") || tpa_has_table(database, "CANN_API")))
        return tpa_import_fail(database->import, TPA_ERROR_NOT_A_TRACE, TPA_ASCEND_REFUSAL);
    if (tpa_has_table(database, "StringTable"))
        return tpa_import_fail(database->import, TPA_ERROR_NOT_A_TRACE,
                               "it is a profile of nvprof; record with its successor, Nsight Systems");
    return tpa_import_fail(
        database->import, TPA_ERROR_NOT_A_TRACE,
        "not a profiler trace: it is an SQLite database, but not of Nsight Systems, rocprofv3 "
        "or rocmProfileData");
}

typedef struct {
    tpa_database database;
    int descriptor;
    bool loaded;
} job;

/* The first task imports. Any others fetch rows for it. */
static void take_part(void *context, size_t index)
{
    job *j = context;
    tpa_prefetcher *prefetcher = j->database.prefetcher;
    if (index == 0) {
        j->loaded = load_by_schema(&j->database);
        if (prefetcher)
            tpa_close_prefetcher(prefetcher);
        return;
    }
    sqlite3 *connection = NULL;
    if (open_connection(j->descriptor, &connection))
        tpa_help_prefetch(prefetcher, connection);
    sqlite3_close(connection);
}

static void load_with_help(job *j)
{
    size_t tasks = tpa_threads_up_to(j->database.import->options->threads, MOST_USEFUL_THREADS);
    if (j->database.bytes < SMALLEST_SHARED_FILE || !sqlite3_threadsafe())
        tasks = 1;
    if (tasks > 1)
        j->database.prefetcher = tpa_prefetcher_new();
    tpa_parallel(j->database.import->options->threads, tasks, take_part, j);
    if (j->database.prefetcher)
        tpa_prefetcher_free(j->database.prefetcher);
}

bool tpa_import_database(tpa_import *import, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return tpa_fail_errno(import->error, import->input.path);
    job j = {{import, .bytes = (uint64_t)status.st_size, .batch.bytes.arena = import->scratch}, descriptor};
    tpa_database *database = &j.database;
    check_length(database, descriptor);
    if (!database->failed && !open_connection(descriptor, &database->connection))
        tpa_blame_database(database);
    if (!database->failed)
        list_tables(database);
    if (!database->failed)
        load_with_help(&j);
    sqlite3_close(database->connection);
    return j.loaded;
}

/* SQLite reads at random, so what is compressed or piped goes into a file without a name. */
static bool load_copy(tpa_import *import)
{
    int descriptor = tpa_spool_source(import->source, import->error);
    if (descriptor < 0)
        return false;
    tpa_source_note_ending(import->source, &tpa_recording_of(import)->damage, -1);
    bool loaded = tpa_import_database(import, descriptor);
    close(descriptor);
    return loaded;
}

static bool check_at_rest(tpa_import *import, const char *path)
{
    const char *activity = tpa_database_activity(import->scratch, path, false);
    return !activity || tpa_import_fail(import, TPA_ERROR_OTHER, "%s", activity);
}

/* tpa takes no lock, which would make a profiler's writes fail. So it looks before and after. */
static bool load(tpa_import *import)
{
    tpa_input input = import->input;
    const char *path = input.descriptor < 0 ? tpa_stored_path(input.path)
                                            : tpa_descriptor_path(import->scratch, input.descriptor);
    int descriptor = tpa_source_whole_file(import->source);
    struct stat before, after;
    if (descriptor < 0 || fstat(descriptor, &before) != 0)
        return check_at_rest(import, input.path) && load_copy(import);
    if (!check_at_rest(import, path) || !tpa_import_database(import, descriptor))
        return false;
    bool is_same = fstat(descriptor, &after) == 0 && after.st_mtim.tv_sec == before.st_mtim.tv_sec &&
                   after.st_mtim.tv_nsec == before.st_mtim.tv_nsec;
    return is_same || tpa_import_fail(import, TPA_ERROR_OTHER,
                                      "it changed while tpa read it. Is it still being recorded?");
}

const tpa_importer tpa_sqlite_importer = {sniff, load};
