#include "tpa/read/spool.h"

#include "tpa/base/sort.h"
#include "tpa/base/temporary.h"

#include <errno.h>
#include <unistd.h>

/* Traces shrink 10 to 100 times. What shrinks more than this is filler, and would only fill the disk. */
enum { MOST_EXPANSION = 1000, HARMLESS_MIB = 256 };

uint64_t tpa_expansion_limit(uint64_t stored_bytes)
{
    return (uint64_t)tpa_max((int64_t)stored_bytes * MOST_EXPANSION, (int64_t)HARMLESS_MIB << 20);
}

bool tpa_refuse_expansion(const char *path, tpa_error *error)
{
    return tpa_fail(
        error,
        "%s: it expands past the limit of %d times its size and %d MiB. If it is sound, unpack it first",
        path, MOST_EXPANSION, HARMLESS_MIB);
}

bool tpa_blame_temporary_folder(const char *path, tpa_error *error)
{
    return tpa_fail(error, "%s: cannot unpack it in %s: %s; TMPDIR chooses the folder", path,
                    tpa_temporary_folder(), strerror(errno));
}

static bool copy_source(tpa_source *source, int descriptor, tpa_error *error)
{
    const char *path = tpa_source_path(source);
    char buffer[1 << 16];
    uint64_t copied = 0;
    for (size_t got; (got = tpa_source_read(source, buffer, sizeof buffer));) {
        if ((copied += got) > tpa_expansion_limit(tpa_source_stored_bytes(source)))
            return tpa_refuse_expansion(path, error);
        if (!tpa_write_all(descriptor, buffer, got))
            return tpa_blame_temporary_folder(path, error);
    }
    tpa_source_ending ending = tpa_source_ended(source);
    if (ending == TPA_SOURCE_FAILED)
        return tpa_fail_errno(error, path);
    return ending != TPA_SOURCE_CORRUPT || tpa_fail(error, "%s: its compressed data is corrupt", path);
}

int tpa_spool_source(tpa_source *source, tpa_error *error)
{
    int descriptor = tpa_open_nameless();
    if (descriptor < 0) {
        tpa_blame_temporary_folder(tpa_source_path(source), error);
    } else if (!copy_source(source, descriptor, error)) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}
