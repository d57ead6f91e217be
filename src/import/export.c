#include "tpa/import/export.h"

#include "tpa/base/map.h"
#include "tpa/read/scan.h"

#include <assert.h>
#include <inttypes.h>

enum { FLUSH_BYTES = 1 << 18 };

typedef struct {
    FILE *out;
    tpa_text text;
    bool has_events, has_args;
    const tpa_trace *trace;
    const tpa_track *track;
    const char *address; /* the track's pid and tid, as members */
    tpa_map flows;       /* the correlations that have both a call and GPU work */
    uint64_t flow_base, highest_flow;
    tpa_map taken_pids; /* numbers of the rank's host processes */
} writer;

static void flush(writer *w)
{
    fwrite(w->text.data, 1, w->text.length, w->out);
    tpa_text_clear(&w->text);
}

static void open_event(writer *w, const char *phase, const char *category, const char *name)
{
    if (w->text.length > FLUSH_BYTES)
        flush(w);
    tpa_append_string(&w->text, w->has_events ? ",\n{\"ph\": \"" : "\n{\"ph\": \"");
    w->has_events = true;
    w->has_args = false;
    tpa_append_string(&w->text, phase);
    if (category) {
        tpa_append_string(&w->text, "\", \"cat\": \"");
        tpa_append_string(&w->text, category);
    }
    tpa_append_string(&w->text, "\", \"name\": ");
    tpa_append_json(&w->text, name);
    tpa_append_string(&w->text, w->address);
}

static void open_arg(writer *w, const char *key)
{
    tpa_append_string(&w->text, w->has_args ? ", \"" : ", \"args\": {\"");
    w->has_args = true;
    tpa_append_string(&w->text, key);
    tpa_append_string(&w->text, "\": ");
}

static void put_number(writer *w, const char *key, int64_t number)
{
    open_arg(w, key);
    tpa_append_decimal(&w->text, number, 0);
}

static void put_id(writer *w, const char *key, uint64_t id)
{
    if (id)
        put_number(w, key, (int64_t)id);
}

static void close_event(writer *w)
{
    tpa_append_string(&w->text, w->has_args ? "}}" : "}");
}

/* The store keeps a string's text and another value's JSON alike. Either way this reads back the same. */
static void put_stored_args(writer *w, const tpa_span *span)
{
    for (tpa_arg arg = 0; span->args && arg < TPA_ARG_COUNT; arg++) {
        const char *text = tpa_arg_text(w->trace, span, arg);
        if (!*text || !tpa_arg_key(arg))
            continue;
        open_arg(w, tpa_arg_key(arg));
        bool is_json = arg != TPA_ARG_GROUP_NAME && strchr("[0123456789", *text) && !strchr(text, ' ') &&
                       tpa_json_skip(text, 0) == text + strlen(text);
        if (is_json)
            tpa_append_string(&w->text, text);
        else
            tpa_append_json(&w->text, text);
    }
}

static void open_span(writer *w, const char *category, const tpa_span *span)
{
    open_event(w, "X", category, tpa_name(w->trace, span->name));
    tpa_append_string(&w->text, ", \"ts\": ");
    tpa_append_us(&w->text, span->start);
    tpa_append_string(&w->text, ", \"dur\": ");
    tpa_append_us(&w->text, tpa_duration(span));
    put_stored_args(w, span);
}

static void write_spans(writer *w, const char *category, const tpa_spans *spans)
{
    TPA_EACH (span, *spans) {
        open_span(w, category, span);
        close_event(w);
    }
}

/* The arrow from a launch to its work. */
static void write_flow(writer *w, bool starts, uint64_t correlation, int64_t time)
{
    if (!tpa_map_get(&w->flows, correlation))
        return;
    uint64_t id = w->flow_base + correlation;
    if (id > w->highest_flow)
        w->highest_flow = id;
    open_event(w, starts ? "s" : "f", "ac2g", "ac2g");
    tpa_append_string(&w->text, ", \"id\": ");
    tpa_append_decimal(&w->text, (int64_t)id, 0);
    tpa_append_string(&w->text, starts ? ", \"ts\": " : ", \"bp\": \"e\", \"ts\": ");
    tpa_append_us(&w->text, time);
    close_event(w);
}

