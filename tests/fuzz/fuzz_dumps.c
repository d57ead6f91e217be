/* Snapshots and Flight Recorder dumps, pickled or JSON, through to their report. */
#include "support.h"

#include "../unit/analyzed.h"

#include "tpa/dumps/dumps.h"

/* The parts of an input are the files of different ranks, so that they can disagree. */
static const char divider[] = "\nNEXT RANK\n";

static void add_file(tpa_dumps *dumps, const void *bytes, size_t length, int64_t rank)
{
    tpa_error error;
    tpa_read_options options = {0};
    tpa_source *source = tpa_source_open((tpa_input){memory_file(bytes, length), -1}, &options, &error);
    REQUIRE(source);
    tpa_dump *dump = tpa_read_dump(dumps, source);
    if (dump)
        tpa_add_dump(dumps, dump, "dump", rank);
    tpa_dump_free(dump);
    tpa_source_close(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpa_dumps *dumps = tpa_dumps_new(NULL);
    const uint8_t *end = data + size, *next = data;
    for (int64_t rank = 0; next; rank++) {
        const uint8_t *start = next, *cut = memmem(start, (size_t)(end - start), divider, strlen(divider));
        add_file(dumps, start, (size_t)((cut ? cut : end) - start), rank);
        next = cut ? cut + strlen(divider) : NULL;
    }
    tpa_error error;
    if (tpa_has_usable_dump(dumps, &error)) {
        tpa_report *report = tpa_report_new("analyze", tpa_summary_schema());
        tpa_report_dumps(dumps, true, report);
        tpa_conclude(report, &(tpa_analysis_options){0});
        const char *json = report_as_json(report->arena, report);
        REQUIRE(is_json(json) && is_utf8(json));
        tpa_report_free(report);
    }
    tpa_dumps_free(dumps);
    return 0;
}
