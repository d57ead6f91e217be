/* Which of a folder's files to open. Only here do names count: a file's format is told by its content. */
#ifndef TPA_IMPORT_FILE_SETS_H
#define TPA_IMPORT_FILE_SETS_H

#include "tpa/base/arena.h"

bool tpa_may_be_trace_name(const char *path);
/* The length of an ending such as ".gz" or ".zst"; 0 when it has none. */
size_t tpa_compression_ending(const char *path);
/* The path, or the path with such an ending, whichever exists; else NULL. */
const char *tpa_find_in_any_compression(tpa_arena *arena, const char *plain);
/* Of the files that hold one recording, marks all but the best: the rest of a rocprofv3 CSV set, its other
 * formats, and a .nsys-rep beside its export, unless that is stale. `is_repeat` has an entry for each path.
 */
void tpa_mark_repeated_recordings(const tpa_strings *paths, bool *is_repeat);
/* The path itself, and every name that another file of its recording may have. */
tpa_strings tpa_files_of_recording(tpa_arena *arena, const char *path);
/* Whether the .sqlite file was there before the .nsys-rep was written, and so is of an earlier recording. */
bool tpa_is_stale_export(const char *export, const char *report);

#endif
