/* The rank that the others wait for, as several findings name it. */
#ifndef TPA_ADVICE_FIND_LATE_RANKS_H
#define TPA_ADVICE_FIND_LATE_RANKS_H

#include "tpa/advice/findings.h"

/* Its row in the ranks table, or none unless one rank is last at more than half of the collectives. */
tpa_row tpa_mostly_last_rank(const tpa_advisor *a);
/* "Rank 3 is last at 20 of 21 collectives". */
const char *tpa_last_phrase(const tpa_advisor *a, tpa_row rank);

#endif
