#include "child.h"

#include "files.h"

#include "tpa/base/temporary.h"
#include <errno.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Job schedulers warn of the time limit with the user signals. */
static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static _Atomic pid_t child;

static void pass_on(int number, siginfo_t *sender, void *context)
{
    (void)context;
    int before = errno;
    /* The terminal's keys reach the whole group, and a second interrupt would cut the program's clean-up. */
    bool has_it =
        sender->si_code == SI_KERNEL ? number == SIGINT || number == SIGQUIT : sender->si_pid == child;
    if (child > 0 && !has_it)
        kill(child, number);
    errno = before;
}

/* Returns an error number. The child gets the signal mask, and the default for what tpa itself ignores. */
static int spawn(char *const *words, const sigset_t *mask)
{
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGPIPE);
    sigaddset(&defaults, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    pid_t started = 0;
    int failure = posix_spawnp(&started, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    child = failure ? 0 : started;
    return failure;
}

bool run_child(char *const *words, int *status, tpa_error *error)
{
    struct sigaction before[TPA_COUNT(passed_signals)];
    signal(SIGCHLD, SIG_DFL); /* where it is ignored, the status is lost */
    sigset_t mask = tpa_hold_signals();
    int failure = spawn(words, &mask);
    for (size_t i = 0; i < TPA_COUNT(passed_signals); i++)
        sigaction(passed_signals[i],
                  &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART},
                  &before[i]);
    tpa_resume_signals(mask);
    if (!failure && waitpid(child, status, 0) < 0)
        failure = errno;
    child = 0;
    for (size_t i = 0; i < TPA_COUNT(passed_signals); i++)
        sigaction(passed_signals[i], &before[i], NULL);
    errno = failure;
    return !failure || tpa_fail_errno(error, words[0]);
}

void end_like_child(int signal_number)
{
    fflush(NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* tpa's core would replace the program's */
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}
