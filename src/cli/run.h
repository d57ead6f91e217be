/* From the files of one run to its report. */
#ifndef TPA_CLI_RUN_H
#define TPA_CLI_RUN_H

#include "setup.h"

/* Ranks are read side by side and reduced one by one. Uses no arena of the arguments, so two runs may
 * load at once. NULL on failure. */
tpa_report *analyze_run(const arguments *args, const setup *s, const input_list *inputs, tpa_error *error);

/* Whether a trace beside others is that of a process that drives no GPU, such as vLLM's front end. */
bool is_bystander(const tpa_recording *recording, const char *path);

#endif
