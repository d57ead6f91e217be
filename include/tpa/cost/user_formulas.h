/* FLOPs and bytes of ops, by expressions from the user's CSV files (--formulas). */
#ifndef TPA_COST_USER_FORMULAS_H
#define TPA_COST_USER_FORMULAS_H

#include "tpa/base/arena.h"
#include "tpa/base/error.h"
#include "tpa/cost/cost.h"
#include "tpa/rules/digest.h"

/* Threads may share it. */
typedef struct tpa_user_formulas tpa_user_formulas;

/* The rows of these files, in order; there may be none. NULL on failure, which names the file and line. */
tpa_user_formulas *tpa_user_formulas_load(tpa_strings paths, tpa_error *error);
/* Accepts NULL. */
void tpa_user_formulas_free(tpa_user_formulas *formulas);
/* `built_in` is 0. */
tpa_digest tpa_user_formulas_digest(const tpa_user_formulas *formulas);

/* Rows are numbered from 1. These two accept NULL formulas. */
size_t tpa_user_formula_count(const tpa_user_formulas *formulas);
/* The first row whose pattern is found in the op's name, or 0. Fails when a pattern runs away. */
bool tpa_user_formula_find(const tpa_user_formulas *formulas, const char *op, uint32_t *number,
                           tpa_error *error);
/* "FILE, line N". */
const char *tpa_user_formula_place(const tpa_user_formulas *formulas, uint32_t number);
/* Fails, and says why, when the row does not fit the op's inputs. */
bool tpa_user_formula_cost(const tpa_user_formulas *formulas, uint32_t number, const tpa_op_inputs *op,
                           tpa_cost *cost, tpa_error *error);

#endif
