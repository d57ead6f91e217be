#include "tpa/simulate/joined.h"

#include "tpa/base/sort.h"
#include "tpa/table/fields.h"

static void index_ranks(tpa_joined_run *run)
{
    const tpa_rank_graphs *graphs = &run->graphs;
    run->rank_of = TPA_NEW(run->arena, uint32_t, graphs->recordings.count);
    for (uint32_t i = 0; i < graphs->recordings.count; i++) {
        int64_t number = graphs->recordings.items[i].rank;
        if (!run->ranks.count || TPA_LAST(run->ranks).number != number) {
            TPA_PUSH(run->arena, run->ranks,
                     (tpa_joined_rank){number, .recordings = {i}, .stage = TPA_NO_STAGE});
            tpa_map_put(&run->rank_places, (uint64_t)number, (uint32_t)run->ranks.count);
        }
        TPA_LAST(run->ranks).recordings.end = i + 1;
        run->rank_of[i] = (uint32_t)run->ranks.count - 1;
    }
}

static void index_calls(tpa_joined_run *run)
{
    const tpa_rank_graphs *graphs = &run->graphs;
    tpa_pool *groups = tpa_pool_new(run->arena);
    run->group_of = TPA_NEW(run->arena, uint32_t, graphs->forms.count);
    for (size_t i = 0; i < graphs->forms.count; i++)
        if (graphs->forms.items[i].group)
            run->group_of[i] = tpa_intern_string(groups, graphs->forms.items[i].group);
    run->group_count = tpa_pool_count(groups);
    /* There is at most one join for every two calls. */
    run->call_at = TPA_NEW(run->arena, uint32_t, graphs->nodes.count + graphs->calls.count / 2);
    run->collective_of = TPA_NEW(run->arena, uint32_t, graphs->calls.count);
    run->waits = TPA_NEW(run->arena, int64_t, graphs->calls.count);
    run->met_all = TPA_NEW(run->arena, bool, graphs->calls.count);
    for (uint32_t call = (uint32_t)graphs->calls.count; call > 0; call--) {
        run->call_at[graphs->calls.items[call - 1].end] = call;
        run->waits[call - 1] = -1;
    }
}

bool tpa_lacks_ranks(const tpa_report *report)
{
    const tpa_table *ranks = tpa_table_in(report, RANKS_TABLE);
    int64_t world_size = 0, highest = 0;
    for (size_t i = 0; i < tpa_row_count(ranks); i++) {
        world_size = tpa_max(world_size, tpa_get(tpa_row_at(ranks, i), RANKS_WORLD_SIZE));
        highest = tpa_max(highest, tpa_get(tpa_row_at(ranks, i), RANKS_RANK));
    }
    return (int64_t)tpa_row_count(ranks) < tpa_max(world_size, highest + 1) ||
           (!world_size && tpa_find_setting(&report->selection, "rank"));
}

bool tpa_has_partial_calls(const tpa_joined_run *run)
{
    return run->graphs.calls.count && memchr(run->met_all, false, run->graphs.calls.count);
}

static void find_who_met_all(tpa_joined_run *run, tpa_index_range members)
{
    int64_t count = members.end - members.first;
    TPA_EACH_IN (call, run->members, members) {
        int64_t size = tpa_is_transfer(run, *call) ? 2 : tpa_form_of(run, *call)->group_size;
        run->met_all[*call] = size ? count >= size : count > 1 && !run->lacks_unsized_ranks;
    }
}

/* The root of a broadcast, or a buffered send, may be done before the last rank arrives. */
static bool left_early(const tpa_joined_run *run, const tpa_meeting *meeting, uint32_t call)
{
    return tpa_time_of_call(run, call).end < meeting->last_start &&
           !tpa_kind_of_form(tpa_form_of(run, call))->ends_together;
}

static void find_waits(tpa_joined_run *run, tpa_index_range members)
{
    tpa_meeting meeting = tpa_meeting_of(run, members);
    TPA_EACH_IN (call, run->members, members) {
        int64_t *wait = &run->waits[tpa_batch_of(run, *call)];
        *wait = tpa_max(*wait, left_early(run, &meeting, *call) ? 0 : tpa_wait_of(run, &meeting, *call));
    }
}

