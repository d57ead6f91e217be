/* Earlier versions saved a row for each collective, and no graph. Such ranks are matched, but not replayed.
 */
#include "tpa/base/map.h"
#include "tpa/base/sort.h"
#include "tpa/schedule/rank_graph.h"

static const tpa_column call_columns[] = {
    TPA_RANK_COLUMN,
    {"index", TPA_INTEGER, TPA_KEY, 0, "In the order of the launches"},
    {"group", TPA_TEXT, TPA_SAME, 0, "The process group's name and members"},
    {"sequence", TPA_INTEGER, TPA_SAME, 0, "Its number in the group"},
    {"step", TPA_INTEGER, TPA_SAME, 0, "The ProfilerStep that launched it"},
    {"collective", TPA_TEXT, TPA_SAME, 0, "Its kind"},
    {"dtype", TPA_TEXT, TPA_SAME, 0, "The element type"},
    {"bytes", TPA_BYTES, TPA_SAME, 0, "Its size"},
    {"group_size", TPA_INTEGER, TPA_SAME, 0, "Ranks in the group"},
    {"start_us", TPA_TIME, TPA_SAME, 0, "From the rank's clock origin"},
    {"time_us", TPA_TIME, TPA_SAME, 0, "Its duration"},
};

const tpa_schema tpa_collective_calls_schema = {"collective_calls", "Collective calls",
                                                "Each rank's collectives", TPA_COLUMNS(call_columns),
                                                TPA_STATE | TPA_PER_RANK | TPA_ASCENDING};

static const tpa_column clock_columns[] = {
    TPA_RANK_COLUMN,
    {"origin_ns", TPA_TEXT, TPA_SAME, 0, "With the base time; text, because a double would round it"},
};

const tpa_schema tpa_rank_clocks_schema = {
    "rank_clocks", "Rank clocks", "What each rank's collective times count from", TPA_COLUMNS(clock_columns),
    TPA_STATE | TPA_PER_RANK | TPA_ASCENDING};

static uint32_t step_of(tpa_rank_graphs *graphs, tpa_row row)
{
    if (!tpa_known_by_key(row, "step"))
        return 0;
    TPA_PUSH(graphs->arena, graphs->steps,
             (tpa_rank_step){tpa_get_by_key(row, "step"), .is_loop_step = true});
    return (uint32_t)graphs->steps.count;
}

static void add_call(tpa_rank_graphs *graphs, tpa_pool *forms, uint32_t first_form, tpa_row row)
{
    tpa_collective_form form = {.group = tpa_get_text_by_key(row, "group"),
                                .kind = tpa_get_text_by_key(row, "collective"),
                                .dtype = tpa_get_text_by_key(row, "dtype"),
                                .group_size = tpa_max(0, tpa_get_by_key(row, "group_size"))};
    tpa_collective_call call = {.bytes = tpa_get_real_by_key(row, "bytes"),
                                .form = first_form + TPA_GROUP(forms, form),
                                .step = step_of(graphs, row),
                                .peer = TPA_NO_PEER};
    if (call.form == graphs->forms.count)
        TPA_PUSH(graphs->arena, graphs->forms, form);
    if (tpa_known_by_key(row, "sequence"))
        call.sequence = (uint32_t)tpa_get_by_key(row, "sequence") + 1;
    int64_t start = tpa_get_by_key(row, "start_us");
    call.start = tpa_add_moment(graphs, start, TPA_NO_PHASE);
    call.end = tpa_add_moment(graphs, start + tpa_max(0, tpa_get_by_key(row, "time_us")), TPA_NO_PHASE);
    TPA_PUSH(graphs->arena, graphs->calls, call);
}

void tpa_read_listed_collectives(const tpa_report *report, tpa_rank_graphs *graphs)
{
    const tpa_table *calls = tpa_report_find(report, tpa_collective_calls_schema.name);
    const tpa_table *clocks = tpa_report_find(report, tpa_rank_clocks_schema.name);
    tpa_map clock_rows = {.arena = graphs->arena};
    for (uint32_t i = 0; i < tpa_row_count(clocks); i++)
        tpa_map_put(&clock_rows, (uint64_t)tpa_get_by_key(tpa_row_at(clocks, i), "rank"), i + 1);
    tpa_pool *forms = tpa_pool_new(graphs->arena);
    uint32_t first_form = (uint32_t)graphs->forms.count;
    for (size_t at = 0; at < tpa_row_count(calls);) {
        tpa_rank_recording recording = {tpa_get_by_key(tpa_row_at(calls, at), "rank"), .named_rank = -1};
        uint32_t clock = tpa_map_get(&clock_rows, (uint64_t)recording.rank);
        recording.origin = clock ? tpa_read_origin(tpa_row_at(clocks, clock - 1)) : 0;
        recording.calls.first = (uint32_t)graphs->calls.count;
        for (; at < calls->row_count && tpa_get_by_key(tpa_row_at(calls, at), "rank") == recording.rank; at++)
            add_call(graphs, forms, first_form, tpa_row_at(calls, at));
        recording.calls.end = (uint32_t)graphs->calls.count;
        TPA_PUSH(graphs->arena, graphs->recordings, recording);
    }
}
