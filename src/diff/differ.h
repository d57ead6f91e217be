/* The parts of a diff. Tables are compared by their schemas, so a new analysis needs nothing here. */
#ifndef TPA_DIFF_DIFFER_H
#define TPA_DIFF_DIFFER_H

#include "tpa/base/sort.h"
#include "tpa/rules/datasheet.h"
#include "tpa/table/fields.h"

typedef struct {
    const tpa_report *report;
    const char *label;
    const char *name;   /* in sentences and headings: the label, or its letter where that is long */
    double divisor;     /* its steps under --per-step, else 1 */
    const tpa_gpu *gpu; /* NULL where the datasheet lacks it */
    bool is_misordered; /* its recorder put the times of a graph replay on the wrong kernels */
} tpa_side;

/* Some of each side's GPU events. Times and counts are divided like the side's. */
typedef struct {
    double counts[2], times[2];
    double overlaps[2];   /* the part of the time that earlier events of the stream cover */
    double step_times[2]; /* in one warm step of the main kind, over all ranks; not divided */
    double modelled[2], attainable[2], flop[2], bytes[2]; /* of the work whose attainable time is known */
} tpa_amounts;

/* A row of a side's places, or of its kernels where it has no places. */
typedef struct {
    tpa_row row;
    int side;
    const char *kernel, *op, *category; /* the last two may be NULL */
} tpa_diff_place;

/* One change in the GPU's work. Every GPU event is in exactly one. */
typedef struct {
    const char *name, *change;
    const char *kernel;        /* the full name; NULL where there are several */
    const char *op, *category; /* those of its heaviest place; may be NULL */
    double heaviest;
    tpa_amounts amounts;
    double by_launches; /* the part of the change that is from how often the kernel runs */
    double by_calls;    /* of that, what is from how often its ops are called */
} tpa_cause;

typedef struct {
    tpa_report *report;
    tpa_arena *arena; /* scratch */
    tpa_side sides[2];
    TPA_VEC(tpa_cause) causes;        /* largest first */
    TPA_VEC(tpa_diff_place) unpaired; /* what the replacements leave */
    tpa_cause total;                  /* the sum of the causes */
    bool knows_overlaps;              /* both sides' places have them */
    tpa_pool *kernel_names;           /* canonical, of both sides */
    tpa_strings short_names;          /* beside those, from id 1; no two are equal */
    /* For sides that different versions of tpa analysed. */
    bool is_one_recording; /* both sides are then the newer one's report */
    const tpa_side *older; /* otherwise */
    bool are_steps_unlike; /* the versions cut the steps differently */
    tpa_report *blank;     /* owned; stands for an older report of which no figure can be compared */
} tpa_differ;

/* Sets those four, before anything else reads the sides. */
void tpa_reconcile_versions(tpa_differ *d);
/* Removes the diffed tables whose changes may be tpa's own. */
void tpa_drop_unlike_tables(const tpa_differ *d, tpa_schemas schemas);

/* "a_" or "b_" before the key. */
const char *tpa_side_key(tpa_arena *arena, int side, const char *key);
/* A name without the counter that Triton or the profiler appended. */
const char *tpa_canonical_name(tpa_arena *arena, const char *name);

/* Fills kernel_names and short_names. */
void tpa_name_kernels(tpa_differ *d);
/* NULL for NULL. */
const char *tpa_short_name_in_diff(const tpa_differ *d, const char *name);

tpa_schema *tpa_diff_schema_of(tpa_arena *arena, const tpa_schema *schema);
/* Adds the diff of a TPA_DIFFED table. False when only one side can have it. */
bool tpa_diff_table(tpa_differ *d, const tpa_schema *schema);

extern const tpa_schema tpa_replacements_schema, tpa_causes_schema, tpa_advice_schema,
    tpa_aligned_detail_schema;

extern const tpa_schema tpa_memory_diff_schema, tpa_owners_diff_schema;
/* Fails for a side that has only dumps, and nothing to compare them with. */
bool tpa_check_dumps_compare(const tpa_differ *d, tpa_error *error);
/* Where both sides have memory snapshots. */
void tpa_diff_snapshots(const tpa_differ *d);

void tpa_find_replacements(tpa_differ *d);
/* False when a side has no detail of the type. */
bool tpa_align_details(tpa_differ *d, const char *type);
void tpa_write_diff_headlines(const tpa_differ *d);
/* Adds a row of a side's places, kernels or parts. */
void tpa_add_amounts(const tpa_differ *d, tpa_amounts *amounts, int side, tpa_row row);
void tpa_merge_cause(tpa_cause *into, const tpa_cause *part);
/* Adds the place to the cause. */
void tpa_add_to_cause(const tpa_differ *d, tpa_cause *cause, const tpa_diff_place *place);
/* Completes d->causes, after the replacements, and adds their table. */
void tpa_find_causes(tpa_differ *d);

