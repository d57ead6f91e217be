/* Model FLOPs utilisation: the FLOPs that training needs, as a share of what the dense 16-bit peak allows. */
#ifndef TPA_ANALYSIS_MFU_H
#define TPA_ANALYSIS_MFU_H

#include "tpa/analysis/analysis.h"

/* Sums over the work that a utilisation is measured on, on all devices. */
typedef struct {
    double floor; /* of its FLOPs, without recomputation */
    int64_t time; /* that its devices had for it */
    /* Of the kernels that multiply matrices: all, those with a cost, and those with one from recorded shapes.
     */
    int64_t matrix_time, modelled_matrix_time, shaped_matrix_time;
    double forward_flop, backward_flop; /* of the model's matrices, without recomputation */
    bool forward_communicates;
} tpa_measured_work;

/* Adds one GPU event's FLOPs to the forward or the backward ones, if they are the model's. */
void tpa_add_model_flop(const tpa_linked *linked, const tpa_work *work, tpa_measured_work *sum);
/* `work` is that of the main steps, or without steps all. */
void tpa_put_mfu(tpa_job *job, const tpa_measured_steps *steps, const tpa_measured_work *work);

#endif
