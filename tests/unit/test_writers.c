/* JSON, CSV and Markdown. */
#include "writers_sample.h"

#include "report/present.h"

#include <cJSON.h>

static const char *as_markdown(const tpa_report *report, tpa_view view)
{
    capture output;
    tpa_write_markdown(report, &view, start_capture(&output));
    return end_capture(&output, report->arena);
}

TEST(json_is_exact_and_keeps_unknowns_null)
{
    tpa_report *report = sample_report();
    const char *json = as_json(report);
    assert_holds(json, "\"gpu_time_us\": 12348.001,\n    \"gpu_event_count\": null");
    assert_holds(json, "\"flop\": 1.2345678901234568e+21, \"gb_per_s\": -0.000123, \"graphed\": true");
    assert_holds(json, "\"flop\": 9007199254740991,");
    assert_holds(json, "\"state\": {\"version\": 3,");
    assert_lacks(json, "labels");

    cJSON *root = cJSON_ParseWithOpts(json, NULL, true);
    assert_non_null(root);
    const cJSON *tables = cJSON_GetObjectItem(root, "tables");
    const cJSON *second = cJSON_GetArrayItem(cJSON_GetObjectItem(tables, "kernels"), 1);
    assert_string_equal(cJSON_GetStringValue(cJSON_GetObjectItem(second, "name")), HOSTILE);
    assert_null(cJSON_GetObjectItem(tables, "clocks"));
    cJSON_Delete(root);
    tpa_report_free(report);
}

TEST(json_stays_valid_across_flushes_and_counts_cut_rows)
{
    tpa_report *report = sample_report();
    for (int i = 0; i < 3000; i++)
        add_kernel(report, tpa_format(report->arena, "kernel_%d", i), "other", i);
    tpa_table_cut(tpa_report_find(report, "kernels"), 2500);
    cJSON *root = cJSON_ParseWithOpts(as_json(report), NULL, true);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(cJSON_GetObjectItem(root, "tables"), "kernels")),
                     2500);
    assert_int_equal(
        cJSON_GetNumberValue(cJSON_GetObjectItem(cJSON_GetObjectItem(root, "omitted_rows"), "kernels")), 503);
    cJSON_Delete(root);
    tpa_report_free(report);
}

TEST(csv_text_never_becomes_a_formula_or_an_escape)
{
    tpa_report *report = sample_report();
    add_kernel(report, " @SUM(A1)", "-1", 5);
    capture output;
    tpa_write_csv(tpa_report_find(report, "kernels"), start_capture(&output));
    const char *csv = end_capture(&output, report->arena);
    assert_true(tpa_starts_with(csv, "name,short_name,category,count,time_us,"));
    assert_holds(csv, "\ngemm,gemm,gemm,1200,12345,99.975696,1.2345678901234568e+21,-0.000123,true,\n");
    assert_holds(csv, "\n\"'=cmd|'x' \"\"q\"\" </script>");
    assert_holds(csv, "\n' @SUM(A1),' @SUM(A1),'-1,1200,0.005,");
    assert_lacks(csv, "\x1b");
    tpa_report_free(report);
}

TEST(markdown_is_brief_and_says_what_it_left_out)
{
    tpa_report *report = sample_report();
    const char *text = as_markdown(report, (tpa_view){0});
    assert_holds(text, "Selection: step 2-3\n");
    assert_holds(text, "> **Warning:** The file is cut off.\n");
    assert_holds(
        text, "- **Launches are slow (could save up to about 1.50 ms)**\n  - Remedy: Use \\[graphs\\](x)\n");
    assert_holds(text, "| Short name | Count | Time | Share |\n| :-- | --: | --: | --: |\n"
                       "| `gemm` | 1,200 | 12.3 ms | 100.0% |\n");
    assert_holds(text, "2 of 3 rows");
    assert_holds(text, "Not shown: `categories`.");
    assert_lacks(text, "Clocks");

    text = as_markdown(report, (tpa_view){.chosen = true});
    assert_holds(text, "### Categories");
    assert_holds(text, "| `copy` |");
    assert_lacks(text, "Unused");
    tpa_report_free(report);
}

TEST(markdown_keeps_text_from_becoming_markup)
{
    tpa_report *report = sample_report();
    add_kernel(report, "a`b<i>\\|", "other", 5);
    const char *text = as_markdown(report, (tpa_view){.chosen = true});
    assert_holds(text, "- The GPU is \\*busy\\*, says @&#8203;someone.\n");
    assert_holds(text, "| `=cmd\\|'x' \"q\" </script><b>");
    assert_holds(text, "| a\\`b\\<i\\>\\\\\\| |");
    assert_lacks(text, "\x1b");
    tpa_report_free(report);
}

TEST(a_cut_tree_keeps_its_heaviest_branches)
{
    tpa_report *report = sample_report();
    assert_holds(as_markdown(report, (tpa_view){0}),
                 "| `M` | 0.10 us |\n| &emsp;`A` | 60 ns |\n| &emsp;`B` | 40 ns |\n\n_3 of 4 rows");
    tpa_report_free(report);
}

TEST(headings_are_words)
{
    static const tpa_setting cases[] = {{"self_cpu_time_us", "Self CPU time"},
                                        {"a_time_us", "A time"},
                                        {"bus_gb_per_s", "Bus GB/s"},
                                        {"share_pct", "Share"},
                                        {"busy_pct", "Busy %"},
                                        {"gpus", "Gpus"}};
    tpa_arena *arena = tpa_arena_new();
    for (size_t i = 0; i < TPA_COUNT(cases); i++)
        assert_string_equal(tpa_present_heading(arena, &(tpa_column){cases[i].key}), cases[i].value);
    assert_string_equal(tpa_present_shortened(arena, "ééééé", 3), "éé…");
    assert_string_equal(tpa_present_shortened(arena, "ééé", 3), "ééé");
    tpa_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_is_exact_and_keeps_unknowns_null),
        cmocka_unit_test(json_stays_valid_across_flushes_and_counts_cut_rows),
        cmocka_unit_test(csv_text_never_becomes_a_formula_or_an_escape),
        cmocka_unit_test(markdown_is_brief_and_says_what_it_left_out),
        cmocka_unit_test(markdown_keeps_text_from_becoming_markup),
        cmocka_unit_test(a_cut_tree_keeps_its_heaviest_branches),
        cmocka_unit_test(headings_are_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
