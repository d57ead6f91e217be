/* Reading each dump of a run, and putting them together. */
#include "dump.h"

#include "tpa/analysis/memory_tables.h"
#include "tpa/base/map.h"
#include "tpa/base/sort.h"
#include "tpa/ranks/across_ranks.h"
#include "tpa/table/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_KEPT_BYTES = 16 << 20, /* a file up to this size leaves its memory to the next */
    MOST_CHARTS = 8,            /* one node's snapshots */
};

struct tpa_dumps {
    tpa_arena *arena;
    const tpa_traits *traits;
    pthread_mutex_t lock; /* guards the spares */
    tpa_arena *spare_arena;
    TPA_VEC(tpa_plain) spares;
    tpa_report *tables; /* the snapshots', and all warnings and notes */
    tpa_call_log log;
    tpa_map groups;                     /* from the id of a name to an index, plus one */
    tpa_map snapshot_ranks, seen_ranks; /* the latter of Flight Recorder dumps, damaged ones too */
    tpa_pool *patterns;                 /* of the Flight Recorder dumps' names */
    size_t count, record_count;
    const char *first_failure;
};

static tpa_report *new_tables(void)
{
    static const tpa_column column = TPA_RANK_COLUMN;
    static const tpa_schema unused_summary = {"summary", "Summary", "", &column, 1};
    return tpa_report_new("analyze", &unused_summary);
}

tpa_dumps *tpa_dumps_new(const tpa_traits *traits)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_dumps *dumps = TPA_NEW(arena, tpa_dumps, 1);
    *dumps = (tpa_dumps){arena,
                         traits ? traits : tpa_built_in_traits(),
                         PTHREAD_MUTEX_INITIALIZER,
                         tpa_arena_branch(arena),
                         .tables = new_tables(),
                         .log = tpa_call_log_new(arena, "elements"),
                         .groups.arena = arena,
                         .snapshot_ranks.arena = arena,
                         .seen_ranks.arena = arena,
                         .patterns = tpa_pool_new(arena)};
    return dumps;
}

void tpa_dumps_free(tpa_dumps *dumps)
{
    if (!dumps)
        return;
    TPA_EACH (spare, dumps->spares)
        tpa_arena_free(spare->arena);
    tpa_report_free(dumps->tables);
    tpa_arena_free(dumps->arena);
}

/* Fresh pages for each of thousands of files would take longer than parsing them. */
static tpa_plain take_spare(tpa_dumps *dumps)
{
    pthread_mutex_lock(&dumps->lock);
    tpa_plain data =
        dumps->spares.count ? dumps->spares.items[--dumps->spares.count] : (tpa_plain){tpa_arena_new()};
    pthread_mutex_unlock(&dumps->lock);
    return data;
}

static void leave_spare(tpa_dumps *dumps, tpa_plain data)
{
    if (data.bytes.count > MOST_KEPT_BYTES) {
        tpa_arena_free(data.arena);
        return;
    }
    pthread_mutex_lock(&dumps->lock);
    TPA_PUSH(dumps->spare_arena, dumps->spares, data);
    pthread_mutex_unlock(&dumps->lock);
}

static bool interpret(tpa_dump *dump, tpa_plain *data, const tpa_traits *traits, tpa_error *error)
{
    if (tpa_value_at(data, data->root, "segments").kind == TPA_LIST)
        dump->kind = TPA_SNAPSHOT;
    if (dump->kind == TPA_OTHER_PICKLE)
        return tpa_fail(error, "the pickle is neither a memory snapshot nor a Flight Recorder dump");
    if (dump->kind == TPA_FLIGHT_RECORD)
        return tpa_read_flight_record(dump, data, traits, error);
    dump->tables = new_tables();
    return tpa_read_snapshot(dump, data, traits, error);
}

tpa_dump *tpa_read_dump(tpa_dumps *dumps, tpa_source *source)
{
    tpa_dump_kind kind = tpa_dump_kind_of(tpa_source_head(source));
    if (kind == TPA_NO_DUMP)
        return NULL;
    tpa_arena *arena = tpa_arena_new();
    tpa_dump *dump = TPA_NEW(arena, tpa_dump, 1);
    *dump = (tpa_dump){arena, kind};
    tpa_plain data = take_spare(dumps);
    tpa_error error;
    if (!tpa_read_plain(&data, source, &error) || !interpret(dump, &data, dumps->traits, &error))
        dump->failure = tpa_format(arena, "%s", error.message);
    leave_spare(dumps, data);
    return dump;
}

