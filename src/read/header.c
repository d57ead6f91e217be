/* The members of the top-level object that tpa reads. */
#include "load.h"

#include <limits.h>

static tpa_slice member_of(const char *value, const char *key)
{
    return tpa_json_member(*value == '{' ? value : NULL, key);
}

static int64_t integer_in(const char *object, const char *key, int64_t otherwise)
{
    tpa_slice value = member_of(object, key);
    int64_t number;
    return value.at && tpa_json_scaled(value, 0, &number) ? number : otherwise;
}

static int count_in(const char *object, const char *key)
{
    int64_t count = integer_in(object, key, 0);
    return count > 0 && count <= INT_MAX ? (int)count : 0;
}

static const char *copy_text(tpa_recording *recording, tpa_slice value)
{
    if (!value.at || *value.at != '"')
        return NULL;
    tpa_text text = {.arena = recording->arena};
    tpa_json_text(&text, value);
    return text.data;
}

static void read_device(tpa_recording *recording, const char *entry)
{
    const char *name = copy_text(recording, member_of(entry, "name"));
    tpa_fingerprint fingerprint = {
        name ? name : "",          count_in(entry, "computeMajor"), count_in(entry, "computeMinor"),
        count_in(entry, "numSms"), count_in(entry, "warpSize"),     integer_in(entry, "totalGlobalMem", 0)};
    /* PyTorch's Python writer files the SM count under this key; a real thread limit is far larger. */
    int misfiled = count_in(entry, "maxThreadsPerMultiprocessor");
    if (!fingerprint.sm_count && misfiled < 1024)
        fingerprint.sm_count = misfiled;
    TPA_PUSH(recording->arena, recording->devices,
             (tpa_device){integer_in(entry, "id", 0), integer_in(entry, "rank", -1), fingerprint});
}

static void read_devices(tpa_recording *recording, const char *at)
{
    while (*at != ']' && *(at = tpa_skip_blanks(at + 1)) != ']') {
        if (*at == '{')
            read_device(recording, at);
        at = tpa_skip_blanks(tpa_json_skip(at, 0));
    }
}

void tpa_read_header(tpa_recording *recording, int64_t *rank, const tpa_piece *member)
{
    const char *value = member->text.at;
    int64_t base;
    if (tpa_slice_is(member->key, "\"baseTimeNanoseconds\"")) {
        if (tpa_json_scaled(member->text, 0, &base) && base >= 0 && base <= TPA_LATEST_TIME)
            recording->base_time = base;
    } else if (tpa_slice_is(member->key, "\"host_name\"")) {
        recording->host = copy_text(recording, member->text);
    } else if (tpa_slice_is(member->key, "\"deviceProperties\"") && *value == '[') {
        read_devices(recording, value);
    } else if (tpa_slice_is(member->key, "\"distributedInfo\"")) {
        int64_t number = integer_in(value, "rank", -1);
        *rank = number <= INT_MAX ? number : -1;
        recording->world_size = count_in(value, "world_size");
    }
}
