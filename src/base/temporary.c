#include "tpa/base/temporary.h"
#include "tpa/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

sigset_t tpa_hold_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

void tpa_resume_signals(sigset_t before)
{
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

const char *tpa_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

const char *tpa_descriptor_path(tpa_arena *arena, int descriptor)
{
    return tpa_format(arena, "/proc/self/fd/%d", descriptor);
}

int tpa_open_nameless(void)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/tpa-XXXXXX", tpa_temporary_folder());
    sigset_t before = tpa_hold_signals();
    int descriptor = mkostemp(name, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(name);
    tpa_resume_signals(before);
    return descriptor;
}

bool tpa_write_all(int descriptor, const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = write(descriptor, bytes, length);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return true;
}
