/* The workbook from start to end. */
#include "workbook.h"

#include "packed.h"

#include "tpa/base/portions.h"
#include "tpa/report/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A fixed date makes the same report give the same bytes. */
enum { CREATED = 946684800 };

/* Closing reads only the frame, packing only the report, and sharing only the sheets. */
typedef struct {
    tpa_book *book;
    tpa_arena *packing_arena;
    lxw_error result;
    int cause; /* an errno */
} closing;

/* libxlsxwriter prints its failures as well as returning them. The lock keeps other threads' messages. */
static void close_quietly(void *context)
{
    closing *c = context;
    flockfile(stderr);
    int kept = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool silenced = kept >= 0 && nowhere >= 0 && dup2(nowhere, STDERR_FILENO) >= 0;
    errno = 0;
    c->result = workbook_close(c->book->workbook);
    c->cause = errno;
    if (silenced)
        dup2(kept, STDERR_FILENO);
    if (kept >= 0)
        close(kept);
    if (nowhere >= 0)
        close(nowhere);
    funlockfile(stderr);
}

static void pack_report(void *context)
{
    const closing *c = context;
    c->book->packed_report = tpa_pack_report(c->packing_arena, c->book->report);
}

static void share_rows(void *context)
{
    tpa_book *book = ((closing *)context)->book;
    TPA_EACH (sheet, book->sheets)
        tpa_book_share_rows(book, sheet);
    tpa_book_share_rows(book, &book->glossary);
}

static bool write_frame(tpa_book *book, const char *path, const char *scratch_folder, tpa_error *error)
{
    tpa_book_plan(book);
    lxw_workbook_options options = {.tmpdir = (char *)scratch_folder};
    book->workbook = workbook_new_opt(path, &options);
    if (!book->workbook)
        tpa_out_of_memory();
    workbook_set_properties(book->workbook, &(lxw_doc_properties){.author = "tpa", .created = CREATED});

    lxw_worksheet *summary = tpa_book_write_summary(book);
    TPA_EACH (sheet, book->sheets)
        tpa_book_write_table(book, sheet);
    tpa_book_write_glossary(book);
    tpa_book_write_charts(book, summary);
    tpa_book_reserve_state(book);

    closing c = {book, tpa_arena_branch(book->arena)};
    TPA_SIDE_BY_SIDE(book->threads, &c, close_quietly, pack_report, share_rows);
    if (c.result)
        return tpa_fail(error, "cannot write the workbook: %s",
                        c.cause ? strerror(c.cause) : lxw_strerror(c.result));
    return !book->failure || tpa_fail(error, "cannot write the workbook: %s", lxw_strerror(book->failure));
}

bool tpa_write_xlsx(const tpa_report *report, const char *path, const char *scratch_folder,
                    tpa_threads *threads, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_book book = {.arena = arena,
                     .report = report,
                     .threads = threads,
                     .scratch.arena = arena,
                     .strings = {tpa_pool_new(arena), {.arena = arena}}};
    bool written = write_frame(&book, path, scratch_folder, error) && tpa_book_fill(&book, path, error);
    tpa_table_free(book.meanings);
    tpa_arena_free(arena);
    return written;
}