/* Each start may move by its wait before the join does, and each end follows the join. */
static void add_join(tpa_joined_run *run, tpa_index_range members)
{
    tpa_rank_graphs *graphs = &run->graphs;
    tpa_meeting meeting = tpa_meeting_of(run, members);
    uint32_t join = tpa_add_moment(graphs, 0, TPA_NO_PHASE);
    graphs->nodes.items[join].recording = tpa_recording_of(run, meeting.last);
    TPA_EACH_IN (call, run->members, members) {
        const tpa_collective_call *own = &graphs->calls.items[*call];
        int64_t wait = meeting.last_start - tpa_time_of_call(run, *call).start;
        if (!left_early(run, &meeting, *call)) {
            wait = tpa_wait_of(run, &meeting, *call);
            tpa_add_way(
                graphs, own->end,
                (tpa_way){.from = join, .slack = (float)(run->waits[tpa_batch_of(run, *call)] - wait)});
        }
        if (*call != meeting.last)
            tpa_add_way(graphs, join, (tpa_way){.from = own->start, .slack = (float)wait});
    }
    tpa_add_way(graphs, join, (tpa_way){.from = graphs->calls.items[meeting.last].start});
}

static void join_graphs(tpa_joined_run *run)
{
    tpa_rank_graphs *graphs = &run->graphs;
    for (uint32_t call = 0; call < graphs->calls.count; call++) {
        uint32_t own_edge = graphs->nodes.items[graphs->calls.items[call].end].first_edge;
        if (run->waits[call] > 0 && own_edge)
            graphs->edges.items[own_edge].slack += (float)run->waits[call];
    }
    TPA_EACH (members, run->collectives)
        if (members->end - members->first > 1)
            add_join(run, *members);
}

typedef struct {
    uint32_t node, edge;
} visit;

/* Depth first, so that each node comes after those that it depends on. Wrong pairs can close a circle; then
 * one edge of it is cut. */
static void order_nodes(tpa_joined_run *run)
{
    enum { IS_NEW, IS_OPEN, IS_DONE };
    tpa_rank_graphs *graphs = &run->graphs;
    uint8_t *states = TPA_NEW(run->arena, uint8_t, graphs->nodes.count);
    TPA_VEC(visit) stack = {0};
    TPA_RESERVE(run->arena, run->order, graphs->nodes.count);
    for (uint32_t root = 0; root < graphs->nodes.count; root++) {
        if (states[root] == IS_NEW)
            TPA_PUSH(run->arena, stack, (visit){root, graphs->nodes.items[root].first_edge});
        while (stack.count) {
            visit *top = &TPA_LAST(stack);
            states[top->node] = top->edge ? IS_OPEN : IS_DONE;
            if (!top->edge) {
                TPA_PUSH(run->arena, run->order, top->node);
                stack.count--;
                continue;
            }
            tpa_way *edge = &graphs->edges.items[top->edge];
            top->edge = edge->next;
            if (states[edge->from] == IS_OPEN) {
                edge->from = TPA_CUT_EDGE;
                run->circle_count++;
            } else if (states[edge->from] == IS_NEW) {
                TPA_PUSH(run->arena, stack, (visit){edge->from, graphs->nodes.items[edge->from].first_edge});
            }
        }
    }
    tpa_release(states);
    tpa_release(stack.items);
}

bool tpa_join_run(tpa_arena *arena, tpa_report *report, tpa_joined_run *run)
{
    *run = (tpa_joined_run){report, arena, tpa_rank_graphs_new(arena), .rank_places.arena = arena};
    tpa_unpack_rank_graphs(report, &run->graphs, report);
    tpa_read_listed_collectives(report, &run->graphs);
    if (!run->graphs.recordings.count)
        return false;
    index_ranks(run);
    index_calls(run);
    run->lacks_unsized_ranks = tpa_lacks_ranks(report);
    tpa_match_transfers(run);
    tpa_match_collectives(run);
    tpa_estimate_offsets(run);
    TPA_EACH (members, run->collectives) {
        find_who_met_all(run, *members);
        if (members->end - members->first > 1)
            find_waits(run, *members);
    }
    TPA_EACH (recording, run->graphs.recordings)
        if (!recording->has_edges)
            return true;
    run->first_join = (uint32_t)run->graphs.nodes.count;
    join_graphs(run);
    order_nodes(run);
    if (run->circle_count)
        tpa_report_warn(
            report, "collective_mismatch", (int64_t)run->circle_count,
            "some collectives wait for each other in a circle as they are paired, so simulations across "
            "ranks are approximate");
    return true;
}

bool tpa_join_alone(tpa_arena *arena, const tpa_report *report, tpa_joined_run *run)
{
    *run = (tpa_joined_run){NULL, arena, tpa_rank_graphs_new(arena), .rank_places.arena = arena};
    tpa_unpack_rank_graphs(report, &run->graphs, NULL);
    if (!run->graphs.recordings.count)
        return false;
    index_ranks(run);
    index_calls(run);
    run->first_join = (uint32_t)run->graphs.nodes.count;
    order_nodes(run);
    return true;
}