static void write_host_events(writer *w)
{
    const tpa_track *track = w->track;
    write_spans(w, "python_function", &track->frames);
    write_spans(w, "user_annotation", &track->annotations);
    write_spans(w, "overhead", &track->overheads);
    for (size_t i = 0; i < track->ops.count; i++) {
        open_span(w, "cpu_op", &track->ops.items[i].span);
        if (tpa_op_sequence(track, i))
            put_number(w, "Sequence number", tpa_op_sequence(track, i) - 1);
        close_event(w);
    }
    for (size_t i = 0; i < track->calls.count; i++) {
        open_span(w, "cuda_runtime", &track->calls.items[i].span);
        put_id(w, "correlation", tpa_call_correlation(track, i));
        close_event(w);
        write_flow(w, true, tpa_call_correlation(track, i), track->calls.items[i].span.start);
    }
}

static void write_gpu_events(writer *w)
{
    static const char *const categories[] = {
        [TPA_KERNEL] = "kernel", [TPA_COPY] = "gpu_memcpy", [TPA_MEMSET] = "gpu_memset"};
    const tpa_track *track = w->track;
    for (size_t i = 0; i < track->gpu.count; i++) {
        const tpa_gpu_event *event = &track->gpu.items[i];
        open_span(w, categories[tpa_gpu_kind(track, i)], &event->span);
        put_number(w, "device", track->device);
        put_number(w, "stream", track->stream);
        put_id(w, "correlation", tpa_gpu_correlation(track, i));
        put_id(w, "graph node id", tpa_gpu_graph_node(track, i));
        if (tpa_gpu_bytes(track, i) >= 0)
            put_number(w, "bytes", tpa_gpu_bytes(track, i));
        close_event(w);
        write_flow(w, false, tpa_gpu_correlation(track, i), event->span.start);
    }
    TPA_EACH (sync, track->syncs) {
        open_span(w, "cuda_sync", &sync->span);
        put_number(w, "stream", sync->stream);
        put_id(w, "correlation", sync->correlation);
        put_number(w, "wait_on_stream", sync->awaited_stream);
        put_id(w, "wait_on_cuda_event_record_corr_id", sync->record_correlation);
        close_event(w);
    }
}

static void write_name(writer *w, const char *kind, const char *name)
{
    open_event(w, "M", NULL, kind);
    open_arg(w, "name");
    tpa_append_json(&w->text, name);
    close_event(w);
}

static bool is_stream(const tpa_track *track)
{
    return track->gpu.count || track->syncs.count;
}

/* It lost its events to their bad times. */
static bool is_empty(const tpa_track *track)
{
    for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++)
        if (track->lanes[lane].count)
            return false;
    return true;
}

/* As in PyTorch's traces, a GPU's pid is its number. That takes text where a host process has the same. */
static void write_track(writer *w, const tpa_track *track, tpa_arena *arena, const char *prefix)
{
    bool starts_process = !w->track || w->track->pid != track->pid;
    w->track = track;
    const char *pid = tpa_name(w->trace, track->pid), *tid = tpa_name(w->trace, track->tid);
    const char *number = is_stream(track) ? tpa_format(arena, "%" PRId64, track->device) : pid;
    uint32_t as_text = tpa_pool_find(w->trace->strings, number, strlen(number));
    if (*prefix || (is_stream(track) && tpa_map_get(&w->taken_pids, as_text)))
        number = tpa_format(arena, "\"%s%s\"", prefix, pid);
    w->address = is_stream(track)
                     ? tpa_format(arena, ", \"pid\": %s, \"tid\": %" PRId64, number, track->stream)
                     : tpa_format(arena, ", \"pid\": %s, \"tid\": %s", number, tid);
    if (starts_process)
        write_name(w, "process_name",
                   tpa_format(arena, "%s%s%s", prefix, is_stream(track) ? "" : "process ", pid));
    write_name(w, "thread_name", tpa_format(arena, "%s%s", is_stream(track) ? "" : "thread ", tid));
    write_host_events(w);
    write_gpu_events(w);
}

/* Only a launch that has work gets an arrow. Its id is the correlation, as in PyTorch's traces, moved past
 * those of the ranks before. */
