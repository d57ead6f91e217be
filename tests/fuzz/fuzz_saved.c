/* A saved report, read and then put through all that the commands do with one. */
#include "support.h"

#include "../unit/analyzed.h"

#include "tpa/advice/check.h"
#include "tpa/diff/diff.h"

static void write_every_way(tpa_arena *arena, const tpa_report *report)
{
    FILE *nowhere = fopen("/dev/null", "w");
    REQUIRE(nowhere);
    tpa_write_text(report, &(tpa_view){.width = 100}, nowhere);
    tpa_write_markdown(report, &(tpa_view){.width = 100}, nowhere);
    TPA_EACH (table, report->tables)
        tpa_write_csv(*table, nowhere);
    fclose(nowhere);
    REQUIRE(is_json(report_as_json(arena, report)));
}

static void write_and_free(tpa_arena *arena, tpa_report *report)
{
    if (report)
        write_every_way(arena, report);
    tpa_report_free(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpa_arena *arena = tpa_arena_new();
    const char *path = memory_file(data, size);
    tpa_error error = {""};
    tpa_report *report = tpa_load_report(path, &error);
    REQUIRE(report || *error.message);
    if (report) {
        write_every_way(arena, report);
        write_and_free(arena, tpa_check(report, &error));
        tpa_report *twice = tpa_reduce(tpa_load_report(path, &error), tpa_load_report(path, &error));
        tpa_conclude(twice, &(tpa_analysis_options){0});
        tpa_diff_options options = {{"a", "b"}, .per_step = size % 2};
        write_and_free(arena, tpa_diff(report, twice, &options, &error));
        write_and_free(arena, twice);
    }
    tpa_report_free(report);
    tpa_arena_free(arena);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_json(data, size, capacity, seed);
}
