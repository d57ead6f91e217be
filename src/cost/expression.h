/* Arithmetic over an op's inputs, such as "2 * elements(0) * dim(1, -1)". SQLite parses and evaluates it. */
#ifndef TPA_COST_EXPRESSION_H
#define TPA_COST_EXPRESSION_H

#include "arguments.h"

typedef struct tpa_calculator tpa_calculator;
typedef struct sqlite3_stmt tpa_expression;

/* NULL on failure. */
tpa_calculator *tpa_calculator_new(tpa_error *error);
/* Frees its expressions too. Accepts NULL. */
void tpa_calculator_free(tpa_calculator *calculator);

/* NULL for anything but arithmetic. One thread at a time. */
tpa_expression *tpa_expression_compile(tpa_calculator *calculator, const char *text, tpa_error *error);
/* Fails when the op lacks what the expression reads, or the result is no number. Safe from any thread. */
bool tpa_expression_evaluate(tpa_calculator *calculator, tpa_expression *expression,
                             const tpa_arguments *inputs, double *result, tpa_error *error);

#endif
