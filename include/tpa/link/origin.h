/* Which file and rank of a run a linked trace is. */
#ifndef TPA_LINK_ORIGIN_H
#define TPA_LINK_ORIGIN_H

#include <stdbool.h>
#include <stdint.h>

/* Where a rank's report came from. */
typedef struct {
    const char *file;
    int64_t rank;
    bool rank_is_known; /* else it is only the input's position */
    bool owns_damage;   /* the first rank of a file reports the file's damage */
} tpa_origin;

#endif
