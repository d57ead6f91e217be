/* The scanner's consumer that fills the event store. */
#include "chrome.h"

#include "tpa/read/names.h"
#include "tpa/trace/profilers.h"

typedef struct {
    tpa_import *import;
    tpa_pool *track_keys; /* numbered as the builder numbers its tracks */
    tpa_markers markers;
    tpa_text metadata_events; /* each followed by a NUL */
    tpa_map unknown_groups;   /* from a pid and category to an index plus one */
    tpa_unknown_runs unknown;
} loader;

typedef struct {
    loader *loader;
    tpa_batch batch;
} worker;

static void *new_worker(void *context, tpa_arena *arena, tpa_names *names)
{
    worker *w = TPA_NEW(arena, worker, 1);
    *w = (worker){context, {.arena = arena, .names = names}};
    return w;
}

static void begin(void *context)
{
    tpa_batch_clear(&((worker *)context)->batch);
}

static void take(void *context, const tpa_piece *piece)
{
    worker *w = context;
    if (piece->kind == TPA_PIECE_EVENT)
        tpa_batch_add(&w->batch, piece);
    else if (piece->kind == TPA_PIECE_MEMBER)
        tpa_read_header(w->loader->import->builder, piece);
}

static void commit_unknown(loader *l, const tpa_unknown_run *run)
{
    uint64_t key = tpa_pair(run->pid, run->category);
    uint32_t group = tpa_map_get(&l->unknown_groups, key);
    if (group) {
        l->unknown.items[group - 1].count += run->count;
    } else {
        TPA_PUSH(l->import->scratch, l->unknown, *run);
        tpa_map_put(&l->unknown_groups, key, (uint32_t)l->unknown.count);
    }
}

static bool commit(void *context, tpa_error *error)
{
    loader *l = ((worker *)context)->loader;
    tpa_trace_builder *builder = l->import->builder;
    const tpa_batch *batch = &((worker *)context)->batch;
    const char *events = batch->events.items;
    TPA_EACH (run, batch->runs) {
        uint32_t track = TPA_GROUP(l->track_keys, run->track);
        if (track == tpa_builder_track_count(builder))
            tpa_builder_add_track(
                builder, (tpa_track_address){run->track.rank, run->track.pid, run->track.tid, -1, -1});
        if (run->stream >= 0)
            tpa_builder_address(builder, track)->stream = run->stream;
        tpa_builder_append(builder, track, run->lane, events, run->count);
        events += run->count * tpa_new_event_size(run->lane);
    }
    TPA_EACH (marker, batch->markers)
        TPA_PUSH(l->import->scratch, l->markers, *marker);
    TPA_EACH (run, batch->unknown)
        commit_unknown(l, run);
    if (batch->metadata.length)
        tpa_append(&l->metadata_events, batch->metadata.data, batch->metadata.length);
    tpa_damage_merge(&tpa_builder_recording(builder)->damage, &batch->damage);
    return tpa_builder_check_tracks(builder, error) || tpa_fail_in(error, "%s", l->import->input.path);
}

static bool commit_pairs(loader *l)
{
    tpa_import *import = l->import;
    tpa_shared_names shared = {PTHREAD_MUTEX_INITIALIZER, tpa_builder_recording(import->builder)->strings};
    tpa_names *names = tpa_names_new(import->scratch, &shared);
    worker *w = new_worker(l, import->scratch, names);
    tpa_batch_add_pairs(&w->batch, &l->markers);
    tpa_names_free(names);
    return commit(w, import->error);
}

static bool has_annotations(const tpa_trace *trace)
{
    TPA_EACH (track, trace->tracks)
        if (track->annotations.count)
            return true;
    return false;
}

/* Before 2022, "ProfilerStep#1" and other annotations were recorded as ops. */
static void recover_annotations(tpa_recording *recording)
{
    bool *is_marker = TPA_NEW(recording->arena, bool, tpa_pool_count(recording->strings));
    for (uint32_t name = 0; name < tpa_pool_count(recording->strings); name++)
        is_marker[name] = strchr(tpa_pool_get(recording->strings, name), '#') != NULL;
    TPA_EACH (trace, recording->traces) {
        if (has_annotations(trace))
            continue;
        TPA_EACH (track, trace->tracks)
            TPA_EACH (op, track->ops)
                if (is_marker[op->span.name])
                    TPA_PUSH(recording->arena, track->annotations, op->span);
    }
    tpa_release(is_marker);
}

bool tpa_load_chrome_trace(tpa_import *import)
{
    tpa_recording *recording = tpa_builder_recording(import->builder);
    loader l = {import, tpa_pool_new(import->scratch), .metadata_events.arena = import->scratch,
                .unknown_groups.arena = import->scratch};
    tpa_consumer consumer = {&l, new_worker, begin, take, NULL, commit, import->options->outline};
    tpa_scan_result result;
    if (!tpa_scan_source(import->source, recording->strings, &consumer, &result, import->error) ||
        !commit_pairs(&l))
        return false;
    tpa_damage_merge(&recording->damage, &result.damage);
    recording->event_count = result.event_count;
    recording->is_unclosed = result.is_unclosed;
    recording->is_chrome_json = true;
    recording->profiler = TPA_PYTORCH;

    tpa_arena *scratch = import->scratch;
    tpa_metadata metadata = {scratch, .name_by_pid.arena = scratch, .merged_by_pid.arena = scratch};
    for (size_t at = 0; at < l.metadata_events.length; at += strlen(l.metadata_events.data + at) + 1)
        tpa_read_metadata(&metadata, recording, l.metadata_events.data + at);
    if (!tpa_judge_unknown(import->builder, &metadata, &l.unknown, import->error))
        return tpa_fail_in(import->error, "%s", import->input.path);
    if (tpa_equal(recording->profiler, TPA_PYTORCH))
        import->finish = recover_annotations;
    tpa_address_tracks(import->builder, &metadata, import->options->offsets);
    return true;
}
