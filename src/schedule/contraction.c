/* The nodes are cut into segments, in their order: after each collective, and where the phase or step
 * changes. Few nodes have an edge out of their segment: the last of each thread and stream, as a rule. Those
 * remain, each with the longest way from every remaining node before it. So a simulation that only moves
 * collectives is exact, and a rank takes a few nodes per collective.
 *
 * No other rank can move the nodes of one without collectives, so each needs only its way from the start. */
#include "contraction.h"

#include "graph_segments.h"

#include "tpa/base/portions.h"
#include "tpa/base/search.h"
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
    int64_t changed; /* the longest delay from that source under a retiming, which may be on another way */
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
    uint8_t *flags;     /* by node */
    tpa_map starts;     /* from a collective's end to its start plus one */
    tpa_map contracted; /* from a node to its place in the result plus one */
    tpa_segments segments;
    tpa_indices named;
};

/* One pass through segments. Which ways it keeps does not depend on the change. */
typedef struct {
    tpa_arena *arena;
    const tpa_contraction *c;
    const tpa_retiming *change; /* may be NULL */
    ways *open;                 /* by node of the current segment */
    TPA_VEC(remaining_node) remaining;
    TPA_VEC(way) ways;
} crossing;

tpa_contraction *tpa_contraction_new(tpa_arena *arena, const tpa_schedule *schedule)
{
    tpa_contraction *c = TPA_NEW(arena, tpa_contraction, 1);
    *c = (tpa_contraction){arena,
                           schedule,
                           schedule->graph.nodes.items,
                           TPA_NEW(arena, uint8_t, schedule->graph.nodes.count),
                           {.arena = arena},
                           {.arena = arena}};
    tpa_keep_node(c, 0);
    return c;
}

