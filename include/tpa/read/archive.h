/* Opening tar and zip archives. Ranks are read side by side and in their own order, which a compressed tar
 * does not allow. So one pass copies the wanted members to files without a name; see members.h. */
#ifndef TPA_READ_ARCHIVE_H
#define TPA_READ_ARCHIVE_H

#include "tpa/base/error.h"

typedef bool tpa_member_filter(const char *name);

/* If the path names an archive or leads into one, makes its members known. Any other path is left alone. */
bool tpa_open_archive(const char *path, tpa_member_filter *is_wanted, tpa_error *error);

#endif
