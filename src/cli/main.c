#include "console.h"
#include "files.h"
#include "help.h"

#include "tpa/base/sort.h"

#include <errno.h>
#include <sqlite3.h>
#include <unistd.h>

/* More than any host has processors; each thread holds some megabytes of buffers. */
enum { MOST_THREADS = 1024 };

static int thread_count(const arguments *args)
{
    return args->threads.given ? (int)tpa_min(args->threads.value, MOST_THREADS) : tpa_processor_count();
}

/* Whether words that name no command are those of tpa analyze, and not a misspelt command's. */
static bool starts_with_input(char **words)
{
    return words[0][0] == '-' || strpbrk(words[0], "./") || access(words[0], F_OK) == 0;
}

static int dispatch(arguments *args, int count, char **words, tpa_error *error)
{
    bool wants_help =
        tpa_equal(words[0], "help") || tpa_equal(words[0], "--help") || tpa_equal(words[0], "-h");
    if (tpa_equal(words[0], "--version")) {
        puts("tpa " TPA_VERSION);
        return 0;
    }
    if (wants_help && count == 1) {
        print_overview(args->arena, stdout);
        return 0;
    }
    const char *name = words[wants_help];
    args->command = find_command(name);
    int skipped = 1;
    if (!args->command && !wants_help && starts_with_input(words)) {
        args->command = find_command("analyze");
        skipped = 0;
    }
    if (!args->command) {
        tpa_fail(error, "unknown command '%s'; see tpa --help", name);
        return EXIT_TROUBLE;
    }
    if (!wants_help && !parse_arguments(args, count - skipped, words + skipped, error))
        return EXIT_TROUBLE;
    if (wants_help || args->help) {
        print_help(args->command, stdout);
        return 0;
    }
    args->pool = tpa_threads_new(thread_count(args));
    return args->command->run(args, error);
}

int main(int argc, char **argv)
{
    arguments args = {.arena = tpa_arena_new()};
    if (argc < 2) {
        print_overview(args.arena, stderr);
        tpa_arena_free(args.arena);
        return EXIT_TROUBLE;
    }
    tpa_tune_allocator();
    /* Its count of memory would take a lock for each allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    guard_outputs();
    tpa_error error = {""};
    int status = dispatch(&args, argc - 1, argv + 1, &error);
    /* A reader that has seen enough, such as head, is no failure. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && status != EXIT_TROUBLE) {
        tpa_fail_errno(&error, "standard output");
        status = EXIT_TROUBLE;
    }
    discard_outputs();
    if (status != 0 && *error.message)
        say("%s", error.message);
    tpa_threads_free(args.pool);
    tpa_arena_free(args.arena);
    return status;
}
