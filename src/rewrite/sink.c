/* Parallel gzip: each block is deflated alone and ends on a byte, so blocks simply follow each other. */
#include "copy.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>
#ifdef TPA_HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

typedef struct {
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
} isal_compressor;

static void deflate_with_isal(tpa_block *block)
{
    if (!block->compressor)
        block->compressor = TPA_NEW(block->packed.arena, isal_compressor, 1);
    isal_compressor *compressor = block->compressor;
    struct isal_zstream *stream = &compressor->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = compressor->tables;
    stream->level_buf_size = sizeof compressor->tables;
    stream->flush = FULL_FLUSH;
    stream->next_in = (uint8_t *)block->text.data;
    stream->avail_in = (uint32_t)block->text.length;
    stream->next_out = (uint8_t *)block->packed.data;
    stream->avail_out = (uint32_t)block->packed.capacity;
    if (isal_deflate_stateless(stream) != COMP_OK)
        tpa_out_of_memory();
    block->packed.length = stream->total_out;
    block->checksum = crc32_gzip_refl(0, (const uint8_t *)block->text.data, block->text.length);
}
#endif

static void deflate_with_zlib(tpa_block *block)
{
    z_stream stream = {.next_in = (Bytef *)block->text.data,
                       .avail_in = (uInt)block->text.length,
                       .next_out = (Bytef *)block->packed.data,
                       .avail_out = (uInt)block->packed.capacity};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK ||
        deflate(&stream, Z_SYNC_FLUSH) != Z_OK)
        tpa_out_of_memory();
    block->packed.length = stream.total_out;
    block->checksum = (uint32_t)crc32_z(0, (const Bytef *)block->text.data, block->text.length);
    deflateEnd(&stream);
}

void tpa_block_pack(tpa_block *block, const tpa_sink *sink, bool with_zlib)
{
    size_t room = block->text.length + block->text.length / 8 + 1024;
    if (!sink->gzip || !block->text.length)
        return;
    if (room > block->packed.capacity)
        block->packed.data =
            tpa_grow(block->packed.arena, block->packed.data, &block->packed.capacity, room, 1);
#ifdef TPA_HAVE_ISAL
    (with_zlib ? deflate_with_zlib : deflate_with_isal)(block);
#else
    (void)with_zlib;
    deflate_with_zlib(block);
#endif
}

static bool write_fully(const tpa_sink *sink, const void *bytes, size_t length, tpa_error *error)
{
    for (size_t done = 0; done < length;) {
        ssize_t more = write(sink->descriptor, (const char *)bytes + done, length - done);
        if (more < 0 && errno != EINTR)
            return tpa_fail_errno(error, sink->name);
        done += more < 0 ? 0 : (size_t)more;
    }
    return true;
}

bool tpa_sink_write(tpa_sink *sink, const tpa_block *block, tpa_error *error)
{
    static const unsigned char header[] = {0x1F, 0x8B, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    if (!sink->gzip || !block->text.length)
        return write_fully(sink, block->text.data, block->text.length, error);
    if (!sink->has_begun && !write_fully(sink, header, sizeof header, error))
        return false;
    sink->has_begun = true;
    sink->checksum = (uint32_t)crc32_combine(sink->checksum, block->checksum, (z_off_t)block->text.length);
    sink->length += block->text.length;
    return write_fully(sink, block->packed.data, block->packed.length, error);
}

bool tpa_sink_print(tpa_sink *sink, const char *text, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_block block = {.text.arena = arena, .packed.arena = arena};
    tpa_append_string(&block.text, text);
    tpa_block_pack(&block, sink, false);
    bool written = tpa_sink_write(sink, &block, error);
    tpa_arena_free(arena);
    return written;
}

bool tpa_sink_finish(tpa_sink *sink, tpa_error *error)
{
    unsigned char trailer[10] = {3, 0}; /* an empty last block */
    for (int i = 0; i < 4; i++) {
        trailer[2 + i] = (unsigned char)(sink->checksum >> 8 * i);
        trailer[6 + i] = (unsigned char)(sink->length >> 8 * i);
    }
    return !sink->gzip || write_fully(sink, trailer, sizeof trailer, error);
}
