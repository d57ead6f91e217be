/* Output files, which appear whole or not at all, and temporary files. */
#ifndef TPA_CLI_FILES_H
#define TPA_CLI_FILES_H

#include "command.h"

#include "tpa/gather/files.h"

#include <signal.h>
#include <stdio.h>

/* Makes signals and a lack of memory remove unfinished outputs. */
void guard_outputs(void);
/* Fails when `path` cannot be written, or holds what must not be lost: see replace.c. */
bool check_output(const arguments *args, const tpa_run_files *inputs, const char *path, tpa_error *error);
/* Likewise, for a file whose name the user did not give. */
bool check_further_output(const arguments *args, const char *path, tpa_error *error);
/* Fails for a read-only file, unless --force is given. */
bool check_writable(const arguments *args, const char *path, tpa_error *error);
/* The name to write under until publish_outputs. NULL on failure. */
const char *begin_output(tpa_arena *arena, const char *path, tpa_error *error);
/* Fails when anything went wrong with the stream, or it is NULL. The cause must still be in errno. */
bool close_output(FILE *out, const char *path, tpa_error *error);
/* Begins, writes and closes. */
bool write_output(tpa_arena *arena, const char *path, const char *bytes, size_t length, tpa_error *error);
bool publish_outputs(tpa_error *error);
void discard_outputs(void);

/* For a library that creates files and then unlinks them: a signal can come between. NULL on failure. */
const char *begin_scratch_folder(void);
/* Safe in a signal handler. */
void remove_scratch_folder(void);

/* A database that tpa wrote counts. */
bool seems_saved_report(tpa_arena *arena, const char *path);
/* The base name without .json, .gz and the like. */
const char *stem_of(tpa_arena *arena, const char *path);

#endif
