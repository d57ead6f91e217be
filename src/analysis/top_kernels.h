/* A row's top kernel in a run is the one with most time over all ranks, which may lead on none of them. */
#ifndef TPA_ANALYSIS_TOP_KERNELS_H
#define TPA_ANALYSIS_TOP_KERNELS_H

#include "tpa/analysis/analysis.h"

/* One for each analysis, as two jobs cannot fill the same table. */
extern const tpa_schema tpa_part_kernels_schema, tpa_module_kernels_schema;

/* Keeps in `state` a kernel's time in a row that has the column top_kernel. The row must have its keys. */
void tpa_add_row_kernel(tpa_job *job, const tpa_schema *state, tpa_row owner, uint32_t kernel, int64_t time);

#endif
