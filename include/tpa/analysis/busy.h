/* How long a device had been busy at any moment. A cover of its events would tell that too, in many times the
 * memory. */
#ifndef TPA_ANALYSIS_BUSY_H
#define TPA_ANALYSIS_BUSY_H

#include "tpa/link/link.h"

typedef struct {
    tpa_work_list work;
    TPA_VEC(struct tpa_busy_block) blocks;
} tpa_busy_index;

/* Borrows the work, which is in start order. */
tpa_busy_index tpa_index_busy(tpa_arena *arena, tpa_work_list work);
/* Logarithmic. */
int64_t tpa_busy_until(const tpa_busy_index *index, int64_t time);

#endif
