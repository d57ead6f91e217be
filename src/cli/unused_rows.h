/* Naming the rows of --categories, --datasheet and --traits that had no effect. */
#ifndef TPA_CLI_UNUSED_ROWS_H
#define TPA_CLI_UNUSED_ROWS_H

#include "setup.h"

/* Call it once the traces are analysed. `other` is the setup of a diff's other side, else NULL. The sentences
 * go to the notes of `report`, which may be NULL, and to stderr where the user would not see those. */
void name_unused_rows(const arguments *args, const setup *own, const setup *other, tpa_report *report);

#endif
