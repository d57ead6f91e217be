/* One rank's Flight Recorder dump, as the calls that it made. */
#include "dump.h"
#include "stacks.h"

#include "tpa/base/map.h"
#include "tpa/base/sort.h"
#include "tpa/simulate/joined.h"

#include <assert.h>
#include <stdlib.h>

/* Reading a stack costs as much as the rest of its entry. A rank is blocked in one of its oldest unfinished
 * calls, or after a timeout in one of its last. */
enum { CALLS_WITH_SOURCE = 8 };
/* More tensors or dimensions in a call are not counted, so that shared lists cannot take long. */
enum { MOST_TENSORS = 16, MOST_DIMENSIONS = 16 };

/* What follows from a call's name. */
typedef struct {
    uint32_t name, kind;
    int32_t peer;
    bool sizes_agree, types_agree, closes_batch;
} name_facts;

typedef struct {
    tpa_dump *dump;
    tpa_call_log *log;
    const tpa_plain *data;
    tpa_stack_reader stacks;
    tpa_map groups, names; /* from the id of a text to an index, plus one */
    TPA_VEC(name_facts) facts;
    size_t open_count;
} reader;

static uint32_t group_named(reader *r, tpa_value name, tpa_value description)
{
    uint32_t id = tpa_intern_value(r->log->texts, name), place = tpa_map_get(&r->groups, id);
    if (!place) {
        TPA_PUSH(r->log->arena, r->log->groups,
                 (tpa_logged_group){id, tpa_intern_value(r->log->texts, description),
                                    tpa_value_is(description, "default_pg")});
        TPA_PUSH(r->log->arena, r->dump->members, NULL);
        tpa_map_put(&r->groups, id, place = (uint32_t)r->log->groups.count);
    }
    return place - 1;
}

static void read_groups(reader *r)
{
    tpa_values pairs = tpa_values_in(r->data, tpa_value_at(r->data, r->data->root, "pg_config"), TPA_DICT);
    size_t room = r->data->bytes.count * TPA_DEEPEST_PLAIN; /* groups may share their text, within reason */
    for (size_t i = 0; i < pairs.count; i += 2) {
        tpa_value ranks = tpa_value_at(r->data, pairs.items[i + 1], "ranks");
        if (ranks.kind != TPA_STRING || ranks.length > room)
            continue;
        room -= ranks.length;
        const char *members = tpa_copy_string(r->log->arena, ranks.text, ranks.length);
        if (tpa_value_is(pairs.items[i], "")) {
            r->dump->unnamed_members = members;
            continue;
        }
        uint32_t group = group_named(r, pairs.items[i], tpa_value_at(r->data, pairs.items[i + 1], "desc"));
        r->dump->members.items[group] = members;
    }
}

/* JSON has them as strings. */
static int64_t count_at(const reader *r, tpa_value status, const char *key)
{
    const char *text =
        tpa_pool_get(r->log->texts, tpa_intern_value(r->log->texts, tpa_value_at(r->data, status, key)));
    return *text ? strtoll(text, NULL, 10) : tpa_whole_at(r->data, status, key, -1);
}

/* A dump may hold only the latest calls, or only the unfinished ones. */
static void read_counts(reader *r, tpa_rank_log *rank)
{
    tpa_values pairs = tpa_values_in(r->data, tpa_value_at(r->data, r->data->root, "pg_status"), TPA_DICT);
    for (size_t i = 1; i < pairs.count; i += 2) {
        TPA_PUSH(r->log->arena, rank->counts,
                 (tpa_group_count){count_at(r, pairs.items[i], "last_enqueued_collective"),
                                   count_at(r, pairs.items[i], "last_completed_collective")});
        rank->has_forgotten |= !rank->calls.count && TPA_LAST(rank->counts).enqueued > 0;
    }
}

static name_facts judge_name(reader *r, const char *recorded)
{
    const char *name = strchr(recorded, ':') ? strchr(recorded, ':') + 1 : recorded;
    const char *kind = tpa_match_trait(r->stacks.traits, TPA_OF_COLLECTIVE, name, TPA_COLLECTIVE_KIND).label;
    tpa_trait_match match = tpa_match_trait(r->stacks.traits, TPA_OF_ANNOTATION, recorded, TPA_IS_COLLECTIVE);
    int64_t peer = match.label ? tpa_field_number(&match, "peer") : -1;
    bool has_root = tpa_equal(kind, "gather") || tpa_equal(kind, "scatter");
    return (name_facts){tpa_intern_string(r->log->texts, name),
                        tpa_intern_string(r->log->texts, kind && *kind ? kind : name),
                        peer >= 0 && peer < INT32_MAX ? (int32_t)peer : TPA_NO_PEER,
                        tpa_kind_of_form(&(tpa_collective_form){.kind = kind})->sizes_agree ||
                            tpa_equal(kind, "reduce"),
                        !has_root,
                        tpa_equal(name, "coalesced")};
}

static name_facts facts_of_name(reader *r, tpa_value name)
{
    uint32_t id = tpa_intern_value(r->log->texts, name), place = tpa_map_get(&r->names, id);
    if (!place || place > r->facts.count) {
        TPA_PUSH(r->log->arena, r->facts, judge_name(r, tpa_pool_get(r->log->texts, id)));
        tpa_map_put(&r->names, id, place = (uint32_t)r->facts.count);
    }
    return r->facts.items[place - 1];
}

