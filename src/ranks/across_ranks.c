/* All that needs the ranks together. It reads only the report, so saved ranks give what their traces do. */
#include "tpa/ranks/across_ranks.h"

#include "tpa/analysis/communication.h"

#include <math.h>

static const tpa_column summary_columns[] = {
    {"bubble_pct", TPA_PERCENT, TPA_SAME, TPA_BRIEF,
     "The share of a step in which a stage computes nothing because the pipeline fills or drains"},
    {"parallel_layout", TPA_TEXT, TPA_SAME, TPA_BRIEF,
     "The kinds of parallelism that the collectives show, with their sizes"},
};

static const tpa_schema *const concluded[] = {&tpa_collectives_schema,     &tpa_collective_summary_schema,
                                              &tpa_pipeline_stages_schema, &tpa_process_groups_schema,
                                              &tpa_stragglers_schema,      &tpa_what_if_schema};

/* A saved report brings what was concluded from its own ranks. */
static void forget_conclusions(tpa_report *report)
{
    for (size_t i = 0; i < TPA_COUNT(concluded); i++)
        tpa_report_remove(report, tpa_report_find(report, concluded[i]->name));
    tpa_put_real(tpa_summary(report), "bubble_pct", NAN);
}

/* The findings take a table's first row for its largest. */
static void finish_conclusions(tpa_report *report)
{
    for (size_t i = 0; i < TPA_COUNT(concluded); i++)
        if (tpa_report_find(report, concluded[i]->name))
            tpa_table_finish(tpa_report_table(report, concluded[i]));
}

static void compare_ranks(tpa_run_results *results, tpa_joined_run *run)
{
    forget_conclusions(run->report);
    tpa_add_collective_tables(run);
    tpa_find_pipeline(run);
    tpa_find_layout(run);
    if (run->order.count) {
        tpa_cross_critical_path(run);
        results->stragglers = tpa_find_stragglers(run);
        tpa_add_what_ifs(run, results->stragglers);
    } else if (run->ranks.count > 1) {
        TPA_NOTE(run->report,
                 "Some ranks were saved by an earlier tpa, without their graphs. To find stragglers and "
                 "pipeline bubbles, analyze their traces again.");
    }
    finish_conclusions(run->report);
}

static void conclude(tpa_run_results *results)
{
    tpa_joined_run *run = TPA_NEW(results->arena, tpa_joined_run, 1);
    if (!tpa_join_run(results->arena, results->report, run))
        return;
    results->joined = run->order.count ? run : NULL;
    if (run->graphs.calls.count)
        compare_ranks(results, run);
}

const tpa_analysis tpa_across_ranks_analysis = {NULL,
                                                {&tpa_pipeline_stages_schema, &tpa_stragglers_schema,
                                                 &tpa_communication_schema, &tpa_collective_summary_schema,
                                                 &tpa_collectives_schema, &tpa_process_groups_schema,
                                                 &tpa_what_if_schema},
                                                conclude,
                                                TPA_SUMMARY(summary_columns)};

/* The critical path fills these, as it has the rank's graph at hand. */
const tpa_analysis tpa_rank_graphs_analysis = {NULL,
                                               {&tpa_rank_graphs_schema, &tpa_graph_names_schema,
                                                &tpa_rank_scenarios_schema, &tpa_collective_calls_schema,
                                                &tpa_rank_clocks_schema}};
