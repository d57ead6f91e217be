/* What a workbook holds, and how writing one fails. */
#include "writers_sample.h"

#include "report/archive.h"
#include "report/saved.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *save(const tpa_report *report)
{
    tpa_error error = {""};
    const char *path = scratch_file("", 0);
    if (!tpa_write_xlsx(report, path, (tpa_book_options){0}, &error))
        fail_msg("%s", error.message);
    return path;
}

/* A line for each row, with "|" before each cell. */
static const char *sheet_text(tpa_arena *arena, const char *path, const char *name)
{
    tpa_error error;
    tpa_grid grid = {0};
    assert_true(tpa_read_grid(arena, path, (const char *const[]){name, NULL}, &grid, &error));
    assert_non_null(grid.name);
    tpa_text text = {.arena = arena};
    TPA_EACH (cell, grid.cells)
        tpa_append_format(&text, "%s|%s", cell > grid.cells.items && cell[-1].row < cell->row ? "\n" : "",
                          cell->text);
    return tpa_text_string(&text);
}

static bool gather(void *text, const char *bytes, size_t length, tpa_error *error)
{
    (void)error;
    tpa_append(text, bytes, length);
    return true;
}

static const char *part_text(tpa_arena *arena, const char *path, const char *part)
{
    tpa_error error;
    tpa_text text = {.arena = arena};
    tpa_archive *archive = tpa_archive_open(arena, path, &error);
    assert_true(tpa_archive_read(archive, part, UINT64_MAX, gather, &text, &error));
    tpa_archive_close(archive);
    return tpa_text_string(&text);
}

TEST(a_table_has_numbers_no_empty_column_and_long_names_last)
{
    tpa_report *report = sample_report();
    const char *path = save(report), *text = sheet_text(report->arena, path, "Kernels");
    assert_holds(text, "|Short name|Category|Count|Time (µs)|Share|FLOP|GB/s|Graphed|Name\n"
                       "|gemm|gemm|1200|12345|0.99975696");
    const char *xml = part_text(report->arena, path, "xl/worksheets/sheet4.xml");
    assert_holds(xml, "state=\"frozen\"");
    assert_holds(xml, "<autoFilter ref=\"A3:I6\"");
    assert_holds(xml, "<dataBar>");
    assert_lacks(xml, "<f>");
    assert_holds(sheet_text(report->arena, path, "Columns"), "|Kernels|GB/s|Bandwidth|gb_per_s");
    tpa_report_free(report);
}

TEST(the_summary_has_the_answer_links_and_a_chart)
{
    tpa_report *report = sample_report();
    const char *path = save(report), *text = sheet_text(report->arena, path, "Summary");
    assert_holds(text, "|Warning: The file is cut off.");
    assert_holds(text, "|Launches are slow (could save up to about 1.50 ms)");
    assert_holds(text, "|GPU time (µs)|12348.001|");
    assert_holds(text, "|No shapes.");
    assert_holds(part_text(report->arena, path, "xl/worksheets/sheet1.xml"), "location=\"'Kernels'!A1\"");
    assert_holds(part_text(report->arena, path, "xl/charts/chart1.xml"), "<c:v>12.345</c:v>");
    assert_holds(part_text(report->arena, path, "xl/worksheets/sheet5.xml"), "outlineLevel=\"2\"");
    tpa_report_free(report);
}

TEST(any_text_gives_well_formed_xml)
{
    tpa_report *report = sample_report();
    tpa_text faces = {.arena = report->arena};
    for (int i = 0; i < 20000; i++)
        tpa_append_string(&faces, "\xF0\x9F\x98\x80");
    add_kernel(report, faces.data, "<r><broken</r>", 1);
    const char *text = sheet_text(report->arena, save(report), "Kernels");
    assert_holds(text, "|=cmd|'x' \"q\" </script><b>␛[31m _x005F_x0041_ " TPA_REPLACEMENT_CHARACTER " é|");
    assert_holds(text, "…|<r><broken</r> |"); /* the space keeps it from passing for rich text */
    assert_in_range(strlen(text), 2 * 2 * 32000, 2 * 2 * 32767 + 1000);
    tpa_report_free(report);
}

TEST(each_detail_gets_a_sheet_with_a_valid_name)
{
    static const char *const titles[] = {"aten::mm/é", "GPT2: GPT2_3", "ATEN--MM--", "Block [A]",
                                         "AVeryLongNameOfSomeDecoderLayer_12 (decode)"};
    static const char *const names[] = {"aten--mm-- detail 2", "GPT2 detail", "ATEN--MM-- detail",
                                        "Block (A)", "AVeryLongNameOfSo.._12 (decode)"};
    tpa_report *report = sample_report();
    for (size_t i = 0; i < TPA_COUNT(titles); i++) {
        tpa_row row = tpa_row_begin(tpa_report_table(report, &details));
        tpa_put_text(row, "detail", titles[i]);
        tpa_put(row, "position", 7);
        tpa_put(row, "delta_us", -1735000000123456789);
        tpa_row_commit(row);
    }
    tpa_report_finish(report, schemas);
    const char *path = save(report);
    for (size_t i = 0; i < TPA_COUNT(titles); i++)
        assert_string_equal(sheet_text(report->arena, path, names[i]),
                            tpa_format(report->arena,
                                       "|%s\n|In order\n|Position|Delta (µs)\n|7|-1735000000123456.789",
                                       titles[i]));
    tpa_report_free(report);
}

