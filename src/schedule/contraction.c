/* The nodes are cut into segments, in their order: after each collective, and where the phase or step
 * changes. Few nodes have an edge out of their segment: the last of each thread and stream, as a rule. Those
 * remain, each with the longest way from every remaining node before it. So a replay that only moves
 * collectives is exact, and a rank takes a few nodes per collective. */
#include "tpa/schedule/contraction.h"

#include "graph_segments.h"

#include "tpa/base/sort.h"

#include <assert.h>
#include <math.h>

enum {
    /* Ways into one node. More are rare, as under a full launch queue; those with most slack are dropped. */
    MOST_WAYS = 8,
};

enum { IS_NAMED = 1, ENDS_COLLECTIVE = 2, LEAVES_SEGMENT = 4, IS_NEEDED = 8 };

typedef struct {
    int64_t delay, host, gpu;
    uint32_t source;
} way;

/* The first is the way of the binding edges. */
typedef struct {
    way items[MOST_WAYS];
    size_t count;
} ways;

typedef struct {
    uint32_t node;
    const tpa_segment *segment;
    tpa_index_range ways;
} remaining_node;

struct tpa_contraction {
    tpa_arena *arena;
    const tpa_schedule *schedule;
    const tpa_node *nodes;
    const tpa_rank_speedups *speedups;
    uint8_t *flags;     /* by node */
    tpa_map starts;     /* from a collective's end to its start plus one */
    tpa_map contracted; /* from a node to its place in the result plus one */
    tpa_segments segments;
    ways *open; /* by node of the current segment */
    TPA_VEC(remaining_node) remaining;
    TPA_VEC(way) ways;
};

tpa_contraction *tpa_contraction_new(tpa_arena *arena, const tpa_schedule *schedule,
                                     const tpa_rank_speedups *speedups)
{
    tpa_contraction *c = TPA_NEW(arena, tpa_contraction, 1);
    *c = (tpa_contraction){arena,
                           schedule,
                           schedule->graph.nodes.items,
                           speedups,
                           TPA_NEW(arena, uint8_t, schedule->graph.nodes.count),
                           {.arena = arena},
                           {.arena = arena}};
    tpa_keep_node(c, 0);
    return c;
}

void tpa_keep_node(tpa_contraction *contraction, uint32_t node)
{
    contraction->flags[node] |= IS_NAMED;
}

void tpa_keep_collective(tpa_contraction *contraction, uint32_t start, uint32_t end)
{
    assert(start < end);
    contraction->flags[start] |= IS_NAMED;
    contraction->flags[end] |= IS_NAMED | ENDS_COLLECTIVE;
    tpa_map_put(&contraction->starts, end, start + 1);
}

uint32_t tpa_contracted_node(const tpa_contraction *contraction, uint32_t node)
{
    uint32_t place = tpa_map_get(&contraction->contracted, node);
    assert(place);
    return place - 1;
}

static void find_leaving_nodes(tpa_contraction *c)
{
    for (const tpa_segment *at = c->segments.items; at < &TPA_LAST(c->segments); at++)
        for (int64_t i = at->first; i < at[1].first; i++)
            if (c->nodes[i].from < at->first)
                c->flags[c->nodes[i].from] |= LEAVES_SEGMENT;
    const tpa_segment *at = c->segments.items;
    TPA_EACH (edge, c->schedule->graph.slack_edges) {
        while (edge->to >= at[1].first)
            at++;
        if (edge->from < at->first)
            c->flags[edge->from] |= LEAVES_SEGMENT;
    }
}

static int64_t binding_delay(const tpa_contraction *c, uint32_t node)
{
    return c->nodes[node].time - c->nodes[c->nodes[node].from].time;
}

/* An overlap is part of the earlier event, and shrinks with it. A collective's own time is left to the
 * replay, which knows how much of it is waiting. */
static way edge_of(const tpa_contraction *c, uint32_t from, int64_t delay, tpa_edge_kind kind)
{
    way edge = {delay, 0, 0, from};
    bool is_on_gpu = c->nodes[from].on_gpu && (kind == TPA_EDGE_RUN || delay < 0);
    if (is_on_gpu && !(c->flags[from] & ENDS_COLLECTIVE)) {
        if (c->speedups)
            edge.delay = llround((double)delay / c->speedups->work[c->nodes[from].subject]);
        edge.gpu = edge.delay;
    } else if (kind == TPA_EDGE_HOST) {
        if (c->speedups)
            edge.delay = llround((double)delay / c->speedups->host);
        edge.host = edge.delay;
    }
    return edge;
}

static int64_t arrival(const tpa_contraction *c, const way *w)
{
    return c->nodes[w->source].time + w->delay;
}

static void offer(const tpa_contraction *c, ways *into, way offered)
{
    way *rival = NULL;
    for (size_t i = 0; i < into->count && !rival; i++)
        rival = into->items[i].source == offered.source ? &into->items[i] : NULL;
    if (!rival && into->count < MOST_WAYS) {
        into->items[into->count++] = offered;
        return;
    }
    if (!rival) {
        rival = &into->items[1];
        for (size_t i = 2; i < into->count; i++)
            rival = arrival(c, &into->items[i]) < arrival(c, rival) ? &into->items[i] : rival;
    }
    if (arrival(c, &offered) > arrival(c, rival))
        *rival = offered;
}

