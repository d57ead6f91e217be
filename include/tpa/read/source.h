/* The bytes of a file or pipe, decompressed. */
#ifndef TPA_READ_SOURCE_H
#define TPA_READ_SOURCE_H

#include "tpa/read/scan.h"

typedef struct tpa_source tpa_source;

typedef enum {
    TPA_SOURCE_WHOLE,
    TPA_SOURCE_TRUNCATED,
    TPA_SOURCE_CORRUPT,
    TPA_SOURCE_TRAILING,
    TPA_SOURCE_FAILED
} tpa_source_ending;

typedef enum { TPA_UNCOMPRESSED, TPA_GZIP, TPA_OTHER_COMPRESSION } tpa_compression;

/* Inflated bytes that the gzip checksum does not cover yet. */
typedef struct {
    const unsigned char *bytes;
    size_t length, turn;
} tpa_unsummed;

/* NULL on failure. The path and the options must outlive it. */
tpa_source *tpa_source_open(tpa_input input, const tpa_read_options *options, tpa_error *error);
/* Opens a file for a look at it. NULL for what cannot be opened, and for a pipe, which a look would use up.
 */
tpa_source *tpa_source_peek(const char *path);
/* Accepts NULL. */
void tpa_source_close(tpa_source *source);
const char *tpa_source_path(const tpa_source *source);
const tpa_read_options *tpa_source_options(const tpa_source *source);

/* The first few kilobytes, followed by a NUL. Reading still starts at the first byte. */
tpa_slice tpa_source_head(const tpa_source *source);
/* Gives fewer bytes than asked for only at the end. One thread at a time. */
size_t tpa_source_read(tpa_source *source, char *out, size_t wanted);
/* The same in two halves, of which only the first takes one thread at a time. The second adds the bytes to
 * the gzip checksum. It must follow before they change, and without waiting for a later read. */
size_t tpa_source_read_unsummed(tpa_source *source, char *out, size_t wanted, tpa_unsummed *unsummed);
void tpa_source_sum(tpa_source *source, tpa_unsummed unsummed);
/* A place between two reads of a gzipped file, from which a later reading of that file can go on. */
typedef struct {
    void *inflater; /* NULL when the source has no such places */
    uint64_t position;
} tpa_source_place;

/* Both take a read's turn. */
tpa_source_place tpa_source_tell(tpa_source *source, tpa_arena *arena);
void tpa_source_seek(tpa_source *source, tpa_source_place place);
/* Fetches compressed bytes that a later read would have to wait for. Any thread, at any time. */
void tpa_source_read_ahead(tpa_source *source);
/* For TPA_SOURCE_FAILED, also sets errno. */
tpa_source_ending tpa_source_ended(const tpa_source *source);
/* Why zstd, xz or bzip2 stopped, or NULL. They also refuse sound data, such as that of zstd --long=31. */
const char *tpa_source_complaint(const tpa_source *source);
/* Adds the fault that the ending stands for, unless the damage has it already. */
void tpa_source_note_ending(const tpa_source *source, tpa_damage *damage, int64_t offset);

tpa_compression tpa_source_compression(const tpa_source *source);
/* Its size as it is stored. Of a pipe, what has come so far. */
uint64_t tpa_source_stored_bytes(const tpa_source *source);
/* The length of a regular file that is not compressed, when it was opened; 0 for any other source. */
uint64_t tpa_source_plain_size(const tpa_source *source);
/* Its descriptor, when the source is all of such a file; else -1. */
int tpa_source_whole_file(const tpa_source *source);
/* Reads such a file anywhere, from any thread. */
size_t tpa_source_read_at(tpa_source *source, char *out, size_t wanted, uint64_t offset);

/* Beyond this many, threads only wait for the one that inflates, or for their turn to join. */
enum { TPA_MOST_READING_THREADS = 8 };

/* tpa_scan, for a source that is already open. */
bool tpa_scan_source(tpa_source *source, tpa_pool *strings, const tpa_consumer *consumer,
                     tpa_scan_result *result, tpa_error *error);

#endif
