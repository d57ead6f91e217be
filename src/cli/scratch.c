/* Temporary files that no signal leaves behind. */
#include "files.h"

#include "tpa/base/temporary.h"
#include "tpa/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Empty when there is none. Changed only with signals blocked. */
static char folder[PATH_MAX];

const char *begin_scratch_folder(void)
{
    sigset_t before = tpa_hold_signals();
    snprintf(folder, sizeof folder, "%s/tpa-XXXXXX", tpa_temporary_folder());
    if (!mkdtemp(folder))
        *folder = 0;
    tpa_resume_signals(before);
    return *folder ? folder : NULL;
}

void remove_scratch_folder(void)
{
    if (!*folder)
        return;
    sigset_t before = tpa_hold_signals();
    /* opendir allocates, which a signal handler must not. */
    _Alignas(struct dirent64) char entries[1024];
    int listing = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ssize_t length = getdents64(listing, entries, sizeof entries);
    for (ssize_t at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen)
        unlinkat(listing, entries + at + offsetof(struct dirent64, d_name), 0);
    close(listing);
    rmdir(folder);
    *folder = 0;
    tpa_resume_signals(before);
}
