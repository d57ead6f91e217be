#include "tpa/gather/numbering.h"

#include "identity.h"

#include "tpa/base/map.h"
#include "tpa/base/sort.h"
#include "tpa/gather/worker_name.h"

#include <inttypes.h>

/* Bytes of a list in a note: some lines of a terminal. */
enum { LONGEST_LIST = 400 };

/* A trace or saved report that has its rank. */
typedef struct {
    const char *path;
    tpa_worker_name name;
    tpa_identity identity;
    bool is_trace, is_known;
    int64_t rank;
    uint32_t earlier; /* the rank's previous entry, from 1 */
    bool is_slice;
} entry;

struct tpa_numbering {
    tpa_arena *arena;
    const tpa_run_files *files;
    int64_t tp_size, replica_size; /* by the files' names */
    bool has_replicas;             /* names that differ only in their data-parallel place */
    TPA_VEC(entry) entries;
    tpa_map latest; /* from a rank to its last entry, from 1 */
    int64_t lowest_free;
    bool has_other_run; /* a repeated rank was no copy or slice */
    tpa_text by_order, moved, joined;
};

typedef enum { OTHER_WORKER, SAME_WORKER_LATER, REPETITION } relation;

/* The rank within its replica, or -1. */
static int64_t rank_by_name(tpa_worker_name name, int64_t tp_size)
{
    if (name.rank >= 0 || name.tp < 0)
        return name.rank;
    return tpa_max(name.pp, 0) * tp_size + name.tp;
}

static bool is_named_as_rank(const char *path)
{
    return rank_by_name(tpa_parse_worker_name(path), 0) >= 0;
}

typedef struct {
    int64_t order; /* by worker, then stage */
    tpa_run_file file;
} grouped_file;

void tpa_group_by_worker(tpa_run_files *files)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_pool *workers = tpa_pool_new(arena);
    TPA_VEC(grouped_file) grouped = {0};
    TPA_EACH (file, files->files) {
        tpa_worker_name name = tpa_parse_worker_name(file->path);
        int64_t own = is_named_as_rank(file->path) ? -1 : file - files->files.items;
        int64_t key[] = {name.rank, name.tp, name.pp, name.dp, own};
        TPA_PUSH(
            arena, grouped,
            (grouped_file){(int64_t)TPA_GROUP(workers, key) * (TPA_DECODE_FILE + 1) + name.stage, *file});
    }
    TPA_SORT(grouped, tpa_by_leading_integer, NULL);
    for (size_t i = 0; i < grouped.count; i++)
        files->files.items[i] = grouped.items[i].file;
    tpa_arena_free(arena);
}

/* With data-parallel attention, SGLang's DP number divides one set of TP ranks: those are no replicas. */
static void measure_names(tpa_numbering *n)
{
    tpa_map places = {.arena = n->arena};
    TPA_EACH (file, n->files->files)
        n->tp_size = tpa_max(n->tp_size, tpa_parse_worker_name(file->path).tp + 1);
    TPA_EACH (file, n->files->files) {
        tpa_worker_name name = tpa_parse_worker_name(file->path);
        int64_t rank = rank_by_name(name, n->tp_size);
        n->replica_size = tpa_max(n->replica_size, rank + 1);
        if (rank < 0 || name.dp < 0)
            continue;
        uint32_t seen = tpa_map_get(&places, (uint64_t)rank);
        n->has_replicas |= seen && seen != name.dp + 1;
        tpa_map_put(&places, (uint64_t)rank, (uint32_t)name.dp + 1);
    }
}

tpa_numbering *tpa_numbering_new(const tpa_run_files *files)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_numbering *n = TPA_NEW(arena, tpa_numbering, 1);
    *n = (tpa_numbering){arena, files, .latest.arena = arena};
    n->by_order.arena = n->moved.arena = n->joined.arena = arena;
    measure_names(n);
    return n;
}

void tpa_numbering_free(tpa_numbering *numbering)
{
    tpa_arena_free(numbering->arena);
}

static bool differ(int64_t a, int64_t b)
{
    return a >= 0 && b >= 0 && a != b;
}

static bool overlap(const tpa_identity *a, const tpa_identity *b)
{
    return a->start <= b->end && b->start <= a->end;
}

