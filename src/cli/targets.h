/* The --to options of tpa project. */
#ifndef TPA_CLI_TARGETS_H
#define TPA_CLI_TARGETS_H

#include "options.h"

#include "tpa/project/project.h"

/* Adds a target for each combination of their lists; none when no such option is given. */
bool parse_targets(const arguments *args, tpa_question *question, tpa_error *error);
/* The targets borrow their rows from the sheet. */
bool find_target_gpus(const tpa_datasheet *sheet, tpa_question *question, tpa_error *error);

#endif
