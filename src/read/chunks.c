#include "chunks.h"

/* Small enough to stay in a core's cache between reading and decoding. */
enum { DEFAULT_CHUNK_BYTES = 768 << 10 };
/* How far before a plain file's nominal chunk boundary a cut is sought. Events are rarely a tenth as long. */
enum { CUT_WINDOW_BYTES = 16 << 10 };

/* A bookmark takes 90 kB, which at this distance is half a percent of the text. */
enum { CHUNKS_PER_BOOKMARK = 24 };

/* The chunker's state before a chunk. */
typedef struct tpa_bookmark {
    uint64_t number, bytes_read;
    tpa_source_place place;
    tpa_text tail;
} bookmark;

tpa_chunker *tpa_chunker_new(tpa_arena *arena, tpa_source *source, const tpa_consumer *consumer)
{
    size_t asked = tpa_source_options(source)->chunk_bytes;
    tpa_chunker *chunker = TPA_NEW(arena, tpa_chunker, 1);
    *chunker = (tpa_chunker){source, consumer,       asked ? asked : DEFAULT_CHUNK_BYTES,
                             0,      TPA_FIRST_TURN, .tail.arena = arena};
    return chunker;
}

void tpa_pad(tpa_text *text)
{
    static const char padding[TPA_PADDING];
    tpa_append(text, padding, sizeof padding);
    text->length -= sizeof padding;
}

/* The length up to the last `}` that `, {` follows; 0 when there is none. */
static size_t guess_cut(const char *text, size_t length)
{
    for (const char *brace = text + length; (brace = memrchr(text, '{', (size_t)(brace - text)));) {
        const char *at = tpa_skip_blanks_back(text, brace);
        if (at == text || at[-1] != ',')
            continue;
        at = tpa_skip_blanks_back(text, at - 1);
        if (at > text && at[-1] == '}')
            return (size_t)(at - text);
    }
    return 0;
}

/* Room for a chunk, for what the one before left over, and for the padding. */
static void reserve(tpa_text *buffer, size_t chunk_bytes)
{
    size_t needed = 2 * chunk_bytes + 2 * (size_t)TPA_PADDING;
    if (buffer->capacity < needed)
        buffer->data = tpa_grow(buffer->arena, buffer->data, &buffer->capacity, needed, 1);
}

const tpa_chunk_outline *tpa_ordinary_chunk(const tpa_guide *guide, uint64_t number)
{
    bool is_known = guide->outline && number < guide->outline->chunks.count;
    return is_known && guide->outline->chunks.items[number].is_ordinary
               ? &guide->outline->chunks.items[number]
               : NULL;
}

static bool is_left_out(const tpa_guide *guide, uint64_t number)
{
    const tpa_chunk_outline *chunk = tpa_ordinary_chunk(guide, number);
    return chunk && guide->needs && !guide->needs(guide->context, chunk);
}

static void add_bookmark(tpa_chunker *chunker, tpa_outline *outline, uint64_t number)
{
    tpa_arena *arena = outline->bookmark_arena;
    tpa_source_place place = tpa_source_tell(chunker->source, arena);
    if (!place.inflater)
        return;
    bookmark *mark = TPA_NEW(arena, bookmark, 1);
    *mark = (bookmark){number, chunker->bytes_read, place, {.arena = arena}};
    tpa_append(&mark->tail, chunker->tail.data, chunker->tail.length);
    TPA_PUSH(arena, outline->bookmarks, mark);
}

/* Goes to the next bookmark, if no chunk from this one up to there is needed. */
static void jump_ahead(tpa_chunker *chunker, const tpa_guide *guide, uint64_t number)
{
    const tpa_outline *outline = guide->outline;
    while (chunker->next_bookmark < outline->bookmarks.count &&
           outline->bookmarks.items[chunker->next_bookmark]->number <= number)
        chunker->next_bookmark++;
    if (chunker->next_bookmark == outline->bookmarks.count)
        return;
    const bookmark *mark = outline->bookmarks.items[chunker->next_bookmark];
    for (; number < mark->number; number++)
        if (!is_left_out(guide, number))
            return;
    tpa_source_seek(chunker->source, mark->place);
    tpa_text_clear(&chunker->tail);
    tpa_append(&chunker->tail, mark->tail.data, mark->tail.length);
    chunker->bytes_read = mark->bytes_read;
    chunker->next_number = mark->number;
}

