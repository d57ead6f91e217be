/* Finding the second pass of a trace that tpa record wrote. */
#ifndef TPA_CLI_DETAILED_PASS_H
#define TPA_CLI_DETAILED_PASS_H

#include "tpa/read/scan.h"

/* Joins it to the recording, which was read from `path`. Without it the times still hold, so a note says what
 * is missing. Does nothing to other recordings. */
void add_detailed_pass(tpa_recording *recording, const char *path, tpa_threads *threads);

#endif
