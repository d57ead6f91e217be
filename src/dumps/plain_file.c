/* Reading a file whole, as a pickle or as JSON. */
#include "plain.h"

#include <errno.h>

static bool read_bytes(tpa_plain *data, tpa_source *source, tpa_error *error)
{
    enum { STEP_BYTES = 1 << 20 };
    bool is_too_long = tpa_source_plain_size(source) > TPA_MOST_PLAIN_BYTES;
    data->bytes.count = 0;
    for (size_t got = STEP_BYTES; got == STEP_BYTES && !is_too_long;) {
        TPA_RESERVE(data->arena, data->bytes, data->bytes.count + STEP_BYTES + 1);
        got = tpa_source_read(source, data->bytes.items + data->bytes.count, STEP_BYTES);
        data->bytes.count += got;
        is_too_long = data->bytes.count > TPA_MOST_PLAIN_BYTES;
    }
    if (is_too_long)
        return tpa_fail(error, "it is larger than 2 GiB; record with a lower max_entries");
    data->bytes.items[data->bytes.count] = '\0';
    switch (tpa_source_ended(source)) {
    case TPA_SOURCE_FAILED:
        return tpa_fail(error, "%s", strerror(errno));
    case TPA_SOURCE_CORRUPT:
        return tpa_fail(error, "its compressed data is corrupt");
    default:
        return true;
    }
}

bool tpa_read_plain(tpa_plain *data, tpa_source *source, tpa_error *error)
{
    data->items.count = data->stack.count = data->memo.count = data->containers.count = 0;
    if (!read_bytes(data, source, error))
        return false;
    if (!(*data->bytes.items == '\x80' ? tpa_parse_pickle : tpa_parse_plain_json)(data, error))
        return false;
    data->root = data->stack.items[0];
    return true;
}
