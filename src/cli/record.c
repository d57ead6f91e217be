/* tpa record. The recorder itself is the Python in data/record/. */
#include "child.h"
#include "console.h"
#include "files.h"

#include "tpa/base/assets.h"
#include "tpa/read/members.h"

#include <assert.h>
#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Compiling, autotuning and the allocator settle within a few steps, and the rest give the unprofiled time.
 * Five recorded steps show their noise. */
enum { DEFAULT_SKIP = 10, DEFAULT_STEPS = 5 };
enum { LONGEST_NOTE = 1000, MOST_NOTES = 8, OPEN_FOLDERS = 8 };

static const char default_folder[] = "tpa-recording";
static const char *const python_files[] = {"sitecustomize.py", "tpa_files.py", "tpa_hooks.py", "tpa_model.py",
                                           "tpa_recorder.py"};

typedef struct {
    tpa_arena *arena;
    const char *path; /* as the user would type it, with its slash */
    /* The Python and its notes. Absolute, and inside the folder, where other machines of the job see it. */
    const char *work;
    bool is_new;
} folder;

static tpa_strings entries_of(const folder *f, const char *path)
{
    tpa_strings entries = {0};
    tpa_error ignored;
    tpa_list_folder(f->arena, path, &entries, &ignored);
    return entries;
}

static bool make_numbered_folder(folder *f, tpa_error *error)
{
    f->path = tpa_format(f->arena, "%s/", default_folder);
    for (int number = 2; mkdir(f->path, 0777) != 0; number++) {
        if (errno != EEXIST)
            return tpa_fail_errno(error, f->path);
        f->path = tpa_format(f->arena, "%s-%d/", default_folder, number);
    }
    return f->is_new = true;
}

static bool make_named_folder(folder *f, const char *path, tpa_error *error)
{
    f->path = tpa_format(f->arena, "%s%s", path, tpa_ends_with(path, "/") ? "" : "/");
    for (const char *slash = f->path; (slash = strchr(slash + 1, '/'));) {
        f->is_new = mkdir(tpa_copy_string(f->arena, f->path, (size_t)(slash - f->path)), 0777) == 0;
        if (!f->is_new && errno != EEXIST)
            return tpa_fail_errno(error, f->path);
    }
    return !entries_of(f, f->path).count ||
           tpa_fail(error, "%s: the folder is not empty, and a recording replaces nothing; name a new one",
                    path);
}

