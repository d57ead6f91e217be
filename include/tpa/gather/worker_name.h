/* What a trace's file name says of the worker that wrote it. */
#ifndef TPA_GATHER_WORKER_NAME_H
#define TPA_GATHER_WORKER_NAME_H

#include <stdint.h>

/* SGLang can write a file for each stage of serving. In the order of time. */
typedef enum { TPA_UNSPLIT_FILE, TPA_PREFILL_FILE, TPA_DECODE_FILE } tpa_file_stage;

/* Numbers are -1 where the name has none. */
typedef struct {
    int64_t rank;       /* "rank3" or "worker3" */
    int64_t tp, pp, dp; /* its place in tensor, pipeline and data parallelism: "TP-3" or "tp3" */
    tpa_file_stage stage;
} tpa_worker_name;

/* Reads only the base name. */
tpa_worker_name tpa_parse_worker_name(const char *path);

#endif
