/* Bounds the memory of the traces that are open at once, by the size of their files. */
#ifndef TPA_GATHER_GATHER_MEMORY_H
#define TPA_GATHER_GATHER_MEMORY_H

#include "tpa/gather/files.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t next;        /* the position of the file to admit next */
    uint64_t open_text; /* estimated bytes of JSON */
} tpa_open_files;

#define TPA_NO_OPEN_FILES ((tpa_open_files){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

/* Returns once the file fits beside those that are open, or none is open. Files are admitted in order of
 * `position`, from 0, so an open one never waits for one that is not. */
void tpa_admit_file(tpa_open_files *open, size_t position, const tpa_run_file *file);
void tpa_dismiss_file(tpa_open_files *open, const tpa_run_file *file);

#endif
