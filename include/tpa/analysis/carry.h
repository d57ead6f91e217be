/* A GPU event's time, carried to another GPU, precision, batch, context or parallel width.
 *
 * The event keeps its own efficiency: its time changes as the attainable time of its work does. For another
 * GPU alone:
 *
 *     tpa_carrier *carrier = tpa_carrier_new(arena, linked, (tpa_target){.gpu = other});
 *     double time = tpa_carry(carrier, work).factor * tpa_exclusive_time(linked, work);
 */
#ifndef TPA_ANALYSIS_CARRY_H
#define TPA_ANALYSIS_CARRY_H

#include "tpa/link/link.h"
#include "tpa/rules/curves.h"

/* Zeroes keep what was recorded. */
typedef struct {
    const tpa_gpu *gpu;
    tpa_dtype dtype, cache_dtype; /* of the GEMMs and their weights; of the KV cache */
    double batch;                 /* sequences, in the steps of the main phase */
    double batch_factor;          /* or what multiplies those of every step */
    double context, tp;
    bool changes_libraries; /* with the vendor, as in a prediction; else only the hardware changes */
} tpa_target;

/* What a factor rests on, best first. */
typedef enum {
    TPA_CARRY_UNTOUCHED, /* the target does not concern the event */
    TPA_CARRY_WORK,      /* its FLOPs and bytes, or a collective's size */
    TPA_CARRY_NAMESAKE,  /* the work of the same kernel's other runs */
    TPA_CARRY_STREAMING, /* its name says that it is bound by memory, and its time how much it moves */
    TPA_CARRY_KEPT,      /* it crosses a link that tpa knows nothing of */
    TPA_CARRY_UNKNOWN,   /* it gets the mean factor of the known work */
    TPA_CARRY_BASIS_COUNT,
} tpa_carry_basis;

typedef struct {
    double factor; /* new time over recorded time; finite */
    tpa_carry_basis basis;
    tpa_curve_family family;
    double doubt;   /* the share by which the new time may be off, four times in five */
    double added;   /* nanoseconds of new collectives after the event, which the factor does not hold */
    double lost;    /* the power of its inefficiency that the factor leaves behind with the library */
    double waiting; /* of a collective: the share of its time that is too long for a transfer */
    bool borrows;   /* a curve of another GPU or type stood in on the target */
} tpa_carried;

/* The doubt of `added`, which has no recorded efficiency to go by. */
#define TPA_DOUBT_OF_NEW_COLLECTIVE 0.25

typedef struct tpa_carrier tpa_carrier;

/* Passes once over the work. Lives in the arena, and serves one thread. */
tpa_carrier *tpa_carrier_new(tpa_arena *arena, const tpa_linked *linked, tpa_target target);

/* For any event of the trace, selected or not. */
tpa_carried tpa_carry(tpa_carrier *carrier, const tpa_work *work);

/* Why the trace cannot be carried to the target, and what would help; NULL when it can. The events are then
 * still carried, but some as TPA_CARRY_UNKNOWN. */
const char *tpa_carry_obstacle(const tpa_carrier *carrier);

/* What a forward pass of the event's step computes, as recorded and on the target. NAN where unknown. */
typedef struct {
    tpa_workload before, after;
    double batch, context; /* the factors that were applied; 1 for none */
} tpa_resizing;

const tpa_resizing *tpa_resizing_of(const tpa_carrier *carrier, const tpa_work *work);

/* What a memory-bound kernel of unknown work is taken to move, by its time. */
double tpa_streamed_bytes(const tpa_gpu *gpu, double time);
/* The mean tokens of a sequence, cached ones included; NAN when unknown. */
double tpa_context_of(const tpa_workload *load);

/* What the part's weights, or its cache, are on the target. */
tpa_precision tpa_target_precision(const tpa_target *target, tpa_part part, tpa_precision recorded);

#endif
