/* What the tables of the critical path share. */
#ifndef TPA_ANALYSIS_CRITICAL_PATH_H
#define TPA_ANALYSIS_CRITICAL_PATH_H

#include "tpa/analysis/busy.h"
#include "tpa/schedule/schedule.h"
#include "warm.h"

/* Where the path next runs on the GPU, seen from the start of a leg on the host. */
typedef struct {
    const tpa_work *work; /* NULL when it never does */
    int64_t host_time;    /* until then, apart from data loading, the profiler and start-up */
} tpa_resumption;

/* A kernel under an op. */
typedef struct {
    uint64_t key;
    const tpa_work *longest;
    int64_t longest_time;
    tpa_path_class path_class;
    tpa_warm_sum count, time;
} tpa_path_kernel;

typedef TPA_VEC(tpa_path_kernel) tpa_path_kernels;

typedef struct {
    int64_t all[TPA_PATH_CLASS_COUNT], warm[TPA_PATH_CLASS_COUNT];
    int64_t tail[TPA_PATH_CLASS_COUNT]; /* after the last GPU event */
} tpa_class_times;

/* The sums of a walk along the path. */
typedef struct {
    tpa_job *job;
    const tpa_schedule *schedule;
    tpa_cover warm;
    tpa_busy_index *busy; /* by device */
    /* Set by the walk: */
    tpa_class_times time;
    tpa_path_kernels kernels;
    tpa_path host_legs;          /* in time order */
    tpa_resumption *resumptions; /* beside them */
} tpa_walked_path;

void tpa_walk_path(tpa_walked_path *path);

/* The op that a kernel is listed under. */
static inline uint32_t tpa_owner_name_of(const tpa_linked *linked, const tpa_work *work)
{
    return linked->ops.items[tpa_owner_of(linked, work)].name;
}

extern const tpa_analysis tpa_critical_path_analysis;
extern const tpa_schema tpa_critical_ops_schema, tpa_critical_calls_schema, tpa_syncs_schema;

/* Adds the host's rows of critical_ops, and critical_calls. Returns the time in ops. */
tpa_warm_sum tpa_add_critical_host(const tpa_walked_path *path);
void tpa_add_syncs(const tpa_walked_path *path);

#endif
