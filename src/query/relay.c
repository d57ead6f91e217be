#include "relay.h"

#include "tpa/base/portions.h"

/* A batch stays in a core's cache, and lasts far longer than waking a thread does. */
enum { BATCH_CELLS = 1 << 14, RING_SIZE = 4 };

typedef struct {
    size_t count;
    tpa_cell cells[BATCH_CELLS];
} batch;

typedef struct {
    tpa_row_lister *list;
    void *context;
    tpa_row_sink sink;
    size_t width;
    batch *ring; /* the lister fills that after the last one that it has passed on */

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    size_t passed, delivered;
    bool is_delivering, is_closed;
} relay;

/* Delivers a batch, or waits where it cannot. Called with the lock held, which it lets go of meanwhile. */
static void deliver_or_wait(relay *r)
{
    if (r->is_delivering || r->delivered == r->passed) {
        pthread_cond_wait(&r->changed, &r->lock);
        return;
    }
    batch *next = &r->ring[r->delivered % RING_SIZE];
    r->is_delivering = true;
    pthread_mutex_unlock(&r->lock);
    for (size_t at = 0; at < next->count; at += r->width)
        r->sink.take(r->sink.context, next->cells + at);
    next->count = 0;
    pthread_mutex_lock(&r->lock);
    r->is_delivering = false;
    r->delivered++;
    pthread_cond_broadcast(&r->changed);
}

/* The lister delivers too, as no other thread may be free. */
static void pass_on(relay *r, size_t most_waiting)
{
    pthread_mutex_lock(&r->lock);
    r->passed++;
    pthread_cond_broadcast(&r->changed);
    while (r->passed - r->delivered > most_waiting)
        deliver_or_wait(r);
    pthread_mutex_unlock(&r->lock);
}

static void take(void *context, const tpa_cell *cells)
{
    relay *r = context;
    batch *open = &r->ring[r->passed % RING_SIZE];
    memcpy(open->cells + open->count, cells, r->width * sizeof *cells);
    open->count += r->width;
    if (open->count + r->width > BATCH_CELLS)
        pass_on(r, RING_SIZE - 1);
}

static void end(void *context)
{
    relay *r = context;
    pass_on(r, 0);
    if (r->sink.end)
        r->sink.end(r->sink.context);
}

static void list_rows(void *context)
{
    relay *r = context;
    r->list(r->context, (tpa_row_sink){r->sink.columns, take, r, end});
    pthread_mutex_lock(&r->lock);
    r->is_closed = true;
    pthread_cond_broadcast(&r->changed);
    pthread_mutex_unlock(&r->lock);
}

static void deliver_rows(void *context)
{
    relay *r = context;
    pthread_mutex_lock(&r->lock);
    while (!r->is_closed)
        deliver_or_wait(r);
    pthread_mutex_unlock(&r->lock);
}

void tpa_relay_rows(tpa_threads *threads, tpa_row_lister *list, void *context, tpa_row_sink sink,
                    size_t width)
{
    tpa_arena *arena = tpa_arena_new();
    relay r = {list,
               context,
               sink,
               width,
               TPA_NEW(arena, batch, RING_SIZE),
               PTHREAD_MUTEX_INITIALIZER,
               PTHREAD_COND_INITIALIZER};
    TPA_SIDE_BY_SIDE(threads, &r, list_rows, deliver_rows);
    tpa_arena_free(arena);
}