static bool write_python(folder *f, tpa_error *error)
{
    char *absolute = realpath(f->path, NULL);
    if (!absolute)
        return tpa_fail_errno(error, f->path);
    const char *work = tpa_format(f->arena, "%s/.tpa-record", absolute);
    free(absolute);
    if (strchr(work, ':'))
        return tpa_fail(error, "%s: PYTHONPATH cannot hold a path with a colon; choose another with -o",
                        work);
    if (mkdir(work, 0777) != 0)
        return errno == EEXIST ? tpa_fail(error, "%s: another tpa record is using it, or was killed", f->path)
                               : tpa_fail_errno(error, f->path);
    f->work = work;
    if (mkdir(tpa_format(f->arena, "%s/notes", work), 0777) != 0)
        return tpa_fail_errno(error, f->path);
    for (size_t i = 0; i < TPA_COUNT(python_files); i++) {
        const char *text = tpa_asset(tpa_format(f->arena, "record/%s", python_files[i]));
        if (!write_output(f->arena, tpa_format(f->arena, "%s/%s", work, python_files[i]), text, strlen(text),
                          error))
            return false;
    }
    return publish_outputs(error);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void tidy(const folder *f)
{
    if (f->work)
        nftw(f->work, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    if (f->is_new)
        rmdir(f->path); /* only an empty one goes */
}

static void set_environment(const arguments *args, const folder *f)
{
    assert(f->work);
    const char *path = getenv("PYTHONPATH");
    setenv("PYTHONPATH", path && *path ? tpa_format(f->arena, "%s:%s", f->work, path) : f->work, true);
    setenv("TPA_RECORD_SKIP",
           tpa_format(f->arena, "%" PRId64, args->skip.given ? args->skip.value : DEFAULT_SKIP), true);
    setenv("TPA_RECORD_STEPS",
           tpa_format(f->arena, "%" PRId64, args->steps.given ? args->steps.value : DEFAULT_STEPS), true);
    setenv("TPA_RECORD_STOP", args->stop ? "1" : "", true);
}

/* Says what the processes left to be said, each sentence once. Returns whether there was any. */
static bool say_python_notes(const folder *f)
{
    tpa_strings said = {0}, paths = entries_of(f, tpa_format(f->arena, "%s/notes", f->work));
    TPA_EACH (path, paths) {
        char text[LONGEST_NOTE] = "";
        FILE *file = fopen(*path, "re");
        if (file && fgets(text, sizeof text, file) && !tpa_has_string(&said, text) &&
            said.count < MOST_NOTES) {
            TPA_PUSH(f->arena, said, tpa_format(f->arena, "%s", text));
            say("%s", text);
        }
        if (file)
            fclose(file);
    }
    return said.count > 0;
}

static bool has_note(const folder *f, const char *name)
{
    return access(tpa_format(f->arena, "%s/notes/%s", f->work, name), F_OK) == 0;
}

static const char *why_no_steps(const folder *f)
{
    if (!has_note(f, "python"))
        return "the command started no Python that tpa could reach, so no PyTorch. Python's -I, -E and -S "
               "keep "
               "tpa out, as does a container or a machine that lacks PYTHONPATH or the folder";
    if (!has_note(f, "torch"))
        return "the program did not import torch. Run it with the Python that has PyTorch; for other "
               "frameworks, give tpa their own profiler's trace";
    return "PyTorch took no steps: no optimizer stepped, and no module with parameters was called outside "
           "compiled code. Put torch.profiler around the loop yourself, and give tpa its trace";
}

/* On stderr, as stdout is the program's. */
static void print_report(const arguments *args, const folder *f)
{
    arguments analysis = {.arena = args->arena, .command = find_command("analyze"), .pool = args->pool};
    TPA_PUSH(args->arena, analysis.operands, f->path);
    tpa_error error = {""};
    dup2(STDERR_FILENO, STDOUT_FILENO);
    if (analysis.command->run(&analysis, &error) != 0)
        say("%s", error.message);
    fflush(stdout);
    clearerr(stdout);
}

static bool run_command(const arguments *args, const folder *f, int *status, tpa_error *error)
{
    tpa_strings words = args->operands;
    TPA_PUSH(args->arena, words, NULL);
    set_environment(args, f);
    return run_child((char *const *)words.items, status, error);
}

static int run(const arguments *args, tpa_error *error)
{
    folder f = {args->arena};
    int status = 0;
    bool has_run =
        (args->folder ? make_named_folder(&f, args->folder, error) : make_numbered_folder(&f, error)) &&
        write_python(&f, error) && run_command(args, &f, &status, error);
    bool is_recorded = has_run && entries_of(&f, f.path).count;
    if (has_run && WIFSIGNALED(status))
        say("the program was ended by a signal: %s", strsignal(WTERMSIG(status)));
    else if (has_run && WEXITSTATUS(status))
        say("the program exited with status %d", WEXITSTATUS(status));
    if (has_run && !say_python_notes(&f) && !is_recorded)
        say("%s", why_no_steps(&f));
    tidy(&f);
    if (is_recorded && !args->quiet)
        print_report(args, &f);
    if (has_run && WIFSIGNALED(status))
        end_like_child(WTERMSIG(status));
    if (is_recorded)
        return WEXITSTATUS(status);
    if (has_run)
        tpa_fail(error, "nothing was recorded");
    return EXIT_TROUBLE;
}

const tpa_command record_command = {
    .position = 5,
    .name = "record",
    .bit = FOR_RECORD,
    .operands = "-- COMMAND...",
    .summary = "Run a PyTorch program as it is, record a few warm steps, and report on them",
    .fewest = 1,
    .most = SIZE_MAX,
    .examples = "tpa record -- python train.py\n"
                "tpa record -o before/ --stop -- torchrun --nproc-per-node 8 train.py\n"
                "tpa record --skip 50 --steps 20 -- python -m generate\n",
    .run = run,
};
