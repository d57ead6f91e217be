#include "tpa/schedule/dependencies.h"

#include "tpa/base/sort.h"

#include <assert.h>
#include <math.h>

typedef struct {
    const tpa_dependencies *graph;
    const tpa_retiming *change;
    bool host_alone;
} retimer;

static int64_t new_delay(const retimer *r, uint32_t from, uint32_t to, int64_t delay, bool is_binding)
{
    if (r->host_alone && tpa_is_gpu_time(r->graph, from, to, delay))
        return 0;
    return r->change ? r->change->delay_of(r->change->context, from, to, delay, is_binding) : delay;
}

int64_t *tpa_retime(tpa_arena *arena, const tpa_dependencies *graph, const tpa_retiming *change,
                    bool host_alone)
{
    const retimer r = {graph, change, host_alone};
    const tpa_node *nodes = graph->nodes.items;
    const tpa_slack_edge *edges = graph->slack_edges.items;
    int64_t *times = tpa_resize(arena, NULL, graph->nodes.count, sizeof *times);
    size_t next = 0;
    times[0] = 0;
    for (uint32_t i = 1; i < graph->nodes.count; i++) {
        uint32_t from = nodes[i].from;
        assert(from < i);
        times[i] = times[from] + new_delay(&r, from, i, nodes[i].time - nodes[from].time, true);
        for (; next < graph->slack_edges.count && edges[next].to == i; next++) {
            from = edges[next].from;
            times[i] = tpa_max(times[i], times[from] + new_delay(&r, from, i, edges[next].delay, false));
        }
    }
    return times;
}

uint32_t tpa_last_node(const tpa_dependencies *graph, const tpa_interval *interval)
{
    uint32_t last = interval->start;
    TPA_EACH (end, interval->ends)
        if (graph->nodes.items[*end].time > graph->nodes.items[last].time)
            last = *end;
    return last;
}
