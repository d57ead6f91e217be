#include "tpa/read/source.h"
#include "tpa/read/members.h"

#include "codec.h"
#include "raw_input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 1 << 12 }; /* enough for any magic number, or a CSV file's heading */

struct tpa_source {
    tpa_arena *arena;
    const char *path;
    tpa_raw_input raw;
    bool owns_descriptor, gzip, ended, can_seek;
    tpa_source_ending ending;
    uint64_t plain_start, plain_size;
    char head[HEAD_BYTES + 1];
    size_t head_length, head_taken;
    tpa_inflater *inflater;
    tpa_codec *codec; /* for any other compression */
    size_t reads;
};

static void finish(tpa_source *source, tpa_source_ending ending)
{
    source->ending = ending;
    source->ended = true;
}

static bool at_gzip_magic(tpa_source *source)
{
    /* ISA-L 2.30 loses its place in a header that arrives in two parts. */
    tpa_raw_refill(&source->raw);
    return source->raw.unread.left >= 2 && source->raw.unread.next[0] == 0x1F &&
           source->raw.unread.next[1] == 0x8B;
}

/* What follows the last whole member. Tapes and archives pad with zeroes. */
static tpa_source_ending judge_remainder(tpa_source *source)
{
    if (source->raw.unread.left == 1 && *source->raw.unread.next == 0x1F)
        return TPA_SOURCE_TRUNCATED;
    do {
        for (; source->raw.unread.left; source->raw.unread.left--)
            if (*source->raw.unread.next++)
                return TPA_SOURCE_TRAILING;
    } while (tpa_raw_refill(&source->raw));
    return TPA_SOURCE_WHOLE;
}

static size_t read_gzip(tpa_source *source, unsigned char *out, size_t wanted, tpa_unsummed *unsummed)
{
    tpa_byte_queue room = {out, wanted};
    while (room.left && !source->ended) {
        tpa_member_state state = tpa_inflate(source->inflater, &source->raw.unread, &room, unsummed);
        if (state == TPA_MEMBER_BROKEN)
            finish(source, TPA_SOURCE_CORRUPT);
        else if (state == TPA_MEMBER_ENDED && at_gzip_magic(source))
            tpa_inflater_start_member(source->inflater);
        else if (state == TPA_MEMBER_ENDED)
            finish(source, judge_remainder(source));
        else if (room.left && !tpa_raw_refill(&source->raw))
            finish(source, TPA_SOURCE_TRUNCATED);
    }
    return wanted - room.left;
}

static size_t read_on(tpa_source *source, char *out, size_t wanted, tpa_unsummed *unsummed)
{
    *unsummed = (tpa_unsummed){(unsigned char *)out, 0, source->reads++};
    if (source->gzip)
        return read_gzip(source, (unsigned char *)out, wanted, unsummed);
    if (source->ended)
        return 0;
    tpa_source_ending ending = TPA_SOURCE_WHOLE;
    size_t got = source->codec ? tpa_codec_read(source->codec, out, wanted, &ending)
                               : tpa_raw_read(&source->raw, out, wanted);
    if (got < wanted)
        finish(source, ending);
    return got;
}

size_t tpa_source_read_unsummed(tpa_source *source, char *out, size_t wanted, tpa_unsummed *unsummed)
{
    size_t held = source->head_length - source->head_taken, got = held < wanted ? held : wanted;
    memcpy(out, source->head + source->head_taken, got);
    source->head_taken += got;
    return got + read_on(source, out + got, wanted - got, unsummed);
}

void tpa_source_sum(tpa_source *source, tpa_unsummed unsummed)
{
    tpa_inflater_sum(source->inflater, unsummed);
}

tpa_source_place tpa_source_tell(tpa_source *source, tpa_arena *arena)
{
    if (!source->can_seek || source->ended || source->head_taken < source->head_length)
        return (tpa_source_place){0};
    return (tpa_source_place){tpa_inflater_save(source->inflater, arena, source->reads),
                              tpa_raw_position(&source->raw)};
}

void tpa_source_seek(tpa_source *source, tpa_source_place place)
{
    tpa_inflater_restore(source->inflater, place.inflater, source->reads);
    tpa_raw_seek(&source->raw, place.position);
    tpa_raw_refill(&source->raw);
    source->head_taken = source->head_length;
}

void tpa_source_read_ahead(tpa_source *source)
{
    if (source->gzip)
        tpa_raw_read_ahead(&source->raw);
}

