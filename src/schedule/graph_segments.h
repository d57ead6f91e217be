/* A rank's dependency graph, cut into runs of nodes that each have one phase and step, and end at the latest
 * with a collective. */
#ifndef TPA_SCHEDULE_GRAPH_SEGMENTS_H
#define TPA_SCHEDULE_GRAPH_SEGMENTS_H

#include "tpa/base/map.h"
#include "tpa/schedule/rank_graph.h"
#include "tpa/schedule/schedule.h"

/* Nodes. This bounds the scratch memory, and the error when a simulation makes the host or the GPU faster, as
 * another way through a segment may then be the longest. */
enum { TPA_LONGEST_SEGMENT = 1024 };

typedef struct {
    int64_t first; /* node */
    uint32_t step;
    tpa_phase phase;
    bool follows_collective;
} tpa_segment;

/* The last is only the end of the one before it. */
typedef TPA_VEC(tpa_segment) tpa_segments;

/* The keys of `collective_ends` are nodes. */
tpa_segments tpa_cut_segments(tpa_arena *arena, const tpa_schedule *schedule, const tpa_map *collective_ends);
/* Adds the time that the host and the GPU work in each phase of each step. */
void tpa_add_loads(const tpa_schedule *schedule, tpa_segments segments, tpa_rank_graphs *graphs);

#endif
