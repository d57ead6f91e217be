/* Names for runs, from their paths. */
#ifndef TPA_CLI_LABELS_H
#define TPA_CLI_LABELS_H

#include "tpa/base/text.h"

/* What tells each path from the others: the files' stems, else the folders and stems that differ. Paths that
 * nothing tells apart get equal labels. */
tpa_strings label_paths(tpa_arena *arena, tpa_strings paths);
/* One that occurs twice, or NULL. */
const char *repeated_label(tpa_arena *arena, tpa_strings labels);

#endif
