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

/* Characters: a cell holds 32,767. */
enum { PIECE_LENGTH = 32000 };
/* A cell takes libxlsxwriter about 150 bytes. Past this many, rows go to its temporary files at once, and the
 * charts then hold no copy of their data. */
enum { MOST_CELLS_IN_MEMORY = 200000 };

/* libxlsxwriter prints its failures as well as returning them. The lock keeps other threads' messages. */
static bool close_quietly(tpa_book *book, tpa_error *error)
{
    flockfile(stderr);
    int kept = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool silenced = kept >= 0 && nowhere >= 0 && dup2(nowhere, STDERR_FILENO) >= 0;
    errno = 0;
    lxw_error result = workbook_close(book->workbook);
    int cause = errno;
    if (silenced)
        dup2(kept, STDERR_FILENO);
    if (kept >= 0)
        close(kept);
    if (nowhere >= 0)
        close(nowhere);
    funlockfile(stderr);
    if (result)
        return tpa_fail(error, "cannot write the workbook: %s",
                        cause ? strerror(cause) : lxw_strerror(result));
    return !book->failure || tpa_fail(error, "cannot write the workbook: %s", lxw_strerror(book->failure));
}

typedef struct {
    tpa_book *book;
    tpa_arena *packing_arena;
    tpa_text packed;
} writing;

static void pack_report(void *context)
{
    writing *w = context;
    w->packed = tpa_pack_report(w->packing_arena, w->book->report);
}

static void write_sheets(void *context)
{
    tpa_book *book = ((writing *)context)->book;
    lxw_worksheet *summary = tpa_book_write_summary(book);
    TPA_EACH (sheet, book->sheets)
        tpa_book_write_table(book, sheet);
    tpa_book_write_glossary(book);
    tpa_book_write_charts(book, summary);
}

static void write_state(tpa_book *book, const tpa_text *packed)
{
    lxw_worksheet *sheet = tpa_book_add_sheet(book, TPA_STATE_SHEET);
    worksheet_hide(sheet);
    tpa_book_text(book, sheet, 0, 0, "A packed copy of this report, which tpa reads back. Do not edit it.",
                  NULL);
    for (size_t at = 0; at < packed->length; at += PIECE_LENGTH) {
        char *piece = tpa_format(book->arena, "%.*s", PIECE_LENGTH, packed->data + at);
        tpa_book_text(book, sheet, 1 + at / PIECE_LENGTH, 0, piece, NULL);
        tpa_release(piece);
    }
}

bool tpa_write_xlsx(const tpa_report *report, const char *path, tpa_book_options options, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_book book = {.arena = arena, .report = report, .options = &options, .scratch.arena = arena};
    tpa_book_plan(&book);
    TPA_EACH (sheet, book.sheets)
        book.cell_count += sheet->rows.count * sheet->columns.count;
    book.workbook = workbook_new_opt(
        path, &(lxw_workbook_options){.constant_memory = book.cell_count > MOST_CELLS_IN_MEMORY,
                                      .tmpdir = (char *)options.scratch_folder});
    if (!book.workbook)
        tpa_out_of_memory();
    workbook_set_properties(book.workbook,
                            &(lxw_doc_properties){.subject = tpa_format(arena, "tpa %s", report->command),
                                                  .author = "tpa",
                                                  .created = CREATED});
    writing w = {&book, tpa_arena_branch(arena)};
    TPA_SIDE_BY_SIDE(options.threads, &w, write_sheets, pack_report);
    write_state(&book, &w.packed);
    bool written = close_quietly(&book, error) && tpa_book_is_whole(path, options.threads, error);
    tpa_arena_free(arena);
    return written;
}
