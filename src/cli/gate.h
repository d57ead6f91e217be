/* Whether a diff's sides were made with the same rules, and the exit status of --fail-above. */
#ifndef TPA_CLI_GATE_H
#define TPA_CLI_GATE_H

#include "command.h"

#include "tpa/table/report.h"

/* Warns in `diff` when the sides were made with different rules of the user's. */
void compare_rules(const tpa_report *a, const tpa_report *b, tpa_report *diff);

bool check_gate(const arguments *args, tpa_error *error);

/* For the `verdict` in the report's summary; unless that is 0, with its reason in `error`. */
int status_of_verdict(const tpa_report *report, tpa_error *error);

#endif
