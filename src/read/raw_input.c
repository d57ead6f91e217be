#include "raw_input.h"

#include <errno.h>
#include <unistd.h>

static size_t read_fully(tpa_raw_input *input, void *out, size_t wanted)
{
    size_t got = 0;
    while (got < wanted) {
        ssize_t more = read(input->descriptor, (char *)out + got, wanted - got);
        if (more < 0 && errno == EINTR)
            continue;
        if (more < 0)
            input->failure = errno;
        if (more <= 0)
            break;
        got += (size_t)more;
    }
    input->done += got;
    if (input->options->progress)
        input->options->progress(input->options->progress_context, input->done, input->total);
    return got;
}

static void read_next_block(tpa_raw_input *input)
{
    if (input->has_next)
        return;
    size_t wanted = input->done ? TPA_BLOCK_BYTES : TPA_FIRST_BLOCK_BYTES;
    input->next_length = read_fully(input, input->blocks[1] + TPA_MOST_KEPT_BYTES, wanted);
    input->has_next = true;
}

void tpa_raw_read_ahead(tpa_raw_input *input)
{
    if (pthread_mutex_trylock(&input->lock) != 0)
        return;
    read_next_block(input);
    pthread_mutex_unlock(&input->lock);
}

bool tpa_raw_refill(tpa_raw_input *input)
{
    size_t kept = input->unread.left;
    if (kept > TPA_MOST_KEPT_BYTES)
        return false;
    pthread_mutex_lock(&input->lock);
    read_next_block(input);
    unsigned char *next = input->blocks[1];
    size_t added = input->next_length;
    if (added) {
        unsigned char *start = memcpy(next + TPA_MOST_KEPT_BYTES - kept, input->unread.next, kept);
        input->unread = (tpa_byte_queue){start, kept + added};
        input->blocks[1] = input->blocks[0];
        input->blocks[0] = next;
        input->has_next = false;
    }
    pthread_mutex_unlock(&input->lock);
    return added != 0;
}

void tpa_raw_begin(tpa_arena *arena, tpa_raw_input *input)
{
    for (size_t i = 0; i < TPA_COUNT(input->blocks); i++)
        input->blocks[i] = tpa_resize(arena, NULL, TPA_MOST_KEPT_BYTES + TPA_BLOCK_BYTES, 1);
    input->unread.next = input->blocks[0];
    tpa_raw_refill(input);
}

size_t tpa_raw_read(tpa_raw_input *input, char *out, size_t wanted)
{
    size_t got = input->unread.left < wanted ? input->unread.left : wanted;
    memcpy(out, input->unread.next, got);
    input->unread.next += got;
    input->unread.left -= got;
    return got < wanted ? got + read_fully(input, out + got, wanted - got) : got;
}

uint64_t tpa_raw_position(tpa_raw_input *input)
{
    pthread_mutex_lock(&input->lock);
    uint64_t position = input->done - (input->has_next ? input->next_length : 0) - input->unread.left;
    pthread_mutex_unlock(&input->lock);
    return position;
}

void tpa_raw_seek(tpa_raw_input *input, uint64_t position)
{
    pthread_mutex_lock(&input->lock);
    if (lseek(input->descriptor, (off_t)position, SEEK_SET) < 0)
        input->failure = errno;
    input->done = position;
    input->has_next = false;
    input->unread.left = 0;
    pthread_mutex_unlock(&input->lock);
}
