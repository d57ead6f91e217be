/* What the reader made of a file, as text that two readings can be compared by. */
#ifndef TPA_TESTS_UNIT_TRANSCRIPT_H
#define TPA_TESTS_UNIT_TRANSCRIPT_H

#include "tpa/read/names.h"

#include "tpa/read/scan.h"

#include <inttypes.h>

typedef struct {
    uint64_t offset;
    const char *text;
    uint32_t words[TPA_WORD_COUNT];
    tpa_record record; /* its words are no longer valid */
} scanned_event;

typedef struct {
    tpa_arena *arena;
    tpa_strings strings; /* by id */
    bool read;
    tpa_error error;
    tpa_scan_result result;
    tpa_text document; /* put together again from the pieces */
    TPA_VEC(scanned_event) events;
} scanned_file;

typedef struct {
    scanned_file *whole, part;
    tpa_names *names;
} scan_worker;

static inline void *new_scan_worker(void *whole, tpa_arena *arena, tpa_names *names)
{
    scan_worker *worker = TPA_NEW(arena, scan_worker, 1);
    *worker = (scan_worker){whole, {.arena = arena, .document.arena = arena}, names};
    return worker;
}

static inline void begin_stretch(void *context)
{
    scan_worker *worker = context;
    tpa_text_clear(&worker->part.document);
    worker->part.events.count = 0;
}

static inline void take_piece(void *context, const tpa_piece *piece)
{
    static const char *const punctuation[] = {"{", ":", "[", "", "]", "}"};
    scan_worker *worker = context;
    scanned_file *part = &worker->part;
    tpa_append(&part->document, piece->lead.at, piece->lead.length);
    if (piece->kind == TPA_PIECE_EVENTS_OPEN && piece->lead.length)
        tpa_append_string(&part->document, "\"traceEvents\":");
    tpa_append(&part->document, piece->key.at, piece->key.length);
    tpa_append_string(&part->document, punctuation[piece->kind]);
    tpa_append(&part->document, piece->text.at, piece->text.length);
    if (piece->kind != TPA_PIECE_EVENT)
        return;
    scanned_event event = {piece->offset, tpa_copy_string(part->arena, piece->text.at, piece->text.length),
                           .record = *piece->record};
    for (tpa_word word = 0; word < TPA_WORD_COUNT; word++)
        event.words[word] = tpa_names_value(worker->names, piece->record->words[word]);
    TPA_PUSH(part->arena, part->events, event);
}

static inline bool commit_stretch(void *context, tpa_error *error)
{
    (void)error;
    scanned_file *whole = ((scan_worker *)context)->whole, *part = &((scan_worker *)context)->part;
    tpa_append(&whole->document, part->document.data, part->document.length);
    TPA_EACH (event, part->events) {
        event->text = tpa_copy_string(whole->arena, event->text, strlen(event->text));
        TPA_PUSH(whole->arena, whole->events, *event);
    }
    return true;
}

static inline scanned_file *scan_file(tpa_arena *arena, const char *path, tpa_read_options options)
{
    /* The scanner's pool grows while stretches are committed, so it cannot share their arena. */
    tpa_arena *pool_arena = tpa_arena_new();
    tpa_pool *pool = tpa_pool_new(pool_arena);
    scanned_file *file = TPA_NEW(arena, scanned_file, 1);
    *file = (scanned_file){arena, .document.arena = arena};
    tpa_consumer consumer = {file, new_scan_worker, begin_stretch, take_piece, NULL, commit_stretch};
    file->read = tpa_scan((tpa_input){path, -1}, &options, pool, &consumer, &file->result, &file->error);
    for (uint32_t id = 0; id < tpa_pool_count(pool); id++)
        TPA_PUSH(arena, file->strings, tpa_format(arena, "%s", tpa_pool_get(pool, id)));
    tpa_arena_free(pool_arena);
    return file;
}

static inline int64_t fault_count(const tpa_damage *damage)
{
    int64_t count = 0;
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++)
        count += damage->faults[fault].count;
    return count;
}

