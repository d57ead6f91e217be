/* What the files that parse a stretch of events share. */
#ifndef TPA_STRUCTURE_PARTS_PARSE_H
#define TPA_STRUCTURE_PARTS_PARSE_H

#include "model_run.h"

/* Sets of roles. */
enum {
    GEMM = TPA_ROLES(GEMM),
    ANY_GEMM = GEMM | TPA_ROLES(EXPERTS),
    MOE_ROLES = TPA_ROLES(ROUTING) | TPA_ROLES(EXPERTS) | TPA_ROLES(EXPERT_HELPER),
    STARTING_ROLES = TPA_ROLES(GATHER) | TPA_ROLES(CONVOLUTION),
    FINISHING_ROLES = TPA_ROLES(SAMPLING) | TPA_ROLES(LOSS),
    /* Those that take their part from where they stand. */
    LOOSE_ROLES = FINISHING_ROLES | TPA_ROLES(OTHER) | TPA_ROLES(TRANSFER) | TPA_ROLES(GATHER) |
                  TPA_ROLES(SOFTMAX) | TPA_ROLES(SELECTION),
};

/* Gives every event in the range the part that its role alone implies. */
void tpa_label_by_role(tpa_model_run *run, uint32_t first, uint32_t end);
/* Gives the part to the events in the range that have one of the roles. */
void tpa_label(tpa_model_run *run, uint32_t first, uint32_t end, uint32_t roles, tpa_part part);
/* Labels the output projection and the MLP or experts that follow attention at `first`, and notes which in
 * `kind`. `leads_to_attention`: the next attention block begins at `end`. Returns where the layer ends. */
uint32_t tpa_parse_layer_end(tpa_model_run *run, tpa_event_range gap, bool leads_to_attention,
                             tpa_config_layer *kind);

/* One past the last sign that one pass ends in the gap and another begins, or the gap's start. */
uint32_t tpa_past_turn(const tpa_model_run *run, tpa_event_range gap);
/* Where the next pass begins, between the last layer of one and the turn to the other. */
uint32_t tpa_next_pass_start(const tpa_model_run *run, uint32_t tail, uint32_t turn);
/* Adds a pass, and labels what precedes its layers. `head` ends at its first attention. Returns where its
 * first layer begins. */
uint32_t tpa_begin_pass(tpa_model_run *run, tpa_event_range head);
/* Ends the latest pass, and labels what follows its layers. */
void tpa_end_pass(tpa_model_run *run, tpa_event_range tail);

#endif
