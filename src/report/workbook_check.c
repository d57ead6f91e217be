/* Reading a new workbook back, to see that each part is whole. */
#include "archive.h"
#include "workbook.h"

/* Bytes: more than the declaration and the name of any root element take. */
enum { KEPT = 128 };

typedef struct {
    tpa_text start, end;
} part_ends;

static bool keep_ends(void *context, const char *bytes, size_t length, tpa_error *error)
{
    part_ends *ends = context;
    (void)error;
    if (ends->start.length < KEPT)
        tpa_append(&ends->start, bytes, length);
    if (length >= KEPT)
        tpa_text_clear(&ends->end);
    tpa_append(&ends->end, bytes, length);
    return true;
}

static bool closes_its_root(tpa_arena *arena, const part_ends *ends)
{
    /* The root element follows the XML declaration. */
    const char *root = ends->start.length ? strchr(ends->start.data + 1, '<') : NULL,
               *last = root ? strrchr(ends->end.data, '<') : NULL;
    return last &&
           tpa_starts_with(last, tpa_format(arena, "</%.*s>", (int)strcspn(root + 1, " >"), root + 1));
}

bool tpa_book_is_whole(const char *path, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_archive *archive = tpa_archive_open(arena, path, error);
    bool is_whole = archive;
    for (size_t i = 0; is_whole && i < archive->parts.count; i++) {
        part_ends ends = {{arena}, {arena}};
        is_whole = tpa_archive_read(archive, archive->parts.items[i], UINT64_MAX, keep_ends, &ends, error) &&
                   closes_its_root(arena, &ends);
    }
    tpa_archive_close(archive);
    tpa_arena_free(arena);
    return is_whole || tpa_fail(error, "the workbook was cut short: is the disk, or the one that holds "
                                       "temporary files ($TMPDIR or /tmp), full?");
}
