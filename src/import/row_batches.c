#include "row_batches.h"

#include <pthread.h>

/* Batches that may be filled ahead of the reader. */
enum { RING_SIZE = 16 };
enum { BATCH_PARAMETER = 1, FIRST_ID_PARAMETER };

static const char batch_type[] = "batch";

struct tpa_prefetcher {
    tpa_arena *arena;
    tpa_row_batch ring[RING_SIZE]; /* each belongs to the thread that claimed it, then to the reader */

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    bool is_filled[RING_SIZE];
    const char *query;
    int64_t first_id;
    uint64_t batch_count, claimed, handed_out, released;
    size_t busy_count;
    bool is_closed;
};

static tpa_sql_value copy_value(tpa_row_batch *batch, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_NULL)
        return (tpa_sql_value){.type = SQLITE_NULL};
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
        return (tpa_sql_value){sqlite3_value_int64(value), 0, SQLITE_INTEGER};
    const void *bytes = type == SQLITE_TEXT ? sqlite3_value_text(value) : sqlite3_value_blob(value);
    tpa_sql_value copy = {(int64_t)batch->bytes.length, bytes ? (uint32_t)sqlite3_value_bytes(value) : 0,
                          SQLITE_TEXT};
    tpa_append(&batch->bytes, bytes ? bytes : "", copy.length);
    batch->bytes.length++; /* keeps the NUL */
    return copy;
}

/* The SQL function. Its first argument is the batch. It is true, and so ends the step, once that is full. */
static void copy_row(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    tpa_row_batch *batch = count > 1 ? sqlite3_value_pointer(arguments[0], batch_type) : NULL;
    if (!batch)
        return;
    batch->width = (size_t)count - 1;
    TPA_RESERVE(batch->bytes.arena, batch->values, batch->values.count + batch->width);
    tpa_sql_value *row = batch->values.items + batch->values.count;
    for (int i = 1; i < count; i++)
        row[i - 1] = copy_value(batch, arguments[i]);
    batch->values.count += batch->width;
    if (batch->values.count == TPA_BATCH_ROWS * batch->width)
        sqlite3_result_int(context, true);
    else
        sqlite3_result_null(context);
}

int tpa_allow_batches(sqlite3 *connection)
{
    return sqlite3_create_function(connection, "tpa_copy_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
                                   copy_row, NULL, NULL);
}

void tpa_fill_batch(tpa_row_batch *batch, sqlite3_stmt *statement)
{
    batch->bytes.length = batch->values.count = 0;
    if (!sqlite3_stmt_busy(statement))
        sqlite3_bind_pointer(statement, BATCH_PARAMETER, batch, batch_type, NULL);
    batch->status = sqlite3_step(statement);
}

tpa_prefetcher *tpa_prefetcher_new(void)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_prefetcher *prefetcher = TPA_NEW(arena, tpa_prefetcher, 1);
    *prefetcher =
        (tpa_prefetcher){arena, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < RING_SIZE; i++)
        prefetcher->ring[i].bytes.arena = tpa_arena_new();
    return prefetcher;
}

void tpa_prefetcher_free(tpa_prefetcher *prefetcher)
{
    for (size_t i = 0; i < RING_SIZE; i++)
        tpa_arena_free(prefetcher->ring[i].bytes.arena);
    tpa_arena_free(prefetcher->arena);
}

static bool has_unclaimed(const tpa_prefetcher *p)
{
    return p->claimed < p->batch_count && p->claimed < p->released + RING_SIZE;
}

/* Called with the lock held, which it lets go of meanwhile. */
static void fill_next(tpa_prefetcher *p, sqlite3_stmt *statement)
{
    uint64_t number = p->claimed++;
    /* The first batch has no lower bound and the last is never full, so rows beyond the ids' range show up.
     */
    int64_t first = number ? p->first_id + (int64_t)number * TPA_BATCH_ROWS : INT64_MIN;
    p->busy_count++;
    pthread_mutex_unlock(&p->lock);
    sqlite3_bind_int64(statement, FIRST_ID_PARAMETER, first);
    tpa_fill_batch(&p->ring[number % RING_SIZE], statement);
    sqlite3_reset(statement);
    pthread_mutex_lock(&p->lock);
    p->is_filled[number % RING_SIZE] = true;
    p->busy_count--;
    pthread_cond_broadcast(&p->changed);
}

void tpa_help_prefetch(tpa_prefetcher *p, sqlite3 *connection)
{
    const char *query = NULL;
    sqlite3_stmt *statement = NULL;
    pthread_mutex_lock(&p->lock);
    while (!p->is_closed) {
        if (has_unclaimed(p) && query != p->query) {
            query = p->query;
            pthread_mutex_unlock(&p->lock);
            sqlite3_finalize(statement);
            sqlite3_prepare_v2(connection, query, -1, &statement, NULL);
            pthread_mutex_lock(&p->lock);
        } else if (has_unclaimed(p) && statement) {
            fill_next(p, statement);
        } else {
            pthread_cond_wait(&p->changed, &p->lock);
        }
    }
    pthread_mutex_unlock(&p->lock);
    sqlite3_finalize(statement);
}

void tpa_close_prefetcher(tpa_prefetcher *p)
{
    pthread_mutex_lock(&p->lock);
    p->is_closed = true;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
}

void tpa_start_prefetch(tpa_prefetcher *p, const char *query, int64_t first_id, int64_t last_id)
{
    pthread_mutex_lock(&p->lock);
    p->query = query;
    p->first_id = first_id;
    p->batch_count = (uint64_t)(last_id - first_id + 1) / TPA_BATCH_ROWS + 1;
    p->claimed = p->handed_out = p->released = 0;
    memset(p->is_filled, 0, sizeof p->is_filled);
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
}

const tpa_row_batch *tpa_next_prefetched(tpa_prefetcher *p, sqlite3_stmt *own)
{
    const tpa_row_batch *batch = NULL;
    pthread_mutex_lock(&p->lock);
    p->released = p->handed_out;
    pthread_cond_broadcast(&p->changed);
    if (p->handed_out < p->batch_count) {
        size_t place = p->handed_out++ % RING_SIZE;
        while (!p->is_filled[place]) {
            if (has_unclaimed(p))
                fill_next(p, own);
            else
                pthread_cond_wait(&p->changed, &p->lock);
        }
        p->is_filled[place] = false;
        batch = &p->ring[place];
    }
    pthread_mutex_unlock(&p->lock);
    return batch;
}

void tpa_stop_prefetch(tpa_prefetcher *p)
{
    pthread_mutex_lock(&p->lock);
    p->batch_count = 0;
    while (p->busy_count)
        pthread_cond_wait(&p->changed, &p->lock);
    pthread_mutex_unlock(&p->lock);
}
