/* Zips the frame again, with the tables' rows in their sheets. */
#include "archive.h"
#include "workbook.h"

#include "tpa/base/deflate.h"

#include <errno.h>
#include <zip.h>

/* About 300 kB of XML, which stays in a core's cache until it is deflated. */
enum { CELLS_PER_PIECE = 8192 };
/* Bytes of XML that a cell stays under, with its share of the row's. */
enum { LONGEST_CELL = 128 };
/* Zip files count years from this one. A fixed date makes the same report give the same bytes. */
enum { FIRST_ZIP_YEAR = 1980 };

typedef struct {
    const char *name;
    tpa_text xml;
    const tpa_sheet *sheet;      /* NULL when the frame has all of the part */
    size_t rows_start, rows_end; /* the stretch of `xml` that the sheet's rows replace */
} part;

/* What one thread deflates at a time: a part, or some rows of one. */
typedef struct {
    const part *of;
    size_t first_row, end_row;
    bool is_last;
} piece;

typedef struct {
    tpa_book *book;
    TPA_VEC(piece) pieces;
    /* Pieces end in order, so no two of those that are under way share a block. */
    tpa_block *blocks;
    size_t block_count;

    tpa_turns writing; /* by piece; guards the fields below */
    zipFile zip;
    uint32_t checksum; /* these two are of the open part's text */
    uint64_t length;
    int cause; /* the errno of the first failure */
} filler;

static bool gather(void *xml, const char *bytes, size_t length, tpa_error *error)
{
    (void)error;
    tpa_append(xml, bytes, length);
    return true;
}

/* libxlsxwriter does not notice when a temporary file is cut short. */
static bool closes_its_root(tpa_arena *arena, const tpa_text *xml)
{
    /* The root element follows the XML declaration. */
    const char *root = xml->length ? strchr(xml->data + 1, '<') : NULL;
    if (!root)
        return false;
    const char *closing = tpa_format(arena, "</%.*s>", (int)strcspn(root + 1, " >"), root + 1);
    return tpa_starts_with(strrchr(root, '<'), closing);
}

/* False when the frame lacks the place for what goes into it. For rows, that is the sheet's empty last one.
 */
static bool prepare_part(tpa_book *book, part *p)
{
    if (tpa_equal(p->name, book->state_part) && !tpa_book_fill_state(book, &p->xml))
        return false;
    if (tpa_equal(p->name, "xl/sharedStrings.xml") && !tpa_book_fill_strings(book, &p->xml))
        return false;
    if (tpa_equal(p->name, book->glossary.part))
        p->sheet = &book->glossary;
    TPA_EACH (sheet, book->sheets)
        if (tpa_equal(sheet->part, p->name))
            p->sheet = sheet;
    if (!p->sheet) {
        p->rows_start = p->rows_end = p->xml.length;
        return true;
    }
    const char *opening =
        tpa_format(book->arena, "<row r=\"%zu\"", TPA_HEADER_ROW + 1 + p->sheet->rows.count);
    const char *start = strstr(p->xml.data, opening), *end = start ? strstr(start, "</sheetData>") : NULL;
    if (!end)
        return false;
    p->rows_start = (size_t)(start - p->xml.data);
    p->rows_end = (size_t)(end - p->xml.data);
    return true;
}

static void cut_into_pieces(filler *f, const part *p)
{
    size_t row_count = p->sheet ? p->sheet->rows.count : 0, first = 0;
    size_t rows_per_piece = p->sheet ? CELLS_PER_PIECE / p->sheet->columns.count + 1 : 1;
    for (; first + rows_per_piece < row_count; first += rows_per_piece)
        TPA_PUSH(f->book->arena, f->pieces, (piece){p, first, first + rows_per_piece});
    TPA_PUSH(f->book->arena, f->pieces, (piece){p, first, row_count, .is_last = true});
}

