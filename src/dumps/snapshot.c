/* A memory snapshot of PyTorch's caching allocator. Its segments are of the moment of the dump, and its
 * history may begin mid-run: so levels are counted back from the end. */
#include "dump.h"
#include "stacks.h"

#include "tpa/analysis/memory_tables.h"
#include "tpa/base/map.h"
#include "tpa/base/sort.h"

#include <math.h>

enum { MOST_DEVICES = 256, NANOSECONDS = 1000 };
/* Far above any GPU's memory. Sizes in all stay under most_bytes, so that no sum of them overflows. */
static const int64_t largest_size = (int64_t)1 << 44, most_bytes = (int64_t)1 << 60;

typedef struct {
    int64_t address, size, requested;
    tpa_caller caller;
} block;

typedef struct {
    TPA_VEC(block) blocks; /* those in use */
    int64_t reserved, allocated, requested, fragmented, cached, largest_free;
    bool is_expandable;
} device_state;

typedef enum { OTHER_ACTION, ALLOCATION, RELEASE, MAPPING, UNMAPPING, FAILURE } action;

typedef struct {
    action what;
    int64_t address, size, time; /* the time is -1 when unknown */
    int64_t allocated, reserved; /* after it */
    tpa_caller caller;           /* of a release: that of its allocation, if the history has it */
    size_t released_at;          /* of an allocation; SIZE_MAX for never */
    tpa_value record;
} event;

typedef TPA_VEC(event) history;

typedef struct {
    tpa_arena *arena;
    tpa_plain *data;
    tpa_stack_reader stacks;
    tpa_report *report;
    size_t budget; /* of records: lists that are shared could stand for far more than the file holds */
    int64_t bytes_seen;
    device_state devices[MOST_DEVICES];
} reader;

static int64_t size_at(reader *r, tpa_value record, const char *key, int64_t otherwise)
{
    int64_t size = tpa_whole_at(r->data, record, key, -1);
    if (size < 0 || size > largest_size || r->bytes_seen > most_bytes)
        return otherwise;
    r->bytes_seen += size;
    return size;
}

static bool afford(reader *r, size_t count, tpa_error *error)
{
    if (count > r->budget)
        return tpa_fail(error, "its blocks or events are repeated, which no snapshot's are");
    r->budget -= count;
    return true;
}

static const char *text_of(const reader *r, uint32_t id)
{
    return tpa_pool_get(r->stacks.texts, id);
}

/* In 2023, a block had its address and its stack under `history`. */
static block read_block(reader *r, tpa_value record, int64_t address)
{
    tpa_values earlier = tpa_list_at(r->data, record, "history");
    tpa_value last = earlier.count ? earlier.items[0] : record;
    int64_t size = size_at(r, record, "size", 0);
    return (block){tpa_whole_at(r->data, record, "address", address), size,
                   size_at(r, record, "requested_size", size_at(r, last, "real_size", size)),
                   tpa_caller_of(&r->stacks, last)};
}

static bool read_segment(reader *r, tpa_value segment, tpa_error *error)
{
    int64_t number = tpa_whole_at(r->data, segment, "device", 0),
            total = size_at(r, segment, "total_size", -1);
    tpa_values blocks = tpa_list_at(r->data, segment, "blocks");
    if (number < 0 || number >= MOST_DEVICES || total < 0)
        return tpa_fail(error, "a segment has no usable device or total_size");
    if (!afford(r, blocks.count + 1, error))
        return false;
    device_state *device = &r->devices[number];
    uint64_t address = (uint64_t)tpa_whole_at(r->data, segment, "address", 0);
    int64_t unused = 0;
    size_t used_before = device->blocks.count;
    TPA_EACH (record, blocks) {
        tpa_value state = tpa_value_at(r->data, *record, "state");
        int64_t size = size_at(r, *record, "size", 0);
        if (tpa_value_is(state, "inactive")) {
            unused += size;
            device->largest_free = tpa_max(device->largest_free, size);
        } else {
            TPA_PUSH(r->arena, device->blocks, read_block(r, *record, (int64_t)address));
            device->requested += TPA_LAST(device->blocks).requested;
            device->allocated += tpa_value_is(state, "active_allocated") ? size : 0;
        }
        address += (uint64_t)size;
    }
    device->reserved += total;
    *(device->blocks.count > used_before ? &device->fragmented : &device->cached) += unused;
    device->is_expandable |= tpa_whole_at(r->data, segment, "is_expandable", 0) != 0;
    return true;
}

static action action_of(tpa_value name)
{
    static const struct {
        const char *name;
        action what;
    } actions[] = {{"alloc", ALLOCATION},    {"free_completed", RELEASE}, {"segment_alloc", MAPPING},
                   {"segment_map", MAPPING}, {"segment_free", UNMAPPING}, {"segment_unmap", UNMAPPING},
                   {"oom", FAILURE}};
    for (size_t i = 0; i < TPA_COUNT(actions); i++)
        if (tpa_value_is(name, actions[i].name))
            return actions[i].what;
    return OTHER_ACTION;
}

