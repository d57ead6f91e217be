/* One row's worth of module calls, for the three tables that group them differently. */
#ifndef TPA_ANALYSIS_MODULE_ROWS_H
#define TPA_ANALYSIS_MODULE_ROWS_H

#include "module_sums.h"

#include "tpa/analysis/rates.h"
#include "tpa/base/sort.h"

typedef struct {
    uint32_t item; /* a kernel, or without GPU work an op's name */
    int64_t time;
} tpa_item_time;

typedef struct {
    int64_t calls, instances, self, backward, self_backward, count, self_host;
    int64_t main_calls, main_time, main_exclusive, main_backward; /* in the main steps */
    tpa_moments time, exclusive, host_time;
    tpa_rates rates;
    TPA_VEC(tpa_item_time) items; /* with those of the modules inside; one entry per item */
    int64_t outlier_count;
    uint32_t worst_outlier;
    double worst_ratio;
    bool is_inferred, has_host_time;
} tpa_module_row;

/* `positions` remembers where each row keeps each item. */
void tpa_add_item(tpa_arena *arena, tpa_map *positions, tpa_module_row *rows, uint32_t group,
                  tpa_item_time item);
/* By module call: its time over its peers' median when that makes it an outlier, else 0. */
double *tpa_find_outliers(tpa_arena *arena, const tpa_linked *linked, const tpa_module_sums *sums);
/* Beside the groups; item 0 holds what no module owns. */
tpa_module_row *tpa_module_rows(tpa_arena *arena, const tpa_linked *linked, const tpa_module_sums *sums,
                                const double *outliers, tpa_grouping grouping);

#endif
