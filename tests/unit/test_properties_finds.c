/* The inputs that fuzzing found, made small. */
#include "analyzed.h"
#include "support.h"

#include "tpa/read/scan.h"

#define SPAN(category, name, pid, ts) \
    "{\"ph\":\"X\",\"cat\":\"" category "\",\"name\":\"" name "\",\"pid\":\"" pid "\",\"tid\":7,\"ts\":" ts \
    ",\"dur\":10,\"args\":{\"correlation\":1}},"

static tpa_report *analyze_text(const char *text)
{
    tpa_error error;
    tpa_input input = {scratch_file(text, strlen(text)), -1};
    tpa_recording *recording = tpa_read_recording(input, &(tpa_read_options){NULL}, &error);
    assert_non_null(recording);
    tpa_link_options options = built_in_link_options();
    tpa_report *report = analyze_recording(recording, &options, NULL);
    assert_non_null(report);
    tpa_recording_free(recording);
    return report;
}

TEST(a_long_name_that_ends_in_colons_has_a_short_one)
{
    tpa_arena *arena = tpa_arena_new();
    assert_string_not_equal(tpa_short_name(arena, tpa_format(arena, "a::b%090d::", 0)), "");
    tpa_arena_free(arena);
}

TEST(tables_add_up_when_only_some_ranks_have_them)
{
    static const char *const events[] = {
        SPAN("user_annotation", "step[DECODE bs=4]", "[TP0] 9", "100"),
        SPAN("python_function", "nn.Module: Net_0", "[TP0] 9", "100"),
        SPAN("cpu_op", "aten::mm", "[TP0] 9", "100"),
        SPAN("cuda_runtime", "cudaLaunchKernel", "[TP0] 9", "100"),
        SPAN("kernel", "gemm", "[TP0] 0", "120"),
        SPAN("kernel", "gemm", "[TP1] 0", "120"),
    };
    tpa_text text = {.arena = tpa_arena_new()};
    tpa_append_string(&text, "[");
    for (size_t i = 0; i < TPA_COUNT(events); i++)
        tpa_append_string(&text, events[i]);
    tpa_report *report = analyze_text(text.data);
    assert_int_equal(tpa_get_by_key(tpa_summary(report), "gpu_time_us"), 20000);
    assert_non_null(tpa_report_find(report, "phases"));
    assert_string_equal(table_that_does_not_add_up(report), "");
    tpa_report_free(report);
    tpa_arena_free(text.arena);
}

TEST(times_from_another_clock_do_not_stretch_the_window)
{
    static const char *const starts[] = {"0",
                                         "0",
                                         "0",
                                         "0",
                                         "0",
                                         "0",
                                         "17",
                                         "-900000000000000",
                                         "3900000000000000",
                                         "1712345678901200",
                                         "1712345678901230",
                                         "1712345678901260"};
    tpa_text text = {.arena = tpa_arena_new()};
    tpa_append_string(&text, "[");
    for (size_t i = 0; i < TPA_COUNT(starts); i++)
        tpa_append_format(&text, SPAN("kernel", "gemm", "0", "%s"), starts[i]);
    tpa_report *report = analyze_text(text.data);
    assert_int_equal(tpa_get_by_key(tpa_summary(report), "window_us"), 70000);
    assert_string_equal(report->warnings.items[0].code, "bad_timestamp");
    assert_int_equal(report->warnings.items[0].count, 9);
    tpa_report_free(report);
    tpa_arena_free(text.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_name_that_ends_in_colons_has_a_short_one),
        cmocka_unit_test(tables_add_up_when_only_some_ranks_have_them),
        cmocka_unit_test(times_from_another_clock_do_not_stretch_the_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
