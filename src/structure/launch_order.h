/* A device's work in the order in which it was launched. */
#ifndef TPA_STRUCTURE_LAUNCH_ORDER_H
#define TPA_STRUCTURE_LAUNCH_ORDER_H

#include "tpa/link/stages.h"

typedef struct {
    int64_t launch_time;
    uint32_t work;
} tpa_launched;

typedef TPA_VEC(tpa_launched) tpa_launch_order;

/* An event without a launch follows the one before it on the device. A replay keeps its graph's order, and
 * stands on the device of its first event. */
tpa_launch_order tpa_order_by_launch(tpa_arena *arena, const tpa_linked *linked,
                                     const tpa_linked_device *device);

#endif
