/* Reading the traces and saved reports that the command line names. */
#ifndef TPA_CLI_RUN_H
#define TPA_CLI_RUN_H

#include "request.h"

#include "tpa/gather/gather.h"

/* The report of one run, whose files it may reorder. `visitor` may be NULL. Uses no arena of the arguments,
 * so two runs may be read at once. NULL on failure. */
tpa_report *analyze_run(const arguments *args, const setup *s, tpa_run_files *inputs,
                        const tpa_rank_visitor *visitor, tpa_error *error);

/* All that a reporting command does before its own work: takes the operands for the files of a run, checks
 * the outputs and --table against `schemas`, reads the run, and records the inputs and filters in its report.
 * A command with further operands passes a copy of the arguments without them. */
tpa_report *analyze_operands(const arguments *args, tpa_schemas schemas, const tpa_rank_visitor *visitor,
                             tpa_error *error);
/* The same with only the analyses that the question needs. The last of them answers it. */
tpa_report *ask_operands(const arguments *args, tpa_schemas schemas, struct tpa_question *question,
                         tpa_error *error);

#endif
