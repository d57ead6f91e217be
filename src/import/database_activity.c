/* Whether a program is at work on an SQLite file, told without joining in SQLite's locking. */
#include "tpa/import/file_kind.h"

#include "tpa/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The bytes that SQLite's file format sets aside for locks. */
enum { LOCKS_AT = 1 << 30, LOCK_BYTES = 512 };

/* A finished journal may stay behind, empty or with its header zeroed. */
static bool is_live(const char *log)
{
    char first = 0;
    int descriptor = open(log, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool has_byte = descriptor >= 0 && read(descriptor, &first, 1) == 1;
    if (descriptor >= 0)
        close(descriptor);
    return has_byte && first;
}

static bool is_locked(const char *path, bool counts_readers)
{
    struct flock lock = {.l_type = counts_readers ? F_WRLCK : F_RDLCK,
                         .l_whence = SEEK_SET,
                         .l_start = LOCKS_AT,
                         .l_len = LOCK_BYTES};
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool has_answer = descriptor >= 0 && fcntl(descriptor, F_GETLK, &lock) == 0;
    if (descriptor >= 0)
        close(descriptor);
    return has_answer && lock.l_type != F_UNLCK;
}

const char *tpa_database_activity(tpa_arena *arena, const char *path, bool counts_readers)
{
    /* SQLite keeps its logs beside the file itself, not beside a link to it. */
    char *resolved = realpath(path, NULL);
    const char *file = tpa_format(arena, "%s", resolved ? resolved : path);
    free(resolved);
    const char *log = tpa_format(arena, "%s-wal", file), *journal = tpa_format(arena, "%s-journal", file);
    if (is_live(log))
        return tpa_format(arena,
                          "part of the database is still in %s; once its writer has ended, run "
                          "sqlite3 FILE 'PRAGMA wal_checkpoint(TRUNCATE)'",
                          log);
    if (is_locked(file, counts_readers))
        return counts_readers ? "another program has the database open; close it there"
                              : "another program is writing the database; wait until it has ended";
    if (is_live(journal))
        return tpa_format(
            arena, "a transaction was left unfinished in %s; sqlite3 FILE 'PRAGMA quick_check' undoes it",
            journal);
    return NULL;
}