void tpa_dump_free(tpa_dump *dump)
{
    if (!dump)
        return;
    tpa_report_free(dump->tables);
    tpa_arena_free(dump->arena);
}

typedef struct {
    const char *pattern; /* the name, with / for its rank */
    int64_t rank;        /* -1 for none */
} dump_name;

/* PyTorch writes a prefix and the rank. Users add endings. */
static dump_name split_name(tpa_arena *arena, const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path, *end = name + strlen(name);
    for (const char *dot; (dot = memrchr(name, '.', (size_t)(end - name))) &&
                          isalpha((unsigned char)dot[1]) && !memchr(dot, '_', (size_t)(end - dot));)
        end = dot;
    const char *digits = end;
    while (digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    int64_t rank = digits < end ? strtoll(digits, NULL, 10) : -1;
    return (dump_name){tpa_format(arena, "%.*s/%s", (int)(digits - name), name, end),
                       rank < TPA_MOST_LOGGED_RANKS ? rank : -1};
}

int64_t tpa_rank_of_dump(const tpa_dump *dump, const char *path, int64_t named)
{
    if (named >= 0 && named < TPA_MOST_LOGGED_RANKS)
        return named;
    return dump->kind == TPA_SNAPSHOT ? -1 : split_name(dump->arena, path).rank;
}

static void leave_out(tpa_dumps *dumps, const char *path, const char *reason)
{
    if (!dumps->first_failure)
        dumps->first_failure = tpa_format(dumps->arena, "%s: %s", path, reason);
    tpa_report_warn(dumps->tables, "unreadable_dump", 1, "%s: %s; left out", path, reason);
}

static void warn_of_double(tpa_dumps *dumps, const char *path, int64_t rank)
{
    tpa_report_warn(dumps->tables, "doubled_rank", 1,
                    "%s: left out, because an earlier file has rank %" PRId64, path, rank);
}

static void add_snapshot(tpa_dumps *dumps, const tpa_dump *dump, const char *path, int64_t rank)
{
    if (rank >= 0 && tpa_map_get(&dumps->snapshot_ranks, (uint64_t)rank)) {
        warn_of_double(dumps, path, rank);
        return;
    }
    bool is_named = rank >= 0;
    for (rank = tpa_max(rank, 0); tpa_map_get(&dumps->snapshot_ranks, (uint64_t)rank);)
        rank++;
    if (!is_named && rank == 1)
        TPA_NOTE(dumps->tables,
                 "Snapshots that name no rank are numbered in order, as ranks of one job; tpa diff "
                 "compares two.");
    tpa_map_put(&dumps->snapshot_ranks, (uint64_t)rank, 1);
    TPA_EACH (table, dump->tables->tables) {
        const tpa_schema *schema = (*table)->schema;
        for (size_t i = 0; (schema->flags & TPA_PER_RANK) && i < (*table)->row_count; i++)
            tpa_put(tpa_row_at(*table, i), "rank", rank);
        if (schema != &tpa_memory_chart_schema || dumps->snapshot_ranks.count <= MOST_CHARTS)
            tpa_table_merge(tpa_report_table(dumps->tables, schema), *table, -1);
    }
}

/* "[0, 1, 2]" */
static tpa_indices parse_members(tpa_dumps *dumps, const char *text)
{
    tpa_indices members = {0};
    for (char *end; text && (*text == '[' || *text == ','); text = end) {
        long rank = strtol(text + 1, &end, 10);
        if (end == text + 1 || rank < 0 || rank >= TPA_MOST_LOGGED_RANKS)
            break;
        TPA_PUSH(dumps->arena, members, (uint32_t)rank);
        tpa_log_of_rank(&dumps->log, (uint32_t)rank);
    }
    return members;
}

/* A dump's ids, as the run has them. */
typedef struct {
    tpa_dumps *dumps;
    const tpa_dump *dump;
    uint32_t *texts;
} translator;

static uint32_t text_in_run(const translator *t, uint32_t id)
{
    if (id && !t->texts[id])
        t->texts[id] = tpa_intern_string(t->dumps->log.texts, tpa_pool_get(t->dump->log.texts, id));
    return t->texts[id];
}

/* A group's number differs from rank to rank, but not its name. */
static uint32_t group_in_run(const translator *t, uint32_t index)
{
    tpa_dumps *dumps = t->dumps;
    const tpa_logged_group *own = &t->dump->log.groups.items[index];
    uint32_t name = text_in_run(t, own->name), place = tpa_map_get(&dumps->groups, name);
    if (!place) {
        TPA_PUSH(dumps->arena, dumps->log.groups,
                 (tpa_logged_group){name, text_in_run(t, own->description), own->is_world});
        tpa_map_put(&dumps->groups, name, place = (uint32_t)dumps->log.groups.count);
    }
    if (!dumps->log.groups.items[place - 1].ranks.count)
        dumps->log.groups.items[place - 1].ranks = parse_members(dumps, t->dump->members.items[index]);
    return place - 1;
}

static void add_calls(tpa_dumps *dumps, const tpa_dump *dump, uint32_t rank)
{
    const tpa_call_log *own = &dump->log;
    translator t = {dumps, dump, TPA_NEW(dump->arena, uint32_t, tpa_pool_count(own->texts))};
    uint32_t *groups = TPA_NEW(dump->arena, uint32_t, own->groups.count),
             *forms = TPA_NEW(dump->arena, uint32_t, own->forms.count);
    for (uint32_t i = 0; i < own->groups.count; i++)
        groups[i] = group_in_run(&t, i);
    TPA_EACH (form, own->forms)
        forms[form - own->forms.items] =
            tpa_log_form(&dumps->log, (tpa_call_form){groups[form->group], text_in_run(&t, form->name),
                                                      text_in_run(&t, form->kind),
                                                      text_in_run(&t, form->dtype), form->peer});
    /* Gloo lists one group, by ranks within it: the job has at least as many. */
    tpa_release(parse_members(dumps, dump->unnamed_members).items);

    const tpa_rank_log *from = own->ranks.items;
    tpa_rank_log *to = tpa_log_of_rank(&dumps->log, rank);
    *to = (tpa_rank_log){true, from->has_forgotten};
    TPA_APPEND(dumps->arena, to->calls, from->calls);
    TPA_APPEND(dumps->arena, to->counts, from->counts);
    TPA_EACH (call, to->calls) {
        call->form = forms[call->form];
        call->source = text_in_run(&t, call->source);
    }
    TPA_EACH (frame, from->stack)
        TPA_PUSH(dumps->arena, to->stack, text_in_run(&t, *frame));
    dumps->record_count++;
}

static void add_flight_record(tpa_dumps *dumps, const tpa_dump *dump, const char *path, int64_t rank)
{
    if (rank < 0 && dumps->count > 1) {
        leave_out(dumps, path,
                  "only its name can give a Flight Recorder dump's rank, and this ends in no number");
        return;
    }
    if (rank < 0)
        TPA_NOTE(dumps->tables, "The name %s gives no rank, so it is taken for rank 0.", path);
    rank = tpa_max(rank, 0);
    if (tpa_log_of_rank(&dumps->log, (uint32_t)rank)->is_present)
        warn_of_double(dumps, path, rank);
    else
        add_calls(dumps, dump, (uint32_t)rank);
}

void tpa_add_dump(tpa_dumps *dumps, const tpa_dump *dump, const char *path, int64_t rank)
{
    dumps->count++;
    if (dump->kind == TPA_FLIGHT_RECORD && rank >= 0) {
        tpa_intern_string(dumps->patterns, split_name(dump->arena, path).pattern);
        tpa_map_put(&dumps->seen_ranks, (uint64_t)rank, 1);
        tpa_log_of_rank(&dumps->log, (uint32_t)rank);
    }
    if (dump->failure)
        leave_out(dumps, path, dump->failure);
    else if (dump->kind == TPA_SNAPSHOT)
        add_snapshot(dumps, dump, path, rank);
    else
        add_flight_record(dumps, dump, path, rank);
}

void tpa_add_lost_dump(tpa_dumps *dumps, const char *path)
{
    dump_name name = split_name(dumps->arena, path);
    if (name.rank < 0 || !tpa_pool_find(dumps->patterns, name.pattern, strlen(name.pattern)) ||
        tpa_map_get(&dumps->seen_ranks, (uint64_t)name.rank))
        return;
    tpa_log_of_rank(&dumps->log, (uint32_t)name.rank);
    leave_out(dumps, path, "it is named like the dumps, but is empty or holds something else");
}

bool tpa_has_usable_dump(const tpa_dumps *dumps, tpa_error *first_failure)
{
    return dumps->record_count || dumps->snapshot_ranks.count ||
           (dumps->first_failure && tpa_fail(first_failure, "%s", dumps->first_failure));
}

/* Each has a peak of its own, and the owners of two would not add up to either. */
static void replace_memory_of_traces(tpa_dumps *dumps, tpa_report *report)
{
    const tpa_schema *const replaced[] = {&tpa_memory_schema, &tpa_memory_owners_schema,
                                          &tpa_memory_blocks_schema, &tpa_memory_chart_schema};
    const tpa_table *traced = tpa_table_in(report, MEMORY_TABLE);
    tpa_table *dumped = tpa_table_in(dumps->tables, MEMORY_TABLE);
    for (size_t i = 0; i < tpa_row_count(traced); i++) {
        tpa_row from = tpa_row_at(traced, i), row = tpa_row_begin(dumped);
        tpa_put(row, "rank", tpa_get(from, MEMORY_RANK));
        tpa_put_text(row, "device", tpa_get_text(from, MEMORY_DEVICE));
        row = tpa_row_find(row);
        if (row.cells) {
            tpa_put_real(row, "capacity_bytes", tpa_get_real(from, MEMORY_CAPACITY_BYTES));
            tpa_put_real(row, "growth_bytes", tpa_get_real(from, MEMORY_GROWTH_BYTES));
        }
    }
    if (traced)
        TPA_NOTE(report,
                 "The peak and its owners are the snapshots'. For those of the traces, name the traces "
                 "alone.");
    for (size_t i = 0; i < TPA_COUNT(replaced); i++)
        tpa_report_remove(report, tpa_report_find(report, replaced[i]->name));
}

static void diagnose(tpa_dumps *dumps, bool expects_all_ranks, tpa_report *report)
{
    /* Gloo's dumps do not say how many ranks there are, but traces do. */
    int64_t world_size = tpa_get(tpa_row_at(tpa_table_in(report, RANKS_TABLE), 0), RANKS_WORLD_SIZE);
    if (world_size > 0 && world_size <= TPA_MOST_LOGGED_RANKS)
        tpa_log_of_rank(&dumps->log, (uint32_t)world_size - 1);
    tpa_integers missing = {0};
    for (size_t rank = 0; rank < dumps->log.ranks.count; rank++)
        if (!dumps->log.ranks.items[rank].is_present)
            TPA_PUSH(dumps->arena, missing, (int64_t)rank);
    dumps->log.expects_all_ranks = expects_all_ranks;
    if (missing.count && expects_all_ranks)
        tpa_report_warn(report, "missing_rank", (int64_t)missing.count,
                        "of %zu ranks, there is no dump of rank %s", dumps->log.ranks.count,
                        tpa_rank_list(dumps->arena, missing));
    tpa_diagnose_hang(&dumps->log, true, report);
    tpa_put(tpa_summary(report), "dump_count", (int64_t)dumps->record_count);
}

void tpa_report_dumps(tpa_dumps *dumps, bool expects_all_ranks, tpa_report *report)
{
    if (dumps->snapshot_ranks.count)
        replace_memory_of_traces(dumps, report);
    TPA_EACH (table, dumps->tables->tables)
        tpa_table_merge(tpa_report_table(report, (*table)->schema), *table, -1);
    tpa_report_inherit(report, dumps->tables);
    TPA_EACH (note, dumps->tables->notes)
        TPA_NOTE(report, "%s", *note);
    if (dumps->record_count)
        diagnose(dumps, expects_all_ranks, report);
}