static void survey_rank(writer *w, tpa_arena *arena)
{
    tpa_map has_work = {.arena = arena};
    w->flow_base = w->highest_flow;
    w->flows = w->taken_pids = (tpa_map){.arena = arena};
    TPA_EACH (track, w->trace->tracks)
        for (size_t i = 0; i < track->gpu.count; i++)
            tpa_map_put(&has_work, tpa_gpu_correlation(track, i), true);
    TPA_EACH (track, w->trace->tracks) {
        if (!is_stream(track))
            tpa_map_put(&w->taken_pids, track->pid, true);
        for (size_t i = 0; i < track->calls.count; i++) {
            uint64_t correlation = tpa_call_correlation(track, i);
            if (correlation && tpa_map_get(&has_work, correlation))
                tpa_map_put(&w->flows, correlation, true);
        }
    }
}

static void write_devices(writer *w, const tpa_recording *recording)
{
    tpa_append_string(&w->text, "\"deviceProperties\": [");
    TPA_EACH (device, recording->devices) {
        const tpa_fingerprint *gpu = &device->fingerprint;
        tpa_append_format(&w->text, "%s\n{\"id\": %" PRId64 ", \"name\": ",
                          device > recording->devices.items ? "," : "", device->id);
        tpa_append_json(&w->text, gpu->name);
        if (device->rank >= 0)
            tpa_append_format(&w->text, ", \"rank\": %" PRId64, device->rank);
        tpa_append_format(&w->text,
                          ", \"totalGlobalMem\": %" PRId64
                          ", \"computeMajor\": %d, \"computeMinor\": %d, \"numSms\": %d, "
                          "\"warpSize\": %d}",
                          gpu->memory_bytes, gpu->major, gpu->minor, gpu->sm_count, gpu->warp_size);
    }
    tpa_append_string(&w->text, "],\n");
}

static void write_header(writer *w, const tpa_recording *recording)
{
    tpa_append_string(&w->text, "{\"schemaVersion\": 1, \"displayTimeUnit\": \"ms\",\n");
    write_devices(w, recording);
    if (recording->traces.count == 1 && recording->traces.items[0].rank >= 0)
        tpa_append_format(&w->text, "\"distributedInfo\": {\"rank\": %" PRId64 "},\n",
                          recording->traces.items[0].rank);
    if (recording->host) {
        tpa_append_string(&w->text, "\"host_name\": ");
        tpa_append_json(&w->text, recording->host);
        tpa_append_string(&w->text, ",\n");
    }
    tpa_append_format(&w->text, "\"baseTimeNanoseconds\": %" PRId64 ",\n\"traceEvents\": [",
                      recording->base_time);

    w->address = ", \"pid\": 0, \"tid\": 0";
    open_event(w, "M", NULL, "tpa_profiler");
    open_arg(w, "profiler");
    tpa_append_json(&w->text, recording->profiler);
    open_arg(w, "notes");
    tpa_append_string(&w->text, "[");
    TPA_EACH (note, recording->notes) {
        tpa_append_string(&w->text, note > recording->notes.items ? ", " : "");
        tpa_append_json(&w->text, *note);
    }
    tpa_append_string(&w->text, "]");
    if (recording->failure) {
        open_arg(w, "failure");
        tpa_append_json(&w->text, recording->failure);
    }
    close_event(w);
}

bool tpa_write_chrome_trace(const tpa_recording *recording, FILE *out)
{
    assert(!recording->is_chrome_json);
    writer w = {out, {.arena = tpa_arena_new()}};
    write_header(&w, recording);
    TPA_EACH (trace, recording->traces) {
        tpa_arena *arena = tpa_arena_new();
        const char *prefix =
            recording->traces.count > 1 ? tpa_format(arena, "[rank %" PRId64 "] ", trace->rank) : "";
        w.trace = trace;
        survey_rank(&w, arena);
        w.track = NULL;
        TPA_EACH (track, trace->tracks)
            if (!is_empty(track))
                write_track(&w, track, arena, prefix);
        tpa_arena_free(arena);
    }
    tpa_append_string(&w.text, "\n]}\n");
    flush(&w);
    tpa_arena_free(w.text.arena);
    return fflush(out) == 0 && !ferror(out);
}
