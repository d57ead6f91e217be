#include "tpa/schedule/dependencies.h"

#include "tpa/base/search.h"
#include "tpa/base/sort.h"

#include <assert.h>
#include <math.h>

/* The times of this many of the latest nodes are at hand. They fit the processor's second cache. */
enum { RECENT_NODES = 1 << 13 };

typedef struct {
    int64_t time, host_time;
} moment;

/* Threads work out the new delays of a block each, which is most of the work, and then apply them in turn. */
enum { BLOCK_NODES = 1 << 13, MOST_USEFUL_THREADS = 4 };

typedef struct {
    uint32_t from, to;
    moment delay;
} changed_edge;

typedef TPA_VEC(changed_edge) changed_edges;

typedef struct {
    const tpa_dependencies *graph;
    const tpa_retiming *change;
    atomic_size_t blocks_taken;
    tpa_turns applying; /* by block; guards the fields below */
    tpa_landmarks landmarks;
    size_t next_landmark;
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

static inline changed_edge change_edge(const retimer *r, uint32_t from, uint32_t to, int64_t delay,
                                       bool is_binding)
{
    assert(from < to);
    bool is_gpu_time = tpa_is_gpu_time(r->graph, from, to, delay);
    if (r->change && !(is_gpu_time ? r->change->keeps_gpu_time : r->change->keeps_the_rest))
        delay = r->change->delay_of(r->change->context, from, to, delay, is_binding);
    return (changed_edge){from, to, {delay, is_gpu_time ? 0 : delay}};
}

static bool ends_before(const void *edge, const void *node)
{
    return ((const tpa_slack_edge *)edge)->to < *(const uint32_t *)node;
}

/* The edges into the block's nodes, by node. */
static void change_block(const retimer *r, uint32_t first, uint32_t end, tpa_arena *arena,
                         changed_edges *changed)
{
    const tpa_node *nodes = r->graph->nodes.items;
    const tpa_slack_edge *slack = r->graph->slack_edges.items;
    size_t next = tpa_count_preceding(slack, r->graph->slack_edges.count, sizeof *slack, ends_before, &first);
    changed->count = 0;
    for (uint32_t i = first; i < end; i++) {
        TPA_PUSH(arena, *changed,
                 change_edge(r, nodes[i].from, i, nodes[i].time - nodes[nodes[i].from].time, true));
        for (; next < r->graph->slack_edges.count && slack[next].to == i; next++)
            TPA_PUSH(arena, *changed, change_edge(r, slack[next].from, i, slack[next].delay, false));
    }
}

static inline moment arrival(const retimer *r, const changed_edge *edge)
{
    moment start = r->recent[edge->from % RECENT_NODES];
    if (is_far(edge->from, edge->to)) {
        const tpa_landmark *landmark = tpa_landmark_at(r->landmarks, edge->from);
        start = (moment){landmark->time, landmark->host_time};
    }
    return (moment){start.time + edge->delay.time, start.host_time + edge->delay.host_time};
}

static void apply_block(retimer *r, changed_edges changed)
{
    for (const changed_edge *edge = changed.items, *end = edge + changed.count; edge < end;) {
        uint32_t node = edge->to;
        moment latest = arrival(r, edge);
        while (++edge < end && edge->to == node) {
            moment other = arrival(r, edge);
            latest = (moment){tpa_max(latest.time, other.time), tpa_max(latest.host_time, other.host_time)};
        }
        r->recent[node % RECENT_NODES] = latest;
        if (r->next_landmark < r->landmarks.count && r->landmarks.items[r->next_landmark].node == node)
            r->landmarks.items[r->next_landmark++] = (tpa_landmark){node, latest.time, latest.host_time};
    }
}

static void retime_blocks(void *context, size_t index)
{
    (void)index;
    retimer *r = context;
    tpa_arena *arena = tpa_arena_new();
    changed_edges changed = {0};
    for (size_t block, first;
         (first = 1 + (block = r->blocks_taken++) * BLOCK_NODES) < r->graph->nodes.count;) {
        change_block(r, (uint32_t)first,
                     (uint32_t)tpa_min((int64_t)first + BLOCK_NODES, (int64_t)r->graph->nodes.count), arena,
                     &changed);
        tpa_await_turn(&r->applying, block);
        apply_block(r, changed);
        tpa_pass_turn(&r->applying);
    }
    tpa_arena_free(arena);
}

void tpa_retime(const tpa_dependencies *graph, const tpa_retiming *change, tpa_landmarks landmarks,
                tpa_threads *threads)
{
    tpa_arena *scratch = tpa_arena_new();
    retimer r = {graph, change, 0, TPA_FIRST_TURN, landmarks, 1, TPA_NEW(scratch, moment, RECENT_NODES)};
    size_t tasks = graph->nodes.count > BLOCK_NODES ? tpa_threads_up_to(threads, MOST_USEFUL_THREADS) : 1;
    tpa_parallel(threads, tasks, retime_blocks, &r);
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
