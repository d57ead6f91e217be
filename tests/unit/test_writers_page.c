/* The page as a file; tests/page looks at it in a browser. */
#include "writers_sample.h"

#include <cJSON.h>

static const char *as_page(const tpa_report *report)
{
    capture output;
    tpa_write_html(report, start_capture(&output));
    return end_capture(&output, report->arena);
}

/* What a browser takes for the data: everything up to the next tag. The caller deletes it. */
static cJSON *embedded_data(const char *page)
{
    static const char opening[] = "id=\"report\">";
    const char *data = strstr(page, opening) + strlen(opening);
    assert_true(tpa_starts_with(data + strcspn(data, "<"), "</script>\n<script type=\"module\">"));
    cJSON *root = cJSON_ParseWithLength(data, strcspn(data, "<"));
    assert_non_null(root);
    return root;
}

TEST(names_cannot_leave_the_data)
{
    tpa_report *report = sample_report();
    TPA_NOTE(report, "<!--<script>{{main.js}}");
    const char *page = as_page(report);
    cJSON *data = embedded_data(page);
    bool kept = false;
    for (const cJSON *text = cJSON_GetObjectItem(data, "strings")->child; text; text = text->next)
        kept |= tpa_equal(text->valuestring, HOSTILE);
    assert_true(kept);
    assert_lacks(page, "\nimport ");
    assert_lacks(page, "\"clocks\"");
    cJSON_Delete(data);
    tpa_report_free(report);
}

TEST(long_tables_are_cut_to_keep_the_page_small)
{
    tpa_report *report = sample_report();
    for (int i = 0; i < 20000; i++)
        add_kernel(report, tpa_format(report->arena, "kernel<%01000d>", i), "other", 1);
    const char *page = as_page(report);
    assert_in_range(strlen(page), 4000000, 10000000);
    cJSON *data = embedded_data(page);
    const cJSON *table = cJSON_GetArrayItem(cJSON_GetObjectItem(data, "tables"), 3);
    assert_int_equal(cJSON_GetNumberValue(cJSON_GetObjectItem(table, "total")), 20003);
    assert_in_range(cJSON_GetArraySize(cJSON_GetObjectItem(table, "rows")), 1000, 10000);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(table->next, "rows")), 4);
    cJSON_Delete(data);
    tpa_report_free(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_cannot_leave_the_data),
        cmocka_unit_test(long_tables_are_cut_to_keep_the_page_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
