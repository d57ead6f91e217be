/* Each device's allocations and releases, from all threads, in time order. */
#ifndef TPA_ANALYSIS_MEMORY_HISTORY_H
#define TPA_ANALYSIS_MEMORY_HISTORY_H

#include "tpa/analysis/analysis.h"
#include "tpa/link/cursor.h"

typedef struct __attribute__((packed, aligned(4))) {
    const tpa_allocation *allocation;
    uint32_t track : TPA_TRACK_BITS;
    uint32_t selected : 1;
} tpa_memory_sample;

typedef struct {
    int64_t device;
    TPA_VEC(tpa_memory_sample) samples; /* in time order */
} tpa_memory_history;

typedef struct tpa_memory_histories {
    tpa_memory_history *items;
    size_t count, capacity;
} tpa_memory_histories;

/* The jobs of a rank share them. */
tpa_memory_histories tpa_gather_memory(tpa_job *job);
/* The first selected sample with the most allocated; NULL when none is selected. */
const tpa_memory_sample *tpa_memory_peak(const tpa_memory_history *device);
/* "cpu", or a GPU's number. */
const char *tpa_memory_device_name(tpa_arena *arena, const tpa_memory_history *device);

/* NAN when the trace does not give it. */
double tpa_memory_capacity(const tpa_linked *linked, const tpa_memory_history *device);
/* By sample: the next one with its address, or the count of samples. */
uint32_t *tpa_find_releases(tpa_arena *arena, const tpa_memory_history *device);

typedef struct {
    const char *op; /* the outermost; never NULL */
    tpa_place place;
} tpa_block_owner;

typedef struct {
    tpa_job *job;
    tpa_stacks *threads;
} tpa_owner_finder;

tpa_owner_finder tpa_owner_finder_new(tpa_job *job);
/* Samples must come in time order. */
tpa_block_owner tpa_owner_of_block(tpa_owner_finder *finder, const tpa_memory_sample *block);

#endif
