/* Turning what another profiler recorded into the store's names and args. */
#ifndef TPA_IMPORT_VALUES_H
#define TPA_IMPORT_VALUES_H

#include "tpa/read/importer.h"

/* A kernel's launch. Zero is unknown. Has no padding, so that it can be a pool's key. */
typedef struct {
    int64_t grid[3], block[3]; /* in blocks, and in threads */
    int64_t registers, shared_bytes, graph;
} tpa_launch_shape;

/* Remembers the args of each distinct shape. Start with {import}. */
typedef struct {
    tpa_import *import;
    tpa_pool *shapes;
    tpa_indices args; /* by shape */
} tpa_shape_cache;

static inline tpa_recording *tpa_recording_of(const tpa_import *import)
{
    return tpa_builder_recording(import->builder);
}

/* The id of text from a file, with bytes that are not UTF-8 replaced. */
uint32_t tpa_import_text(tpa_import *import, const char *text, size_t length);
uint32_t tpa_import_string(tpa_import *import, const char *text);
uint32_t tpa_import_integer(tpa_import *import, int64_t number);
/* Without the ".kd" by which ROCm names a kernel's descriptor. */
uint32_t tpa_import_kernel_name(tpa_import *import, const char *name);
/* From "MEMORY_COPY_HOST_TO_DEVICE", "CopyHostToDevice" and the like. */
uint32_t tpa_import_copy_name(tpa_import *import, const char *description);
/* 0 when none is set. */
uint32_t tpa_import_args(tpa_import *import, const tpa_args *args);
uint32_t tpa_import_shape(tpa_shape_cache *cache, const tpa_launch_shape *shape);
/* For a shape whose grid is given in threads, as HSA has it. */
void tpa_count_grid_in_blocks(tpa_launch_shape *shape);
/* False once there are too many tracks. The importer may then stop, as finishing will fail. */
bool tpa_import_has_room(const tpa_import *import);

/* Puts the file's name before a message, and returns false. */
TPA_PRINTF(3) bool tpa_import_fail(tpa_import *import, tpa_error_code code, const char *format, ...);

#endif