static int64_t change_of(const event *own, action rise, action fall)
{
    return own->what == rise ? own->size : own->what == fall ? -own->size : 0;
}

/* `last_uses` gets each address's latest allocation or release, plus one. */
static history read_history(reader *r, const device_state *device, tpa_values records, tpa_map *last_uses)
{
    history events = {0};
    TPA_EACH (record, records) {
        event own = {action_of(tpa_value_at(r->data, *record, "action")), .released_at = SIZE_MAX, *record};
        if (!own.what)
            continue;
        own.address = tpa_whole_at(r->data, *record, "addr", 0);
        own.size = size_at(r, *record, "size", 0);
        own.time = tpa_whole_at(r->data, *record, "time_us", -1);
        if (own.time <= 0 || __builtin_mul_overflow(own.time, NANOSECONDS, &own.time))
            own.time = -1;
        if (own.what == ALLOCATION || own.what == FAILURE)
            own.caller = tpa_caller_of(&r->stacks, *record);
        if (own.what == ALLOCATION || own.what == RELEASE) {
            uint32_t earlier = tpa_map_get(last_uses, (uint64_t)own.address);
            if (earlier && earlier <= events.count && events.items[earlier - 1].what == ALLOCATION) {
                events.items[earlier - 1].released_at = events.count;
                own.caller = own.what == RELEASE ? events.items[earlier - 1].caller : own.caller;
            }
            tpa_map_put(last_uses, (uint64_t)own.address, (uint32_t)events.count + 1);
        }
        TPA_PUSH(r->arena, events, own);
    }
    int64_t allocated = device->requested, reserved = device->reserved;
    for (size_t i = events.count; i-- > 0;) {
        events.items[i].allocated = allocated;
        events.items[i].reserved = reserved;
        allocated -= change_of(&events.items[i], ALLOCATION, RELEASE);
        reserved -= change_of(&events.items[i], MAPPING, UNMAPPING);
    }
    return events;
}

static tpa_live_block live_block(const reader *r, int64_t bytes, tpa_caller caller)
{
    return (tpa_live_block){bytes, caller.op || caller.source ? text_of(r, caller.op) : "(no stack)", NULL,
                            text_of(r, caller.source)};
}

/* One device's part of the snapshot. */
typedef struct {
    const char *name;
    const device_state *state;
    tpa_map last_uses;
    history events;
} device_past;

static bool is_older_than_history(const device_past *past, const block *own)
{
    return !tpa_map_get(&past->last_uses, (uint64_t)own->address);
}

/* After that many events. */
static tpa_live_blocks blocks_live_after(reader *r, const device_past *past, size_t count)
{
    tpa_live_blocks live = {0};
    TPA_EACH (own, past->state->blocks)
        if (is_older_than_history(past, own))
            TPA_PUSH(r->arena, live, live_block(r, own->requested, own->caller));
    for (const event *own = past->events.items; own < past->events.items + count; own++)
        if (own->what == ALLOCATION && own->released_at >= count)
            TPA_PUSH(r->arena, live, live_block(r, own->size, own->caller));
    return live;
}

/* From the first event; NAN when unknown. */
static double time_of(const device_past *past, const event *own)
{
    return own->time < 0 || past->events.items->time < 0 ? NAN
                                                         : (double)(own->time - past->events.items->time);
}

static void put_caller(const reader *r, tpa_row row, tpa_caller caller)
{
    tpa_put_text(row, "op", text_of(r, caller.op));
    tpa_put_text(row, "source", text_of(r, caller.source));
}

/* Where the history shows nothing higher, the peak is the moment of the dump. */
static void put_peak(reader *r, const device_past *past, tpa_row row)
{
    const device_state *state = past->state;
    int64_t peak = state->allocated, reserved = state->reserved, allocations = 0;
    size_t count = SIZE_MAX;
    for (size_t i = 0; past->events.count && i <= past->events.count; i++) {
        const event *own = &past->events.items[i ? i - 1 : 0];
        int64_t level = own->allocated - (i ? 0 : change_of(own, ALLOCATION, RELEASE));
        if (level > peak) {
            peak = level;
            count = i;
        }
        reserved = tpa_max(reserved, own->reserved - (i ? 0 : change_of(own, MAPPING, UNMAPPING)));
        allocations += i && own->what == ALLOCATION;
    }
    tpa_live_blocks live = {0};
    if (count != SIZE_MAX) {
        live = blocks_live_after(r, past, count);
    } else {
        peak = 0;
        TPA_EACH (own, state->blocks) {
            TPA_PUSH(r->arena, live, live_block(r, own->size, own->caller));
            peak += own->size;
        }
    }
    if (count && count != SIZE_MAX) {
        put_caller(r, row, past->events.items[count - 1].caller);
        tpa_put_real(row, "peak_at_us", time_of(past, &past->events.items[count - 1]));
    }
    tpa_add_live_blocks(r->report, 0, past->name, live, peak);
    tpa_put(row, "peak_allocated_bytes", peak);
    tpa_put(row, "peak_reserved_bytes", reserved);
    if (allocations)
        tpa_put(row, "allocation_count", allocations);
}

