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
    const tpa_wait *first;
    int64_t time;
    tpa_warm_sum count, blocked, stall;
} sync_sums;

/* `busy` is by device, and is filled as it is needed. */
static int64_t idle_before(tpa_job *job, tpa_cover *busy, const tpa_work *next, int64_t since)
{
    uint32_t device = job->linked->tracks[next->track].device;
    if (!busy[device].count)
        TPA_EACH (work, job->linked->devices.items[device].work)
            tpa_cover_add(job->arena, &busy[device], (*work)->event->span.start, (*work)->event->span.end);
    int64_t start = next->event->span.start;
    return tpa_max(0, start - since) - tpa_covered(&busy[device], since, start);
}

/* Had it not blocked, the host could have got that far ahead, and kept the GPU busy. */
static int64_t stall_after(const tpa_walked_path *path, tpa_cover *busy, const tpa_wait *wait,
                           int64_t released)
{
    size_t leg = TPA_FIRST_ABOVE(path->host_legs, released - 1);
    if (wait->queue_was_full || leg == path->host_legs.count || path->host_legs.items[leg].start != released)
        return 0;
    tpa_resumption next = path->resumptions[leg];
    if (!next.work || !wait->blocked)
        return 0;
    return tpa_min(tpa_min(next.host_time, wait->blocked), idle_before(path->job, busy, next.work, released));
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
    tpa_row row = tpa_job_row(path->job, &tpa_syncs_schema);
    tpa_put_place(path->job, row, call->place);
    tpa_put_text(row, "module", tpa_module_path(linked, call->place.module, TPA_BY_TYPE));
    tpa_put_text(row, "outer_op",
                 tpa_text_of(linked, linked->ops.items[outermost_op(linked, call->place.op)].name));
    tpa_put_text(row, "name", tpa_text_of(linked, call->call->span.name));
    tpa_put_text(row, "cause", cause_of(sums->first));
    tpa_put(row, "cpu_time_us", sums->time);
    TPA_PUT_WARM(row, &path->warm, "count", sums->count);
    TPA_PUT_WARM(row, &path->warm, "blocked_us", sums->blocked);
    TPA_PUT_WARM(row, &path->warm, "stall_us", sums->stall);
    tpa_row_commit(row);
}

void tpa_add_syncs(const tpa_walked_path *path)
{
    const tpa_linked *linked = path->job->linked;
    tpa_pool *keys = tpa_pool_new(path->job->arena);
    TPA_VEC(sync_sums) rows = {0};
    tpa_cover *busy = TPA_NEW(path->job->arena, tpa_cover, linked->devices.count);
    TPA_EACH (wait, path->schedule->waits) {
        const tpa_linked_call *call = wait->call;
        if (!tpa_is_call_selected(linked, call))
            continue;
        uint32_t key[] = {call->call->span.name, wait->queue_was_full, linked->ops.items[call->place.op].name,
                          call->place.source, linked->modules.items[call->place.module].group[TPA_BY_TYPE]};
        uint32_t index = TPA_GROUP(keys, key);
        if (index >= rows.count)
            TPA_PUSH(path->job->arena, rows, (sync_sums){wait});
        sync_sums *sums = &rows.items[index];
        int64_t start = call->call->span.start, released = start + wait->blocked;
        bool is_warm = tpa_covers(&path->warm, start);
        sums->time += tpa_duration(&call->call->span);
        tpa_warm_add(&sums->count, 1, is_warm);
        tpa_warm_add(&sums->blocked, wait->blocked, is_warm);
        /* The stall after a step's last event is in the next step. */
        tpa_warm_add(&sums->stall, stall_after(path, busy, wait, released),
                     tpa_covers(&path->warm, released));
    }
    TPA_EACH (sums, rows)
        add_row(path, sums);
}
