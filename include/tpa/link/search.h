/* Finding GPU events by a pattern on their kernel, category, ops or modules. */
#ifndef TPA_LINK_SEARCH_H
#define TPA_LINK_SEARCH_H

#include "tpa/link/link.h"

typedef enum {
    TPA_MATCH_KERNEL,
    TPA_MATCH_CATEGORY,
    TPA_MATCH_OP,
    TPA_MATCH_MODULE,
    TPA_MATCH_PART
} tpa_match_kind;

typedef struct {
    tpa_match_kind kind;
    const tpa_regex *pattern;
    /* The pattern's text, or NULL. Where that is a whole name of its kind, in any letter case, only that name
     * matches. */
    const char *whole_name;
    tpa_strings *matched; /* gets the distinct names; may be NULL */
} tpa_search;

/* By work: whether its kernel's full or short name matches, its category, its part, or any op or module
 * around it. NULL when the pattern runs away. */
bool *tpa_match_work(tpa_arena *arena, const tpa_linked *linked, tpa_search search, tpa_error *error);

#endif
