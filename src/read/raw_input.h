/* The bytes of a file or pipe as they are stored. While one block is inflated, another thread may read the
 * next. */
#ifndef TPA_READ_RAW_INPUT_H
#define TPA_READ_RAW_INPUT_H

#include "inflater.h"

enum {
    TPA_BLOCK_BYTES = 1 << 18, /* read at a time */
    /* Most files are opened several times, just for a look. This holds a gzip header with its longest extra
       field. */
    TPA_FIRST_BLOCK_BYTES = 72 << 10,
    TPA_MOST_KEPT_BYTES = 1 << 12, /* of a block when the next one comes; enough for a gzip header */
};

/* Start with the first four fields. */
typedef struct {
    const tpa_read_options *options;
    int descriptor;
    uint64_t total;       /* 0 when unknown */
    pthread_mutex_t lock; /* guards the descriptor's position, and the four fields below */
    uint64_t done;
    unsigned char *blocks[2]; /* the one in use, then the next */
    size_t next_length;
    bool has_next;
    atomic_int failure;    /* an errno */
    tpa_byte_queue unread; /* of the block in use */
} tpa_raw_input;

/* Reads the first block. */
void tpa_raw_begin(tpa_arena *arena, tpa_raw_input *input);
/* Adds the next block to `unread`, unless that holds over TPA_MOST_KEPT_BYTES. False when it added nothing.
 */
bool tpa_raw_refill(tpa_raw_input *input);
/* Gets the next block ready. Unlike the others, it may run beside tpa_raw_refill. */
void tpa_raw_read_ahead(tpa_raw_input *input);
/* Where the unread bytes begin in a file that was read from its start, and going on from such a place. */
uint64_t tpa_raw_position(tpa_raw_input *input);
void tpa_raw_seek(tpa_raw_input *input, uint64_t position);
/* For input that is never read ahead. Gives fewer bytes than asked for only at the end. */
size_t tpa_raw_read(tpa_raw_input *input, char *out, size_t wanted);

#endif