void tpa_keep_node(tpa_contraction *contraction, uint32_t node)
{
    if (!contraction->flags[node])
        TPA_PUSH(contraction->arena, contraction->named, node);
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

/* A collective's own time is left to the simulator, which knows how much of it is waiting. */
static way edge_of(const crossing *x, uint32_t from, uint32_t to, int64_t delay, bool is_binding)
{
    const tpa_contraction *c = x->c;
    way edge = {delay, 0, 0, from, delay};
    if (tpa_is_gpu_time(&c->nodes[from], &c->nodes[to], delay)) {
        if (c->flags[from] & ENDS_COLLECTIVE)
            return edge;
        edge.gpu = delay;
    } else if (is_binding && c->nodes[to].kind == TPA_EDGE_HOST) {
        edge.host = delay;
    }
    if (x->change)
        edge.changed = tpa_retimed_delay(x->change, from, to, delay, is_binding);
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
    if (rival) {
        offered.changed = rival->changed = tpa_max(offered.changed, rival->changed);
    } else {
        rival = &into->items[1];
        for (size_t i = 2; i < into->count; i++)
            rival = arrival(c, &into->items[i]) < arrival(c, rival) ? &into->items[i] : rival;
    }
    if (arrival(c, &offered) > arrival(c, rival))
        *rival = offered;
}

static void follow(const crossing *x, const tpa_segment *own, ways *into, way edge)
{
    if (edge.source < own->first || (x->c->flags[edge.source] & IS_NAMED)) {
        offer(x->c, into, edge);
        return;
    }
    const ways *before = &x->open[edge.source - own->first];
    for (const way *w = before->items; w < before->items + before->count; w++)
        offer(x->c, into,
              (way){w->delay + edge.delay, w->host + edge.host, w->gpu + edge.gpu, w->source,
                    tpa_max(w->changed + edge.changed, TPA_NO_DEPENDENCY)});
}

static void remain(crossing *x, uint32_t node, const tpa_segment *segment, const ways *into)
{
    uint32_t first = (uint32_t)x->ways.count;
    for (size_t i = 0; i < into->count; i++)
        TPA_PUSH(x->arena, x->ways, into->items[i]);
    TPA_PUSH(x->arena, x->remaining, (remaining_node){node, segment, {first, (uint32_t)x->ways.count}});
}

/* Returns the next slack edge. */
static size_t cross_segment(crossing *x, const tpa_segment *own, size_t next_edge)
{
    const tpa_contraction *c = x->c;
    const tpa_dependencies *graph = &c->schedule->graph;
    for (uint32_t i = (uint32_t)own->first; i < own[1].first; i++) {
        ways *into = &x->open[i - own->first];
        into->count = 0;
        if (i)
            follow(x, own, into, edge_of(x, c->nodes[i].from, i, binding_delay(c, i), true));
        for (; next_edge < graph->slack_edges.count && graph->slack_edges.items[next_edge].to == i;
             next_edge++) {
            const tpa_slack_edge *edge = &graph->slack_edges.items[next_edge];
            follow(x, own, into, edge_of(x, edge->from, i, edge->delay, false));
        }
        if (c->flags[i] & ENDS_COLLECTIVE) {
            uint32_t start = tpa_map_get(&c->starts, i) - 1;
            int64_t time = c->nodes[i].time - c->nodes[start].time;
            into->items[0] = (way){time, 0, 0, start, time};
            into->count = 1;
        }
        if (c->flags[i])
            remain(x, i, own, into);
    }
    return next_edge;
}

static bool ends_before(const void *edge, const void *node)
{
    return ((const tpa_slack_edge *)edge)->to < *(const int64_t *)node;
}

/* Crosses the segments that begin among the portion's nodes. No segment needs the ways of another. */
static void cross_portion(void *crossings, tpa_portion portion)
{
    crossing *x = (crossing *)crossings + portion.number;
    const tpa_dependencies *graph = &x->c->schedule->graph;
    x->arena = tpa_arena_new();
    x->open = tpa_resize(x->arena, NULL, TPA_LONGEST_SEGMENT, sizeof(ways));
    const tpa_segment *at =
        x->c->segments.items + TPA_FIRST_ABOVE(x->c->segments, (int64_t)portion.first - 1);
    size_t next_edge = tpa_count_preceding(graph->slack_edges.items, graph->slack_edges.count,
                                           sizeof(tpa_slack_edge), ends_before, &at->first);
    for (; at->first < (int64_t)portion.end; at++)
        next_edge = cross_segment(x, at, next_edge);
    tpa_release(x->open);
}

/* Frees `later`. */
static void join_crossings(crossing *x, const crossing *later)
{
    uint32_t shift = (uint32_t)x->ways.count;
    TPA_APPEND(x->arena, x->ways, later->ways);
    TPA_EACH (own, later->remaining)
        TPA_PUSH(x->arena, x->remaining,
                 (remaining_node){own->node, own->segment, {own->ways.first + shift, own->ways.end + shift}});
    tpa_arena_free(later->arena);
}

/* The caller frees its arena. */
static crossing cross(const tpa_contraction *c, const tpa_retiming *change)
{
    crossing portions[TPA_MOST_PORTIONS];
    for (size_t i = 0; i < TPA_MOST_PORTIONS; i++)
        portions[i] = (crossing){.c = c, .change = change};
    size_t count = tpa_parallel_portions(c->schedule->linked->options->threads,
                                         c->schedule->graph.nodes.count, cross_portion, portions);
    for (size_t i = 1; i < count; i++)
        join_crossings(portions, &portions[i]);
    return portions[0];
}

static bool is_kept(const tpa_contraction *c, uint32_t node)
{
    return c->flags[node] & (IS_NAMED | IS_NEEDED);
}

static void find_needed_nodes(tpa_contraction *c, const crossing *x)
{
    for (size_t i = x->remaining.count; i-- > 0;)
        if (is_kept(c, x->remaining.items[i].node))
            TPA_EACH_IN (w, x->ways, x->remaining.items[i].ways)
                c->flags[w->source] |= IS_NEEDED;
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

static void add_node(tpa_contraction *c, const crossing *x, tpa_rank_graphs *graphs,
                     const remaining_node *own, const tpa_measured_steps *measured)
{
    int64_t time = c->nodes[own->node].time;
    uint32_t node = tpa_add_moment(graphs, time - c->nodes[0].time, own->segment->phase);
    graphs->nodes.items[node].is_measured =
        !measured->main_count || measured->is_measured[own->segment->step];
    tpa_map_put(&c->contracted, own->node, node + 1);
    for (uint32_t i = own->ways.end; i-- > own->ways.first;) {
        const way *w = &x->ways.items[i];
        tpa_add_way(graphs, node,
                    (tpa_way){.from = tpa_contracted_node(c, w->source),
                              .slack = (float)(time - arrival(c, w)),
                              .host = (float)w->host,
                              .gpu = (float)w->gpu});
    }
    if (own->node && !(c->flags[own->node] & ENDS_COLLECTIVE))
        add_classes(c, graphs, own->node, x->ways.items[own->ways.first].source);
}

static void add_named_nodes(tpa_contraction *c, tpa_rank_graphs *graphs)
{
    TPA_EACH (named, c->named) {
        uint32_t node = tpa_add_moment(graphs, c->nodes[*named].time - c->nodes[0].time, TPA_NO_PHASE);
        tpa_map_put(&c->contracted, *named, node + 1);
        if (*named)
            tpa_add_way(graphs, node, (tpa_way){.from = tpa_contracted_node(c, 0)});
    }
}

void tpa_contract(tpa_contraction *c, const tpa_measured_steps *measured, tpa_rank_graphs *graphs)
{
    if (!c->starts.count) {
        add_named_nodes(c, graphs);
        return;
    }
    c->segments = tpa_cut_segments(c->arena, c->schedule, &c->starts);
    find_leaving_nodes(c);
    crossing x = cross(c, NULL);
    find_needed_nodes(c, &x);
    TPA_EACH (node, x.remaining)
        if (is_kept(c, node->node))
            add_node(c, &x, graphs, node, measured);
    tpa_arena_free(x.arena);
    tpa_add_loads(c->schedule, c->segments, graphs);
}

tpa_indices tpa_nodes_to_retime(const tpa_contraction *c)
{
    return c->starts.count ? (tpa_indices){0} : c->named;
}

void tpa_contract_change(const tpa_contraction *c, const tpa_retiming *change, tpa_landmarks retimed,
                         double *saved)
{
    if (!c->starts.count) {
        TPA_EACH (named, c->named)
            if (*named)
                *saved++ = (double)(c->nodes[*named].time - c->nodes[0].time -
                                    tpa_landmark_at(retimed, *named)->time);
        return;
    }
    crossing x = cross(c, change);
    TPA_EACH (node, x.remaining)
        for (uint32_t i = node->ways.end; is_kept(c, node->node) && i-- > node->ways.first;)
            *saved++ = (double)(x.ways.items[i].delay - x.ways.items[i].changed);
    tpa_arena_free(x.arena);
}
