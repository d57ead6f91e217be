/* What an op could take at the rates that kernels really reach. */
#ifndef TPA_ADVICE_FINDINGS_ROOFLINE_H
#define TPA_ADVICE_FINDINGS_ROOFLINE_H

#include "tpa/advice/findings.h"

/* A share of a datasheet's peak, and the row of op_shapes that reaches it: none where it is assumed. */
typedef struct {
    double share;
    tpa_row row;
} tpa_reached_rate;

/* All shapes of an op. */
typedef struct {
    double time;          /* the sum over ranks, in the whole selection */
    double critical;      /* per rank, on the measured path */
    double converting;    /* the part of that in layout conversions */
    const char *category; /* of its heaviest kernel there; NULL for none */
    double heaviest_kernel;
} tpa_op_total;

typedef struct {
    const tpa_table *shapes;
    tpa_pool *names;
    tpa_op_total *ops; /* by name */
    tpa_reached_rate compute, memory;
    /* The heaviest softmax over a square matrix of attention scores, if any, and how that matrix shows in
     * shapes: as an input, ",512,512]", and in the product that makes it, ",512," and a final ",512]". */
    tpa_row softmax;
    const char *scores, *queries, *keys;
} tpa_op_rates;

tpa_op_rates tpa_op_rates_of(const tpa_advisor *a);
/* That of a row of op_shapes. */
const tpa_op_total *tpa_total_of(const tpa_op_rates *rates, tpa_row shape);
/* The time of the row that has an estimate on a GPU with known peaks; 0 when it cannot be judged. */
double tpa_judged_time(tpa_row shape);
/* What a saving in the row's time would take off the measured critical path, per rank. */
double tpa_critical_saving(const tpa_op_rates *rates, tpa_row shape, double saving);
/* Whether the row writes or reads the scores of `softmax`. */
bool tpa_is_part_of_attention(const tpa_op_rates *rates, tpa_row shape);
/* What the row's FLOPs, and its bytes, would take at these shares of the peaks. */
double tpa_compute_time(tpa_row shape, double share);
double tpa_memory_time(tpa_row shape, double share);
/* The share that kernels of a category can be expected to reach. `category` may be NULL. */
double tpa_reachable_share(tpa_reached_rate best, const char *category);

#endif
