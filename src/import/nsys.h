/* The parts of the importer of Nsight Systems' SQLite export. */
#ifndef TPA_IMPORT_NSYS_H
#define TPA_IMPORT_NSYS_H

#include "database.h"
#include "nccl.h"
#include "processes.h"

#define TPA_CUPTI(kind) "CUPTI_ACTIVITY_KIND_" kind

typedef struct {
    tpa_database *database;
    tpa_import *import;
    tpa_string_table strings;
    tpa_processes processes;
    int64_t first_time, last_time; /* of the calls and GPU events so far; first is above last while none */
    size_t gpu_event_count;
} tpa_nsys;

/* A global id is 16 bits of machine, 24 of pid and 24 of tid. */
enum { TPA_NSYS_ID_BITS = 24, TPA_NSYS_ID_MASK = (1 << TPA_NSYS_ID_BITS) - 1 };

static inline int64_t tpa_nsys_pid(int64_t global_id)
{
    return (int64_t)((uint64_t)global_id >> TPA_NSYS_ID_BITS & TPA_NSYS_ID_MASK);
}

static inline int64_t tpa_nsys_process(tpa_nsys *nsys, int64_t global_id)
{
    int64_t machine = (int64_t)((uint64_t)global_id >> 2 * TPA_NSYS_ID_BITS);
    return tpa_process_index(&nsys->processes, machine, tpa_nsys_pid(global_id));
}

static inline void tpa_nsys_extend(tpa_nsys *nsys, const tpa_span *span)
{
    if (span->start == TPA_NO_TIME)
        return;
    if (span->start < nsys->first_time)
        nsys->first_time = span->start;
    if (span->end > nsys->last_time)
        nsys->last_time = span->end;
}

/* Kernels, copies, memsets and whole graphs. */
void tpa_nsys_read_gpu_work(tpa_nsys *nsys);
void tpa_nsys_read_syncs(tpa_nsys *nsys);
/* API calls, ranges and the profiler's overhead. Comes after the GPU's work. */
void tpa_nsys_read_host(tpa_nsys *nsys);

/* The fields of NCCL's binary payloads, by schema. */
typedef struct tpa_nsys_schemas tpa_nsys_schemas;

tpa_nsys_schemas *tpa_nsys_read_schemas(tpa_nsys *nsys);
/* Each takes what it recognises, and nothing from a malformed payload. */
void tpa_nsys_decode_json(const char *json, tpa_nccl_payload *payload);
void tpa_nsys_decode_binary(const tpa_nsys_schemas *schemas, tpa_slice data, tpa_nccl_payload *payload);

#endif
