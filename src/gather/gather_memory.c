#include "gather_memory.h"

#include "tpa/base/text.h"
#include "tpa/import/file_sets.h"

/* Bytes of JSON open at once. A trace takes up to a fifth of its text in memory, so this is about 1.6 GB:
 * little on a GPU host, and enough to keep a thread busy on each of 64 ranks of 100 MB. */
static const uint64_t MOST_OPEN_TEXT = 8000000000;
/* Real traces shrink 8 to 20 times. A gzip file's own size field wraps at 4 GB, so it is of no use. */
enum { GZIP_RATIO = 15 };

static uint64_t text_size(const tpa_run_file *file)
{
    return tpa_compression_ending(file->path) ? file->bytes * GZIP_RATIO : file->bytes;
}

void tpa_admit_file(tpa_open_files *open, size_t position, const tpa_run_file *file)
{
    pthread_mutex_lock(&open->lock);
    while (open->next != position || (open->open_text && open->open_text + text_size(file) > MOST_OPEN_TEXT))
        pthread_cond_wait(&open->changed, &open->lock);
    open->next++;
    open->open_text += text_size(file);
    pthread_cond_broadcast(&open->changed);
    pthread_mutex_unlock(&open->lock);
}

void tpa_dismiss_file(tpa_open_files *open, const tpa_run_file *file)
{
    pthread_mutex_lock(&open->lock);
    open->open_text -= text_size(file);
    pthread_cond_broadcast(&open->changed);
    pthread_mutex_unlock(&open->lock);
}
