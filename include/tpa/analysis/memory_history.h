/* Each device's allocations and releases, from all threads, in time order. */
#ifndef TPA_ANALYSIS_MEMORY_HISTORY_H
#define TPA_ANALYSIS_MEMORY_HISTORY_H

#include "tpa/analysis/analysis.h"

typedef struct {
    int64_t time;
    const tpa_allocation *allocation;
    uint32_t track;
    bool selected;
} tpa_memory_sample;

typedef struct {
    int64_t device;
    TPA_VEC(tpa_memory_sample) samples; /* in time order */
} tpa_memory_history;

typedef TPA_VEC(tpa_memory_history) tpa_memory_histories;

tpa_memory_histories tpa_gather_memory(tpa_job *job);
/* The first selected sample with the most allocated; NULL when none is selected. */
const tpa_memory_sample *tpa_memory_peak(const tpa_memory_history *device);
/* "cpu", or a GPU's number. */
const char *tpa_memory_device_name(tpa_arena *arena, const tpa_memory_history *device);

#endif
