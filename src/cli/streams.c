#include "streams.h"

#include "files.h"

#include "tpa/base/temporary.h"
#include "tpa/base/text.h"
#include "tpa/import/file_kind.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

enum {
    PEEK_BYTES = 1024, /* enough for a gzip header, the first Huffman tables and a report's first key */
    HEAD_BYTES = 64,   /* of the text, in which a report has that key */
    FEWEST_BYTES =
        16,        /* a pipe holds at least this many writes, so waiting for more could block its writer */
    RETRY_MS = 10, /* poll cannot wait for more than the bytes that a pipe already holds */
};

tpa_input input_of(const char *path)
{
    return tpa_equal(path, "-") ? (tpa_input){"stdin", STDIN_FILENO} : (tpa_input){path, -1};
}

int open_input(tpa_input input, tpa_error *error)
{
    int descriptor = input.descriptor >= 0 ? fcntl(input.descriptor, F_DUPFD_CLOEXEC, 0)
                                           : open(input.path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        tpa_fail_errno(error, input.path);
    return descriptor;
}

/* -1 when the descriptor is no pipe. */
static ssize_t peek_at_pipe(int descriptor, unsigned char *bytes)
{
    for (;; poll(NULL, 0, RETRY_MS)) {
        struct pollfd state = {descriptor, POLLIN, 0};
        int copy[2];
        bool has_ended = poll(&state, 1, 0) < 0 || (state.revents & POLLHUP);
        if (pipe2(copy, O_CLOEXEC) != 0)
            return -1;
        ssize_t length = tee(descriptor, copy[1], PEEK_BYTES, 0);
        if (length > 0)
            length = read(copy[0], bytes, (size_t)length);
        close(copy[0]);
        close(copy[1]);
        if (length <= 0 || length >= FEWEST_BYTES || has_ended)
            return length;
    }
}

static size_t peek(int descriptor, unsigned char *bytes)
{
    ssize_t length = pread(descriptor, bytes, PEEK_BYTES, lseek(descriptor, 0, SEEK_CUR));
    if (length < 0)
        length = recv(descriptor, bytes, PEEK_BYTES, MSG_PEEK);
    if (length < 0)
        length = peek_at_pipe(descriptor, bytes);
    return length > 0 ? (size_t)length : 0;
}

bool stream_holds_report(int descriptor)
{
    unsigned char bytes[PEEK_BYTES] = {0};
    char head[HEAD_BYTES + 1] = "";
    z_stream gzip = {.next_in = bytes,
                     .avail_in = (uInt)peek(descriptor, bytes),
                     .next_out = (Bytef *)head,
                     .avail_out = HEAD_BYTES};
    if (inflateInit2(&gzip, MAX_WBITS + 16) != Z_OK)
        tpa_out_of_memory();
    if (inflate(&gzip, Z_SYNC_FLUSH) == Z_DATA_ERROR)
        memcpy(head, bytes, HEAD_BYTES);
    inflateEnd(&gzip);
    return tpa_starts_like_report(head);
}

int spool_stream(int descriptor, tpa_error *error)
{
    int kept = tpa_open_nameless();
    FILE *in = fdopen(descriptor, "r"), *out = kept >= 0 ? fdopen(dup(kept), "w") : NULL;
    char buffer[1 << 16];
    bool copied = in && out;
    for (size_t got; copied && (got = fread(buffer, 1, sizeof buffer, in));)
        copied = fwrite(buffer, 1, got, out) == got;
    copied = (!out || fclose(out) == 0) && copied && !ferror(in) && lseek(kept, 0, SEEK_SET) == 0;
    if (!copied)
        tpa_fail(error, "cannot keep the piped input in %s: %s; TMPDIR chooses the folder",
                 tpa_temporary_folder(), strerror(errno));
    if (in)
        fclose(in);
    if (!copied && kept >= 0)
        close(kept);
    return copied ? kept : -1;
}
