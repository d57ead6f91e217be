/* One rank's collectives: which GPU events they consist of, and what kind and size they have. */
#ifndef TPA_SCHEDULE_COLLECTIVE_LIST_H
#define TPA_SCHEDULE_COLLECTIVE_LIST_H

#include "tpa/link/link.h"
#include "tpa/schedule/rank_graph.h"

typedef struct {
    tpa_collective_call call; /* without nodes */
    uint32_t first, last; /* of work: its kernel, or the first and last of the copies that it is made of */
    uint32_t op;          /* the outermost collective op around its launch, or 0 */
    bool continues_batch; /* it has the kernel of the one before it */
    int64_t kernel_time, copy_time, exposed_copy_time;
} tpa_listed_collective;

typedef struct {
    tpa_arena *arena;
    const tpa_linked *linked;
    TPA_VEC(tpa_collective_form) forms;
    TPA_VEC(tpa_listed_collective) items; /* in the order of their launches */
    tpa_map owners;                       /* from work, staging copies too, to its item plus one */
} tpa_collective_list;

static inline bool tpa_is_communication(const tpa_kernel *kernel)
{
    return kernel->kind == TPA_KERNEL && kernel->family == TPA_FAMILY_COMMUNICATION;
}

/* Lists the selected ones. */
tpa_collective_list tpa_list_collectives(tpa_arena *arena, const tpa_linked *linked);

/* Fills in how much of each was exposed. */
void tpa_measure_exposure(tpa_collective_list *list);
/* Quick, and true for some ranks that turn out to have none. */
bool tpa_may_have_collectives(const tpa_linked *linked);

#endif