/* Of two that claim one rank. Another process at another time is another run of the job: a repetition. */
static relation relate(const entry *a, const entry *b)
{
    if (differ(a->name.tp, b->name.tp) || differ(a->name.pp, b->name.pp) || differ(a->name.dp, b->name.dp))
        return OTHER_WORKER;
    bool is_same_process =
        !a->is_trace || !b->is_trace || tpa_equal(a->identity.process, b->identity.process);
    if (is_same_process && a->name.stage && b->name.stage && a->name.stage != b->name.stage)
        return SAME_WORKER_LATER;
    if (!a->is_trace || !b->is_trace)
        return REPETITION;
    if (overlap(&a->identity, &b->identity))
        return is_same_process ? REPETITION : OTHER_WORKER;
    return is_same_process ? SAME_WORKER_LATER : REPETITION;
}

/* How the newcomer stands to all that hold the rank, which must be taken. Sets *other to the one at issue. */
static relation relate_to_rank(const tpa_numbering *n, const entry *newcomer, int64_t rank,
                               const char **other)
{
    relation found = SAME_WORKER_LATER;
    for (uint32_t at = tpa_map_get(&n->latest, (uint64_t)rank); at; at = n->entries.items[at - 1].earlier) {
        relation own = relate(&n->entries.items[at - 1], newcomer);
        if (own == OTHER_WORKER)
            return own;
        if (own == REPETITION) {
            found = own;
            *other = n->entries.items[at - 1].path;
        }
    }
    return found;
}

static void list_rank(tpa_numbering *n, tpa_text *list, int64_t rank, const char *path)
{
    tpa_append_item(list, ", ", tpa_format(n->arena, "%" PRId64 " is %s", rank, tpa_base_name(path)));
}

/* For one that has no number: the rank of an earlier recording of its process, or of a copy of it; or -1.
 * Containers reuse pids, so two of one pid at one time are two workers unless their content is the same. */
static int64_t rank_of_process(const tpa_numbering *n, const entry *newcomer)
{
    const tpa_identity *own = &newcomer->identity;
    int64_t later_of = -1;
    for (size_t i = 0; newcomer->is_trace && *own->process && i < n->entries.count; i++) {
        const entry *known = &n->entries.items[i];
        const char *other;
        if (!known->is_trace || known->is_known || !tpa_equal(known->identity.process, own->process))
            continue;
        if (known->identity.start == own->start && known->identity.end == own->end &&
            known->identity.gpu_time == own->gpu_time)
            return known->rank;
        if (newcomer->is_slice && !known->is_slice && overlap(&known->identity, own))
            return known->rank;
        if (later_of < 0 && relate_to_rank(n, newcomer, known->rank, &other) == SAME_WORKER_LATER)
            later_of = known->rank;
    }
    return later_of;
}

static int64_t number_by_order(tpa_numbering *n, const entry *newcomer)
{
    int64_t rank = rank_of_process(n, newcomer);
    if (rank >= 0)
        return rank;
    while (tpa_map_get(&n->latest, (uint64_t)n->lowest_free))
        n->lowest_free++;
    list_rank(n, &n->by_order, n->lowest_free, newcomer->path);
    return n->lowest_free;
}

/* `claimed` is the rank that the content names, or -1; `world_size` is 0 when unknown. */
static tpa_rank_number number_entry(tpa_numbering *n, entry own, int64_t claimed, int64_t world_size)
{
    int64_t named = rank_by_name(own.name, n->tp_size);
    tpa_rank_number number = {.rank = claimed >= 0 ? claimed : named, .start = own.identity.start};
    number.is_known = own.is_known = number.rank >= 0;
    if (!number.is_known)
        number.rank = number_by_order(n, &own);

    /* Each replica takes a whole block of numbers, so that its ranks keep their order and their groups. */
    int64_t block = tpa_max(tpa_max(world_size, n->replica_size), 1);
    int64_t shift = 0;
    if (n->has_replicas && own.name.dp > 0 && number.rank == named)
        shift = own.name.dp * block;
    bool is_taken;
    while ((is_taken = tpa_map_get(&n->latest, (uint64_t)(number.rank + shift))) &&
           relate_to_rank(n, &own, number.rank + shift, &number.repeats) == OTHER_WORKER) {
        shift += block;
        number.repeats = NULL;
    }

    own.rank = number.rank += shift;
    if (number.repeats) {
        const entry *kept = &n->entries.items[tpa_map_get(&n->latest, (uint64_t)own.rank) - 1];
        n->has_other_run |= !own.is_trace || !kept->is_trace || !overlap(&own.identity, &kept->identity) ||
                            (!own.is_slice && own.identity.gpu_time != kept->identity.gpu_time);
        return number;
    }

    if (is_taken)
        list_rank(n, &n->joined, number.rank, own.path);
    else if (shift)
        list_rank(n, &n->moved, number.rank, own.path);
    own.earlier = tpa_map_get(&n->latest, (uint64_t)own.rank);
    TPA_PUSH(n->arena, n->entries, own);
    tpa_map_put(&n->latest, (uint64_t)own.rank, (uint32_t)n->entries.count);
    return number;
}