static tpa_table *add_numbered_events(tpa_report *report, int count)
{
    tpa_table *table = tpa_report_table(report, &events);
    for (int i = 0; i < count; i++) {
        tpa_row row = tpa_row_begin(table);
        tpa_put(row, "base_ns", i);
        tpa_row_append(row);
    }
    return table;
}

TEST(rows_beyond_a_sheet_are_cut_with_a_note)
{
    tpa_report *report = sample_report();
    tpa_table *table = add_numbered_events(report, 1048580);
    const char *path = save(report), *xml = part_text(report->arena, path, "xl/worksheets/sheet5.xml");
    assert_holds(xml, "Only the first 1048573 of 1048580 rows");
    assert_holds(xml, "<dimension ref=\"A1:A1048576\"/>");
    assert_holds(xml, "<v>1048572</v></c></row></sheetData>");

    tpa_error error;
    tpa_report *again = tpa_read_saved(path, &summary, schemas, &error);
    assert_non_null(again);
    tpa_report_remove(report, table);
    assert_string_equal(as_json(again), as_json(report));
    tpa_report_free(again);
    tpa_report_free(report);
}

/* Expects failure, in silence. */
static void write_in_vain(const tpa_report *report, const char *path, rlim_t size_limit, const char *reason)
{
    tpa_error error = {""};
    struct rlimit usual;
    int messages[2], kept = dup(STDERR_FILENO);
    assert_int_equal(pipe(messages), 0);
    dup2(messages[1], STDERR_FILENO);
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size_limit, usual.rlim_max});
    bool written = tpa_write_xlsx(report, path, (tpa_book_options){0}, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    dup2(kept, STDERR_FILENO);
    close(kept);
    close(messages[1]);
    char message;
    assert_int_equal(read(messages[0], &message, 1), 0);
    close(messages[0]);
    assert_false(written);
    assert_holds(error.message, reason);
}

TEST(a_full_disk_or_a_missing_folder_is_an_error)
{
    tpa_report *report = sample_report();
    for (int i = 0; i < 100; i++)
        TPA_NOTE(report, "%01000d", i);
    write_in_vain(report, tpa_format(report->arena, "%s/x.xlsx", scratch_file("", 0)), 1 << 30,
                  "Not a directory");
    write_in_vain(report, scratch_file("", 0), 4000, "workbook");
    /* The zip file fits, but the temporary file of the shared strings does not. */
    write_in_vain(report, scratch_file("", 0), 50000, "cut short");
    tpa_report_free(report);
}

TEST(a_disk_that_fills_up_with_the_rows_is_an_error)
{
    tpa_report *report = sample_report();
    add_numbered_events(report, 100000);
    write_in_vain(report, scratch_file("", 0), 200000, "is the disk");
    tpa_report_free(report);
}

TEST(rows_keep_their_order_on_any_number_of_threads)
{
    enum { ROWS = 600000 };
    tpa_report *report = sample_report();
    add_numbered_events(report, ROWS);
    tpa_threads *threads = tpa_threads_new(3);
    tpa_error error;
    const char *path = scratch_file("", 0);
    assert_true(tpa_write_xlsx(report, path, (tpa_book_options){.threads = threads}, &error));
    tpa_threads_free(threads);

    const char *xml = part_text(report->arena, path, "xl/worksheets/sheet5.xml");
    assert_string_equal(xml, part_text(report->arena, save(report), "xl/worksheets/sheet5.xml"));
    assert_holds(xml, "<v>8192</v></c></row><row r=\"8197\"><c r=\"A8197\"");
    tpa_report_free(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_has_numbers_no_empty_column_and_long_names_last),
        cmocka_unit_test(the_summary_has_the_answer_links_and_a_chart),
        cmocka_unit_test(any_text_gives_well_formed_xml),
        cmocka_unit_test(each_detail_gets_a_sheet_with_a_valid_name),
        cmocka_unit_test(rows_beyond_a_sheet_are_cut_with_a_note),
        cmocka_unit_test(a_full_disk_or_a_missing_folder_is_an_error),
        cmocka_unit_test(a_disk_that_fills_up_with_the_rows_is_an_error),
        cmocka_unit_test(rows_keep_their_order_on_any_number_of_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