static void add_failure(reader *r, const device_past *past, const event *failure)
{
    tpa_row row = tpa_row_begin(tpa_report_table(r->report, &tpa_failed_allocations_schema));
    tpa_put(row, "rank", 0);
    tpa_put_text(row, "device", past->name);
    put_caller(r, row, failure->caller);
    tpa_put(row, "count", 1);
    /* A request may be absurd, and that is then the fault. */
    tpa_put(row, "requested_bytes", tpa_whole_at(r->data, failure->record, "size", 0));
    tpa_put(row, "allocated_bytes", failure->allocated);
    tpa_put(row, "reserved_bytes", failure->reserved);
    if (size_at(r, failure->record, "device_free", -1) >= 0)
        tpa_put(row, "device_free_bytes", size_at(r, failure->record, "device_free", -1));
    tpa_put_real(row, "start_us", time_of(past, failure));
    tpa_row_commit(row);
}

static uint32_t owner_of(tpa_caller caller)
{
    return caller.source ? caller.source : caller.op;
}

static void add_chart(reader *r, const device_past *past)
{
    const event *first = past->events.items;
    tpa_memory_ledger ledger = {.owners = r->stacks.texts,
                                .has_times = time_of(past, &TPA_LAST(past->events)) > 0};
    TPA_EACH (own, past->state->blocks)
        if (is_older_than_history(past, own))
            TPA_PUSH(r->arena, ledger.changes,
                     (tpa_memory_change){0, first->allocated - change_of(first, ALLOCATION, RELEASE),
                                         first->reserved, own->requested, owner_of(own->caller)});
    int64_t time = 0;
    TPA_EACH (own, past->events) {
        time = ledger.has_times ? tpa_max(time, own->time - first->time) : own - first;
        TPA_PUSH(r->arena, ledger.changes,
                 (tpa_memory_change){time, own->allocated, own->reserved, change_of(own, ALLOCATION, RELEASE),
                                     owner_of(own->caller)});
    }
    tpa_add_memory_chart(r->report, 0, past->name, &ledger);
}

static void add_device(reader *r, size_t number, tpa_values records)
{
    const device_state *state = &r->devices[number];
    device_past past = {tpa_format(r->arena, "%zu", number), state, {.arena = r->arena}};
    past.events = read_history(r, state, records, &past.last_uses);
    if (!state->reserved && !past.events.count)
        return;
    tpa_row row = tpa_row_begin(tpa_report_table(r->report, &tpa_memory_schema));
    tpa_put(row, "rank", 0);
    tpa_put_text(row, "device", past.name);
    tpa_put(row, "reserved_bytes", state->reserved);
    tpa_put(row, "allocated_bytes", state->allocated);
    tpa_put(row, "fragmented_bytes", state->fragmented);
    tpa_put(row, "cached_bytes", state->cached);
    tpa_put(row, "largest_free_bytes", state->largest_free);
    tpa_put(row, "is_expandable", state->is_expandable);
    put_peak(r, &past, row);
    tpa_row_commit(row);
    TPA_EACH (own, past.events)
        if (own->what == FAILURE)
            add_failure(r, &past, own);
    if (past.events.count > 1)
        add_chart(r, &past);
}

/* torch.cuda.memory_snapshot() gives the segments alone. */
static bool read_devices(reader *r, tpa_error *error)
{
    tpa_value root = r->data->root;
    tpa_values segments = tpa_values_in(
        r->data, root.kind == TPA_LIST ? root : tpa_value_at(r->data, root, "segments"), TPA_LIST);
    tpa_values histories = tpa_list_at(r->data, root, "device_traces");
    TPA_EACH (segment, segments)
        if (!read_segment(r, *segment, error))
            return false;
    for (size_t i = 0; i < MOST_DEVICES; i++) {
        tpa_values records =
            i < histories.count ? tpa_values_in(r->data, histories.items[i], TPA_LIST) : (tpa_values){0};
        if (!afford(r, records.count, error))
            return false;
        add_device(r, i, records);
    }
    return r->report->tables.count ||
           tpa_fail(error, "the snapshot is empty: no GPU memory had been allocated");
}

bool tpa_read_snapshot(tpa_dump *dump, tpa_plain *data, const tpa_traits *traits, tpa_error *error)
{
    tpa_arena *arena = tpa_arena_new();
    reader *r = TPA_NEW(arena, reader, 1);
    r->arena = arena;
    r->data = data;
    r->stacks = tpa_stack_reader_new(arena, data, traits, tpa_pool_new(arena));
    r->report = dump->tables;
    r->budget = data->containers.count;
    bool is_read = read_devices(r, error);
    tpa_arena_free(arena);
    return is_read;
}
