#include "tpa/schedule/dependencies.h"

uint32_t tpa_last_node(const tpa_dependencies *graph, const tpa_interval *interval)
{
    uint32_t last = interval->start;
    TPA_EACH (end, interval->ends)
        if (graph->nodes.items[*end].time > graph->nodes.items[last].time)
            last = *end;
    return last;
}
