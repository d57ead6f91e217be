/* One CSV file of rocprofv3. Its headings say what its rows are. */
#ifndef TPA_IMPORT_ROCPROF_TABLE_H
#define TPA_IMPORT_ROCPROF_TABLE_H

#include "rocprof.h"

/* The processes of a set of files. rocprofv3 writes one; rocpd convert writes all, each with a Guid. */
typedef struct {
    tpa_rocprof *file;
    tpa_pool *guids; /* from 1, beside the processes; rows without one are of the first */
    TPA_VEC(tpa_rocprof_process) processes; /* at least one */
} tpa_rocprof_set;

/* Adds its records to the set. A file of statistics or counters is no failure, but holds none. */
bool tpa_read_rocprof_table(tpa_rocprof_set *set, tpa_source *source, char delimiter, bool *holds_records);

#endif
