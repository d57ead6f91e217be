/* Pairing two sequences that are alike but for short stretches. */
#ifndef TPA_GRAPHS_WALK_H
#define TPA_GRAPHS_WALK_H

#include "tpa/base/arena.h"

typedef struct {
    const void *context;
    bool (*agree)(const void *context, size_t own, size_t other); /* asked only within the counts */
    size_t own_count, other_count;
    size_t lookahead; /* items of both that may be skipped at one difference */
    size_t run;       /* items in a row that must agree after it */
    size_t stride;    /* how far both move on where the lookahead finds nothing */
} tpa_walk;

/* Whether a run agrees from here, or all that is left of the own sequence does. */
bool tpa_resumes_at(const tpa_walk *walk, size_t own, size_t other);
/* Walks both in step, the other one from `other`, and gives up once half of the own items are unmatched.
 * `found` gets each own item's partner plus one, or 0. Returns how many have one. */
size_t tpa_walk_in_step(const tpa_walk *walk, size_t other, uint32_t *found);

#endif
