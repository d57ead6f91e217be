#include "batch.h"

#include "tpa/base/sort.h"
#include "tpa/read/names.h"
#include "tpa/trace/copies.h"
#include "track_words.h"

#include <math.h>
#include <stdlib.h>

void tpa_batch_clear(tpa_batch *batch)
{
    batch->events.count = batch->runs.count = batch->markers.count = batch->unknown.count = 0;
    batch->metadata.length = 0;
    batch->damage = (tpa_damage){0};
    batch->last_correlation = 0;
}

__attribute__((noinline)) static uint32_t id_of(tpa_batch *batch, tpa_slice word)
{
    char digits[TPA_INTEGER_BYTES];
    return tpa_names_value(batch->names, tpa_whole_number_or(word, digits));
}

static inline uint32_t word_id(tpa_batch *batch, tpa_slice word)
{
    uint64_t spelling;
    if (word.length - 1 >= sizeof spelling)
        return id_of(batch, word);
    memcpy(&spelling, word.at, sizeof spelling);
    spelling <<= 8 * (sizeof spelling - word.length);
    tpa_short_word *known = &batch->short_words[spelling * 0x9E3779B97F4A7C15U >> (64 - TPA_SHORT_WORD_BITS)];
    if (known->spelling != spelling)
        *known = (tpa_short_word){spelling, id_of(batch, word)};
    return known->id;
}

static inline tpa_track_key track_of(tpa_batch *batch, const tpa_record *record)
{
    tpa_track_words words = tpa_track_words_of(record);
    return (tpa_track_key){word_id(batch, words.pid), word_id(batch, words.tid), words.rank};
}

static inline void *make_room(tpa_batch *batch, tpa_track_key track, tpa_lane lane, size_t size)
{
    if (!batch->runs.count || TPA_LAST(batch->runs).lane != lane ||
        !tpa_same_track(TPA_LAST(batch->runs).track, track))
        TPA_PUSH(batch->arena, batch->runs, (tpa_run){track, lane, 0, -1});
    TPA_LAST(batch->runs).count++;
    TPA_RESERVE(batch->arena, batch->events, batch->events.count + size);
    batch->events.count += size;
    batch->last_correlation = 0;
    return batch->events.items + batch->events.count - size;
}

#define ADD(type, lane, ...) (*(type *)make_room(batch, track, lane, sizeof(type)) = (type){__VA_ARGS__})

static uint32_t number_plus_one(const tpa_record *record, tpa_field field)
{
    return (uint32_t)tpa_record_number(record, field, -1) + 1;
}

/* CUPTI's "no stream" is an unsigned -1, which not every writer converts. */
static int64_t stream_in(const tpa_record *record, tpa_field field)
{
    int64_t stream = tpa_record_number(record, field, -1);
    return stream == UINT32_MAX ? -1 : stream;
}

static uint32_t args_id(tpa_batch *batch, const tpa_record *record)
{
    if (!record->has_args)
        return 0;
    return record->args_id ? record->args_id : tpa_names_args(batch->names, &record->args);
}

void tpa_batch_add_span(tpa_batch *batch, tpa_track_key track, tpa_event_role role, const tpa_record *record,
                        uint32_t name, uint64_t offset)
{
    static const tpa_kind kinds[] = {
        [TPA_ROLE_KERNEL] = TPA_KERNEL, [TPA_ROLE_COPY] = TPA_COPY, [TPA_ROLE_MEMSET] = TPA_MEMSET};
    static const tpa_lane plain_lanes[] = {[TPA_ROLE_FRAME] = TPA_LANE_FRAMES,
                                           [TPA_ROLE_ANNOTATION] = TPA_LANE_ANNOTATIONS,
                                           [TPA_ROLE_COUNTERS] = TPA_LANE_COUNTERS,
                                           [TPA_ROLE_OVERHEAD] = TPA_LANE_OVERHEADS};
    int64_t start = record->numbers[TPA_FIELD_START],
            duration = tpa_record_number(record, TPA_FIELD_DURATION, -1);
    if (duration < 0 || duration > TPA_LONGEST_DURATION) {
        tpa_damage_add(&batch->damage, TPA_FAULT_DURATION, 1, (int64_t)offset);
        return;
    }
    tpa_span span = {start, start + duration, name, args_id(batch, record)};
    uint64_t correlation = (uint64_t)tpa_record_number(record, TPA_FIELD_CORRELATION, 0);
    uint32_t external = (uint32_t)tpa_record_number(record, TPA_FIELD_EXTERNAL, 0);
    uint32_t collective = number_plus_one(record, TPA_FIELD_COLLECTIVE_SEQUENCE);
    switch (role) {
    case TPA_ROLE_OP:
        ADD(tpa_new_op, TPA_LANE_OPS, span, offset, number_plus_one(record, TPA_FIELD_SEQUENCE), collective,
            external);
        break;
    case TPA_ROLE_CALL:
        ADD(tpa_new_call, TPA_LANE_CALLS, span, offset, correlation, external, false);
        batch->last_correlation = correlation;
        break;
    case TPA_ROLE_SYNC:
        ADD(tpa_sync, TPA_LANE_SYNCS, span, correlation,
            (uint64_t)tpa_record_number(record, TPA_FIELD_RECORD_CORRELATION, 0),
            stream_in(record, TPA_FIELD_STREAM), stream_in(record, TPA_FIELD_AWAITED_STREAM));
        break;
    case TPA_ROLE_KERNEL:
    case TPA_ROLE_COPY:
    case TPA_ROLE_MEMSET:
        ADD(tpa_new_gpu_event, TPA_LANE_GPU, span, correlation,
            tpa_max(tpa_record_number(record, TPA_FIELD_BYTES, -1), -1), collective, kinds[role], offset,
            (uint64_t)tpa_record_number(record, TPA_FIELD_GRAPH_NODE, 0));
        batch->last_correlation = correlation;
        break;
    default:
        *(tpa_span *)make_room(batch, track, plain_lanes[role], sizeof span) = span;
    }
}

