/* Writing blocks to a file, plain or as one gzip member. */
#include "copy.h"

#include "tpa/base/temporary.h"

#include <zlib.h>

void tpa_block_pack(tpa_block *block, const tpa_sink *sink, bool with_zlib)
{
    if (sink->gzip && block->text.length)
        tpa_deflate_block(block, with_zlib);
}

static bool write_fully(const tpa_sink *sink, const void *bytes, size_t length, tpa_error *error)
{
    return tpa_write_all(sink->descriptor, bytes, length) || tpa_fail_errno(error, sink->name);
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
    unsigned char trailer[8];
    for (int i = 0; i < 4; i++) {
        trailer[i] = (unsigned char)(sink->checksum >> 8 * i);
        trailer[4 + i] = (unsigned char)(sink->length >> 8 * i);
    }
    return !sink->gzip || (write_fully(sink, tpa_deflate_end, sizeof tpa_deflate_end, error) &&
                           write_fully(sink, trailer, sizeof trailer, error));
}
