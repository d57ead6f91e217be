/* A .nsys-rep. Its format is closed, so nsys itself exports it into a temporary database. */
#include "database.h"

#include "tpa/base/temporary.h"
#include "tpa/import/file_sets.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of nsys's messages, the end says what went wrong. */
enum { QUOTED_LOG_BYTES = 400 };

typedef struct {
    char *folder, *database, *log;
} workplace;

static bool sniff(tpa_slice head)
{
    return tpa_starts_with(head.at, "NVIDIA Tegra Profiler Report");
}

static void clear(const workplace *place)
{
    unlink(place->database);
    unlink(place->log);
    rmdir(place->folder);
}

/* An export takes minutes and gigabytes. This child removes it if tpa is killed meanwhile. */
static pid_t start_janitor(const workplace *place)
{
    sigset_t all, before, wanted;
    sigfillset(&all);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent)
            sigwait(&wanted, &(int){0});
        clear(place);
        _exit(0);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

static int wait_for(pid_t child)
{
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

/* Returns 0 with the child's wait status, or an errno when it could not start. */
static int run_export(tpa_import *import, const workplace *place, int *status)
{
    const char *path = import->input.path;
    char *report = tpa_format(import->scratch, "%s%s", *path == '-' ? "./" : "", path);
    char *const words[] = {"nsys", "export",   "--type",        "sqlite", "--include-json",
                           "true", "--output", place->database, report,   NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        tpa_out_of_memory();
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, place->log, O_WRONLY | O_CREAT,
                                     S_IRUSR | S_IWUSR);
    pid_t child;
    int failure = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (!failure)
        *status = wait_for(child);
    return failure;
}

static const char *end_of_log(tpa_import *import, const char *path)
{
    char *text = TPA_NEW(import->scratch, char, QUOTED_LOG_BYTES + 1);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return "";
    off_t size = lseek(descriptor, 0, SEEK_END);
    ssize_t length =
        pread(descriptor, text, QUOTED_LOG_BYTES, size > QUOTED_LOG_BYTES ? size - QUOTED_LOG_BYTES : 0);
    close(descriptor);
    while (length > 0 && tpa_is_blank(text[length - 1]))
        text[--length] = '\0';
    for (ssize_t i = 0; i < length; i++)
        if (tpa_is_blank(text[i]))
            text[i] = ' ';
    return tpa_skip_blanks(text);
}

static bool ask_for_export(tpa_import *import, const char *reason, const char *path)
{
    const char *dot = strrchr(path, '.');
    const char *export = tpa_format(import->scratch, "%.*s.sqlite", dot ? (int)(dot - path) : 0, path);
    if (tpa_is_stale_export(export, path))
        return tpa_import_fail(
            import, TPA_ERROR_OTHER,
            "it is an Nsight Systems report, %s. Its export %s is older than it is. Name that "
            "file if it is of this recording; else export again: "
            "nsys export --type sqlite --include-json true --force-overwrite true %s",
            reason, export, path);
    return tpa_import_fail(import, TPA_ERROR_OTHER,
                           "it is an Nsight Systems report, %s. Export it, and give tpa the .sqlite file: "
                           "nsys export --type sqlite --include-json true %s",
                           reason, path);
}

/* Returns the export's descriptor, or -1. */
static int export_into(tpa_import *import, const workplace *place)
{
    int status = 0, failure = run_export(import, place, &status);
    if (failure) {
        ask_for_export(import,
                       failure == ENOENT
                           ? "and nsys is not on PATH"
                           : tpa_format(import->scratch, "and nsys cannot be run (%s)", strerror(failure)),
                       import->input.path);
        return -1;
    }
    int descriptor =
        WIFEXITED(status) && !WEXITSTATUS(status) ? open(place->database, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        tpa_import_fail(import, TPA_ERROR_OTHER,
                        "nsys export failed; it must be no older than the nsys that recorded. It says: %s",
                        end_of_log(import, place->log));
    return descriptor;
}

static bool load(tpa_import *import)
{
    struct stat status;
    if (tpa_source_whole_file(import->source) < 0 || stat(import->input.path, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return ask_for_export(import, "which nsys reads only as an uncompressed file", "REPORT.nsys-rep");
    workplace place = {tpa_format(import->scratch, "%s/tpa-XXXXXX", tpa_temporary_folder())};
    if (!mkdtemp(place.folder))
        return tpa_import_fail(import, TPA_ERROR_OTHER,
                               "cannot export it in %s: %s; TMPDIR chooses the folder",
                               tpa_temporary_folder(), strerror(errno));
    place.database = tpa_format(import->scratch, "%s/export.sqlite", place.folder);
    place.log = tpa_format(import->scratch, "%s/export.log", place.folder);
    pid_t janitor = start_janitor(&place);
    int descriptor = export_into(import, &place);
    clear(&place);
    if (janitor > 0) {
        kill(janitor, SIGKILL);
        wait_for(janitor);
    }
    if (descriptor < 0)
        return false;
    bool loaded = tpa_import_database(import, descriptor);
    close(descriptor);
    return loaded;
}

const tpa_importer tpa_nsys_report_importer = {sniff, load};
