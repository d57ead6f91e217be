/* What the commands that write a trace share. They read their input twice: to plan, and to copy. */
#ifndef TPA_CLI_REWRITE_H
#define TPA_CLI_REWRITE_H

#include "files.h"

#include "tpa/read/outline.h"
#include "tpa/rewrite/rewrite.h"

#include <sys/stat.h>

typedef struct {
    tpa_input input;      /* a file that is read by its path has no descriptor, so that thousands can wait */
    struct stat status;   /* before the first reading */
    tpa_damage hidden;    /* what the input had lost, and a copy would no longer show */
    tpa_outline *outline; /* of the input; NULL for a merge */
} rewrite_source;

bool check_destination(const arguments *args, const tpa_run_files *inputs, tpa_error *error);

/* Reads the trace for the first time, and leaves it ready for the second. NULL on failure. Close the source
 * even then. */
tpa_recording *load_source(const arguments *args, const char *path, rewrite_source *source, tpa_error *error);
/* Makes the source a Chrome trace of `recording`, which is another profiler's. */
bool export_source(const tpa_recording *recording, rewrite_source *source, tpa_error *error);
/* Like load_source, but another profiler's trace is exported, and the result is that of the export. */
tpa_recording *load_chrome_source(const arguments *args, const char *path, rewrite_source *source,
                                  tpa_error *error);
void close_source(rewrite_source *source);

/* To the one -o, which may be stdout, or with --in-place to the operand. */
bool open_sink(const arguments *args, tpa_sink *sink, tpa_error *error);
/* Puts the output in place, if it was `written` and none of the sources has changed. */
bool close_sink(const arguments *args, tpa_sink *sink, bool written, const rewrite_source *sources,
                size_t count, tpa_error *error);

#endif
