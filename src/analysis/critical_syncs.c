/* Where the host waited for the GPU, and what that cost. */
#include "critical_path.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"

static const tpa_column sync_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The call"},
    {"cause", TPA_TEXT, TPA_KEY, TPA_BRIEF, "sync, copy or full_queue"},
    {"op", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The innermost op"},
    {"source", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The application's innermost Python frame"},
    TPA_COUNT_COLUMN("Calls"),
    {"cpu_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Their duration"},
    {"blocked_us", TPA_TIME, TPA_SUM, TPA_BRIEF, "The part spent waiting for recorded GPU work"},
    {"stall_us", TPA_TIME, TPA_SUM, TPA_BRIEF,
     "Critical host time with the GPU idle after them, up to the time blocked: what running ahead could "
     "hide"},
    {"module", TPA_TEXT, TPA_HEAVIEST, 0, "The path of module types around most of them"},
    {"outer_op", TPA_TEXT, TPA_HEAVIEST, 0, "The outermost op around most of them"},
    TPA_WARM_COLUMN("count", TPA_INTEGER),
    TPA_WARM_COLUMN("blocked_us", TPA_TIME),
    TPA_WARM_COLUMN("stall_us", TPA_TIME),
};

const tpa_schema tpa_syncs_schema = {"syncs", "Blocking calls", "Where the host waited for the GPU",
                                     TPA_COLUMNS(sync_columns), TPA_DIFFED};

typedef struct {
    uint32_t name, queue_was_full, op_name, source, module_group;
} sync_key;

typedef struct {
    sync_key key;
    const tpa_wait *first;
    int64_t time;
    tpa_warm_sum count, blocked, stall;
} sync_sums;

typedef struct {
    tpa_arena *arena;
    tpa_pool *keys;
    TPA_VEC(sync_sums) list;
} sync_set;

static int64_t idle_before(const tpa_walked_path *path, const tpa_work *next, int64_t since)
{
    const tpa_busy_index *busy = &path->busy[path->job->linked->tracks[next->track].device];
    int64_t start = next->event->span.start;
    return start > since ? start - since - (tpa_busy_until(busy, start) - tpa_busy_until(busy, since)) : 0;
}

/* Had it not blocked, the host could have got that far ahead, and kept the GPU busy. */
static int64_t stall_after(const tpa_walked_path *path, const tpa_wait *wait, int64_t released)
{
    size_t leg = TPA_FIRST_ABOVE(path->host_legs, released - 1);
    if (wait->queue_was_full || leg == path->host_legs.count || path->host_legs.items[leg].start != released)
        return 0;
    tpa_resumption next = path->resumptions[leg];
    if (!next.work || !wait->blocked)
        return 0;
    return tpa_min(tpa_min(next.host_time, wait->blocked), idle_before(path, next.work, released));
}

static const char *cause_of(const tpa_wait *wait)
{
    if (wait->queue_was_full)
        return "full_queue";
    return wait->call->kind == TPA_CALL_COPY ? "copy" : "sync";
}

static uint32_t outermost_op(const tpa_linked *linked, uint32_t op)
{
    while (linked->ops.items[op].parent && !linked->ops.items[linked->ops.items[op].parent].is_marker)
        op = linked->ops.items[op].parent;
    return op;
}

static void add_row(const tpa_walked_path *path, const sync_sums *sums)
{
    const tpa_linked *linked = path->job->linked;
    const tpa_linked_call *call = sums->first->call;
    tpa_place place = tpa_place_of_call(linked, call);
    tpa_row row = tpa_job_row(path->job, &tpa_syncs_schema);
    tpa_put_place(path->job, row, place);
    tpa_put_text(row, "module", tpa_module_path(linked, place.module, TPA_BY_TYPE));
    tpa_put_text(row, "outer_op",
                 tpa_text_of(linked, linked->ops.items[outermost_op(linked, place.op)].name));
    tpa_put_text(row, "name", tpa_text_of(linked, call->call->span.name));
    tpa_put_text(row, "cause", cause_of(sums->first));
    tpa_put(row, "cpu_time_us", sums->time);
    TPA_PUT_WARM(row, &path->warm, "count", sums->count);
    TPA_PUT_WARM(row, &path->warm, "blocked_us", sums->blocked);
    TPA_PUT_WARM(row, &path->warm, "stall_us", sums->stall);
    tpa_row_commit(row);
}

static void add_to_sync(sync_set *set, const sync_sums *part)
{
    uint32_t index = TPA_GROUP(set->keys, part->key);
    if (index >= set->list.count) {
        TPA_PUSH(set->arena, set->list, *part);
        return;
    }
    sync_sums *sums = &set->list.items[index];
    sums->time += part->time;
    tpa_warm_merge(&sums->count, part->count);
    tpa_warm_merge(&sums->blocked, part->blocked);
    tpa_warm_merge(&sums->stall, part->stall);
}

static sync_sums sums_of(const tpa_walked_path *path, const tpa_wait *wait)
{
    const tpa_linked *linked = path->job->linked;
    const tpa_linked_call *call = wait->call;
    tpa_place place = tpa_place_of_call(linked, call);
    sync_key key = {call->call->span.name, wait->queue_was_full, linked->ops.items[place.op].name,
                    place.source, linked->modules.items[place.module].group[TPA_BY_TYPE]};
    sync_sums sums = {key, wait, tpa_duration(&call->call->span)};
    int64_t start = call->call->span.start, released = start + wait->blocked;
    bool is_warm = tpa_covers(&path->warm, start);
    tpa_warm_add(&sums.count, 1, is_warm);
    tpa_warm_add(&sums.blocked, wait->blocked, is_warm);
    /* The stall after a step's last event is in the next step. */
    tpa_warm_add(&sums.stall, stall_after(path, wait, released), tpa_covers(&path->warm, released));
    return sums;
}

void tpa_add_syncs(const tpa_walked_path *path)
{
    tpa_job *job = path->job;
    sync_set all = {job->arena, tpa_pool_new(job->arena)};
    TPA_EACH (wait, path->schedule->waits) {
        if (!tpa_is_call_selected(job->linked, wait->call))
            continue;
        sync_sums alone = sums_of(path, wait);
        add_to_sync(&all, &alone);
    }
    TPA_EACH (sums, all.list)
        add_row(path, sums);
}
