/* Metadata events: the names of processes, and what tpa's own rewrites say of a trace. */
#include "chrome.h"

#include "track_words.h"

#include <limits.h>

static uint32_t intern_id(tpa_metadata *metadata, tpa_recording *recording, tpa_slice value)
{
    char digits[TPA_INTEGER_BYTES];
    tpa_text text = {.arena = metadata->arena};
    if (value.at)
        tpa_json_text(&text, tpa_whole_number_or(value, digits));
    uint32_t id = tpa_intern(recording->strings, text.data, text.length);
    tpa_release(text.data);
    return id;
}

static void read_process_name(tpa_metadata *metadata, tpa_recording *recording, const char *event,
                              const char *args)
{
    const char *name = tpa_json_string(metadata->arena, tpa_json_member(args, "name"));
    if (!name)
        return;
    TPA_PUSH(metadata->arena, metadata->process_names, name);
    tpa_map_put(&metadata->name_by_pid, intern_id(metadata, recording, tpa_json_member(event, "pid")),
                (uint32_t)metadata->process_names.count);
}

static void read_merged_process(tpa_metadata *metadata, tpa_recording *recording, const char *event,
                                const char *args)
{
    tpa_merged_process process = {tpa_json_integer(args, "tpa_rank", -1),
                                  intern_id(metadata, recording, tpa_json_member(args, "tpa_pid"))};
    if (process.rank < 0 || process.rank > INT_MAX)
        return;
    TPA_PUSH(metadata->arena, metadata->merged, process);
    tpa_map_put(&metadata->merged_by_pid, intern_id(metadata, recording, tpa_json_member(event, "pid")),
                (uint32_t)metadata->merged.count);
    const char *host = tpa_json_string(recording->arena, tpa_json_member(args, "tpa_host"));
    if (host)
        TPA_PUSH(recording->arena, recording->hosts, (tpa_rank_host){process.rank, host});
}

static void read_inherited_damage(tpa_recording *recording, const char *counts)
{
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++) {
        int64_t count = tpa_json_integer(counts, tpa_fault_code(fault), 0);
        if (count > 0)
            tpa_damage_add(&recording->inherited, fault, count < INT_MAX ? count : INT_MAX, -1);
    }
}

static void read_profiler(tpa_recording *recording, const char *args)
{
    const char *profiler = tpa_json_string(recording->arena, tpa_json_member(args, "profiler"));
    if (profiler)
        recording->profiler = profiler;
    recording->failure = tpa_json_string(recording->arena, tpa_json_member(args, "failure"));
    const char *cursor = tpa_json_member(args, "notes").at;
    if (!cursor || *cursor != '[')
        return;
    for (tpa_slice note; tpa_json_next_item(&cursor, &note);)
        if (*note.at == '"')
            tpa_recording_note(recording, "%s", tpa_json_string(recording->arena, note));
}

static bool read_time(const char *object, const char *key, int64_t *time)
{
    tpa_slice value = tpa_json_member(object, key);
    return value.at && tpa_json_scaled(value, 3, time) && *time >= -TPA_LATEST_TIME &&
           *time <= TPA_LATEST_TIME;
}

static void read_slice(tpa_recording *recording, const char *args)
{
    recording->slice = tpa_json_string(recording->arena, tpa_json_member(args, "selection"));
    recording->is_thinned = tpa_slice_is(tpa_json_member(args, "thinned"), "true");
    const char *list = tpa_json_member(args, "steps").at;
    if (!list || *list != '[')
        return;
    for (tpa_slice item; tpa_json_next_item(&list, &item);) {
        tpa_sliced_step step = {0};
        if (*item.at != '{' || !read_time(item.at, "start", &step.start) ||
            !read_time(item.at, "end", &step.end) ||
            !read_time(item.at, "period_start", &step.period_start) ||
            !read_time(item.at, "period_end", &step.period_end))
            return;
        step.rank = tpa_json_integer(item.at, "rank", -1);
        step.source = tpa_json_integer(item.at, "source", -1);
        step.status = tpa_json_integer(item.at, "status", -1);
        step.name = tpa_json_string(recording->arena, tpa_json_member(item.at, "name"));
        TPA_PUSH(recording->arena, recording->sliced_steps, step);
    }
}

void tpa_read_metadata(tpa_metadata *metadata, tpa_recording *recording, const char *event)
{
    tpa_slice name = tpa_json_member(event, "name");
    const char *args = tpa_json_member(event, "args").at;
    if (!name.at)
        return;
    if (tpa_slice_is(name, "\"process_name\""))
        read_process_name(metadata, recording, event, args);
    else if (tpa_slice_is(name, "\"tpa_process\""))
        read_merged_process(metadata, recording, event, args);
    else if (tpa_slice_is(name, "\"tpa_damage\""))
        read_inherited_damage(recording, args);
    else if (tpa_slice_is(name, "\"tpa_slice\""))
        read_slice(recording, args);
    else if (tpa_slice_is(name, "\"tpa_profiler\""))
        read_profiler(recording, args);
}
