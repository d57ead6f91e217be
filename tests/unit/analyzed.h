/* A recording's report, built as `tpa analyze` builds it, and the sums that must hold in it. */
#ifndef TPA_TESTS_UNIT_ANALYZED_H
#define TPA_TESTS_UNIT_ANALYZED_H

#include "tpa/gather/run.h"
#include "tpa/report/writers.h"

#include <stdlib.h>

static inline tpa_link_options built_in_link_options(void)
{
    static tpa_link_options options;
    tpa_error error;
    if (!options.rules)
        options = (tpa_link_options){tpa_rules_load(NULL, &error), tpa_datasheet_load(NULL, &error)};
    return options;
}

/* With the table of events. NULL when a rank is refused. */
static inline tpa_report *analyze_recording(const tpa_recording *recording,
                                            const tpa_link_options *link_options, tpa_threads *threads)
{
    const char *on_request[] = {"events"};
    tpa_analysis_options options = {threads, {on_request, 1, 1}, .module_index = -1};
    tpa_report *run = NULL;
    TPA_EACH (trace, recording->traces) {
        tpa_error error;
        tpa_origin origin = {"trace.json", trace->rank < 0 ? 0 : trace->rank, trace->rank >= 0, !run};
        tpa_linked *linked = tpa_link(trace, link_options, &error);
        tpa_report *part = linked ? tpa_analyze_rank(linked, origin, &options, &error) : NULL;
        tpa_linked_free(linked);
        if (!part) {
            tpa_report_free(run);
            return NULL;
        }
        run = tpa_reduce(run, part);
    }
    tpa_conclude(run, &(tpa_analysis_options){0});
    return run;
}

/* The name of the first table that should divide the GPU time and does not, else "". */
static inline const char *table_that_does_not_add_up(const tpa_report *report)
{
    int64_t gpu_time = tpa_get_by_key(tpa_summary(report), "gpu_time_us");
    TPA_EACH (table, report->tables) {
        const tpa_schema *schema = (*table)->schema;
        const tpa_column *measure = schema->columns;
        while (measure < schema->columns + schema->column_count - 1 && !(measure->flags & TPA_MEASURE))
            measure++;
        if ((schema->flags & TPA_ADDS_UP) && tpa_sum_by_key(*table, measure->key) != gpu_time)
            return schema->name;
    }
    return "";
}

static inline const char *report_as_json(tpa_arena *arena, const tpa_report *report)
{
    char *written = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&written, &length);
    if (!file)
        abort();
    tpa_write_json(report, NULL, file);
    fclose(file);
    const char *json = tpa_copy_string(arena, written, length);
    free(written);
    return json;
}

#endif
