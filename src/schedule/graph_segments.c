#include "graph_segments.h"

static void cut_before(tpa_arena *arena, tpa_segments *segments, int64_t node, bool follows_collective)
{
    tpa_segment last = TPA_LAST(*segments);
    if (node > last.first)
        TPA_PUSH(arena, *segments, (tpa_segment){node, last.step, last.phase, follows_collective});
}

/* The host's work since the last launch belongs with the next one. */
tpa_segments tpa_cut_segments(tpa_arena *arena, const tpa_schedule *schedule, const tpa_map *collective_ends)
{
    const tpa_linked *linked = schedule->linked;
    const tpa_node *nodes = schedule->graph.nodes.items;
    tpa_segments segments = {0};
    TPA_PUSH(arena, segments, (tpa_segment){0});
    for (uint32_t i = 1, after_work = 0; i < schedule->graph.nodes.count; i++) {
        if (i - TPA_LAST(segments).first == TPA_LONGEST_SEGMENT)
            cut_before(arena, &segments, i, false);
        if (nodes[i].kind != TPA_EDGE_RUN)
            continue;
        const tpa_work *work = &linked->work.items[nodes[i].subject];
        uint32_t step = tpa_step_of(linked, work);
        tpa_phase phase = tpa_phase_of_work(work);
        if (step != TPA_LAST(segments).step || phase != TPA_LAST(segments).phase) {
            cut_before(arena, &segments, after_work, false);
            TPA_LAST(segments).step = step;
            TPA_LAST(segments).phase = phase;
        }
        after_work = i + 1;
        if (tpa_map_get(collective_ends, i))
            cut_before(arena, &segments, after_work, true);
    }
    cut_before(arena, &segments, (int64_t)schedule->graph.nodes.count, false);
    return segments;
}

/* A thread in the background lives as long on every rank, and would hide what differs. */
static uint32_t main_thread(const tpa_schedule *schedule)
{
    const tpa_linked *linked = schedule->linked;
    uint32_t busiest = 0, most = 0;
    for (uint32_t i = 0; i < linked->trace->tracks.count; i++) {
        if (linked->tracks[i].launches && linked->tracks[i].call_count > most) {
            most = linked->tracks[i].call_count;
            busiest = i;
        }
    }
    return schedule->leader[busiest];
}

/* A filter may have left the kernel out of the collectives. */
static bool communicates(const tpa_linked *linked, const tpa_node *node)
{
    return tpa_kernel_of(linked, &linked->work.items[node->subject])->family == TPA_FAMILY_COMMUNICATION;
}

void tpa_add_loads(const tpa_schedule *schedule, tpa_segments segments, tpa_rank_graphs *graphs)
{
    const tpa_node *nodes = schedule->graph.nodes.items;
    tpa_pool *keys = tpa_pool_new(graphs->arena);
    uint32_t leader = main_thread(schedule);
    bool is_lead_in = true;
    for (const tpa_segment *at = segments.items; at < &TPA_LAST(segments); at++) {
        is_lead_in &= !at->follows_collective;
        uint32_t key[] = {at->step, at->phase, is_lead_in}, index = TPA_GROUP(keys, key);
        if (index == graphs->loads.count)
            TPA_PUSH(graphs->arena, graphs->loads, (tpa_load){at->step, at->phase, is_lead_in});
        int64_t *time = graphs->loads.items[index].time;
        const tpa_node *end = nodes + at[1].first - at[1].follows_collective;
        for (const tpa_node *node = nodes + at->first; node < end; node++) {
            int64_t delay = node->time - nodes[node->from].time;
            if (node->kind == TPA_EDGE_RUN && !communicates(schedule->linked, node))
                time[TPA_ON_GPU] += delay;
            else if (node->kind == TPA_EDGE_HOST && node->from && schedule->leader[node->subject] == leader)
                time[TPA_ON_HOST] += delay;
        }
    }
}
