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

/* An archive mostly wraps its files in the folders that it was made from: the innermost of those. Any other
 * path stays. */
const char *tpa_unwrap_folder(const char *path);
/* Fails with the cause when the path leads into an opened archive, and no bytes are kept for it. */
bool tpa_check_member(const char *path, tpa_error *error);

typedef struct {
    const char *name;   /* its path within the archive, with no empty part */
    int descriptor;     /* -1 for a link, and for a member that is only listed */
    const char *target; /* of a link: a name like the first, or empty when it leads outside */
} tpa_archived_file;

/* Takes the descriptor over. A later member replaces an earlier one of its name. */
void tpa_add_member(const char *archive, tpa_archived_file member);

#endif
