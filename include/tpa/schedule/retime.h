/* The times that a rank's whole dependency graph has in a scenario. */
#ifndef TPA_SCHEDULE_RETIME_H
#define TPA_SCHEDULE_RETIME_H

#include "tpa/schedule/scenario.h"

typedef struct {
    const tpa_scenario *scenario;
    uint32_t first_node; /* those before it keep their times */
} tpa_retiming;

/* A delay that holds nothing up, and that a way's delays can be added to without overflow. */
#define TPA_NO_DEPENDENCY (INT64_MIN / 4)

/* The edge's new delay, which may be TPA_NO_DEPENDENCY. */
int64_t tpa_retimed_delay(const tpa_retiming *change, uint32_t from, uint32_t to, int64_t delay,
                          bool is_binding);

/* A node whose new times are kept. They count from node 0's. */
typedef struct {
    int64_t node;
    int64_t time;
    int64_t host_time; /* if no GPU event took any time */
} tpa_landmark;

/* By node. */
typedef TPA_VEC(tpa_landmark) tpa_landmarks;

/* The wanted nodes, and those that an edge reaches back to from far. Keeping every node's time would cost
 * more in page faults than the simulation itself. */
tpa_landmarks tpa_choose_landmarks(tpa_arena *arena, const tpa_dependencies *graph, tpa_indices wanted);
/* Fills in their times. */
void tpa_retime(const tpa_retiming *change, tpa_landmarks landmarks);
/* The node must be among them. */
const tpa_landmark *tpa_landmark_at(tpa_landmarks landmarks, uint32_t node);

#endif
