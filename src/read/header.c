/* The members of the top-level object that tpa reads. */
#include "load.h"

#include <cjson/cJSON.h>
#include <math.h>

static int64_t integer_in(const cJSON *object, const char *key, int64_t otherwise)
{
    double number = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, key));
    return fabs(number) < 0x1p53 ? (int64_t)number : otherwise;
}

static const char *copy_text(tpa_recording *recording, const cJSON *item)
{
    const char *text = cJSON_GetStringValue(item);
    return text ? tpa_copy_string(recording->arena, text, strlen(text)) : NULL;
}

static void read_devices(tpa_recording *recording, const cJSON *list)
{
    for (const cJSON *entry = list->child; entry; entry = entry->next) {
        const char *name = copy_text(recording, cJSON_GetObjectItemCaseSensitive(entry, "name"));
        tpa_fingerprint fingerprint = {name ? name : "",
                                       (int)integer_in(entry, "computeMajor", 0),
                                       (int)integer_in(entry, "computeMinor", 0),
                                       (int)integer_in(entry, "numSms", 0),
                                       (int)integer_in(entry, "warpSize", 0),
                                       integer_in(entry, "totalGlobalMem", 0)};
        /* PyTorch's Python writer files the SM count under this key; a real thread limit is far larger. */
        int64_t misfiled = integer_in(entry, "maxThreadsPerMultiprocessor", 0);
        if (!fingerprint.sm_count && misfiled < 1024)
            fingerprint.sm_count = (int)misfiled;
        TPA_PUSH(recording->arena, recording->devices,
                 (tpa_device){integer_in(entry, "id", 0), integer_in(entry, "rank", -1), fingerprint});
    }
}

void tpa_read_header(tpa_recording *recording, int64_t *rank, const tpa_piece *member)
{
    int64_t base;
    if (tpa_slice_is(member->key, "\"baseTimeNanoseconds\"") && tpa_json_scaled(member->text, 0, &base) &&
        base >= 0 && base < INT64_MAX / 2)
        recording->base_time = base;
    bool is_devices = tpa_slice_is(member->key, "\"deviceProperties\""),
         is_host = tpa_slice_is(member->key, "\"host_name\"");
    if (!is_devices && !is_host && !tpa_slice_is(member->key, "\"distributedInfo\""))
        return;
    cJSON *value = cJSON_ParseWithLength(member->text.at, member->text.length);
    if (is_host) {
        recording->host = copy_text(recording, value);
    } else if (is_devices && cJSON_IsArray(value)) {
        read_devices(recording, value);
    } else if (!is_devices) {
        *rank = integer_in(value, "rank", -1);
        recording->world_size = integer_in(value, "world_size", 0);
    }
    cJSON_Delete(value);
}
