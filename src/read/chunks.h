/* Divides a source into chunks for the scanner's threads, each cut where an event seems to end. */
#ifndef TPA_READ_CHUNKS_H
#define TPA_READ_CHUNKS_H

#include "document.h"
#include "tpa/read/source.h"

#include <stdatomic.h>

typedef struct {
    tpa_source *source;
    const tpa_consumer *consumer;
    size_t chunk_bytes;
    atomic_uint_fast64_t chunks_taken;

    tpa_turns reading; /* by chunk; guards the fields below, which a plain file does without */
    tpa_text tail;     /* read, but beyond the last chunk's cut */
    uint64_t bytes_read;
    bool exhausted, cut_at_event;
    uint64_t next_number; /* the chunks before it were read or jumped over */
    size_t next_bookmark; /* of the guide's outline: the first that lies ahead */
} tpa_chunker;

/* Start with {.buffer.arena = ...}, and reuse it. */
typedef struct {
    tpa_text buffer;
    tpa_text_range stretch;
    uint64_t number;
    bool starts_at_event; /* seemingly */
    bool is_left_out;     /* the guide does not need it, and it has no text */
} tpa_chunk;

/* The arena must be the chunker's alone. */
tpa_chunker *tpa_chunker_new(tpa_arena *arena, tpa_source *source, const tpa_consumer *consumer);
/* The guide's outline of the chunk, if it is ordinary; else NULL. */
const tpa_chunk_outline *tpa_ordinary_chunk(const tpa_guide *guide, uint64_t number);
/* Takes the next chunk, from any thread. False when there is none. If a plain file shrinks meanwhile, chunks
 * may follow the final one. */
bool tpa_next_chunk(tpa_chunker *chunker, tpa_chunk *chunk);
/* Puts TPA_PADDING after the text. */
void tpa_pad(tpa_text *text);

#endif
