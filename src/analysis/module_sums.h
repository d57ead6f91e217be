/* What each module call holds: selected GPU work, or in a trace without any, host ops. */
#ifndef TPA_ANALYSIS_MODULE_SUMS_H
#define TPA_ANALYSIS_MODULE_SUMS_H

#include "tpa/analysis/analysis.h"

typedef struct {
    int64_t self, total; /* total includes the modules inside */
    int64_t exclusive;   /* the total, less what earlier events of their streams cover */
    int64_t self_backward, backward;
    int64_t count;
    int64_t main_time, main_exclusive,
        main_backward; /* of those with the modules inside: in the main steps */
    int64_t self_host; /* its frame's time outside the modules inside */
    uint64_t workload; /* equal for calls that ran the same ops on the same shapes */
} tpa_module_sums;

/* Beside the linked modules; item 0 holds what no module owns. */
const tpa_module_sums *tpa_sum_modules(tpa_job *job);

/* The time by which calls are compared: on the GPU, else on the host. */
static inline int64_t tpa_module_time(const tpa_linked *linked, const tpa_module_sums *sums, size_t module)
{
    return linked->work.count ? sums[module].exclusive : tpa_duration(&linked->modules.items[module].span);
}

#endif
