/* Decompressing zstd, xz and bzip2, through libarchive. Gzip has a faster path of its own. */
#ifndef TPA_READ_CODEC_H
#define TPA_READ_CODEC_H

#include "raw_input.h"
#include "tpa/read/source.h"

typedef struct tpa_codec tpa_codec;

/* NULL unless the input's unread bytes begin such a stream. */
tpa_codec *tpa_codec_open(tpa_arena *arena, tpa_raw_input *input);
/* Gives fewer bytes than asked for only at the end, and then says how the stream ended. */
size_t tpa_codec_read(tpa_codec *codec, char *out, size_t wanted, tpa_source_ending *ending);
/* In libarchive's words, why it stopped; else NULL. */
const char *tpa_codec_complaint(const tpa_codec *codec);
/* Takes NULL too. */
void tpa_codec_close(tpa_codec *codec);

#endif
