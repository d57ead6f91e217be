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

typedef struct {
    const char *path;
    atomic_size_t parts_taken;
    atomic_bool is_cut;
} inspection;

/* Each thread has the archive open for itself. */
static void inspect_parts(void *context, size_t index)
{
    (void)index;
    inspection *all = context;
    tpa_arena *arena = tpa_arena_new();
    tpa_error error;
    tpa_archive *archive = tpa_archive_open(arena, all->path, &error);
    bool is_whole = archive;
    for (size_t i; is_whole && (i = all->parts_taken++) < archive->parts.count;) {
        part_ends ends = {{arena}, {arena}};
        is_whole = tpa_archive_read(archive, archive->parts.items[i], UINT64_MAX, keep_ends, &ends, &error) &&
                   closes_its_root(arena, &ends);
    }
    if (!is_whole)
        all->is_cut = true;
    tpa_archive_close(archive);
    tpa_arena_free(arena);
}

bool tpa_book_is_whole(const char *path, tpa_threads *threads, tpa_error *error)
{
    enum { MOST_USEFUL_THREADS = 3 }; /* a few sheets hold nearly all cells */
    inspection all = {path};
    tpa_parallel(threads, tpa_threads_up_to(threads, MOST_USEFUL_THREADS), inspect_parts, &all);
    return !all.is_cut || tpa_fail(error, "the workbook was cut short: is the disk, or the one that holds "
                                          "temporary files ($TMPDIR or /tmp), full?");
}