/* -1 when unknown. */
static int64_t count_elements(const tpa_plain *data, tpa_values tensors)
{
    int64_t total = 0;
    if (!tensors.count || tensors.count > MOST_TENSORS)
        return -1;
    TPA_EACH (tensor, tensors) {
        tpa_values sizes = tpa_values_in(data, *tensor, TPA_LIST);
        int64_t elements = 1;
        TPA_EACH (size, sizes)
            if (sizes.count > MOST_DIMENSIONS || size->kind != TPA_WHOLE || size->integer < 0 ||
                __builtin_mul_overflow(elements, size->integer, &elements))
                return -1;
        if (__builtin_add_overflow(total, elements, &total))
            return -1;
    }
    return total;
}

static tpa_call_state state_of(const tpa_plain *data, tpa_value entry)
{
    tpa_value state = tpa_value_at(data, entry, "state");
    if (tpa_value_is(state, "completed"))
        return TPA_CALL_DONE;
    if (tpa_whole_at(data, entry, "retired", 0))
        return TPA_CALL_RETIRED;
    return tpa_value_is(state, "started") ? TPA_CALL_STARTED : TPA_CALL_QUEUED;
}

/* Only the entry that closes a batch has its state. */
static void close_batch(const reader *r, tpa_rank_log *rank, uint32_t group, tpa_call_state state,
                        size_t first)
{
    bool is_of_transfers =
        rank->calls.count && r->log->forms.items[TPA_LAST(rank->calls).form].peer != TPA_NO_PEER;
    for (size_t i = rank->calls.count; i-- > first;) {
        tpa_logged_call *call = &rank->calls.items[i];
        const tpa_call_form *form = &r->log->forms.items[call->form];
        if (form->group != group || call->state == TPA_CALL_DONE ||
            (form->peer != TPA_NO_PEER) != is_of_transfers ||
            call->sequence != TPA_LAST(rank->calls).sequence)
            break;
        call->state = state;
    }
}

/* Returns whether the entry closes a batch. */
static bool read_entry(reader *r, tpa_rank_log *rank, tpa_value entry, size_t batch_start, bool is_late)
{
    const tpa_plain *data = r->data;
    tpa_values names = tpa_list_at(data, entry, "process_group");
    assert(names.count);
    uint32_t group = group_named(r, names.items[0], names.count > 1 ? names.items[1] : (tpa_value){0});
    name_facts facts = facts_of_name(r, tpa_value_at(data, entry, "profiling_name"));
    tpa_call_state state = state_of(data, entry);
    if (facts.closes_batch) {
        close_batch(r, rank, group, state, batch_start);
        return true;
    }
    bool is_transfer = facts.peer != TPA_NO_PEER;
    if (!is_transfer && tpa_whole_at(data, entry, "is_p2p", 0))
        return false;
    tpa_values types = tpa_list_at(data, entry, "input_dtypes");
    tpa_call_form form = {
        group, facts.name, facts.kind,
        facts.types_agree && types.count ? tpa_intern_value(r->log->texts, types.items[0]) : 0, facts.peer};
    int64_t sequence = tpa_whole_at(data, entry, is_transfer ? "p2p_seq_id" : "collective_seq_id", -1);
    if (sequence < 0)
        sequence = tpa_whole_at(data, entry, "seq_id", 0);
    bool wants_source = is_late || (state > TPA_CALL_RETIRED && r->open_count++ < CALLS_WITH_SOURCE);
    TPA_PUSH(r->log->arena, rank->calls,
             (tpa_logged_call){
                 facts.sizes_agree ? count_elements(data, tpa_list_at(data, entry, "input_sizes")) : -1,
                 (uint32_t)sequence, tpa_log_form(r->log, form),
                 wants_source ? tpa_caller_of(&r->stacks, entry).source : 0, state});
    return false;
}

bool tpa_read_flight_record(tpa_dump *dump, tpa_plain *data, const tpa_traits *traits, tpa_error *error)
{
    if (!tpa_value_at(data, data->root, "entries").kind && !tpa_value_at(data, data->root, "pg_config").kind)
        return tpa_fail(error, "it has neither entries nor pg_config, so it is no Flight Recorder dump");
    dump->log = tpa_call_log_new(dump->arena, NULL);
    reader r = {dump,
                &dump->log,
                data,
                tpa_stack_reader_new(dump->arena, data, traits, dump->log.texts),
                .groups.arena = dump->arena,
                .names.arena = dump->arena};
    read_groups(&r);
    tpa_rank_log *rank = tpa_log_of_rank(r.log, 0);
    tpa_values entries = tpa_list_at(data, data->root, "entries");
    TPA_RESERVE(dump->arena, rank->calls, entries.count);
    for (size_t i = 0, batch_start = 0; i < entries.count; i++) {
        if (!tpa_list_at(data, entries.items[i], "process_group").count)
            return tpa_fail(error, "entry %zu names no process group; PyTorch 2.4 and later write one", i);
        if (read_entry(&r, rank, entries.items[i], batch_start, i + CALLS_WITH_SOURCE >= entries.count))
            batch_start = rank->calls.count;
    }
    if (entries.count) {
        rank->has_forgotten = tpa_whole_at(data, entries.items[0], "record_id", 0) > 0;
        rank->stack = tpa_python_stack_of(&r.stacks, TPA_LAST(entries));
    }
    read_counts(&r, rank);
    return true;
}