size_t tpa_source_read(tpa_source *source, char *out, size_t wanted)
{
    tpa_unsummed unsummed;
    size_t got = tpa_source_read_unsummed(source, out, wanted, &unsummed);
    tpa_source_sum(source, unsummed);
    return got;
}

size_t tpa_source_read_at(tpa_source *source, char *out, size_t wanted, uint64_t offset)
{
    size_t got = 0;
    while (got < wanted) {
        ssize_t more = pread(source->raw.descriptor, out + got, wanted - got,
                             (off_t)(source->plain_start + offset + got));
        if (more < 0 && errno == EINTR)
            continue;
        if (more < 0)
            source->raw.failure = errno;
        if (more <= 0)
            break;
        got += (size_t)more;
    }
    return got;
}

tpa_source *tpa_source_open(tpa_input input, const tpa_read_options *options, tpa_error *error)
{
    int descriptor =
        input.descriptor >= 0 ? input.descriptor : open(tpa_stored_path(input.path), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        tpa_fail_errno(error, input.path);
        return NULL;
    }
    tpa_arena *arena = tpa_arena_new();
    tpa_source *source = TPA_NEW(arena, tpa_source, 1);
    source->arena = arena;
    source->path = input.path;
    source->owns_descriptor = input.descriptor < 0;
    struct stat status;
    uint64_t size = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    off_t position = lseek(descriptor, 0, SEEK_CUR);
    source->raw = (tpa_raw_input){options, descriptor, size, PTHREAD_MUTEX_INITIALIZER};
    tpa_raw_begin(arena, &source->raw);
    source->inflater = tpa_inflater_new(arena, options->zlib);
    source->gzip = at_gzip_magic(source);
    source->can_seek = source->gzip && size && position == 0;
    source->codec = tpa_codec_open(arena, &source->raw);
    if (!source->gzip && !source->codec && position >= 0 && size > (uint64_t)position) {
        source->plain_start = (uint64_t)position;
        source->plain_size = size - source->plain_start;
    }
    source->head_length = tpa_source_read(source, source->head, HEAD_BYTES);
    return source;
}

tpa_source *tpa_source_peek(const char *path)
{
    static const tpa_read_options plain;
    struct stat status;
    tpa_error ignored; /* reading the file reports it */
    bool is_regular = stat(tpa_stored_path(path), &status) == 0 && S_ISREG(status.st_mode);
    return is_regular ? tpa_source_open((tpa_input){path, -1}, &plain, &ignored) : NULL;
}

void tpa_source_close(tpa_source *source)
{
    if (!source)
        return;
    tpa_inflater_free(source->inflater);
    tpa_codec_close(source->codec);
    if (source->owns_descriptor)
        close(source->raw.descriptor);
    tpa_arena_free(source->arena);
}

const char *tpa_source_path(const tpa_source *source)
{
    return source->path;
}

const tpa_read_options *tpa_source_options(const tpa_source *source)
{
    return source->raw.options;
}

tpa_slice tpa_source_head(const tpa_source *source)
{
    return (tpa_slice){source->head, source->head_length};
}

tpa_compression tpa_source_compression(const tpa_source *source)
{
    return source->gzip ? TPA_GZIP : source->codec ? TPA_OTHER_COMPRESSION : TPA_UNCOMPRESSED;
}

uint64_t tpa_source_stored_bytes(const tpa_source *source)
{
    return source->raw.total ? source->raw.total : source->raw.done;
}

uint64_t tpa_source_plain_size(const tpa_source *source)
{
    return source->plain_size;
}

int tpa_source_whole_file(const tpa_source *source)
{
    return source->plain_size && !source->plain_start ? source->raw.descriptor : -1;
}

tpa_source_ending tpa_source_ended(const tpa_source *source)
{
    errno = source->raw.failure;
    return source->raw.failure ? TPA_SOURCE_FAILED : source->ending;
}

const char *tpa_source_complaint(const tpa_source *source)
{
    return source->codec ? tpa_codec_complaint(source->codec) : NULL;
}

void tpa_source_note_ending(const tpa_source *source, tpa_damage *damage, int64_t offset)
{
    static const tpa_fault faults[] = {[TPA_SOURCE_TRUNCATED] = TPA_FAULT_TRUNCATED,
                                       [TPA_SOURCE_CORRUPT] = TPA_FAULT_CORRUPT,
                                       [TPA_SOURCE_TRAILING] = TPA_FAULT_TRAILING};
    if (source->ending != TPA_SOURCE_WHOLE && !damage->faults[faults[source->ending]].count)
        tpa_damage_add(damage, faults[source->ending], 1, offset);
}
