/* The cost of an op call, worked out once for each distinct op, shapes and main kernel. */
#ifndef TPA_LINK_COSTS_LOOKUP_H
#define TPA_LINK_COSTS_LOOKUP_H

#include "tpa/link/stages.h"

typedef struct tpa_cost_lookup tpa_cost_lookup;

/* Lives in `scratch`; adds to the linked trace's costs and notes. */
tpa_cost_lookup *tpa_cost_lookup_new(tpa_arena *scratch, tpa_linked *linked);

/* What an op call launched. */
typedef struct {
    const tpa_work *main; /* the event that says most about it */
    uint32_t gemm_count;
} tpa_op_work;

/* Each gives an index into the linked costs, or 0 when the op has no such formula. */
uint32_t tpa_built_in_cost(tpa_cost_lookup *lookup, const tpa_op_call *op, tpa_op_work work);
uint32_t tpa_user_cost(tpa_cost_lookup *lookup, const tpa_op_call *op, tpa_op_work work);
/* Once all ops have been looked up. */
void tpa_note_unused_formulas(tpa_cost_lookup *lookup);

/* The op's own arguments. */
tpa_op_inputs tpa_inputs_of(const tpa_linked *linked, const tpa_op_call *op);
/* For tpa_op_inputs. An op that a capture supplied is looked up in that capture. */
tpa_strings tpa_allocations_in(tpa_arena *arena, const tpa_linked *linked, const tpa_op_call *op);

typedef struct tpa_forward_index tpa_forward_index;

tpa_forward_index *tpa_index_forward_ops(tpa_arena *arena, const tpa_linked *linked);
/* The call of "X" that this call of "XBackward" belongs to; NULL when the trace lacks it. */
const tpa_op_call *tpa_forward_op(const tpa_forward_index *index, const tpa_op_call *backward);

#endif