static void add_flow(tpa_batch *batch, const tpa_record *record, bool is_launch, bool starts)
{
    uint64_t id = (uint64_t)tpa_record_number(record, TPA_FIELD_ID, 0);
    int64_t time = record->numbers[TPA_FIELD_START];
    /* Nearly every launch flow comes right after its event and repeats the correlation. */
    if (is_launch && id && id == batch->last_correlation) {
        if (TPA_LAST(batch->runs).lane == TPA_LANE_CALLS && starts)
            ((tpa_new_call *)(batch->events.items + batch->events.count))[-1].has_flow_start = true;
        if (TPA_LAST(batch->runs).lane == TPA_LANE_CALLS || !starts)
            return;
    }
    tpa_track_key track = track_of(batch, record);
    if (is_launch)
        ADD(tpa_flow, starts ? TPA_LANE_LAUNCH_STARTS : TPA_LANE_LAUNCH_ENDS, time, id);
    else
        ADD(tpa_flow, starts ? TPA_LANE_FORWARD_STARTS : TPA_LANE_BACKWARD_ENDS, time, id);
}

static void add_allocation(tpa_batch *batch, const tpa_record *record, tpa_lane lane)
{
    int64_t allocated = tpa_record_number(record, TPA_FIELD_ALLOCATED, -1);
    if (allocated < 0 && lane == TPA_LANE_ALLOCATIONS)
        return;
    tpa_track_key track = track_of(batch, record);
    bool on_device = tpa_record_number(record, TPA_FIELD_DEVICE_TYPE, 0) != 0;
    ADD(tpa_allocation, lane, record->numbers[TPA_FIELD_START],
        (uint64_t)tpa_record_number(record, TPA_FIELD_ADDRESS, 0),
        tpa_record_number(record, TPA_FIELD_BYTES, 0), allocated,
        tpa_record_number(record, TPA_FIELD_RESERVED, -1),
        on_device ? tpa_max(tpa_record_number(record, TPA_FIELD_DEVICE_ID, 0), 0) : TPA_HOST_MEMORY);
}

/* Counters have names that no table could list, so the whole args object is kept. */
static void add_counters(tpa_batch *batch, const tpa_piece *event, uint32_t name)
{
    tpa_record record = *event->record;
    record.has_args = true;
    record.args_id = 0;
    record.args = (tpa_args){.text[TPA_ARG_COUNTERS] =
                                 tpa_names_value(batch->names, tpa_json_member(event->text.at, "args"))};
    tpa_batch_add_span(batch, track_of(batch, &record), TPA_ROLE_COUNTERS, &record, name, event->offset);
}

/* The value is the event's only arg. */
static void add_sample(tpa_batch *batch, const tpa_piece *event)
{
    const tpa_record *record = event->record;
    const char *args = tpa_json_member(event->text.at, "args").at;
    tpa_member member;
    if (!args || *args != '{' || !tpa_json_next_member(&args, &member))
        return;
    char *end;
    double value = strtod(member.value.at, &end);
    tpa_track_key track = track_of(batch, record);
    if (end > member.value.at && isfinite(value))
        ADD(tpa_sample, TPA_LANE_SAMPLES, record->numbers[TPA_FIELD_START], value,
            tpa_names_value(batch->names, record->words[TPA_WORD_NAME]));
}

/* PyTorch's CUPTI backend calls every copy "Memcpy", and leaves the rest of the usual name to the args. */
static uint32_t transfer_name(tpa_batch *batch, const tpa_piece *event, tpa_event_role role)
{
    tpa_slice name = event->record->words[TPA_WORD_NAME];
    if (!tpa_slice_is(name, "\"Memcpy\"") && !tpa_slice_is(name, "\"Memset\""))
        return tpa_names_value(batch->names, name);
    tpa_arena *scratch = tpa_arena_new();
    const char *args = tpa_json_member(event->text.at, "args").at;
    const char *to = tpa_json_string(scratch, tpa_json_member(args, "dst kind"));
    tpa_text full = {.arena = scratch}, quoted = {.arena = scratch};
    if (role == TPA_ROLE_COPY)
        tpa_append_copy_name(&full, tpa_json_string(scratch, tpa_json_member(args, "copy kind")),
                             tpa_json_string(scratch, tpa_json_member(args, "src kind")), to);
    else
        tpa_append_memset_name(&full,
                               to ? to : tpa_json_string(scratch, tpa_json_member(args, "memory kind")));
    tpa_append_json(&quoted, full.data);
    uint32_t id = tpa_names_value(batch->names, (tpa_slice){quoted.data, quoted.length});
    tpa_arena_free(scratch);
    return id;
}

