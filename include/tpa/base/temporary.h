/* Temporary files without a name, which nothing can leave behind. */
#ifndef TPA_BASE_TEMPORARY_H
#define TPA_BASE_TEMPORARY_H

#include "tpa/base/arena.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

/* Between these two, no signal interrupts this thread. The first returns the mask to resume with. */
sigset_t tpa_hold_signals(void);
void tpa_resume_signals(sigset_t before);

/* $TMPDIR or /tmp. */
const char *tpa_temporary_folder(void);
/* A name under which a library can open the descriptor's file. */
const char *tpa_descriptor_path(tpa_arena *arena, int descriptor);
/* A descriptor, or -1 with errno set. */
int tpa_open_nameless(void);
/* False with errno set. */
bool tpa_write_all(int descriptor, const char *bytes, size_t length);

#endif
