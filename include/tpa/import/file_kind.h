/* What a file seems to be by its first bytes, without reading it: a profiler's, or something that tpa wrote.
 */
#ifndef TPA_IMPORT_FILE_KIND_H
#define TPA_IMPORT_FILE_KIND_H

#include "tpa/base/arena.h"

/* The first key in a trace that tpa augment wrote beside its input. Its value is that input's name. */
#define TPA_COPY_KEY "tpa_copy_of"

typedef enum {
    TPA_FILE_TEXT,     /* empty, or text that is neither JSON nor a profiler's table */
    TPA_FILE_OPAQUE,   /* JSON or binary data of an unknown kind, so perhaps a recording */
    TPA_FILE_DUMP,     /* a memory snapshot or a Flight Recorder dump */
    TPA_FILE_REPORT,   /* of any command, as JSON or a workbook */
    TPA_FILE_DATABASE, /* of tpa analyze */
    /* The traces, each further from what the profiler wrote than the one before. */
    TPA_FILE_RECORDING, /* also one that was augmented in place */
    TPA_FILE_AUGMENTED,
    TPA_FILE_MERGED,
    TPA_FILE_SLICE,
} tpa_file_kind;

typedef struct {
    tpa_file_kind kind;
    const char *copy_of; /* the value of TPA_COPY_KEY, or NULL */
    bool is_json_report; /* by its text; a workbook is told by its name alone */
    bool is_converted;   /* tpa made it from another profiler's format */
    bool is_edited;      /* a database that was changed after tpa wrote it */
    bool is_first_pass;  /* of tpa record */
    bool is_second_pass; /* which is read with its first, and is no run or rank of its own */
} tpa_file_facts;

/* Anything but a regular file is left unopened, and counts as text. */
tpa_file_facts tpa_peek_at_file(tpa_arena *arena, const char *path);
/* For a trace that does not name its original: whether it has the text of this one, up to an arg that
 * augmenting adds. Both must be regular files. */
bool tpa_is_augmented_copy(const char *path, const char *original);
/* `head` is the first bytes of a text, with a NUL. */
bool tpa_starts_like_report(const char *head);

/* Why the SQLite file may be changing or incomplete, as a phrase; NULL when it is at rest. With
 * `counts_readers`, a program that only has it open counts too. The file need not exist. */
const char *tpa_database_activity(tpa_arena *arena, const char *path, bool counts_readers);

#endif
