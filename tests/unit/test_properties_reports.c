/* What holds for the report of every trace. */
#include "analyzed.h"
#include "generated_trace.h"

/* NULL when the trace is refused. */
static tpa_report *analyze_text(tpa_text text, tpa_read_options options)
{
    tpa_error error;
    tpa_recording *recording = tpa_read_recording((tpa_input){file_of(text), -1}, &options, &error);
    tpa_link_options link_options = built_in_link_options();
    tpa_report *report = recording ? analyze_recording(recording, &link_options, options.threads) : NULL;
    tpa_recording_free(recording);
    return report;
}

PROPERTY(layout_threads_and_chunks_give_the_same_bytes, 15)
{
    generated_trace trace = generate_trace(g, 20);
    tpa_report *plain = analyze_text(write_trace(g, trace, (layout){0}), plainest_options);
    assert_int_equal(tpa_get_by_key(tpa_summary(plain), "gpu_time_us"), trace.gpu_time);
    assert_string_equal(table_that_does_not_add_up(plain), "");
    for (int attempt = 0; attempt < 3; attempt++) {
        layout how = any_layout(g);
        how.bare_array = false;
        tpa_text packed = gzipped(g, write_trace(g, trace, how));
        tpa_report *other = analyze_text(packed, any_options(g));
        assert_same_text(report_as_json(g->arena, plain), report_as_json(g->arena, other));
        tpa_report_free(other);
    }
    tpa_report_free(plain);
}

PROPERTY(the_sums_hold_in_damaged_traces, 100)
{
    tpa_text text = any_trace(g, 8);
    for (uint64_t count = 1 + below(g, 20); count; count--)
        text = damaged(g, text);
    tpa_report *report = analyze_text(text, any_options(g));
    if (report)
        assert_string_equal(table_that_does_not_add_up(report), "");
    tpa_report_free(report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layout_threads_and_chunks_give_the_same_bytes),
        cmocka_unit_test(the_sums_hold_in_damaged_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
