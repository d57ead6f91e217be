/* Reading saved reports back. */
#include "writers_sample.h"

#include "report/packed.h"

#include <xlsxwriter.h>

#define HEAD "{\"tpa_report\": 1, \"command\": \"analyze\", \"summary\": {}, "

static const char *file_of(const char *text)
{
    return scratch_file(text, strlen(text));
}

static tpa_report *open_saved(const char *path)
{
    tpa_error error = {""};
    tpa_report *report = tpa_read_saved(path, &summary, schemas, &error);
    if (!report)
        fail_msg("%s", error.message);
    return report;
}

static void assert_refused(const char *path, const char *reason)
{
    tpa_error error = {""};
    assert_null(tpa_read_saved(path, &summary, schemas, &error));
    assert_holds(error.message, reason);
}

static const char *workbook_of(const tpa_report *report)
{
    tpa_error error;
    const char *path = file_of("");
    assert_true(tpa_write_xlsx(report, path, (tpa_book_options){0}, &error));
    return path;
}

static void assert_reads_back(const tpa_report *report)
{
    const char *json = as_json(report);
    tpa_report *from_json = open_saved(file_of(json)), *from_workbook = open_saved(workbook_of(report));
    assert_string_equal(as_json(from_json), json);
    assert_string_equal(as_json(from_workbook), json);
    tpa_report_free(from_json);
    tpa_report_free(from_workbook);
}

/* Rows end with NULL, and a row that starts with NULL ends the sheet. */
static const char *foreign_workbook(const char *sheet_name, const char *const (*rows)[8])
{
    const char *path = file_of("");
    lxw_workbook *workbook = workbook_new(path);
    worksheet_write_string(workbook_add_worksheet(workbook, "Summary"), 0, 0, "Metric", NULL);
    lxw_worksheet *sheet = workbook_add_worksheet(workbook, sheet_name);
    for (lxw_row_t row = 0; rows[row][0]; row++)
        for (lxw_col_t column = 0; rows[row][column]; column++)
            worksheet_write_string(sheet, row, column, rows[row][column], NULL);
    assert_int_equal(workbook_close(workbook), LXW_NO_ERROR);
    return path;
}

TEST(both_formats_read_back_exactly)
{
    tpa_report *report = sample_report();
    assert_reads_back(report);
    for (int64_t i = 0; i < 5000; i++) {
        /* Up to 54 bits: more than a double holds, and within the limit on their sum. */
        int64_t ns = (int64_t)(tpa_mix((uint64_t)i, 1) >> (10 + i % 54));
        tpa_row row =
            add_kernel(report, tpa_format(report->arena, "k%lld", (long long)i), "other", i % 2 ? ns : -ns);
        tpa_put_real(row, "gb_per_s", (double)ns / 7e3);
    }
    report->complete = false;
    tpa_table_cut(tpa_report_find(report, "kernels"), 4990);
    assert_reads_back(report);
    tpa_report_free(report);
}

TEST(the_spread_across_ranks_reads_back)
{
    tpa_report *report = sample_report(), *merged = tpa_report_new("analyze", &summary);
    tpa_table *table = tpa_report_table(merged, &kernels);
    tpa_table_add_spread(table);
    tpa_table_merge(table, tpa_report_find(report, "kernels"), 3);
    assert_holds(as_json(merged), "\"slowest_rank\": 3");
    assert_reads_back(merged);
    tpa_report_free(merged);
    tpa_report_free(report);
}

TEST(unknown_parts_are_passed_over_and_missing_ones_null)
{
    tpa_report *report = open_saved(file_of(HEAD "\"tables\": {\"future\": 1, \"kernels\": [{\"name\": "
                                                 "\"a\xFF\", \"new\": {}, \"time_us\": 1.5e3}]}}"));
    tpa_row row = tpa_row_at(tpa_report_find(report, "kernels"), 0);
    assert_int_equal(report->tables.count, 1);
    assert_string_equal(tpa_get_text_by_key(row, "name"), "a" TPA_REPLACEMENT_CHARACTER);
    assert_int_equal(tpa_get_by_key(row, "time_us"), 1500000);
    assert_false(tpa_known_by_key(row, "count"));
    assert_false(report->complete);
    tpa_report_free(report);
}

