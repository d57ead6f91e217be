/* What the files that carry an event's time share. */
#ifndef TPA_ANALYSIS_CARRIER_H
#define TPA_ANALYSIS_CARRIER_H

#include "tpa/analysis/carry.h"
#include "tpa/analysis/collective_work.h"

/* A call's work as recorded and on the target. */
typedef struct {
    tpa_cost before, after;
} tpa_call_change;

/* An event's factor, and the attainable time that it stands for on the recorded GPU. */
typedef struct {
    tpa_carried carried;
    double attainable;
    double floor_before, floor_after; /* as shares of the two attainable times */
    double least_factor, most_factor;
} tpa_rated;

typedef struct {
    double before, after, doubt;
    tpa_curve_family family;
    bool borrows;
} tpa_carried_sums;

struct tpa_carrier {
    tpa_arena *arena;
    const tpa_linked *linked;
    tpa_target target;
    const char *obstacle;
    tpa_resizing *resizings; /* by serving step, then by pass */
    tpa_collective_works collectives;
    tpa_map token_counts, weight_shapes, activation_shapes; /* what the forward GEMMs show */
    tpa_map weight_ops;                                     /* from an op's args to 1, or to 2 for weights */
    tpa_pool *known_keys;
    TPA_VEC(tpa_rated) known;
    tpa_carried_sums *namesakes;                     /* by kernel, then phase */
    tpa_carried_sums all, by_phase[TPA_PHASE_COUNT]; /* of the events with known work */
    tpa_carried_sums misplaced;  /* the attainable times of those whose own times are wrong */
    uint32_t (*summed_after)[2]; /* by layer: the events that new all-reduces follow, each plus one */
};

/* Nanoseconds. Up to here an event's time says nothing of how much it moves. */
#define TPA_LONGEST_LATENCY 4e3

#define TPA_UNTOUCHED ((tpa_carried){1, TPA_CARRY_UNTOUCHED})

static inline const tpa_gpu *tpa_recorded_gpu(const tpa_carrier *c, const tpa_work *work)
{
    return c->linked->devices.items[c->linked->tracks[work->track].device].gpu;
}

static inline const tpa_gpu *tpa_target_gpu(const tpa_carrier *c, const tpa_work *work)
{
    return c->target.gpu ? c->target.gpu : tpa_recorded_gpu(c, work);
}

/* The share of its heads or its width that a GPU keeps. */
static inline double tpa_split_of(const tpa_resizing *resizing)
{
    return resizing->before.tp > 0 ? resizing->before.tp / resizing->after.tp : 1;
}

/* Keeps the first. */
static inline void tpa_note_obstacle(tpa_carrier *c, const char *obstacle)
{
    c->obstacle = c->obstacle ? c->obstacle : obstacle;
}

/* carry_resizing.c */
void tpa_find_resizings(tpa_carrier *c);

/* How many times the tokens grow. */
double tpa_token_growth(const tpa_resizing *resizing);

/* carry_call.c */
void tpa_survey_shapes(tpa_carrier *c);

/* Whether the event touches only weights or their gradients, which do not grow with the batch. */
bool tpa_works_on_weights(tpa_carrier *c, const tpa_work *work);

/* How many times the bytes of a memory-bound event grow. */
double tpa_streamed_growth(tpa_carrier *c, const tpa_work *work, const tpa_resizing *resizing);

/* For an event that has an owner. False when the new work cannot be told. */
bool tpa_change_call(tpa_carrier *c, const tpa_work *work, const tpa_resizing *resizing,
                     tpa_call_change *change);

/* carry_rate.c. The basis is TPA_CARRY_UNKNOWN where the work is. */
tpa_rated tpa_rate_known_work(tpa_carrier *c, const tpa_work *work);
/* For a memory-bound event that moves so much. */
tpa_rated tpa_rate_bytes(tpa_carrier *c, const tpa_work *work, double bytes);
bool tpa_is_attention_work(const tpa_carrier *c, const tpa_work *work);
/* How many times the bytes of a sequence's keys grow; 1 for an event that reads none. */
double tpa_key_growth(const tpa_carrier *c, const tpa_work *work);

/* carry_links.c */
tpa_carried tpa_carry_bus_copy(tpa_carrier *c, const tpa_work *work);
tpa_carried tpa_carry_collective(const tpa_carrier *c, const tpa_work *work);

/* Where a layer that ran on one GPU is split: chooses the events that its all-reduces follow. */
void tpa_place_all_reduces(tpa_carrier *c);
double tpa_added_collective(tpa_carrier *c, const tpa_work *work);

/* carry_doubt.c. `from` is the recorded GPU, and `growth` the factor by which the work changes most. */
double tpa_doubt_of_gpu(const tpa_gpu *from, const tpa_gpu *to, tpa_curve_family family, tpa_dtype dtype);
double tpa_doubt_of_change(const tpa_gpu *from, const tpa_gpu *to, const tpa_call_change *change);
double tpa_doubt_of_growth(double growth);
double tpa_doubt_of_basis(tpa_carry_basis basis);

#endif
