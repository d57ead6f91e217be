/* The members of the top-level object that tpa reads. */
#include "chrome.h"

#include "tpa/trace/recorded.h"

#include <limits.h>

/* No GPU has this many SMs, and none allows fewer threads on one. */
enum { FEWEST_THREADS_PER_SM = 1024 };

static int count_in(const char *object, const char *key)
{
    int64_t count = tpa_json_integer(object, key, 0);
    return count > 0 && count <= INT_MAX ? (int)count : 0;
}

static void read_device(tpa_recording *recording, const char *entry)
{
    const char *name = tpa_json_string(recording->arena, tpa_json_member(entry, "name"));
    tpa_fingerprint fingerprint = {name ? name : "",
                                   count_in(entry, "computeMajor"),
                                   count_in(entry, "computeMinor"),
                                   count_in(entry, "numSms"),
                                   count_in(entry, "warpSize"),
                                   tpa_json_integer(entry, "totalGlobalMem", 0)};
    /* PyTorch's Python writer files the SM count under this key; a real thread limit is far larger. */
    int misfiled = count_in(entry, "maxThreadsPerMultiprocessor");
    if (!fingerprint.sm_count && misfiled < FEWEST_THREADS_PER_SM)
        fingerprint.sm_count = misfiled;
    TPA_PUSH(
        recording->arena, recording->devices,
        (tpa_device){tpa_json_integer(entry, "id", 0), tpa_json_integer(entry, "rank", -1), fingerprint});
}

static void read_group(tpa_recording *recording, const char *entry)
{
    const char *name = tpa_json_string(recording->arena, tpa_json_member(entry, "pg_name"));
    const char *description = tpa_json_string(recording->arena, tpa_json_member(entry, "pg_desc"));
    tpa_process_group group = {name ? name : "", description ? description : "", count_in(entry, "pg_size")};
    const char *cursor = tpa_json_member(entry, "ranks").at;
    int64_t rank;
    if (cursor && *cursor == '[')
        for (tpa_slice item; tpa_json_next_item(&cursor, &item);)
            if (tpa_json_scaled(item, 0, &rank))
                TPA_PUSH(recording->arena, group.ranks, rank);
    TPA_PUSH(recording->arena, recording->groups, group);
}

/* `list` may be NULL, or any value. */
static void read_objects(tpa_recording *recording, const char *list,
                         void (*read)(tpa_recording *, const char *))
{
    if (list && *list == '[')
        for (tpa_slice item; tpa_json_next_item(&list, &item);)
            if (*item.at == '{')
                read(recording, item.at);
}

/* Its value times 10^decimals; 0 for anything but a positive number. */
static int64_t positive_in(const char *object, const char *key, int decimals)
{
    tpa_slice value = tpa_json_member(object, key);
    int64_t number;
    return value.at && tpa_json_scaled(value, decimals, &number) && number > 0 ? number : 0;
}

static tpa_recorded *read_recorded(tpa_arena *arena, const char *facts)
{
    tpa_recorded *recorded = TPA_NEW(arena, tpa_recorded, 1);
    tpa_slice config = tpa_json_member(facts, "config");
    *recorded = (tpa_recorded){
        .name = tpa_json_string(arena, tpa_json_member(facts, "name")),
        .id = tpa_json_string(arena, tpa_json_member(facts, "id")),
        .is_detailed = tpa_equal(tpa_json_string(arena, tpa_json_member(facts, "pass")), "detailed"),
        .steps_are_calls = tpa_equal(tpa_json_string(arena, tpa_json_member(facts, "steps_are")), "model"),
        .unprofiled_step = positive_in(facts, "unprofiled_step_us", 3),
        .profiled_step = positive_in(facts, "profiled_step_us", 3),
        .parameters = positive_in(facts, "parameters", 0),
        .trainable_parameters = positive_in(facts, "trainable_parameters", 0),
        .batch_tokens = count_in(facts, "batch_tokens"),
        .context_length = count_in(facts, "context_length"),
        .config = config.at && *config.at == '{' ? tpa_copy_string(arena, config.at, config.length) : NULL};
    return recorded;
}

void tpa_read_header(tpa_trace_builder *builder, const tpa_piece *member)
{
    tpa_recording *recording = tpa_builder_recording(builder);
    const char *value = member->text.at;
    int64_t base;
    if (tpa_slice_is(member->key, "\"baseTimeNanoseconds\"")) {
        if (tpa_json_scaled(member->text, 0, &base) && base >= 0 && base <= TPA_LATEST_TIME)
            recording->base_time = base;
    } else if (tpa_slice_is(member->key, "\"host_name\"")) {
        recording->host = tpa_json_string(recording->arena, member->text);
    } else if (tpa_slice_is(member->key, "\"tpa_record\"")) {
        recording->recorded = read_recorded(recording->arena, value);
    } else if (tpa_slice_is(member->key, "\"deviceProperties\"")) {
        read_objects(recording, value, read_device);
    } else if (tpa_slice_is(member->key, "\"distributedInfo\"")) {
        int64_t rank = tpa_json_integer(value, "rank", -1);
        tpa_builder_set_default_rank(builder, rank <= INT_MAX ? rank : -1);
        recording->world_size = count_in(value, "world_size");
        read_objects(recording, tpa_json_member(value, "pg_config").at, read_group);
    }
}
