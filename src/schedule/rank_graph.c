#include "tpa/schedule/rank_graph.h"

tpa_rank_graphs tpa_rank_graphs_new(tpa_arena *arena)
{
    tpa_rank_graphs graphs = {arena};
    TPA_PUSH(arena, graphs.edges, (tpa_way){0});
    return graphs;
}

uint32_t tpa_add_moment(tpa_rank_graphs *graphs, int64_t time, tpa_phase phase)
{
    TPA_PUSH(graphs->arena, graphs->nodes,
             (tpa_moment){time, 0, (uint32_t)graphs->class_times.count, (uint32_t)graphs->recordings.count,
                          (uint8_t)phase});
    return (uint32_t)graphs->nodes.count - 1;
}

void tpa_add_way(tpa_rank_graphs *graphs, uint32_t node, tpa_way edge)
{
    edge.next = graphs->nodes.items[node].first_edge;
    graphs->nodes.items[node].first_edge = (uint32_t)graphs->edges.count;
    TPA_PUSH(graphs->arena, graphs->edges, edge);
}

tpa_index_range tpa_classes_of(const tpa_rank_graphs *graphs, uint32_t node)
{
    bool is_last = node + 1 == graphs->nodes.count;
    return (tpa_index_range){graphs->nodes.items[node].first_class,
                             is_last ? (uint32_t)graphs->class_times.count
                                     : graphs->nodes.items[node + 1].first_class};
}
