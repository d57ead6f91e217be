#include "op_lists.h"

#include "tpa/base/search.h"

static uint64_t position_of(const tpa_op_call *op)
{
    return tpa_pair(op->track, op->number);
}

static bool stands_no_later(const void *op, const void *other)
{
    return position_of(op) <= position_of(other);
}

/* An op that is open at a cut is in the lists on both sides. Returns the final number that it has in an
 * earlier list than `list`, or 0. */
static uint32_t find_earlier(tpa_op_list *lists, tpa_op_list *list, const tpa_op_call *op)
{
    for (tpa_op_list *earlier = lists; earlier < list; earlier++) {
        size_t number =
            tpa_count_preceding(earlier->ops.items, earlier->ops.count, sizeof *op, stands_no_later, op);
        if (!number || position_of(&earlier->ops.items[number - 1]) != position_of(op))
            continue;
        earlier->ops.items[number - 1].lost_kernels |= op->lost_kernels;
        return tpa_final_op_number(earlier, (uint32_t)number);
    }
    return 0;
}

void tpa_make_room_for_ops(tpa_linked *linked, tpa_op_list *lists, size_t count)
{
    size_t total = linked->ops.count;
    for (tpa_op_list *list = lists; list < lists + count; list++) {
        TPA_EACH (op, list->ops) {
            uint32_t number = find_earlier(lists, list, op);
            if (!number)
                break;
            TPA_PUSH(list->arena, list->repeated, number);
        }
        list->first_new = (uint32_t)total;
        total += list->ops.count - list->repeated.count;
    }
    TPA_RESERVE(linked->arena, linked->ops, total);
    linked->ops.count = total;
}

void tpa_move_ops(tpa_linked *linked, tpa_op_list *list)
{
    tpa_op_call *moved = &linked->ops.items[list->first_new];
    for (size_t i = list->repeated.count; i < list->ops.count; i++, moved++) {
        *moved = list->ops.items[i];
        moved->parent = tpa_final_op_number(list, moved->parent);
    }
    tpa_arena_free(list->arena);
}
