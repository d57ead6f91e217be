/* Columns that many tables have, and how they are filled. */
#ifndef TPA_ANALYSIS_COLUMNS_H
#define TPA_ANALYSIS_COLUMNS_H

#include "tpa/analysis/analysis.h"

#define TPA_COUNT_COLUMN(help) \
    { \
        "count", TPA_INTEGER, TPA_SUM, TPA_BRIEF | TPA_COMPARED, help \
    }
#define TPA_TIME_COLUMN \
    { \
        "time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "GPU time: the sum of the events' durations" \
    }
#define TPA_STEP_COLUMN(key, type) \
    { \
        "step_" key, type, TPA_SUM, TPA_OF_STEP, \
            "The part of " key " in a mean warm step of the main kind, summed over ranks" \
    }
#define TPA_SHARE_COLUMN \
    { \
        "share_pct", TPA_PERCENT, TPA_SHARE, TPA_BRIEF | TPA_BAR, "Share of the table's total" \
    }
#define TPA_MEAN_COLUMN(flags) \
    { \
        "mean_us", TPA_TIME, TPA_RATIO, flags, "GPU time per event", "time_us", "count" \
    }
#define TPA_KERNEL_COLUMNS \
    {"short_name", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "A readable name, with what tells it from like ones"}, \
    { \
        "name", TPA_TEXT, TPA_KEY, TPA_LONG, "The full name" \
    }
#define TPA_PLACE_COLUMNS(role, flags) \
    {"op", TPA_TEXT, role, flags, "The innermost op"}, \
        {"module", TPA_TEXT, role, 0, "The path of the innermost module"}, \
    { \
        "source", TPA_TEXT, role, flags, "The application's innermost Python frame: file, line and function" \
    }

/* The time that tables count starts from: the rank's first event. */
int64_t tpa_time_origin(const tpa_linked *linked);

/* Puts name, short_name, kind and category, as far as the table has them. */
void tpa_put_kernel(tpa_row row, const tpa_linked *linked, uint32_t kernel);
/* Puts a TPA_STEP_COLUMN, from the sum over the main steps. Nothing where there are none. */
void tpa_put_per_step(tpa_row row, const tpa_linked *linked, const char *step_key, double sum);
/* Puts op, module and source. */
void tpa_put_place(tpa_job *job, tpa_row row, tpa_place place);

/* "gemm 62%, attention 30%", from times by category. */
const char *tpa_category_mix(tpa_arena *arena, tpa_strings categories, const int64_t *times);

/* The summary begins a rank's row, and other analyses add to it. */
extern const tpa_schema tpa_ranks_schema;

#endif
