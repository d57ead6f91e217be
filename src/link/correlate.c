/* A launch is whatever shares a correlation with GPU work; names only tell what kind of call it is. */
#include "tpa/link/correlate.h"

#include "tpa/base/search.h"

typedef struct {
    tpa_linked *linked;
    tpa_arena *scratch;
    tpa_numbered_calls calls;
    tpa_map by_flow;    /* built when first needed */
    uint32_t *launches; /* by work: a call's number, or 0 */
    uint32_t *entries;  /* by call number: at first its count of work, at last its index among the linked */
} correlator;

static bool is_at_most(const void *first_number, const void *number)
{
    return *(const uint32_t *)first_number <= *(const uint32_t *)number;
}

/* A call's place in the store. */
typedef struct {
    const tpa_track *track;
    size_t index;
} call_address;

static inline call_address address_of(const correlator *c, uint32_t number)
{
    const tpa_trace *trace = c->linked->trace;
    size_t track =
        tpa_count_preceding(c->calls.first_number, trace->tracks.count, sizeof number, is_at_most, &number) -
        1;
    return (call_address){&trace->tracks.items[track], number - c->calls.first_number[track]};
}

static void index_flow_starts(correlator *c)
{
    c->by_flow.arena = c->scratch;
    TPA_EACH (track, c->linked->trace->tracks) {
        TPA_EACH (flow, track->launch_starts) {
            size_t after = TPA_FIRST_ABOVE(track->calls, flow->time);
            if (after && flow->time <= track->calls.items[after - 1].span.end)
                tpa_map_put(&c->by_flow, flow->id,
                            c->calls.first_number[tpa_track_index(c->linked, track)] + (uint32_t)after - 1);
        }
    }
}

static uint32_t follow_flow(correlator *c, const tpa_work *work)
{
    const tpa_flows *ends = &c->linked->trace->tracks.items[work->track].launch_ends;
    size_t first = TPA_FIRST_ABOVE(*ends, work->event->span.start - 1);
    bool has_end = first < ends->count && ends->items[first].time == work->event->span.start;
    uint64_t correlation = tpa_work_correlation(c->linked, work),
             id = has_end && !correlation ? ends->items[first].id : correlation;
    if (!id)
        return 0;
    if (!c->by_flow.arena)
        index_flow_starts(c);
    uint32_t call = tpa_map_get(&c->by_flow, id);
    return call ? call : tpa_id_index_get(&c->calls.by_correlation, id);
}

static tpa_call_kind kind_of(const tpa_linked *linked, const tpa_call *call)
{
    tpa_trait_set kinds = tpa_sparse_get(&linked->traits[TPA_OF_CALL], call->span.name) &
                          (TPA_TRAIT(TPA_CALL_STREAM_WAIT + 1) - 1);
    return kinds ? (tpa_call_kind)__builtin_ctzll(kinds) : TPA_CALL_OTHER;
}

/* A query matters only in a busy wait, which is a row of them. */
static bool is_idle_call(const tpa_linked *linked, call_address address)
{
    const tpa_call *call = &address.track->calls.items[address.index];
    tpa_call_kind kind = kind_of(linked, call);
    if (kind != TPA_CALL_QUERY)
        return kind == TPA_CALL_OTHER;
    bool follows_query = address.index > 0 && kind_of(linked, call - 1) == TPA_CALL_QUERY;
    bool is_last = address.index + 1 == address.track->calls.count;
    return !follows_query && (is_last || kind_of(linked, call + 1) != TPA_CALL_QUERY);
}

static void find_launches(void *context)
{
    correlator *c = context;
    tpa_linked *linked = c->linked;
    for (size_t i = 0; i < linked->work.count; i++) {
        uint64_t correlation = tpa_work_correlation(linked, &linked->work.items[i]);
        c->launches[i] = tpa_id_index_get(&c->calls.by_correlation, correlation);
        if (!c->launches[i]) {
            c->launches[i] = follow_flow(c, &linked->work.items[i]);
            linked->uncorrelated_count += !correlation;
        }
        c->entries[c->launches[i]]++;
    }
}

