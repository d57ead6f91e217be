/* Copying what a file expands to into a temporary file, for a reader that needs to seek. */
#ifndef TPA_READ_SPOOL_H
#define TPA_READ_SPOOL_H

#include "tpa/read/source.h"

/* Copies the rest of the source. Returns the descriptor of a file without a name, or -1. A source that is cut
 * off is no failure here; tpa_source_ended tells. */
int tpa_spool_source(tpa_source *source, tpa_error *error);

/* The most bytes that a file of this size may take on the disk when it is expanded. */
uint64_t tpa_expansion_limit(uint64_t stored_bytes);
/* These two return false. The second takes its cause from errno. */
bool tpa_refuse_expansion(const char *path, tpa_error *error);
bool tpa_blame_temporary_folder(const char *path, tpa_error *error);

#endif
