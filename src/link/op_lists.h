/* Op calls that were found side by side, and how they join the trace's. */
#ifndef TPA_LINK_OP_LISTS_H
#define TPA_LINK_OP_LISTS_H

#include "tpa/link/stages.h"

/* In the order of their tracks and their starts, and numbered from 1 until they join. */
typedef struct {
    tpa_arena *arena;
    TPA_VEC(tpa_op_call) ops;
    /* Set by tpa_make_room_for_ops: */
    tpa_indices repeated; /* the final numbers of its first ops, which earlier lists have too */
    uint32_t first_new;   /* that of the next */
} tpa_op_list;

/* Gives the ops of lists that follow one another their final numbers. */
void tpa_make_room_for_ops(tpa_linked *linked, tpa_op_list *lists, size_t count);
/* Fills the list's room, and frees the list. Lists may move side by side. */
void tpa_move_ops(tpa_linked *linked, tpa_op_list *list);

/* 0 stays 0. */
static inline uint32_t tpa_final_op_number(const tpa_op_list *list, uint32_t number)
{
    if (number > list->repeated.count)
        return list->first_new + number - 1 - (uint32_t)list->repeated.count;
    return number ? list->repeated.items[number - 1] : 0;
}

#endif
