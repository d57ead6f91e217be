/* Peak rates of GPUs. */
#ifndef TPA_RULES_DATASHEET_H
#define TPA_RULES_DATASHEET_H

#include "tpa/base/arena.h"
#include "tpa/base/error.h"
#include "tpa/rules/digest.h"
#include "tpa/rules/user_rows.h"
#include "tpa/trace/fingerprint.h"

/* The precision that selects a peak. */
typedef enum {
    TPA_DTYPE_UNKNOWN,
    TPA_DTYPE_FP64,
    TPA_DTYPE_FP32,
    TPA_DTYPE_TF32,
    TPA_DTYPE_FP16,
    TPA_DTYPE_BF16,
    TPA_DTYPE_FP8,
    TPA_DTYPE_INT8,
    TPA_DTYPE_FP4,
    TPA_DTYPE_COUNT,
} tpa_dtype;

/* "bf16"; NULL for TPA_DTYPE_UNKNOWN. */
const char *tpa_dtype_name(tpa_dtype dtype);
/* Takes the usual spellings ("bf16", "bfloat16", "torch.float16", "half"); TPA_DTYPE_UNKNOWN otherwise. */
tpa_dtype tpa_dtype_parse(const char *name);

/* One row of the datasheet. Unknown numbers are NAN, absent text is "". */
typedef struct {
    const char *id, *names, *capability, *unconfirmed, *source, *notes;
    double sm_count, memory_gb, gb_per_s, interconnect_gb_per_s;
    double tflop_per_s[TPA_DTYPE_COUNT]; /* dense; fp64 is the vector rate */
    double fp64_matrix_tflop_per_s;
    const struct tpa_datasheet *sheet; /* which holds its curves */
} tpa_gpu;

/* Read-only once loaded, so threads may share it. */
typedef struct tpa_datasheet tpa_datasheet;

/* The rows of these CSV files, in order, then the built-in ones. NULL on failure. */
tpa_datasheet *tpa_datasheet_load_all(tpa_strings paths, tpa_error *error);
/* The same for one file, or for none when `path` is NULL. */
tpa_datasheet *tpa_datasheet_load(const char *path, tpa_error *error);
/* Accepts NULL. */
void tpa_datasheet_free(tpa_datasheet *sheet);
tpa_digest tpa_datasheet_digest(const tpa_datasheet *sheet);
/* For the user: one sentence for each column that was ignored although it may have been meant to count. */
tpa_strings tpa_datasheet_remarks(const tpa_datasheet *sheet);
const tpa_user_rows *tpa_datasheet_user_rows(const tpa_datasheet *sheet);
size_t tpa_datasheet_count(const tpa_datasheet *sheet);
const tpa_gpu *tpa_datasheet_row(const tpa_datasheet *sheet, size_t index);

/* For --gpu-model: by id or whole name, ignoring case. On failure the message lists close ids. */
const tpa_gpu *tpa_datasheet_find(const tpa_datasheet *sheet, const char *name, tpa_error *error);
/* By whole name; a device without a product's name by fingerprint, which sets *inferred. NULL for an unlisted
 * device. */
const tpa_gpu *tpa_datasheet_match(const tpa_datasheet *sheet, const tpa_fingerprint *device, bool *inferred);
/* For a MIG slice or an AMD partition: its card's row, with the peaks scaled by its share of the SMs and the
 * bandwidth by its share of the memory. The id is the card's, this mark and the SMs. NULL for other devices.
 */
#define TPA_PARTITION_MARK ":"
const tpa_gpu *tpa_datasheet_match_partition(const tpa_datasheet *sheet, const tpa_fingerprint *device,
                                             tpa_arena *arena);

/* The ceiling in TFLOP/s for work on the matrix units, or on the vector units. NAN when unknown. */
double tpa_gpu_peak(const tpa_gpu *gpu, tpa_dtype dtype, bool matrix);

#endif
