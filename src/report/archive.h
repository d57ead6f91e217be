/* Reading the parts of a zip file. */
#ifndef TPA_REPORT_ARCHIVE_H
#define TPA_REPORT_ARCHIVE_H

#include "tpa/base/text.h"

typedef struct {
    void *zip;
    tpa_strings parts;
    TPA_VEC(uint64_t) places; /* of the parts, in the directory */
} tpa_archive;

/* NULL on failure. */
tpa_archive *tpa_archive_open(tpa_arena *arena, const char *path, tpa_error *error);
/* Accepts NULL. */
void tpa_archive_close(tpa_archive *archive);

/* Gets a part in pieces, each followed by a NUL. */
typedef bool tpa_part_reader(void *context, const char *bytes, size_t length, tpa_error *error);
/* Fails when the part is missing, damaged or over `limit` bytes. */
bool tpa_archive_read(tpa_archive *archive, const char *part, uint64_t limit, tpa_part_reader *reader,
                      void *context, tpa_error *error);

#endif