void tpa_batch_count_unknown(tpa_batch *batch, uint32_t pid, uint32_t category)
{
    if (!batch->unknown.count || TPA_LAST(batch->unknown).pid != pid ||
        TPA_LAST(batch->unknown).category != category)
        TPA_PUSH(batch->arena, batch->unknown, (tpa_unknown_run){pid, category});
    TPA_LAST(batch->unknown).count++;
}

static void keep_metadata(tpa_batch *batch, const tpa_piece *event)
{
    tpa_slice name = event->record->words[TPA_WORD_NAME];
    if (!tpa_slice_is(name, "\"process_name\"") && !tpa_starts_with(name.at, "\"tpa_"))
        return;
    batch->metadata.arena = batch->arena;
    tpa_append(&batch->metadata, event->text.at, event->text.length);
    tpa_append(&batch->metadata, "", 1);
}

static void add_span_or_marker(tpa_batch *batch, const tpa_piece *event, tpa_event_role role, int phase)
{
    const tpa_record *record = event->record;
    tpa_track_key track = track_of(batch, record);
    tpa_word naming = role == TPA_ROLE_UNKNOWN ? TPA_WORD_CATEGORY : TPA_WORD_NAME;
    bool is_transfer = role == TPA_ROLE_COPY || role == TPA_ROLE_MEMSET;
    uint32_t name = is_transfer ? transfer_name(batch, event, role)
                                : tpa_names_value(batch->names, record->words[naming]);
    if (phase != 'X') {
        TPA_PUSH(batch->arena, batch->markers,
                 (tpa_marker){record->numbers[TPA_FIELD_START], track, role, phase == 'B', name,
                              event->offset, *record});
    } else if (role == TPA_ROLE_COUNTERS) {
        add_counters(batch, event, name);
    } else {
        size_t held = batch->events.count;
        tpa_batch_add_span(batch, track, role, record, name, event->offset);
        if (batch->events.count > held && TPA_LAST(batch->runs).lane == TPA_LANE_GPU &&
            tpa_has_stream_in_args(record))
            TPA_LAST(batch->runs).stream = stream_in(record, TPA_FIELD_STREAM);
    }
}

void tpa_batch_add(tpa_batch *batch, const tpa_piece *event)
{
    const tpa_record *record = event->record;
    tpa_slice phase_word = record->words[TPA_WORD_PHASE];
    int phase = phase_word.length == sizeof "\"X\"" - 1 ? phase_word.at[1] : '?';
    if (phase == 'M') {
        keep_metadata(batch, event);
        return;
    }
    tpa_event_role role = tpa_role_of(record);
    bool is_marker = phase == 'B' || phase == 'E';
    if (role == TPA_ROLE_UNKNOWN && phase == 'X')
        tpa_batch_count_unknown(batch, track_of(batch, record).pid,
                                tpa_names_value(batch->names, record->words[TPA_WORD_CATEGORY]));
    /* An end often has no category, so its role shows only once it is paired. */
    if ((role == TPA_ROLE_UNKNOWN || role == TPA_ROLE_IGNORED) && !is_marker)
        return;
    int64_t start = tpa_record_number(record, TPA_FIELD_START, INT64_MAX);
    if (start > TPA_LATEST_TIME || start < TPA_EARLIEST_TIME) {
        tpa_damage_add(&batch->damage, TPA_FAULT_TIMESTAMP, 1, (int64_t)event->offset);
    } else if (role == TPA_ROLE_ALLOCATION) {
        add_allocation(batch, record, TPA_LANE_ALLOCATIONS);
    } else if (role == TPA_ROLE_FAILED_ALLOCATION) {
        add_allocation(batch, record, TPA_LANE_FAILED_ALLOCATIONS);
    } else if (role == TPA_ROLE_SAMPLE) {
        add_sample(batch, event);
    } else if (role == TPA_ROLE_LAUNCH_FLOW || role == TPA_ROLE_BACKWARD_FLOW) {
        if (phase == 's' || phase == 'f')
            add_flow(batch, record, role == TPA_ROLE_LAUNCH_FLOW, phase == 's');
    } else if (phase == 'X' || is_marker) {
        add_span_or_marker(batch, event, role, phase);
    } else if (phase == '?') {
        tpa_damage_add(&batch->damage, TPA_FAULT_UNREADABLE, 1, (int64_t)event->offset);
    }
}
