/* Running a user's command as if tpa were not there. */
#ifndef TPA_CLI_CHILD_H
#define TPA_CLI_CHILD_H

#include "tpa/base/error.h"

/* Runs it with no shell, passes signals on, and gives its status as waitpid does. `words` ends with NULL.
 * Fails when it cannot be started. */
bool run_child(char *const *words, int *status, tpa_error *error);
/* Ends tpa by the signal that ended the child, so that its caller sees what it would have seen. */
void end_like_child(int signal_number);

#endif
