/* Telling what kind of saved report a file is. */
#include "saved.h"

#include "archive.h"
#include "packed.h"

#include "tpa/base/temporary.h"
#include "tpa/base/time_limit.h"
#include "tpa/read/source.h"
#include "tpa/read/spool.h"
#include "tpa/report/writers.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#define LEGACY_SHEET "GPU Kernels"

/* Bytes of a workbook's packed text; its sheet is limited to about as many. */
enum { LONGEST_PACKED = 512000000 };

static bool is_zip(const char *head)
{
    return tpa_starts_with(head, "PK\3\4");
}

static bool read_text(tpa_source *source, tpa_text *text, tpa_error *error)
{
    uint64_t stored_bytes = tpa_source_stored_bytes(source);
    bool is_plain = tpa_source_compression(source) == TPA_UNCOMPRESSED;
    uint64_t limit = is_plain ? TPA_LARGEST_REPORT : tpa_inflated_limit(stored_bytes);
    bool is_too_large = stored_bytes > limit;
    char chunk[1 << 16];
    for (size_t got; !is_too_large && (got = tpa_source_read(source, chunk, sizeof chunk));) {
        tpa_append(text, chunk, got);
        is_too_large = text->length > limit;
    }
    if (is_too_large)
        return tpa_fail(error, "the report is over %" PRIu64 " MB, too large to read", limit / 1000000);

    tpa_source_ending ending = tpa_source_ended(source);
    if (ending == TPA_SOURCE_FAILED)
        return tpa_fail(error, "%s", strerror(errno));
    return ending == TPA_SOURCE_WHOLE || ending == TPA_SOURCE_TRAILING ||
           tpa_fail(error, "the report is damaged or cut off: its compressed data is not whole");
}

static bool read_workbook(tpa_arena *arena, const char *path, tpa_schemas known, tpa_report *report,
                          tpa_error *error)
{
    tpa_grid grid = {0};
    if (!tpa_read_grid(arena, path, (const char *const[]){TPA_STATE_SHEET, LEGACY_SHEET, NULL}, &grid, error))
        return false;
    if (!grid.name)
        return tpa_fail(error, "this workbook has neither tpa's hidden sheet \"" TPA_STATE_SHEET
                               "\" nor torch-profiler-parser's \"" LEGACY_SHEET "\"");
    if (tpa_equal(grid.name, LEGACY_SHEET)) {
        TPA_PUSH(report->arena, report->inputs, tpa_report_text(report, path));
        return tpa_read_legacy_report(&grid, known, report, error);
    }
    tpa_text packed = {.arena = arena}, json = {.arena = arena};
    TPA_EACH (cell, grid.cells)
        if (cell->row > 0 && cell->column == 0 && packed.length <= LONGEST_PACKED)
            tpa_append_string(&packed, cell->text);
    if (!tpa_unpack_text(tpa_text_string(&packed), &json, error))
        return tpa_fail_in(error, "the workbook's hidden sheet \"" TPA_STATE_SHEET "\"");
    return tpa_read_json_report(&json, known, report, error);
}

/* A workbook is read from its end, so one that was compressed again is first expanded. */
static bool read_compressed_workbook(tpa_arena *arena, tpa_source *source, tpa_schemas known,
                                     tpa_report *report, tpa_error *error)
{
    int descriptor = tpa_spool_source(source, error);
    if (descriptor < 0)
        return false;
    bool read = read_workbook(arena, tpa_descriptor_path(arena, descriptor), known, report, error);
    close(descriptor);
    return read;
}

static bool read_file(const char *path, tpa_schemas known, tpa_report *report, tpa_error *error)
{
    tpa_read_options plain = {0};
    tpa_source *source = tpa_source_open((tpa_input){path, -1}, &plain, error);
    if (!source)
        return tpa_fail(error, "%s", strerror(errno));
    tpa_text text = {.arena = tpa_arena_new()};
    bool read;
    if (!is_zip(tpa_source_head(source).at))
        read = read_text(source, &text, error) && tpa_read_json_report(&text, known, report, error);
    else if (tpa_source_compression(source) == TPA_UNCOMPRESSED)
        read = read_workbook(text.arena, path, known, report, error);
    else
        read = read_compressed_workbook(text.arena, source, known, report, error);
    tpa_arena_free(text.arena);
    tpa_source_close(source);
    return read;
}

static bool gather_part(void *text, const char *bytes, size_t length, tpa_error *error)
{
    (void)error;
    tpa_append(text, bytes, length);
    return true;
}

bool tpa_is_other_commands_report(const char *path)
{
    enum { HEAD_BYTES = 64, LONGEST_PROPERTIES = 1 << 16 };
    tpa_text text = {.arena = tpa_arena_new()};
    tpa_error ignored; /* reading the file reports it */
    tpa_source *source = tpa_source_peek(path);
    if (source)
        tpa_append(&text, tpa_source_head(source).at, strnlen(tpa_source_head(source).at, HEAD_BYTES));
    tpa_source_close(source);
    tpa_archive *book = is_zip(tpa_text_string(&text)) ? tpa_archive_open(text.arena, path, &ignored) : NULL;
    if (book)
        tpa_archive_read(book, "docProps/core.xml", LONGEST_PROPERTIES, gather_part, &text, &ignored);
    const char *mark = book ? "<dc:subject>tpa " : "\"command\": \"";
    const char *at = strstr(tpa_text_string(&text), mark);
    bool is_other = at && !tpa_starts_with(at + strlen(mark), "analyze");
    tpa_archive_close(book);
    tpa_arena_free(text.arena);
    return is_other;
}

/* Leaves room for the sums and differences that the analyses take without a check. */
static bool check_times(const tpa_table *table, tpa_error *error)
{
    for (size_t column = 0; column < table->columns.count; column++) {
        const tpa_column *kind = &table->columns.items[column];
        double time = 0;
        for (size_t i = 0; kind->type == TPA_TIME && i < table->row_count; i++) {
            tpa_cell cell = tpa_row_at(table, i).cells[column];
            time = (kind->role == TPA_SUM ? time : 0) + (cell.known ? fabs((double)cell.integer) : 0);
            if (time > TPA_LONGEST_SUM_NS)
                return tpa_fail(error, "the report is damaged: %s.%s comes to over %d years",
                                table->schema->name, kind->key, TPA_MOST_YEARS);
        }
    }
    return true;
}

tpa_report *tpa_read_saved(const char *path, const tpa_schema *summary, tpa_schemas known, tpa_error *error)
{
    tpa_report *report = tpa_report_new("analyze", summary);
    report->is_saved = true;
    bool read = read_file(path, known, report, error) && check_times(report->summary, error);
    TPA_EACH (table, report->tables)
        read = read && check_times(*table, error);
    if (read)
        return report;
    tpa_report_free(report);
    return NULL;
}
