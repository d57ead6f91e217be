/* The rows of the user's CSV files, and whether a run used them: a row that matches nothing is often a typo.
 */
#ifndef TPA_RULES_USER_ROWS_H
#define TPA_RULES_USER_ROWS_H

#include "tpa/base/arena.h"

#include <stdatomic.h>

typedef struct {
    const char *file; /* NULL for a rule that an option gave */
    size_t line;
    const char *sought;  /* its pattern, or its GPU's names */
    atomic_bool is_used; /* all that changes in loaded rules, so threads may still share those */
} tpa_user_row;

typedef TPA_VEC(tpa_user_row) tpa_user_rows;

/* The user's rows come first among the rules, so a greater index is a built-in row's. */
static inline void tpa_mark_used(const tpa_user_rows *rows, size_t index)
{
    if (index < rows->count)
        atomic_store_explicit(&rows->items[index].is_used, true, memory_order_relaxed);
}

#endif