static inline void describe_damage(tpa_text *text, const tpa_damage *damage)
{
    for (tpa_fault fault = 0; fault < TPA_FAULT_COUNT; fault++)
        if (damage->faults[fault].count)
            tpa_append_format(text, "fault %d: %" PRId64 " from %" PRId64 "\n", fault,
                              damage->faults[fault].count, damage->faults[fault].first_offset);
}

static inline const char *describe_scan(const scanned_file *file)
{
    if (!file->read)
        return file->error.message;
    tpa_text text = {.arena = file->arena};
    describe_damage(&text, &file->result.damage);
    TPA_EACH (event, file->events) {
        tpa_append_format(&text, "\nat %" PRIu64, event->offset);
        for (tpa_word word = 0; word < TPA_WORD_COUNT; word++)
            tpa_append_item(&text, "|", file->strings.items[event->words[word]]);
        for (tpa_field field = 0; field < TPA_FIELD_COUNT; field++)
            if (event->record.present >> field & 1)
                tpa_append_format(&text, " field%d=%" PRId64, field, event->record.numbers[field]);
        for (tpa_arg arg = 0; event->record.has_args && arg < TPA_ARG_COUNT; arg++)
            tpa_append_item(&text, "|", file->strings.items[event->record.args.text[arg]]);
    }
    tpa_append_format(&text, "\n%" PRId64 " events\n%s", file->result.event_count, file->document.data);
    return text.data;
}

static inline void describe_lane(tpa_text *text, const tpa_trace *trace, const tpa_track *track,
                                 tpa_lane lane)
{
    for (size_t i = 0; i < track->lanes[lane].count; i++) {
        const tpa_span *span = (const tpa_span *)(track->lanes[lane].items + i * tpa_lane_size(lane));
        tpa_append_format(text, "\n%" PRId64 "|%s|%s lane %d: %" PRId64, trace->rank,
                          tpa_name(trace, track->pid), tpa_name(trace, track->tid), lane, span->start);
        if (lane >= TPA_LANE_FIRST_POINT)
            continue;
        tpa_append_format(text, " to %" PRId64 " %s", span->end, tpa_name(trace, span->name));
        for (tpa_arg arg = 0; span->args && arg < TPA_ARG_COUNT; arg++)
            tpa_append_item(text, "|", tpa_arg_text(trace, span, arg));
        if (lane == TPA_LANE_CALLS)
            tpa_append_format(text, " %" PRIu64, tpa_call_correlation(track, i));
        if (lane == TPA_LANE_GPU)
            tpa_append_format(text, " %" PRIu64 " %" PRId64, tpa_gpu_correlation(track, i),
                              tpa_gpu_bytes(track, i));
    }
}

/* Leaves out launch flows: one that repeats a correlation is only stored when it stands apart from it. */
static inline const char *describe_recording(tpa_arena *arena, const tpa_recording *recording)
{
    tpa_text text = {.arena = arena};
    describe_damage(&text, &recording->damage);
    tpa_append_format(&text, "%" PRId64 " events, base %" PRId64 ", %zu devices", recording->event_count,
                      recording->base_time, recording->devices.count);
    TPA_EACH (trace, recording->traces)
        TPA_EACH (track, trace->tracks)
            for (tpa_lane lane = 0; lane < TPA_LANE_COUNT; lane++)
                if (lane != TPA_LANE_LAUNCH_STARTS && lane != TPA_LANE_LAUNCH_ENDS)
                    describe_lane(&text, trace, track, lane);
    return text.data;
}

static inline const char *describe_load(tpa_arena *arena, const char *path, tpa_read_options options)
{
    tpa_error error;
    tpa_recording *recording = tpa_read_recording((tpa_input){path, -1}, &options, &error);
    const char *text = recording ? describe_recording(arena, recording)
                                 : tpa_format(arena, "refused as %d: %s", error.code, error.message);
    tpa_recording_free(recording);
    return text;
}

#endif
