#include "console.h"

#include "tpa/base/clock.h"
#include "tpa/base/pool.h"
#include "tpa/report/writers.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, PIPE_WIDTH = 120 };

static struct {
    pthread_mutex_t lock;
    uint64_t done, total;
    double next_draw;
    bool is_drawn;
} bar = {PTHREAD_MUTEX_INITIALIZER};

double seconds_now(void)
{
    return (double)tpa_monotonic_ns() / 1e9;
}

void clear_progress(void)
{
    pthread_mutex_lock(&bar.lock);
    if (bar.is_drawn)
        fputs("\r\033[K", stderr);
    bar.is_drawn = false;
    pthread_mutex_unlock(&bar.lock);
}

void expect_bytes(uint64_t bytes)
{
    pthread_mutex_lock(&bar.lock);
    bar.total += bytes;
    pthread_mutex_unlock(&bar.lock);
}

/* The first drawing waits, so that quick work shows none. Call it with the lock held. */
static bool is_time_to_draw(void)
{
    double now = seconds_now();
    bar.next_draw = bar.next_draw > 0 ? bar.next_draw : now + 0.3;
    if (now < bar.next_draw)
        return false;
    bar.next_draw = now + 0.1;
    bar.is_drawn = true;
    return true;
}

static void draw_bar(const char *activity, uint64_t done, uint64_t total)
{
    int filled = done < total ? (int)(done * BAR_WIDTH / total) : BAR_WIDTH;
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%", activity, BAR_WIDTH, filled, "##############################",
            100.0 * (double)done / (double)(total | 1));
}

static bool can_draw(void)
{
    return isatty(STDERR_FILENO) && !tpa_equal(getenv("TERM"), "dumb");
}

static void advance(void *context, uint64_t done, uint64_t total)
{
    (void)total;
    progress_part *part = context;
    pthread_mutex_lock(&bar.lock);
    bar.done += done - part->done;
    part->done = done;
    if (is_time_to_draw()) {
        if (bar.done <= bar.total)
            draw_bar("Reading", bar.done, bar.total);
        else
            fprintf(stderr, "\rReading %.0f MB\033[K", (double)bar.done / 1e6);
    }
    pthread_mutex_unlock(&bar.lock);
}

void show_cells_written(size_t written, size_t count)
{
    enum { CELLS_THAT_TAKE_SECONDS = 1000000 };
    static bool has_advised;
    if (count >= CELLS_THAT_TAKE_SECONDS && !has_advised)
        say("a workbook of %.1f million cells takes a while; -o DIR/ (CSV) and -o FILE.sqlite are much "
            "faster",
            (double)count / 1e6);
    has_advised = true;
    pthread_mutex_lock(&bar.lock);
    if (can_draw() && is_time_to_draw())
        draw_bar("Writing", written, count);
    pthread_mutex_unlock(&bar.lock);
}

tpa_read_options read_options(const arguments *args, progress_part *part)
{
    bool shows = !args->quiet && can_draw();
    return (tpa_read_options){
        .threads = args->pool, .progress = shows ? advance : NULL, .progress_context = part};
}

void say(const char *format, ...)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_text raw = {.arena = arena}, shown = {.arena = arena};
    va_list args;
    va_start(args, format);
    tpa_append_vformat(&raw, format, args);
    va_end(args);
    tpa_append_printable(&shown, raw.data);
    clear_progress();
    fprintf(stderr, "tpa: %s\n", shown.data);
    tpa_arena_free(arena);
}

void say_notes(const arguments *args, const tpa_report *report)
{
    for (size_t i = 0; !args->quiet && i < report->notes.count; i++)
        say("%s", report->notes.items[i]);
}

bool report_warnings(const arguments *args, const tpa_report *report, tpa_error *error)
{
    enum { MOST_SHOWN = 20 };
    size_t count = report->warnings.count;
    clear_progress();
    /* Each rank warns alike of a config, which must not crowd out the rest. */
    tpa_pool *messages = tpa_pool_new(args->arena);
    size_t distinct = 0;
    TPA_EACH (warning, report->warnings) {
        if (tpa_intern_string(messages, warning->message) <= distinct)
            continue;
        if ((++distinct <= MOST_SHOWN || args->verbose) && (!args->quiet || args->strict))
            say("warning: %s", warning->message);
    }
    if (distinct > MOST_SHOWN && !args->quiet && !args->verbose)
        say("and %zu more warnings; -v shows them", distinct - MOST_SHOWN);
    return !args->strict || !count ||
           tpa_fail(error, "stopping at %s, as --strict asks", count > 1 ? "those warnings" : "that warning");
}

bool wants_color(int descriptor)
{
    const char *refused = getenv("NO_COLOR");
    return isatty(descriptor) && !(refused && *refused) && !tpa_equal(getenv("TERM"), "dumb");
}

size_t text_width(void)
{
    struct winsize size;
    const char *columns = getenv("COLUMNS");
    long wanted = columns ? strtol(columns, NULL, 10) : 0;
    if (wanted > 0)
        return (size_t)wanted;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : PIPE_WIDTH;
}
