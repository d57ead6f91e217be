/* What a run's traces show of hangs, and of waiting on the host. Flight Recorder dumps know better, and have
 * filled these tables before. */
#include "traced_calls.h"

#include "tpa/analysis/analysis.h"
#include "tpa/ranks/hang.h"
#include "tpa/table/fields.h"

static const tpa_column summary[] = {
    {"dump_count", TPA_INTEGER, TPA_SUM, 0, "Flight Recorder dumps that were read"},
};

/* Any other filter may take a collective from one rank and not from the next. */
static bool has_whole_steps(const tpa_report *report)
{
    return !tpa_unlike_setting(&report->selection, &(tpa_settings){0},
                               (const char *const[]){"rank", "step", NULL});
}

static void conclude(tpa_run_results *run)
{
    tpa_report *report = run->report;
    bool has_dumps = tpa_known(tpa_summary(report), SUMMARY_DUMP_COUNT), has_steps = false;
    if (!has_dumps)
        tpa_report_remove(report, tpa_table_in(report, HANG_TABLE));
    if (tpa_row_count(tpa_table_in(report, RANKS_TABLE)) < 2)
        return;
    tpa_arena *arena = tpa_arena_new();
    tpa_traced_groups groups = tpa_list_traced_calls(arena, report, run->joined, &has_steps);
    if (!has_dumps && has_whole_steps(report))
        tpa_find_missed_collective(arena, report, groups, has_steps);
    if (groups.count == 1 && groups.items->is_on_host && !(run->joined && run->joined->graphs.calls.count))
        tpa_find_host_stragglers(arena, report, groups.items);
    tpa_arena_free(arena);
}

const tpa_analysis tpa_hang_analysis = {NULL,
                                        {&tpa_hang_schema, &tpa_hang_stack_schema, &tpa_dumped_groups_schema},
                                        conclude,
                                        TPA_SUMMARY(summary)};