static bool read_frame(filler *f, const char *path, tpa_error *error)
{
    tpa_arena *arena = f->book->arena;
    tpa_archive *archive = tpa_archive_open(arena, path, error);
    bool is_whole = archive;
    for (size_t i = 0; is_whole && i < archive->parts.count; i++) {
        part *p = TPA_NEW(arena, part, 1);
        *p = (part){archive->parts.items[i], .xml.arena = arena};
        is_whole = tpa_archive_read(archive, p->name, UINT64_MAX, gather, &p->xml, error) &&
                   closes_its_root(arena, &p->xml) && prepare_part(f->book, p);
        cut_into_pieces(f, p);
    }
    tpa_archive_close(archive);
    return is_whole || tpa_fail(error, "the workbook was cut short: is the disk, or the one that holds "
                                       "temporary files ($TMPDIR or /tmp), full?");
}

static void compose(const tpa_book *book, const piece *own, tpa_text *xml)
{
    const part *p = own->of;
    tpa_text_clear(xml);
    if (!own->first_row)
        tpa_append(xml, p->xml.data, p->rows_start);
    tpa_book_append_rows(book, p->sheet, own->first_row, own->end_row, xml);
    if (own->is_last)
        tpa_append(xml, p->xml.data + p->rows_end, p->xml.length - p->rows_end);
}

static bool open_part(filler *f, const part *p)
{
    static const zip_fileinfo fixed_date = {.tmz_date = {.tm_mday = 1, .tm_year = FIRST_ZIP_YEAR}};
    const bool is_deflated_already = true;
    uint64_t cells = p->sheet ? (uint64_t)p->sheet->rows.count * p->sheet->columns.count : 0;
    bool needs_zip64 = p->xml.length + cells * LONGEST_CELL >= UINT32_MAX;
    f->checksum = 0;
    f->length = 0;
    return zipOpenNewFileInZip2_64(f->zip, p->name, &fixed_date, NULL, 0, NULL, 0, NULL, Z_DEFLATED,
                                   Z_DEFAULT_COMPRESSION, is_deflated_already, needs_zip64) == ZIP_OK;
}

static bool write_piece(filler *f, const piece *own, const tpa_block *block)
{
    errno = 0;
    if (!own->first_row && !open_part(f, own->of))
        return false;
    f->checksum = (uint32_t)crc32_combine(f->checksum, block->checksum, (z_off_t)block->text.length);
    f->length += block->text.length;
    if (zipWriteInFileInZip(f->zip, block->packed.data, (unsigned)block->packed.length) != ZIP_OK)
        return false;
    return !own->is_last || (zipWriteInFileInZip(f->zip, tpa_deflate_end, sizeof tpa_deflate_end) == ZIP_OK &&
                             zipCloseFileInZipRaw64(f->zip, f->length, f->checksum) == ZIP_OK);
}

static void note_failure(filler *f)
{
    if (!f->cause)
        f->cause = errno ? errno : EIO;
}

static void fill_piece(void *context, size_t number)
{
    filler *f = context;
    tpa_block *block = &f->blocks[number % f->block_count];
    compose(f->book, &f->pieces.items[number], &block->text);
    tpa_deflate_block(block, false);
    tpa_await_turn(&f->writing, number);
    if (!f->cause && !write_piece(f, &f->pieces.items[number], block))
        note_failure(f);
    tpa_pass_turn(&f->writing);
}

bool tpa_book_fill(tpa_book *book, const char *path, tpa_error *error)
{
    filler f = {book, .writing = TPA_FIRST_TURN};
    if (!read_frame(&f, path, error))
        return false;
    f.block_count = tpa_threads_up_to(book->threads, f.pieces.count);
    f.blocks = TPA_NEW(book->arena, tpa_block, f.block_count);
    for (size_t i = 0; i < f.block_count; i++)
        f.blocks[i].text.arena = f.blocks[i].packed.arena = tpa_arena_branch(book->arena);
    f.zip = zipOpen64(path, APPEND_STATUS_CREATE);
    if (f.zip)
        tpa_parallel(book->threads, f.pieces.count, fill_piece, &f);
    if (!f.zip || zipClose(f.zip, NULL) != ZIP_OK)
        note_failure(&f);
    return !f.cause || tpa_fail(error, "cannot write the workbook: %s", strerror(f.cause));
}
