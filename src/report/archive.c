#include "archive.h"

#include <strings.h>
#include <unzip.h>

enum { MOST_PARTS = 20000 };

tpa_archive *tpa_archive_open(tpa_arena *arena, const char *path, tpa_error *error)
{
    tpa_archive *archive = TPA_NEW(arena, tpa_archive, 1);
    archive->zip = unzOpen64(path);
    int status = archive->zip ? unzGoToFirstFile(archive->zip) : UNZ_BADZIPFILE;
    while (status == UNZ_OK && archive->parts.count < MOST_PARTS) {
        char name[256] = "";
        unzGetCurrentFileInfo64(archive->zip, NULL, name, sizeof name - 1, NULL, 0, NULL, 0);
        TPA_PUSH(arena, archive->parts, tpa_copy_string(arena, name, strlen(name)));
        TPA_PUSH(arena, archive->places, unzGetOffset64(archive->zip));
        status = unzGoToNextFile(archive->zip);
    }
    if (status == UNZ_END_OF_LIST_OF_FILE)
        return archive;
    tpa_archive_close(archive);
    tpa_fail(error, "it is a zip archive or a workbook, and is damaged or cut off");
    return NULL;
}

void tpa_archive_close(tpa_archive *archive)
{
    if (archive && archive->zip)
        unzClose(archive->zip);
}

/* The library's own search would read the directory again for each part. */
static bool find_part(const tpa_archive *archive, const char *part)
{
    for (size_t i = 0; i < archive->parts.count; i++)
        if (strcasecmp(archive->parts.items[i], part) == 0)
            return unzSetOffset64(archive->zip, archive->places.items[i]) == UNZ_OK;
    return false;
}

bool tpa_archive_read(tpa_archive *archive, const char *part, uint64_t limit, tpa_part_reader *reader,
                      void *context, tpa_error *error)
{
    if (!find_part(archive, part) || unzOpenCurrentFile(archive->zip) != UNZ_OK)
        return tpa_fail(error, "not a workbook, or a damaged one: it lacks %s", part);
    char chunk[(1 << 16) + 1];
    uint64_t total = 0;
    int length = 0;
    bool going = true;
    while (going && (length = unzReadCurrentFile(archive->zip, chunk, sizeof chunk - 1)) > 0) {
        chunk[length] = '\0';
        total += (uint64_t)length;
        going = total <= limit ? reader(context, chunk, (size_t)length, error)
                               : tpa_fail(error, "%s is over %llu MB, too large to read", part,
                                          (unsigned long long)(limit / 1000000));
    }
    bool intact = unzCloseCurrentFile(archive->zip) == UNZ_OK && length == 0;
    return going && (intact || tpa_fail(error, "the workbook is damaged in %s", part));
}