/* Whether the sides ran on different GPUs of the datasheet. */
bool tpa_is_across_gpus(const tpa_differ *d);
/* What A's time would be multiplied by on B's GPU: 1 on the same, NAN when unknown. */
double tpa_hardware_factor(const tpa_differ *d, const tpa_amounts *amounts, const char *category);
/* Fills the two columns of TPA_HARDWARE_COLUMNS in a row that has its delta_us. */
void tpa_split_delta(const tpa_differ *d, tpa_row row, const tpa_amounts *amounts, const char *category);
/* Likewise for the diff's parts and categories, with a headline. */
void tpa_split_by_hardware(const tpa_differ *d);

#define TPA_HARDWARE_COLUMNS \
    {"hardware_delta_us", \
     TPA_TIME, \
     TPA_SUM, \
     TPA_SIGNED, \
     "Estimated: A's time, carried to B's GPU, minus A's time; empty where the work is unknown", \
     .heading = "Hardware"}, \
    { \
        "software_delta_us", TPA_TIME, TPA_SUM, TPA_SIGNED, \
            "The rest of delta_us. Across GPUs, kernels that overlap on a stream count once in it", \
            .heading = "Software" \
    }

/* Adds the advice, and the summary's cause. */
void tpa_advise_on_diff(const tpa_differ *d);

/* Of the places that have this text in this field. */
tpa_amounts tpa_amounts_under(const tpa_differ *d, tpa_field_id field, const char *text);

/* B minus A, with kernels that overlap on a stream counted once. */
static inline double tpa_exclusive_delta(const tpa_amounts *amounts)
{
    return amounts->times[1] - amounts->overlaps[1] - (amounts->times[0] - amounts->overlaps[0]);
}

/* Whether a name in the column `op` stands for the lack of an op. */
static inline bool tpa_is_no_op(const char *op)
{
    return !op || op[0] == '(';
}

static inline bool tpa_has_misordered_side(const tpa_differ *d)
{
    return d->sides[0].is_misordered || d->sides[1].is_misordered;
}

/* A lone step's period is mostly that of the recording's start, so the GPU's work speaks for it. */
enum { TPA_FEWEST_FOR_PERIOD = 2 };
bool tpa_has_lone_step(const tpa_report *report);
/* The part of the step time in which the GPU runs anything; NAN without steps. */
double tpa_busy_in_a_step(const tpa_report *report);
/* Whether its steps are of several phases, as a server's prefills and decodes are. */
bool tpa_mixes_phases(const tpa_report *report);
/* Those whose events the report holds; at least one. */
int64_t tpa_gpus_in(const tpa_report *report);
/* Its row of the datasheet, else its name; NULL when unknown. */
const char *tpa_gpu_of(const tpa_report *report);
/* Whether its recorder put the times of a graph replay on the wrong kernels. */
bool tpa_is_misordered(const tpa_report *report);
/* The first warning after which the GPU time may be too low; NULL for none. */
const tpa_warning *tpa_lost_data(const tpa_report *report);
/* A period is the whole step's, so it says nothing of the part that a filter keeps. */
bool tpa_keeps_whole_steps(const tpa_report *report, const char *phase);
/* A rank's mean host time after its last GPU event, in one row of the diff's critical_path or with no row in
 * all. 0 unless both sides know theirs. */
double tpa_tail_of(const tpa_differ *d, int side, tpa_row path_class);

/* Whether two means differ by less than twice their standard error; NAN when that is unknown. */
double tpa_is_within_noise(double delta, const double deviations[2], const double counts[2]);

/* Each step's GPU time over all ranks. */
tpa_moments tpa_step_gpu_times(tpa_arena *arena, const tpa_report *report);
/* The period of each step that counts towards the step time, on the mean rank. */
tpa_moments tpa_step_periods(tpa_arena *arena, const tpa_report *report);
/* Fills the noise columns of a row of kernels or categories. */
void tpa_put_noise(const tpa_differ *d, tpa_row row);

/* Whether both sides have a step time. */
static inline bool tpa_diffs_steps(const tpa_differ *d)
{
    return tpa_known_by_key(tpa_summary(d->report), "step_delta_us");
}

#define TPA_DELTA_COLUMNS \
    {"a_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "GPU time in A"}, \
        {"b_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "GPU time in B"}, \
    { \
        "delta_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE | TPA_SIGNED | TPA_BAR, "B minus A" \
    }

#endif
