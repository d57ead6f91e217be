/* The files of one run, as the user named them. */
#ifndef TPA_GATHER_FILES_H
#define TPA_GATHER_FILES_H

#include "tpa/base/arena.h"
#include "tpa/base/error.h"

typedef struct {
    const char *path;    /* "-" is stdin */
    uint64_t bytes;      /* 0 when unknown */
    bool from_folder;    /* the user did not choose it, so it may well be no trace */
    bool is_stream;      /* a pipe or the like, which can be read only once */
    bool is_dump;        /* a look has shown that; thousands of them are not worth a second one */
    bool is_json_report; /* likewise; false where there was no look */
} tpa_run_file;

typedef struct {
    TPA_VEC(tpa_run_file) files;
    tpa_strings skipped; /* names in the folders that are not worth opening */
    tpa_strings notes;   /* sentences on what else was passed over */
    uint64_t bytes;
} tpa_run_files;

/* Appends each path, or for a folder or an archive its traces and reports in natural order; of the files that
 * hold one recording, only one. The copies that tpa wrote come last, and a folder's are left out where it has
 * their originals. Fails on a folder that has nothing to open. A missing file fails later, when it is read.
 */
bool tpa_list_files(tpa_arena *arena, const tpa_strings *paths, tpa_run_files *list, tpa_error *error);

/* The runs in a folder or an archive, in natural order: each trace, each report, and each subfolder of ranks.
 */
bool tpa_list_runs(tpa_arena *arena, const char *path, tpa_strings *runs, tpa_error *error);

/* If the path names an archive or leads into one, makes it a folder. Listing does that by itself. */
bool tpa_open_input_archive(const char *path, tpa_error *error);

const char *tpa_base_name(const char *path);

#endif
