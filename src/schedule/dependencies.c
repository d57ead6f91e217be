#include "tpa/schedule/dependencies.h"

#include "tpa/base/sort.h"

#include <assert.h>
#include <math.h>

/* The times of this many of the latest nodes are at hand. They fit the processor's second cache. */
enum { RECENT_NODES = 1 << 13 };

typedef struct {
    int64_t time, host_time;
} moment;

typedef struct {
    const tpa_dependencies *graph;
    const tpa_retiming *change;
    tpa_landmarks landmarks;
    moment *recent;
} retimer;

static bool is_far(uint32_t from, uint32_t to)
{
    return to - from >= RECENT_NODES;
}

tpa_landmarks tpa_choose_landmarks(tpa_arena *arena, const tpa_dependencies *graph, tpa_indices wanted)
{
    tpa_landmarks all = {0};
    TPA_PUSH(arena, all, (tpa_landmark){0});
    TPA_EACH (node, wanted)
        TPA_PUSH(arena, all, (tpa_landmark){*node});
    for (uint32_t i = 1; i < graph->nodes.count; i++)
        if (is_far(graph->nodes.items[i].from, i))
            TPA_PUSH(arena, all, (tpa_landmark){graph->nodes.items[i].from});
    TPA_EACH (edge, graph->slack_edges)
        if (is_far(edge->from, edge->to))
            TPA_PUSH(arena, all, (tpa_landmark){edge->from});
    TPA_SORT(all, tpa_by_leading_integer, NULL);
    size_t distinct = 1;
    TPA_EACH (landmark, all)
        if (landmark->node != all.items[distinct - 1].node)
            all.items[distinct++] = *landmark;
    all.count = distinct;
    return all;
}

const tpa_landmark *tpa_landmark_at(tpa_landmarks landmarks, uint32_t node)
{
    const tpa_landmark *found = &landmarks.items[TPA_FIRST_ABOVE(landmarks, node) - 1];
    assert(found->node == node);
    return found;
}

static inline moment arrival(const retimer *r, uint32_t from, uint32_t to, int64_t delay, bool is_binding)
{
    moment start = r->recent[from % RECENT_NODES];
    if (is_far(from, to)) {
        const tpa_landmark *landmark = tpa_landmark_at(r->landmarks, from);
        start = (moment){landmark->time, landmark->host_time};
    }
    bool is_gpu_time = tpa_is_gpu_time(r->graph, from, to, delay);
    if (r->change)
        delay = r->change->delay_of(r->change->context, from, to, delay, is_binding);
    return (moment){start.time + delay, start.host_time + (is_gpu_time ? 0 : delay)};
}

void tpa_retime(const tpa_dependencies *graph, const tpa_retiming *change, tpa_landmarks landmarks)
{
    tpa_arena *scratch = tpa_arena_new();
    const retimer r = {graph, change, landmarks, TPA_NEW(scratch, moment, RECENT_NODES)};
    const tpa_node *nodes = graph->nodes.items;
    const tpa_slack_edge *edges = graph->slack_edges.items;
    size_t next_edge = 0, next_landmark = 1;
    for (uint32_t i = 1; i < graph->nodes.count; i++) {
        uint32_t from = nodes[i].from;
        assert(from < i);
        moment latest = arrival(&r, from, i, nodes[i].time - nodes[from].time, true);
        for (; next_edge < graph->slack_edges.count && edges[next_edge].to == i; next_edge++) {
            moment other = arrival(&r, edges[next_edge].from, i, edges[next_edge].delay, false);
            latest = (moment){tpa_max(latest.time, other.time), tpa_max(latest.host_time, other.host_time)};
        }
        r.recent[i % RECENT_NODES] = latest;
        if (next_landmark < landmarks.count && landmarks.items[next_landmark].node == i)
            landmarks.items[next_landmark++] = (tpa_landmark){i, latest.time, latest.host_time};
    }
    tpa_arena_free(scratch);
}

uint32_t tpa_last_node(const tpa_dependencies *graph, const tpa_interval *interval)
{
    uint32_t last = interval->start;
    TPA_EACH (end, interval->ends)
        if (graph->nodes.items[*end].time > graph->nodes.items[last].time)
            last = *end;
    return last;
}
