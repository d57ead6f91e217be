/* A collective's kind, size and group, from whatever has them. */
#ifndef TPA_SCHEDULE_COLLECTIVE_FORMS_H
#define TPA_SCHEDULE_COLLECTIVE_FORMS_H

#include "tpa/link/link.h"
#include "tpa/schedule/rank_graph.h"

/* The ops that tell of one collective lie within this many of its launch. */
enum { TPA_MOST_COLLECTIVE_OPS = 6 };

/* Ids of the trace's pool; it has no padding, as it is a key. */
typedef struct {
    uint32_t name, args;
} tpa_named_args;

/* All that is recorded of one collective. */
typedef struct {
    uint32_t kernel; /* plus one; 0 for copies */
    uint32_t args;   /* that name the collective: its kernel's or an op's; or 0 */
    tpa_named_args
        spans[1 + TPA_MOST_COLLECTIVE_OPS]; /* its collective annotation, then ops, innermost first */
} tpa_collective_signs;

typedef struct {
    tpa_collective_form form; /* without what issued it */
    double bytes;
    int32_t peer;
} tpa_collective_description;

typedef struct {
    tpa_arena *arena;
    const tpa_linked *linked;
    tpa_pool *signs, *texts;
    TPA_VEC(tpa_collective_description) known; /* beside `signs` */
} tpa_collective_describer;

tpa_collective_describer tpa_collective_describer_new(tpa_arena *arena, const tpa_linked *linked);
/* Works once per distinct `signs`. Equal text has the same address. */
tpa_collective_description tpa_describe_collective(tpa_collective_describer *describer,
                                                   const tpa_collective_signs *signs);

#endif