tpa_rank_number tpa_number_trace(tpa_numbering *numbering, size_t file, const tpa_trace *trace)
{
    const char *path = numbering->files->files.items[file].path;
    entry own = {path, tpa_parse_worker_name(trace->recording->traces.count == 1 ? path : ""),
                 tpa_identify_trace(numbering->arena, trace), true,
                 .is_slice = trace->recording->slice != NULL};
    /* With a file per node, each file counts its processes from 0. */
    bool is_position = trace->recording->ranks_are_positions && numbering->files->files.count > 1;
    return number_entry(numbering, own, is_position ? -1 : trace->rank, trace->recording->world_size);
}

tpa_rank_number tpa_number_saved(tpa_numbering *numbering, size_t file, int64_t rank, bool is_alone)
{
    const char *path = numbering->files->files.items[file].path;
    return number_entry(numbering, (entry){path, tpa_parse_worker_name(is_alone ? path : "")}, rank, 0);
}

static void note_list(tpa_report *report, const char *opening, const tpa_text *list)
{
    if (list->length)
        TPA_NOTE(report, "%s: %.*s%s.", opening, LONGEST_LIST, list->data,
                 list->length > LONGEST_LIST ? " ..." : "");
}

/* The ranks of a job are recorded at one time. Saved reports keep no time, so of those only ones that name no
 * rank are suspect. */
static bool seem_separate_runs(const tpa_numbering *n)
{
    const entry *first = n->entries.items;
    TPA_EACH (own, n->entries) {
        bool is_apart = !own->is_trace || !first->is_trace || !overlap(&own->identity, &first->identity);
        if (own->rank != first->rank && !own->is_known && !first->is_known && is_apart)
            return true;
    }
    return n->has_other_run;
}

void tpa_note_numbering(const tpa_numbering *numbering, tpa_report *report)
{
    if (seem_separate_runs(numbering)) {
        TPA_HEADLINE(report, "These files seem to be separate runs, not the ranks of one: tpa compare sets "
                             "them side by side.");
        /* It casts doubt on all that follows the first line, which the step's bar belongs to. */
        const char **lines = report->headlines.items, *own = TPA_LAST(report->headlines);
        for (size_t i = report->headlines.count - 1; i > 1; i--) {
            lines[i] = lines[i - 1];
            lines[i - 1] = own;
        }
    }
    if (numbering->latest.count > 1)
        note_list(report, "Inputs that name no rank are numbered in order", &numbering->by_order);
    note_list(report, "Different workers give the same rank, so some were renumbered", &numbering->moved);
    note_list(report, "Further recordings of a rank are added to it, without the time between them",
              &numbering->joined);
}

bool tpa_is_host_only(const tpa_recording *recording, const char *path)
{
    TPA_EACH (trace, recording->traces)
        TPA_EACH (track, trace->tracks)
            if (trace->rank >= 0 || track->gpu.count || track->calls.count)
                return false;
    return !is_named_as_rank(path);
}

/* What is named like a rank and is no trace is most likely a failed download. */
bool tpa_is_unrelated_file(tpa_error_code code, const char *path)
{
    return code == TPA_ERROR_COMPANION || code == TPA_ERROR_SAVED_REPORT ||
           (code == TPA_ERROR_NOT_A_TRACE && !is_named_as_rank(path));
}