static bool next_of_stream(tpa_chunker *chunker, tpa_chunk *chunk, tpa_unsummed *unsummed)
{
    if (chunker->exhausted)
        return false;
    tpa_text *buffer = &chunk->buffer;
    tpa_text_clear(buffer);
    tpa_append(buffer, chunker->tail.data, chunker->tail.length);
    reserve(buffer, buffer->length > chunker->chunk_bytes ? buffer->length : chunker->chunk_bytes);
    size_t got = tpa_source_read_unsummed(chunker->source, buffer->data + buffer->length,
                                          chunker->chunk_bytes, unsummed);
    buffer->length += got;
    chunker->exhausted = got < chunker->chunk_bytes;

    size_t cut = chunker->exhausted ? 0 : guess_cut(buffer->data, buffer->length);
    tpa_text_clear(&chunker->tail);
    if (cut) {
        tpa_append(&chunker->tail, buffer->data + cut, buffer->length - cut);
        buffer->length = cut;
    }
    chunk->stretch = (tpa_text_range){buffer->data, buffer->length, chunker->bytes_read, chunker->exhausted};
    chunk->starts_at_event = chunker->cut_at_event;
    chunker->cut_at_event = cut != 0;
    chunker->bytes_read += buffer->length;
    return true;
}

/* Neighbouring chunks both read the window before their nominal boundary, and so agree on the cut in it. */
static bool next_of_plain_file(tpa_chunker *chunker, tpa_chunk *chunk, uint64_t file_size)
{
    size_t size = chunker->chunk_bytes, window = size < CUT_WINDOW_BYTES ? size : CUT_WINDOW_BYTES;
    uint64_t nominal_start = chunk->number * size;
    if (nominal_start >= file_size)
        return false;
    bool is_last = file_size - nominal_start <= size;
    size_t lead = chunk->number ? window : 0, wanted = lead + (is_last ? file_size - nominal_start : size);
    tpa_text *buffer = &chunk->buffer;
    reserve(buffer, size);
    buffer->length = tpa_source_read_at(chunker->source, buffer->data, wanted, nominal_start - lead);
    is_last |= buffer->length < wanted;
    if (buffer->length < lead)
        lead = buffer->length;

    size_t first_cut = guess_cut(buffer->data, lead), start = first_cut ? first_cut : lead;
    size_t last_cut = is_last ? 0 : guess_cut(buffer->data + buffer->length - window, window);
    if (last_cut)
        buffer->length -= window - last_cut;
    tpa_pad(buffer);
    chunk->stretch =
        (tpa_text_range){buffer->data + start, buffer->length - start, nominal_start - lead + start, is_last};
    chunk->starts_at_event = first_cut != 0;
    return true;
}

bool tpa_next_chunk(tpa_chunker *chunker, tpa_chunk *chunk)
{
    uint64_t file_size = tpa_source_plain_size(chunker->source);
    chunk->number = chunker->chunks_taken++;
    const tpa_consumer *consumer = chunker->consumer;
    chunk->is_left_out = is_left_out(&consumer->guide, chunk->number);
    if (file_size)
        return chunk->is_left_out || next_of_plain_file(chunker, chunk, file_size);
    tpa_unsummed unsummed;
    tpa_await_turn(&chunker->reading, chunk->number);
    if (consumer->outline && chunk->number % CHUNKS_PER_BOOKMARK == 0 && chunker->cut_at_event)
        add_bookmark(chunker, consumer->outline, chunk->number);
    if (chunk->is_left_out && chunk->number >= chunker->next_number)
        jump_ahead(chunker, &consumer->guide, chunk->number);
    bool is_jumped = chunk->number < chunker->next_number;
    bool taken = !is_jumped && next_of_stream(chunker, chunk, &unsummed);
    tpa_pass_turn(&chunker->reading);
    if (!taken)
        return is_jumped;
    /* The padding overwrites what lies beyond the cut, so it comes last. */
    tpa_source_sum(chunker->source, unsummed);
    tpa_pad(&chunk->buffer);
    tpa_source_read_ahead(chunker->source);
    return true;
}
