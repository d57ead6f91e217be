#include "tpa/base/deflate.h"

#include <zlib.h>
#ifdef TPA_HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

typedef struct {
    struct isal_zstream stream;
    struct isal_huff_histogram histogram;
    struct isal_hufftables codes;
} isal_compressor;

/* Codes from this much of a block come within 2% of those from all of it. */
enum { SAMPLE_BYTES = 64 << 10 };

/* Level 0 with codes of its own is as fast and as small as level 1, whose bytes depend on the stream's
 * address. */
static void deflate_with_isal(tpa_block *block)
{
    if (!block->compressor)
        block->compressor = TPA_NEW(block->packed.arena, isal_compressor, 1);
    isal_compressor *compressor = block->compressor;
    struct isal_zstream *stream = &compressor->stream;
    compressor->histogram = (struct isal_huff_histogram){0};
    isal_update_histogram((uint8_t *)block->text.data,
                          block->text.length < SAMPLE_BYTES ? (int)block->text.length : SAMPLE_BYTES,
                          &compressor->histogram);
    isal_create_hufftables(&compressor->codes, &compressor->histogram);
    isal_deflate_stateless_init(stream);
    stream->hufftables = &compressor->codes;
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

void tpa_deflate_block(tpa_block *block, bool with_zlib)
{
    size_t room = block->text.length + block->text.length / 8 + 1024;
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
