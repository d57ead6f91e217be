#include "codec.h"

#include "tpa/base/sort.h"
#include <archive.h>

struct tpa_codec {
    tpa_raw_input *input;
    struct archive *reader;
    bool is_open, is_starved;
    char *block;
};

static const struct {
    const char *magic;
    int (*support)(struct archive *reader);
} codecs[] = {
    {"\x28\xB5\x2F\xFD", archive_read_support_filter_zstd},
    {"\x50\x2A\x4D\x18", archive_read_support_filter_zstd}, /* the skippable frame that pzstd begins with */
    {"\3757zXZ", archive_read_support_filter_xz},
    {"BZh", archive_read_support_filter_bzip2},
};

static la_ssize_t feed(struct archive *reader, void *context, const void **bytes)
{
    (void)reader;
    tpa_codec *codec = context;
    size_t got = tpa_raw_read(codec->input, codec->block, TPA_BLOCK_BYTES);
    codec->is_starved = got == 0;
    *bytes = codec->block;
    return (la_ssize_t)got;
}

tpa_codec *tpa_codec_open(tpa_arena *arena, tpa_raw_input *input)
{
    for (size_t i = 0; i < TPA_COUNT(codecs); i++) {
        size_t length = strlen(codecs[i].magic);
        if (input->unread.left < length || memcmp(input->unread.next, codecs[i].magic, length) != 0)
            continue;
        tpa_codec *codec = TPA_NEW(arena, tpa_codec, 1);
        *codec = (tpa_codec){input, archive_read_new(), .block = TPA_NEW(arena, char, TPA_BLOCK_BYTES)};
        if (!codec->reader)
            tpa_out_of_memory();
        codecs[i].support(codec->reader);
        archive_read_support_format_raw(codec->reader);
        struct archive_entry *entry;
        codec->is_open = archive_read_open(codec->reader, codec, NULL, feed, NULL) == ARCHIVE_OK &&
                         archive_read_next_header(codec->reader, &entry) == ARCHIVE_OK;
        return codec;
    }
    return NULL;
}

size_t tpa_codec_read(tpa_codec *codec, char *out, size_t wanted, tpa_source_ending *ending)
{
    size_t got = 0;
    while (got < wanted) {
        /* libarchive drops what it copied in a call that fails, so a call takes one of its blocks at most. */
        enum { OUTPUT_BLOCK_BYTES = 1 << 16 };
        la_ssize_t more = codec->is_open
                              ? archive_read_data(codec->reader, out + got,
                                                  tpa_min((int64_t)(wanted - got), OUTPUT_BLOCK_BYTES))
                              : -1;
        if (more <= 0) {
            *ending = !more               ? TPA_SOURCE_WHOLE
                      : codec->is_starved ? TPA_SOURCE_TRUNCATED
                                          : TPA_SOURCE_CORRUPT;
            break;
        }
        got += (size_t)more;
    }
    return got;
}

const char *tpa_codec_complaint(const tpa_codec *codec)
{
    return archive_error_string(codec->reader);
}

void tpa_codec_close(tpa_codec *codec)
{
    if (codec)
        archive_read_free(codec->reader);
}
