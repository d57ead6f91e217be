/* The records of one process of rocprofv3, which its CSV, JSON and rocpd files all encode. They are gathered
 * first, because each kind refers to others that may come later in the file. */
#ifndef TPA_IMPORT_ROCPROF_H
#define TPA_IMPORT_ROCPROF_H

#include "processes.h"
#include "ranges.h"

/* rocprofv3's own name for a kernel without a symbol. */
#define TPA_UNKNOWN_KERNEL "unknown_kernel"

typedef enum { TPA_HIP_CALL, TPA_HSA_CALL, TPA_ROCTX_RANGE } tpa_rocprof_domain;

typedef struct {
    int64_t start, end, thread;
    uint64_t correlation;
    uint32_t text; /* in the process's `texts`: a function's name, or a range's message */
    tpa_rocprof_domain domain;
} tpa_rocprof_call;

typedef struct {
    tpa_new_gpu_event event;
    int64_t agent, source_agent; /* a copy's destination and source; a kernel's agent twice */
    int64_t stream, queue;       /* 0 when absent */
} tpa_rocprof_work;

/* One file, or set of files. */
typedef struct {
    tpa_import *import;
    tpa_processes processes;
    tpa_ranges *ranges;
    tpa_shape_cache shapes;
} tpa_rocprof;

typedef struct {
    tpa_rocprof *file;
    tpa_arena *arena; /* of all below */
    int64_t pid;
    tpa_pool *texts;
    TPA_VEC(tpa_rocprof_call) calls;
    TPA_VEC(tpa_rocprof_work) work;
    TPA_VEC(tpa_device) gpus;
    tpa_map gpu_by_agent; /* an index plus one */
} tpa_rocprof_process;

typedef struct {
    const char *name;
    int64_t index;                                                  /* among the GPUs */
    int64_t compute_units, wave_size, target_version, memory_bytes; /* 0 when absent */
} tpa_rocprof_gpu;

tpa_rocprof tpa_rocprof_begin(tpa_import *import);
/* Numbers the ranks. Fails when there were no events. */
bool tpa_rocprof_end(tpa_rocprof *file);

tpa_rocprof_process tpa_rocprof_begin_process(tpa_rocprof *file);
/* Hands its records to the builder, and frees them. */
void tpa_rocprof_end_process(tpa_rocprof_process *process);

void tpa_rocprof_add_gpu(tpa_rocprof_process *process, int64_t agent, tpa_rocprof_gpu gpu);
/* From a JSON object of an agent's properties. Leaves the name and index to the caller where it has none. */
void tpa_rocprof_describe_gpu(tpa_arena *arena, const char *agent, tpa_rocprof_gpu *gpu);
/* By a record's kind, such as "HIP_RUNTIME_API_EXT". False for one of no use. */
bool tpa_rocprof_domain_of(const char *kind, tpa_rocprof_domain *domain);

#endif
