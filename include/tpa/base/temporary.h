/* Temporary files without a name, which nothing can leave behind. */
#ifndef TPA_BASE_TEMPORARY_H
#define TPA_BASE_TEMPORARY_H

#include <stdbool.h>
#include <stddef.h>

/* $TMPDIR or /tmp. */
const char *tpa_temporary_folder(void);
/* A descriptor, or -1 with errno set. */
int tpa_open_nameless(void);
/* False with errno set. */
bool tpa_write_all(int descriptor, const char *bytes, size_t length);

#endif
