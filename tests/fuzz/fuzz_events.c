/* A trace, through two configurations of the reader and then through every analysis. */
#include "support.h"

#include "../unit/analyzed.h"
#include "../unit/transcript.h"

static void compare_readings(tpa_arena *arena, const char *path, size_t size)
{
    scanned_file *whole = scan_file(arena, path, (tpa_read_options){NULL, size + 1, .portable = true});
    scanned_file *divided = scan_file(arena, path, (tpa_read_options){NULL, 40 + size % 601});
    REQUIRE(tpa_equal(describe_scan(whole), describe_scan(divided)));
    REQUIRE(!whole->read || is_json(whole->document.data));
}

static void analyze(tpa_arena *arena, const tpa_recording *recording, tpa_selection selection)
{
    tpa_link_options options = built_in_link_options();
    options.selection = selection;
    tpa_report *report = analyze_recording(recording, &options, NULL);
    if (!report)
        return;
    const char *table = table_that_does_not_add_up(report);
    if (*table)
        broken_promise(tpa_format(arena, "%s adds up", table), __FILE__, __LINE__);
    tpa_row summary = tpa_summary(report);
    REQUIRE(tpa_get_by_key(summary, "busy_us") <= tpa_get_by_key(summary, "gpu_time_us"));
    REQUIRE(tpa_get_by_key(summary, "elapsed_us") >= 0);
    REQUIRE(is_json(report_as_json(arena, report)));
    tpa_report_free(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static tpa_step_range first_steps = {0, 1};
    static const tpa_selection selections[] = {{0},
                                               {0},
                                               {.has_steps = true, .steps = {&first_steps, 1}},
                                               {.annotation = "e"},
                                               {.phase = TPA_BACKWARD},
                                               {.has_stream = true, .stream = 7}};
    tpa_arena *arena = tpa_arena_new();
    const char *path = memory_file(data, size);
    /* What is salvaged from corrupt gzip data depends on the size of the chunks. */
    if (size && *data != 0x1F)
        compare_readings(arena, path, size);

    tpa_error error = {""};
    tpa_recording *recording =
        tpa_read_recording((tpa_input){path, -1}, &(tpa_read_options){NULL, 1 << 14}, &error);
    REQUIRE(recording || strstr(error.message, path));
    if (recording)
        analyze(arena, recording, selections[size % TPA_COUNT(selections)]);
    tpa_recording_free(recording);
    tpa_arena_free(arena);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_json(data, size, capacity, seed);
}
