#include "files.h"

#include "tpa/base/temporary.h"
#include "tpa/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct pending {
    char *temporary;
    const char *target, *shown;
    struct pending *next;
} pending;

/* Changed only by the main thread, with signals blocked and the pool idle. */
static pending *_Atomic unfinished;
static pthread_t main_thread;

void discard_outputs(void)
{
    for (const pending *file = unfinished; file; file = file->next)
        unlink(file->temporary);
    unfinished = NULL;
    // NOLINTNEXTLINE(bugprone-signal-handler): system calls only, which the check cannot see from here
    remove_scratch_folder();
}

static void end_by_signal(int number)
{
    /* While the main thread creates a file, it holds signals, and they go to the pool's threads instead. */
    // NOLINTNEXTLINE(bugprone-signal-handler): POSIX lists these three as safe
    if (!pthread_equal(pthread_self(), main_thread) && pthread_kill(main_thread, number) == 0)
        return;
    discard_outputs();
    signal(number, SIG_DFL);
    raise(number);
}

void tpa_out_of_memory(void)
{
    discard_outputs();
    fputs("tpa: out of memory\n", stderr);
    _exit(EXIT_TROUBLE);
}

void guard_outputs(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    main_thread = pthread_self();
    for (size_t i = 0; i < TPA_COUNT(endings); i++)
        if (signal(endings[i], end_by_signal) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

const char *begin_output(tpa_arena *arena, const char *path, tpa_error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return path;
    char *resolved = exists ? realpath(path, NULL) : NULL;
    pending *file = TPA_NEW(arena, pending, 1);
    *file = (pending){
        .target = resolved ? tpa_format(arena, "%s", resolved) : path, .shown = path, .next = unfinished};
    free(resolved);
    file->temporary =
        tpa_format(arena, "%.*s.tpa-XXXXXX", (int)(tpa_base_name(file->target) - file->target), file->target);

    sigset_t before = tpa_hold_signals();
    int descriptor = mkstemp(file->temporary);
    if (descriptor >= 0)
        unfinished = file;
    else
        tpa_fail_errno(error, path);
    tpa_resume_signals(before);
    if (descriptor < 0)
        return NULL;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, exists ? (status.st_mode & 0777) | S_IWUSR : 0666 & ~mask);
    close(descriptor);
    return file->temporary;
}

bool publish_outputs(tpa_error *error)
{
    for (pending *file; (file = unfinished); unfinished = file->next)
        if (rename(file->temporary, file->target) != 0)
            return tpa_fail_errno(error, file->shown);
    return true;
}

const char *stem_of(tpa_arena *arena, const char *path)
{
    static const char *const endings[] = {"/",    ".gz",  ".zst",  ".xz",   ".bz2",   ".tar",
                                          ".tgz", ".zip", ".json", ".xlsx", ".trace", ".pt"};
    char *stem = tpa_copy_string(arena, path, strlen(path));
    for (size_t i = 0; i < TPA_COUNT(endings); i++)
        if (tpa_ends_with(stem, endings[i]) && strlen(stem) > strlen(endings[i]))
            stem[strlen(stem) - strlen(endings[i])] = '\0';
    return tpa_equal(stem, "-") ? "stdin" : tpa_base_name(stem);
}

bool close_output(FILE *out, const char *path, tpa_error *error)
{
    bool failed = !out || ferror(out);
    return (out && fclose(out) == 0 && !failed) || tpa_fail_errno(error, path);
}

bool write_output(tpa_arena *arena, const char *path, const char *bytes, size_t length, tpa_error *error)
{
    const char *temporary = begin_output(arena, path, error);
    if (!temporary)
        return false;
    FILE *out = fopen(temporary, "we");
    if (out)
        fwrite(bytes, 1, length, out);
    return close_output(out, path, error);
}