/* There are about as many as GPU events, unless graphs launch those. */
static void fault_in_calls(void *context)
{
    const tpa_linked *linked = ((const correlator *)context)->linked;
    size_t count = (size_t)tpa_min((int64_t)linked->work.count, (int64_t)linked->calls.capacity);
    tpa_fault_in(linked->calls.items, count * sizeof(tpa_linked_call));
}

static void add_calls(correlator *c)
{
    tpa_linked *linked = c->linked;
    for (uint32_t index = 0; index < linked->trace->tracks.count; index++) {
        const tpa_track *track = &linked->trace->tracks.items[index];
        tpa_linked_track *thread = &linked->tracks[index];
        uint32_t *entries = c->entries + c->calls.first_number[index];
        thread->first_call = (uint32_t)linked->calls.count;
        for (size_t i = 0; i < track->calls.count; i++) {
            if (!entries[i] && is_idle_call(linked, (call_address){track, i}))
                continue;
            const tpa_call *call = &track->calls.items[i];
            thread->launches |= entries[i] != 0;
            TPA_PUSH(linked->work_arena, linked->calls,
                     (tpa_linked_call){.call = call,
                                       .has_work = entries[i] > 0,
                                       .has_several = entries[i] > 1,
                                       .track = index,
                                       .kind = kind_of(linked, call)});
            entries[i] = thread->first_call + thread->call_count++;
        }
    }
    TPA_FIT(linked->work_arena, linked->calls);
    for (size_t i = 0; i < linked->work.count; i++)
        if (c->launches[i])
            linked->work.items[i].launch = &linked->calls.items[c->entries[c->launches[i]]];
}

/* The index of all calls is large, and later stages look up only those that recorded an awaited event. */
static void keep_event_records(correlator *c)
{
    tpa_linked *linked = c->linked;
    TPA_EACH (track, linked->trace->tracks) {
        TPA_EACH (sync, track->syncs) {
            uint32_t call = tpa_id_index_get(&c->calls.by_correlation, sync->record_correlation);
            if (!call)
                continue;
            call_address address = address_of(c, call);
            TPA_PUSH(linked->work_arena, linked->record_times,
                     address.track->calls.items[address.index].span.start);
            tpa_map_put(&linked->event_records, sync->record_correlation,
                        (uint32_t)linked->record_times.count);
        }
    }
}

/* Launches recorded while a graph is captured run nothing, and are no loss. */
static void mark_captured(tpa_linked *linked)
{
    tpa_windows capturing = {0};
    TPA_EACH (call, linked->calls) {
        if (call->kind == TPA_CALL_BEGIN_CAPTURE)
            TPA_PUSH(linked->work_arena, capturing,
                     (tpa_window){call->call->span.start, INT64_MAX, linked->tracks[call->track].process,
                                  call->track, 0});
        else if (call->kind == TPA_CALL_END_CAPTURE && capturing.count &&
                 TPA_LAST(capturing).track == call->track)
            TPA_LAST(capturing).end = tpa_min(TPA_LAST(capturing).end, call->call->span.start);
    }
    tpa_windows_settle(&capturing);
    if (capturing.count)
        TPA_EACH (call, linked->calls)
            call->captured = !call->has_work && tpa_window_at(&capturing, linked->tracks[call->track].process,
                                                              call->call->span.start);
}

void tpa_correlate(tpa_linked *linked, const tpa_numbered_calls *calls)
{
    tpa_arena *scratch = tpa_arena_new();
    correlator c = {linked, scratch, *calls, .launches = TPA_NEW(scratch, uint32_t, linked->work.count),
                    .entries = TPA_NEW(scratch, uint32_t, calls->count + 1)};
    /* Pages that stay unused cost nothing. */
    TPA_RESERVE(linked->work_arena, linked->calls, calls->count);
    TPA_SIDE_BY_SIDE(linked->options->threads, &c, find_launches, fault_in_calls);
    add_calls(&c);
    keep_event_records(&c);
    tpa_release_large(linked->options->threads, scratch);
    tpa_arena_free(scratch);
    mark_captured(linked);
}
