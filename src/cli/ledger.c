#include "ledger.h"

#include "files.h"

#include "tpa/base/text.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <zlib.h>

static const char ledger_name[] = ".tpa_tables";

static FILE *open_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
}

const char *digest_of_file(tpa_arena *arena, const char *path)
{
    FILE *file = open_regular(path);
    if (!file)
        return NULL;
    unsigned char buffer[1 << 16];
    uint64_t length = 0;
    unsigned long checksum = 0;
    for (size_t got; (got = fread(buffer, 1, sizeof buffer, file)); length += got)
        checksum = crc32(checksum, buffer, (unsigned)got);
    bool is_whole = !ferror(file);
    fclose(file);
    return is_whole ? tpa_format(arena, "%08lx-%" PRIu64, checksum, length) : NULL;
}

ledger read_ledger(tpa_arena *arena, const char *folder)
{
    ledger entries = {0};
    FILE *file = open_regular(tpa_format(arena, "%s%s", folder, ledger_name));
    char name[64], command[64], digest[64];
    /* A name has no slash, so that no entry points out of the folder. */
    while (file && fscanf(file, " %63[a-z0-9_.] %63s %63s", name, command, digest) == 3)
        TPA_PUSH(arena, entries,
                 (ledger_entry){tpa_format(arena, "%s", name), tpa_format(arena, "%s", command),
                                tpa_format(arena, "%s", digest)});
    if (file)
        fclose(file);
    return entries;
}

const ledger_entry *find_entry(const ledger *entries, const char *name)
{
    TPA_EACH (entry, *entries)
        if (tpa_equal(entry->name, name))
            return entry;
    return NULL;
}

bool write_ledger(tpa_arena *arena, const char *folder, const ledger *entries, tpa_error *error)
{
    tpa_text text = {.arena = arena};
    TPA_EACH (entry, *entries)
        tpa_append_format(&text, "%s %s %s\n", entry->name, entry->command, entry->digest);
    return write_output(arena, tpa_format(arena, "%s%s", folder, ledger_name), text.data, text.length, error);
}
