/* What kind of work a kernel does, and what to call it, judged by its name. */
#ifndef TPA_RULES_CATEGORIES_H
#define TPA_RULES_CATEGORIES_H

#include "tpa/base/arena.h"
#include "tpa/base/error.h"
#include "tpa/rules/digest.h"
#include "tpa/rules/user_rows.h"

/* What analyses need to know of a category, whatever a rules file calls it. */
typedef enum {
    TPA_FAMILY_OTHER,
    TPA_FAMILY_GEMM,
    TPA_FAMILY_CONV,
    TPA_FAMILY_ATTENTION, /* every token mixer: linear attention and KV-cache writes too */
    TPA_FAMILY_MOE,
    TPA_FAMILY_NORMALIZATION,
    TPA_FAMILY_ELEMENTWISE, /* memory-bound and fusable: activations, casts, reductions, rotary, quantisation
                             */
    TPA_FAMILY_COMMUNICATION,
    TPA_FAMILY_MEMORY,
} tpa_family;

typedef struct {
    const char *name;  /* borrowed from the rules; "other" when none matches */
    tpa_family family; /* by the name when it is a built-in one, else by the built-in rules */
} tpa_category;

/* Read-only once loaded, so threads may share it. */
typedef struct tpa_rules tpa_rules;

/* The rules of these CSV files, in order, then the built-in ones. NULL on failure. */
tpa_rules *tpa_rules_load_all(tpa_strings paths, tpa_error *error);
/* The same for one file, or for none when `path` is NULL. */
tpa_rules *tpa_rules_load(const char *path, tpa_error *error);
/* Accepts NULL. */
void tpa_rules_free(tpa_rules *rules);
tpa_digest tpa_rules_digest(const tpa_rules *rules);
const tpa_user_rows *tpa_rules_user_rows(const tpa_rules *rules);
size_t tpa_rules_count(const tpa_rules *rules);
void tpa_rules_get(const tpa_rules *rules, size_t index, const char **category, const char **pattern);

/* `is_transfer`: a copy or memset, which is "memory" unless one of the user's rules claims it.
 * Fails, naming the rule's file and line, when a pattern runs away. */
bool tpa_categorize(const tpa_rules *rules, const char *name, bool is_transfer, tpa_category *category,
                    tpa_error *error);

/* A readable name of at most about 80 characters. Different kernels may share one. */
const char *tpa_short_name(tpa_arena *arena, const char *name);
/* Where different full names have one short name, replaces each with a copy in `arena` that ends in what
 * tells it from the others: "elementwise<MulFunctor> [vectorized float]". Their order does not matter. */
void tpa_distinguish_names(tpa_arena *arena, const char *const *full_names, const char **short_names,
                           size_t count);
/* Whether the family's kernels run on the matrix units, or serve those that do. */
bool tpa_is_matrix_family(tpa_family family);
/* False for a kernel that is known to do something other than a matrix product, such as routing tokens. */
bool tpa_may_multiply(const char *name, tpa_family family);
/* Whether the kernel only prepares or finishes another's work: a layout change, a split-K reduction. */
bool tpa_is_helper_kernel(const char *name);

#endif
