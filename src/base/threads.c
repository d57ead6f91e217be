#include "tpa/base/threads.h"

#include "tpa/base/arena.h"
#include "tpa/base/clock.h"

#include <assert.h>
#include <sched.h>

/* One call of tpa_parallel. It lives on that caller's stack. */
typedef struct batch {
    tpa_task *task;
    void *context;
    size_t count, started, finished;
    struct batch *newer;
} batch;

struct tpa_threads {
    tpa_arena *arena;
    int count;
    pthread_mutex_t lock; /* guards all below, and every batch */
    pthread_cond_t work_arrived, batch_finished;
    batch *oldest; /* the batches that have tasks left to start */
    TPA_VEC(pthread_t) workers;
    size_t idle_workers;
    bool is_closing;
};

static void unlist(tpa_threads *threads, const batch *work)
{
    batch **link = &threads->oldest;
    while (*link && *link != work)
        link = &(*link)->newer;
    assert(*link);
    *link = work->newer;
}

/* Called and returns with the lock held. */
static void run_next_task(tpa_threads *threads, batch *work)
{
    size_t index = work->started++;
    if (work->started == work->count)
        unlist(threads, work);
    pthread_mutex_unlock(&threads->lock);
    work->task(work->context, index);
    pthread_mutex_lock(&threads->lock);
    if (++work->finished == work->count)
        pthread_cond_broadcast(&threads->batch_finished);
}

/* The oldest batch is the outermost, whose tasks are the largest and share the least. */
static void *serve(void *pool)
{
    tpa_threads *threads = pool;
    pthread_mutex_lock(&threads->lock);
    while (!threads->is_closing) {
        if (!threads->oldest) {
            pthread_cond_wait(&threads->work_arrived, &threads->lock);
            continue;
        }
        threads->idle_workers--;
        run_next_task(threads, threads->oldest);
        threads->idle_workers++;
    }
    pthread_mutex_unlock(&threads->lock);
    return NULL;
}

/* When the system refuses a thread, the work runs on those that there are. */
static void start_workers(tpa_threads *threads, size_t wanted)
{
    pthread_t worker;
    while (threads->idle_workers < wanted && threads->workers.count + 1 < (size_t)threads->count &&
           pthread_create(&worker, NULL, serve, threads) == 0) {
        TPA_PUSH(threads->arena, threads->workers, worker);
        threads->idle_workers++;
    }
}

tpa_threads *tpa_threads_new(int count)
{
    assert(count >= 1);
    tpa_arena *arena = tpa_arena_new();
    tpa_threads *threads = TPA_NEW(arena, tpa_threads, 1);
    *threads = (tpa_threads){arena, count, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                             PTHREAD_COND_INITIALIZER};
    return threads;
}

void tpa_threads_free(tpa_threads *threads)
{
    if (!threads)
        return;
    pthread_mutex_lock(&threads->lock);
    assert(!threads->oldest);
    threads->is_closing = true;
    pthread_cond_broadcast(&threads->work_arrived);
    pthread_mutex_unlock(&threads->lock);
    TPA_EACH (worker, threads->workers)
        pthread_join(*worker, NULL);
    tpa_arena_free(threads->arena);
}

int tpa_threads_count(const tpa_threads *threads)
{
    return threads ? threads->count : 1;
}

size_t tpa_threads_up_to(const tpa_threads *threads, size_t most)
{
    size_t count = (size_t)tpa_threads_count(threads);
    return count < most ? count : most;
}

void tpa_parallel(tpa_threads *threads, size_t count, tpa_task *task, void *context)
{
    if (count < 2 || tpa_threads_count(threads) < 2) {
        for (size_t i = 0; i < count; i++)
            task(context, i);
        return;
    }
    batch work = {task, context, count};
    pthread_mutex_lock(&threads->lock);
    batch **last = &threads->oldest;
    while (*last)
        last = &(*last)->newer;
    *last = &work;
    start_workers(threads, count - 1);
    /* Waking all would have dozens of threads queue for the lock, to find nothing left. */
    for (size_t i = 1; i < count && i <= threads->idle_workers; i++)
        pthread_cond_signal(&threads->work_arrived);

    /* The caller takes only its own tasks: another batch's might wait for the task that it is inside. */
    while (work.started < work.count)
        run_next_task(threads, &work);
    while (work.finished < work.count)
        pthread_cond_wait(&threads->batch_finished, &threads->lock);
    pthread_mutex_unlock(&threads->lock);
}

static void sleep_until(tpa_turns *turns, size_t turn)
{
    if (turns->current >= turn)
        return;
    pthread_mutex_lock(&turns->lock);
    while (turns->current < turn)
        pthread_cond_wait(&turns->passed, &turns->lock);
    pthread_mutex_unlock(&turns->lock);
}

/* Waking a thread takes tens of microseconds, which each of a gigabyte's 2,000 chunks would add to the serial
 * part. So the thread that is next in line stays awake, unless its core has lately had other work. */
static void stay_awake_until(const tpa_turns *turns, size_t turn)
{
    enum {
        LONGEST_TURN_NS = 500000,       /* of a chunk */
        LONGEST_LONE_YIELD_NS = 100000, /* after a longer one, another thread has had the core */
        BUSY_CORE_NS = 100000000,       /* keeps the time slices that yielding gives away to a few percent */
    };
    static _Thread_local int64_t busy_until;
    int64_t now = tpa_monotonic_ns(), end = now + LONGEST_TURN_NS;
    while (turns->current < turn && now < end && now >= busy_until) {
        int64_t before = now;
        sched_yield();
        now = tpa_monotonic_ns();
        if (now - before > LONGEST_LONE_YIELD_NS)
            busy_until = now + BUSY_CORE_NS;
    }
}

void tpa_await_turn(tpa_turns *turns, size_t turn)
{
    assert(turns->current <= turn);
    if (turns->current == turn)
        return;
    sleep_until(turns, turn - 1);
    stay_awake_until(turns, turn);
    sleep_until(turns, turn);
}

void tpa_pass_turn(tpa_turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    turns->current++;
    pthread_cond_broadcast(&turns->passed);
    pthread_mutex_unlock(&turns->lock);
}
