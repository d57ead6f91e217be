/* What an analysis is given, and what analyses share. A new analysis is one file that defines a
 * tpa_analysis, and one line in the list in analyses.c. */
#ifndef TPA_ANALYSIS_JOB_H
#define TPA_ANALYSIS_JOB_H

#include "tpa/analysis.h"
#include "tpa/sort.h"

#include <math.h>

/* Jobs run side by side, each with a report and an arena of its own. */
typedef struct {
    const tpa_linked *linked;
    const tpa_analysis_options *options;
    tpa_origin origin;
    tpa_report *report;
    tpa_arena *arena;
    bool failed;
    tpa_error error;
} tpa_job;

typedef struct {
    void (*run)(tpa_job *job);         /* per rank; may be NULL */
    const tpa_schema *tables[6];       /* ends with NULL */
    void (*conclude)(tpa_report *run); /* once, on the merged tables; may be NULL */
    bool is_slow;                      /* started first */
} tpa_analysis;

/* A draft in the job's table of that schema, with the rank filled in where there is one. */
tpa_row tpa_job_row(tpa_job *job, const tpa_schema *schema);
bool tpa_job_wants(const tpa_job *job, const tpa_schema *schema);
/* The time that tables count starts from: the rank's first event. */
int64_t tpa_time_origin(const tpa_linked *linked);

/* Puts name, short_name, kind and category, as far as the table has them. */
void tpa_put_kernel(tpa_row row, const tpa_linked *linked, uint32_t kernel);
/* Puts op, module and source. */
void tpa_put_place(tpa_job *job, tpa_row row, tpa_place place);

/* The sums behind TPA_RATE_COLUMNS. All zeroes is empty. */
typedef struct {
    bool has_flop, has_bytes;
    double flop, bytes, compute_floor, memory_floor, ideal;
    int64_t modelled_time;
    bool compute_unknown, memory_unknown; /* a peak was missing for some of the work */
    bool ideal_unknown;
} tpa_rates;

tpa_rates tpa_rates_of(const tpa_linked *linked, const tpa_site_key *site, double flop, double bytes,
                       int64_t time);
void tpa_rates_add(tpa_rates *sum, const tpa_rates *part);
/* Integer and other nominal FLOPs have no peak, and add nothing beside those that have one. */
static inline bool tpa_has_compute_floor(const tpa_rates *rates)
{
    return rates->has_flop && !rates->compute_unknown && (rates->compute_floor > 0 || rates->flop == 0);
}

void tpa_put_rates(tpa_row row, const tpa_rates *rates);

/* The events of one device, in start order. */
typedef TPA_VEC(const tpa_work *) tpa_work_list;
int tpa_by_work_start(const void *a, const void *b, const void *context);
tpa_work_list tpa_device_work(tpa_arena *arena, const tpa_linked *linked, uint32_t device,
                              bool only_selected);

/* The length of a union of intervals that arrive in start order. Start with TPA_EMPTY_UNION. */
typedef struct {
    int64_t length, first, reach;
} tpa_union;

#define TPA_EMPTY_UNION ((tpa_union){0, INT64_MAX, INT64_MIN})

static inline void tpa_union_add(tpa_union *u, const tpa_span *span)
{
    u->length += tpa_max(0, span->end - tpa_max(span->start, u->reach));
    u->first = tpa_min(u->first, span->start);
    u->reach = tpa_max(u->reach, span->end);
}

/* Parts of the summary analysis. */
typedef struct {
    int64_t all, lost, lost_early;
} tpa_launch_counts;

tpa_launch_counts tpa_count_launches(const tpa_linked *linked);
void tpa_fill_rank_row(tpa_report *report);
void tpa_write_headlines(tpa_report *run);
/* "NVIDIA H100", "8 x NVIDIA H100" or "GPU". */
const char *tpa_device_phrase(tpa_arena *arena, const tpa_report *run);

typedef struct {
    int64_t rank;
    double cost; /* what each other rank waited for it */
    const char *evidence, *meanwhile;
} tpa_straggler;

bool tpa_find_straggler(tpa_arena *arena, const tpa_report *run, tpa_straggler *straggler);

enum { TPA_SHORT_KERNEL = 10000 };

/* "gemm 62%, attention 30%", from times by category. */
const char *tpa_category_mix(tpa_arena *arena, const tpa_linked *linked, const int64_t *times);

#define TPA_RANK_COLUMN \
    { \
        "rank", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The rank" \
    }
#define TPA_COUNT_COLUMN(help) \
    { \
        "count", TPA_INTEGER, TPA_SUM, TPA_BRIEF | TPA_COMPARED, help \
    }
#define TPA_TIME_COLUMN \
    { \
        "time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "GPU time: the sum of the events' durations" \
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
    {"short_name", TPA_TEXT, TPA_SAME, TPA_BRIEF, "A readable name; different kernels may share one"}, \
    { \
        "name", TPA_TEXT, TPA_KEY, TPA_LONG, "The full name" \
    }
#define TPA_PLACE_COLUMNS(role, flags) \
    {"op", TPA_TEXT, role, flags, "The innermost op"}, \
        {"module", TPA_TEXT, role, 0, "The path of the innermost module"}, \
    { \
        "source", TPA_TEXT, role, flags, "The application's innermost Python frame: file, line and function" \
    }
#define TPA_RATE_COLUMNS(flags) \
    {"tflop_per_s", \
     TPA_REAL, \
     TPA_RATIO, \
     (flags) | TPA_COMPARED, \
     "Estimated FLOPs over the modelled time", \
     "flop", \
     "modelled_time_us", \
     1e-3}, \
        {"gb_per_s", \
         TPA_REAL, \
         TPA_RATIO, \
         (flags) | TPA_COMPARED, \
         "Estimated bytes over the modelled time", \
         "bytes", \
         "modelled_time_us"}, \
        {"compute_pct", \
         TPA_PERCENT, \
         TPA_RATIO, \
         (flags) | TPA_COMPARED, \
         "Share of the datasheet's peak FLOP rate", \
         "compute_floor_us", \
         "modelled_time_us"}, \
        {"bandwidth_pct", \
         TPA_PERCENT, \
         TPA_RATIO, \
         (flags) | TPA_COMPARED, \
         "Share of the datasheet's memory bandwidth; cache hits can pass 100", \
         "memory_floor_us", \
         "modelled_time_us"}, \
        {"flop", TPA_FLOP, TPA_SUM, 0, "Estimated floating-point operations"}, \
        {"bytes", TPA_BYTES, TPA_SUM, 0, "Estimated bytes read and written"}, \
        {"modelled_time_us", TPA_TIME, TPA_SUM, 0, "The GPU time that has an estimate"}, \
        {"compute_floor_us", TPA_TIME, TPA_SUM, 0, "What the FLOPs would take at the peak rate"}, \
    { \
        "memory_floor_us", TPA_TIME, TPA_SUM, 0, "What the bytes would take at the peak bandwidth" \
    }

#endif
