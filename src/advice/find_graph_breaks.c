/* A compiled function that falls into several graphs, with Python between them. */
#include "finders.h"

#include "tpa/analysis/compiled_code.h"
#include "tpa/base/sort.h"
#include "tpa/base/source_path.h"
#include "tpa/base/text.h"

enum { MOST_NAMED_LINES = 3 };

static const char *name_lines(const tpa_advisor *a, const tpa_table *breaks)
{
    tpa_strings named = {0};
    tpa_text place = {.arena = a->arena};
    for (size_t i = 0; i < breaks->row_count && named.count < MOST_NAMED_LINES; i++) {
        const char *source = tpa_get_text(tpa_row_at(breaks, i), GRAPH_BREAKS_SOURCE);
        if (!source || tpa_has_string(&named, source))
            continue;
        TPA_PUSH(a->arena, named, source);
        tpa_append_item(&place, ", ", tpa_short_source(source));
    }
    return place.data;
}

static void add_finding(tpa_advisor *a, const tpa_table *breaks)
{
    tpa_row summary = tpa_summary(a->report);
    const char *place = name_lines(a, breaks), *op = NULL;
    for (size_t i = 0; i < breaks->row_count && !op; i++)
        op = tpa_get_text(tpa_row_at(breaks, i), GRAPH_BREAKS_OP);
    tpa_text evidence = {.arena = a->arena};
    /* A break in a called function breaks its callers too. */
    tpa_append_format(&evidence, "%s%s, passed %s; the host spends %s between their graphs.",
                      place || tpa_get(summary, SUMMARY_GRAPH_BREAK_COUNT) == 1 ? "" : "Up to ",
                      tpa_counted(a, tpa_get_real(summary, SUMMARY_GRAPH_BREAK_COUNT), "break"),
                      tpa_counted(a, tpa_sum_per_rank(a, GRAPH_BREAKS_COUNT), "time"),
                      tpa_timed(a, tpa_sum_per_rank(a, GRAPH_BREAKS_CPU_TIME_US)));
    if (op)
        tpa_append_format(&evidence, " One reads a tensor's value, in %s.", op);
    const char *remedy =
        tpa_format(a->arena, "Move prints and tests of tensors out of the function, or use torch.where. %s",
                   place ? "TORCH_LOGS=graph_breaks gives each one's reason."
                         : "TORCH_LOGS=graph_breaks gives the reasons, and with_stack=True the lines.");
    tpa_add_finding(a, (tpa_finding){"Graph breaks split the compiled code", evidence.data, place, remedy,
                                     "graph_breaks"});
}

/* The ops in a break still have to run, and so has a backward pass that another thread runs meanwhile. */
static tpa_cover without_ops(const tpa_advisor *a, const tpa_compiled_code *code, uint32_t track,
                             const tpa_cover *breaks)
{
    const tpa_linked *linked = a->rank->linked;
    tpa_cover left = *breaks;
    TPA_EACH_IN_TEAM (other, a->rank->schedule, track) {
        tpa_cover ops = {0};
        tpa_spans eager = tpa_eager_ops_of(a->arena, linked, code, other);
        TPA_EACH (op, eager)
            tpa_cover_add(a->arena, &ops, op->start, op->end);
        left = tpa_cover_without(a->arena, &left, &ops);
        if (other != track)
            left = tpa_cover_without(a->arena, &left, &code->in_graphs[other]);
    }
    return left;
}

static void join_graphs(const tpa_advisor *a, tpa_scenario *fix)
{
    const tpa_linked *linked = a->rank->linked;
    tpa_compiled_code code = tpa_find_compiled_code(a->rank->job);
    tpa_cover *breaks = TPA_NEW(a->arena, tpa_cover, linked->trace->tracks.count);
    TPA_VEC(tpa_graph_break) by_start = {0};
    TPA_APPEND(a->arena, by_start, code.breaks);
    TPA_SORT(by_start, tpa_by_leading_integer, NULL);
    TPA_EACH (each, by_start)
        tpa_cover_add(a->arena, &breaks[each->track], each->start, each->end);
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        if (breaks[track].count)
            tpa_remove_own_work(a, fix, track, without_ops(a, &code, track, &breaks[track]));
    TPA_EACH (wait, a->rank->schedule->waits)
        if (!wait->queue_was_full && tpa_covers(&breaks[wait->call->track], wait->call->call->span.start))
            tpa_unblock(fix, wait);
}

void tpa_find_graph_breaks(tpa_advisor *a)
{
    const tpa_table *breaks = tpa_advisor_table(a, GRAPH_BREAKS_TABLE);
    if (!tpa_row_count(breaks))
        return;
    tpa_scenario fix = tpa_new_fix(a);
    join_graphs(a, &fix);
    if (!tpa_price_fix(a, &fix, true))
        return;
    add_finding(a, breaks);
    tpa_claim_host_time(a, a->priced.saving, false);
}

/* A trace of the host alone cannot be simulated, so its finding has no saving. */
void tpa_find_host_graph_breaks(tpa_advisor *a)
{
    const tpa_table *breaks = tpa_advisor_table(a, GRAPH_BREAKS_TABLE);
    if (tpa_row_count(breaks) && !tpa_get(tpa_summary(a->report), SUMMARY_GPU_EVENT_COUNT))
        add_finding(a, breaks);
}