static void follow(const tpa_contraction *c, const tpa_segment *own, ways *into, way edge)
{
    if (edge.source < own->first || (c->flags[edge.source] & IS_NAMED)) {
        offer(c, into, edge);
        return;
    }
    const ways *before = &c->open[edge.source - own->first];
    for (const way *w = before->items; w < before->items + before->count; w++)
        offer(c, into, (way){w->delay + edge.delay, w->host + edge.host, w->gpu + edge.gpu, w->source});
}

static void remain(tpa_contraction *c, uint32_t node, const tpa_segment *segment, const ways *into)
{
    uint32_t first = (uint32_t)c->ways.count;
    for (size_t i = 0; i < into->count; i++)
        TPA_PUSH(c->arena, c->ways, into->items[i]);
    TPA_PUSH(c->arena, c->remaining, (remaining_node){node, segment, {first, (uint32_t)c->ways.count}});
}

/* Returns the next slack edge. */
static size_t cross_segment(tpa_contraction *c, const tpa_segment *own, size_t next_edge)
{
    const tpa_dependencies *graph = &c->schedule->graph;
    for (uint32_t i = (uint32_t)own->first; i < own[1].first; i++) {
        ways *into = &c->open[i - own->first];
        into->count = 0;
        if (i)
            follow(c, own, into, edge_of(c, c->nodes[i].from, binding_delay(c, i), c->nodes[i].kind));
        for (; next_edge < graph->slack_edges.count && graph->slack_edges.items[next_edge].to == i;
             next_edge++) {
            const tpa_slack_edge *edge = &graph->slack_edges.items[next_edge];
            follow(c, own, into, edge_of(c, edge->from, edge->delay, TPA_EDGE_GAP));
        }
        if (c->flags[i] & ENDS_COLLECTIVE) {
            uint32_t start = tpa_map_get(&c->starts, i) - 1;
            into->items[0] = (way){c->nodes[i].time - c->nodes[start].time, 0, 0, start};
            into->count = 1;
        }
        if (c->flags[i])
            remain(c, i, own, into);
    }
    return next_edge;
}

static void find_needed_nodes(tpa_contraction *c)
{
    for (size_t i = c->remaining.count; i-- > 0;) {
        const remaining_node *node = &c->remaining.items[i];
        if (c->flags[node->node] & (IS_NAMED | IS_NEEDED))
            TPA_EACH_IN(w, c->ways, node->ways)
        c->flags[w->source] |= IS_NEEDED;
    }
}

static void add_classes(const tpa_contraction *c, tpa_rank_graphs *graphs, uint32_t node, uint32_t source)
{
    int64_t times[TPA_PATH_CLASS_COUNT] = {0};
    for (; node > source; node = c->nodes[node].from) {
        tpa_add_edge_classes(c->schedule, node, times);
        /* An overlap comes off the earlier event. */
        bool follows_collective = c->flags[c->nodes[node].from] & ENDS_COLLECTIVE;
        times[follows_collective ? TPA_PATH_GPU_COMMUNICATION : TPA_PATH_GPU_COMPUTE] +=
            tpa_min(0, binding_delay(c, node));
    }
    for (uint32_t i = 0; i < TPA_PATH_CLASS_COUNT; i++)
        if (times[i])
            TPA_PUSH(graphs->arena, graphs->class_times, (tpa_class_time){times[i], i});
}

static void add_node(tpa_contraction *c, tpa_rank_graphs *graphs, const remaining_node *own,
                     const tpa_measured_steps *measured)
{
    int64_t time = c->nodes[own->node].time;
    uint32_t node = tpa_add_moment(graphs, time - c->nodes[0].time, own->segment->phase);
    graphs->nodes.items[node].is_measured =
        !measured->main_count || measured->is_measured[own->segment->step];
    tpa_map_put(&c->contracted, own->node, node + 1);
    for (uint32_t i = own->ways.end; i-- > own->ways.first;) {
        const way *w = &c->ways.items[i];
        tpa_add_way(graphs, node,
                    (tpa_way){.from = tpa_contracted_node(c, w->source),
                              .slack = (float)(time - arrival(c, w)),
                              .host = (float)w->host,
                              .gpu = (float)w->gpu});
    }
    if (own->node && !c->speedups && !(c->flags[own->node] & ENDS_COLLECTIVE))
        add_classes(c, graphs, own->node, c->ways.items[own->ways.first].source);
}

void tpa_contract(tpa_contraction *c, const tpa_measured_steps *measured, tpa_rank_graphs *graphs)
{
    c->segments = tpa_cut_segments(c->arena, c->schedule, &c->starts);
    find_leaving_nodes(c);
    c->open = TPA_NEW(c->arena, ways, TPA_LONGEST_SEGMENT);
    size_t next_edge = 0;
    for (const tpa_segment *at = c->segments.items; at < &TPA_LAST(c->segments); at++)
        next_edge = cross_segment(c, at, next_edge);
    find_needed_nodes(c);
    TPA_EACH (node, c->remaining)
        if (c->flags[node->node] & (IS_NAMED | IS_NEEDED))
            add_node(c, graphs, node, measured);
    tpa_add_loads(c->schedule, c->segments, graphs);
}
