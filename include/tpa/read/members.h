/* An archive is a folder: "run.zip/rank0.json" names its member. Whatever opens or lists an input asks here
 * where its bytes are. The members stay until the process ends. */
#ifndef TPA_READ_MEMBERS_H
#define TPA_READ_MEMBERS_H

#include "tpa/base/error.h"
#include "tpa/base/text.h"

/* The path to hand to the system. For anything but a member, that is `path`. */
const char *tpa_stored_path(const char *path);
/* Whether it is a folder, an archive that was opened, or a folder in one. */
bool tpa_is_folder(const char *path);
/* Whether it is an archive that was opened, or lies in one. */
bool tpa_is_archived(const char *path);
/* Appends the paths in the folder, hidden ones aside, in natural order. */
bool tpa_list_folder(tpa_arena *arena, const char *path, tpa_strings *entries, tpa_error *error);

/* `name` is its path within the archive, with no empty part. The descriptor is taken over; -1 for a member
 * that is only listed. A later member replaces an earlier one of its name. */
void tpa_add_member(const char *archive, const char *name, int descriptor);

#endif
