/* Estimates on any machine how long tpa would take on one trace with cores to spare. The linker puts these
 * functions in the place of the thread pool's. They run everything on one thread, and of parallel work count
 * only what further cores could not shorten. The estimate leaves out what threads cost each other: waking,
 * locks, and shared caches and memory. */
#include "tpa/base/threads.h"
#include "tpa/read/source.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { CORES = 64, MOST_KINDS_OF_TURN = 8 };

typedef struct {
    const tpa_turns *turns;
    double since, total; /* `since` is 0 while nobody has the turn */
} turn_time;

/* The turns that the tasks of one parallel call take. The last entry stands for all further kinds. */
typedef struct {
    turn_time kinds[MOST_KINDS_OF_TURN];
} turn_times;

static double saved_seconds, reading_seconds;
static bool is_reading;
static turn_times outside_calls, *innermost = &outside_calls;

static double serial_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9 - saved_seconds;
}

static turn_time *time_of(const tpa_turns *turns)
{
    turn_time *known = innermost->kinds;
    while (known->turns && known->turns != turns && known < innermost->kinds + MOST_KINDS_OF_TURN - 1)
        known++;
    known->turns = turns;
    return known;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names

/* A call is as slow as its longest task, or as the longest stage that its tasks take in turns. Reading has
 * one task per thread, the first of which does all the work here. */
void __wrap_tpa_parallel(tpa_threads *threads, size_t count, tpa_task *task, void *context)
{
    (void)threads;
    bool are_readers = is_reading;
    is_reading = false;
    turn_times turns = {0}, *outer = innermost;
    innermost = &turns;
    double total = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        double start = serial_seconds();
        task(context, i);
        double taken = serial_seconds() - start;
        total += taken;
        longest = fmax(longest, taken);
    }
    innermost = outer;
    longest = are_readers ? total / (double)count : fmax(longest, total / CORES);
    for (size_t i = 0; i < MOST_KINDS_OF_TURN; i++)
        longest = fmax(longest, turns.kinds[i].total);
    saved_seconds += total - longest;
    reading_seconds += are_readers ? longest : 0;
}

void __wrap_tpa_await_turn(tpa_turns *turns, size_t turn)
{
    (void)turn;
    if (time_of(turns)->since == 0)
        time_of(turns)->since = serial_seconds();
}

void __wrap_tpa_pass_turn(tpa_turns *turns)
{
    turn_time *held = time_of(turns);
    held->total += serial_seconds() - held->since;
    held->since = 0;
}

bool __real_tpa_scan_source(tpa_source *source, tpa_pool *strings, const tpa_consumer *consumer,
                            tpa_scan_result *result, tpa_error *error);

bool __wrap_tpa_scan_source(tpa_source *source, tpa_pool *strings, const tpa_consumer *consumer,
                            tpa_scan_result *result, tpa_error *error)
{
    is_reading = true;
    return __real_tpa_scan_source(source, strings, consumer, result, error);
}
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((destructor)) static void print_estimate(void)
{
    fprintf(stderr, "serial seconds: %.3f reading, %.3f after\n", reading_seconds,
            serial_seconds() - reading_seconds);
}