TEST(bad_json_is_refused_with_a_reason)
{
    assert_refused(file_of(""), "not valid JSON");
    assert_refused(file_of(HEAD "\"tables\": {\"kern"), "cut off");
    assert_refused(file_of("{\"traceEvents\": []}"), "not a report");
    assert_refused(file_of("{\"tpa_report\": 2}"), "newer tpa");
    assert_refused(file_of(HEAD "\"state\": {\"version\": 4}}"), "newer tpa");
    assert_refused(file_of("{\"tpa_report\": 1, \"command\": \"diff\"}"), "`tpa diff`");
    assert_refused(file_of(HEAD "\"tables\": {\"kernels\": 3}}"), "kernels is not a table");
    assert_refused(file_of(HEAD "\"tables\": {\"kernels\": [[]]}}"), "a row of kernels");
    assert_refused(file_of(HEAD "\"tables\": {\"kernels\": [{\"time_us\": \"1\"}]}}"), "kernels.time_us");
    assert_refused(file_of(HEAD "\"tables\": {\"kernels\": [{\"time_us\": 1e17}]}}"), "kernels.time_us");
    assert_refused(file_of(HEAD "\"tables\": {\"kernels\": [{\"flop\": 1e999}]}}"), "kernels.flop");
}

TEST(times_that_could_overflow_a_sum_are_refused)
{
    assert_refused(file_of(HEAD "\"tables\": {\"kernels\": [{\"time_us\": -9223372036854775}]}}"),
                   "kernels.time_us comes to over 70 years");
    assert_refused(file_of(HEAD "\"tables\": {\"kernels\": [{\"name\": \"a\", \"time_us\": 2e15}, "
                                "{\"name\": \"b\", \"time_us\": 2e15}]}}"),
                   "kernels.time_us comes to over 70 years");
}

TEST(bad_workbooks_are_refused_with_a_reason)
{
    assert_refused(file_of("PK\3\4 and no more"), "damaged or cut off");
    assert_refused(foreign_workbook("Budget", (const char *const[][8]){{"x"}, {NULL}}), "neither");

    tpa_report *report = sample_report();
    tpa_text packed = tpa_pack_report(report->arena, report);
    packed.data[200] = packed.data[200] == 'A' ? 'B' : 'A';
    assert_refused(foreign_workbook("state", (const char *const[][8]){{"note"}, {packed.data}, {NULL}}),
                   "was edited");
    tpa_report_free(report);
}

TEST(a_legacy_workbook_gives_kernels_and_categories)
{
    const char *rows[][8] = {{"GPU kernels by time"},
                             {"", "KERNEL NAME", "category", "Total Duration (us)", "Count", "Avg (us)"},
                             {"", "add", "elementwise", "2.25", "3", "0.75"},
                             {"", "mm", "gemm", "100.5", "2", "50.25"},
                             {"", "mul", "elementwise", "1", "1", "1"},
                             {"", "Total", "", "103.75", "6"},
                             {NULL}};
    tpa_report *report = open_saved(foreign_workbook("GPU Kernels", (const char *const(*)[8])rows));
    assert_int_equal(tpa_get_by_key(tpa_summary(report), "gpu_time_us"), 103750);
    assert_int_equal(tpa_get_by_key(tpa_summary(report), "gpu_event_count"), 6);
    assert_string_equal(tpa_get_text_by_key(tpa_row_at(tpa_report_find(report, "kernels"), 0), "name"), "mm");
    tpa_row row = tpa_lookup_by_key(tpa_report_find(report, "categories"), "category", "elementwise");
    assert_int_equal(tpa_get_by_key(row, "time_us"), 3250);
    assert_holds(as_json(report), "drops kernels that have no module");
    tpa_report_free(report);

    rows[3][3] = "n/a";
    assert_refused(foreign_workbook("GPU Kernels", (const char *const(*)[8])rows), "row 4");
    rows[1][4] = "Calls";
    assert_refused(foreign_workbook("GPU Kernels", (const char *const(*)[8])rows), "lacks the columns");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_formats_read_back_exactly),
        cmocka_unit_test(the_spread_across_ranks_reads_back),
        cmocka_unit_test(unknown_parts_are_passed_over_and_missing_ones_null),
        cmocka_unit_test(bad_json_is_refused_with_a_reason),
        cmocka_unit_test(times_that_could_overflow_a_sum_are_refused),
        cmocka_unit_test(bad_workbooks_are_refused_with_a_reason),
        cmocka_unit_test(a_legacy_workbook_gives_kernels_and_categories),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
