/* The hidden file in a folder of tables that says which of them tpa wrote, and with what content. */
#ifndef TPA_CLI_LEDGER_H
#define TPA_CLI_LEDGER_H

#include "tpa/base/arena.h"
#include "tpa/base/error.h"

typedef struct {
    const char *name, *command, *digest;
} ledger_entry;

typedef TPA_VEC(ledger_entry) ledger;

/* Of the content; NULL unless the path is a readable, regular file. */
const char *digest_of_file(tpa_arena *arena, const char *path);

/* Empty when the folder has none. `folder` ends with a slash. */
ledger read_ledger(tpa_arena *arena, const char *folder);
/* NULL when absent. */
const ledger_entry *find_entry(const ledger *entries, const char *name);
/* It appears with the other outputs. */
bool write_ledger(tpa_arena *arena, const char *folder, const ledger *entries, tpa_error *error);

#endif
