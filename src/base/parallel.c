#include "tpa/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MOST_THREADS = 256 };

typedef struct {
    atomic_size_t next;
    size_t count;
    void (*job)(void *context, size_t index);
    void *context;
} job_queue;

int tpa_processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static void *drain(void *argument)
{
    job_queue *queue = argument;
    for (size_t index; (index = atomic_fetch_add(&queue->next, 1)) < queue->count;)
        queue->job(queue->context, index);
    return NULL;
}

void tpa_parallel(size_t count, int threads, void (*job)(void *context, size_t index), void *context)
{
    job_queue queue = {0, count, job, context};
    pthread_t helpers[MOST_THREADS];
    int started = 0;
    while (started + 1 < threads && (size_t)started + 1 < count && started < MOST_THREADS &&
           pthread_create(&helpers[started], NULL, drain, &queue) == 0)
        started++;
    drain(&queue);
    while (started)
        pthread_join(helpers[--started], NULL);
}
