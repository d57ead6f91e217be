/* The ops and API calls in which the host spent its time on the critical path. */
#include "critical_path.h"

#include "tpa/analysis/columns.h"
#include "tpa/base/sort.h"
#include "tpa/link/cursor.h"
#include "tpa/link/lanes.h"

/* critical_path.c adds the rows of the GPU. */
static const tpa_column op_columns[] = {
    {"class", TPA_TEXT, TPA_KEY, TPA_BRIEF, "Its class on the path"},
    {"op", TPA_TEXT, TPA_KEY, TPA_BRIEF, "On the host the outermost op; on the GPU the op of op_shapes"},
    {"short_name", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "The kernel's readable name"},
    {"name", TPA_TEXT, TPA_KEY, TPA_LONG, "The kernel's full name"},
    TPA_COUNT_COLUMN("Calls or events on the path"),
    {"path_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Time on the path"},
    TPA_SHARE_COLUMN,
    {"module", TPA_TEXT, TPA_HEAVIEST, 0, "The path of module types at its longest call or event"},
    {"source", TPA_TEXT, TPA_HEAVIEST, 0, "The source line there"},
    TPA_WARM_COLUMN("count", TPA_INTEGER),
    TPA_WARM_COLUMN("path_time_us", TPA_TIME),
};

const tpa_schema tpa_critical_ops_schema = {"critical_ops", "On the critical path",
                                            "The ops and kernels on the critical path",
                                            TPA_COLUMNS(op_columns)};

static const tpa_column call_columns[] = {
    {"name", TPA_TEXT, TPA_KEY, TPA_BRIEF, "The call"},
    TPA_COUNT_COLUMN("Calls on the path"),
    {"path_time_us", TPA_TIME, TPA_SUM, TPA_BRIEF | TPA_MEASURE, "Their part of the path's host time"},
    {"op", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "The innermost op around the longest"},
    {"module", TPA_TEXT, TPA_HEAVIEST, 0, "The path of module types there"},
    {"source", TPA_TEXT, TPA_HEAVIEST, TPA_BRIEF, "The source line there"},
    TPA_WARM_COLUMN("count", TPA_INTEGER),
    TPA_WARM_COLUMN("path_time_us", TPA_TIME),
};

const tpa_schema tpa_critical_calls_schema = {
    "critical_calls", "Calls on the critical path",
    "The API calls in the critical path's host time, apart from waiting for the GPU",
    TPA_COLUMNS(call_columns)};

/* One event's time on the path. */
typedef struct {
    const tpa_span *span;
    uint32_t track;
    tpa_warm_sum time;
} host_event;

typedef struct {
    const tpa_schema *schema;
    host_event longest; /* of the warm ones, if there are any */
    tpa_warm_sum count, time;
} name_sums;

typedef TPA_VEC(name_sums) name_list;

/* The names of ops, or those of calls. */
typedef struct {
    const tpa_schema *schema;
    tpa_sparse positions; /* by name: its place in the list, plus one */
    name_list *list;
} name_set;

typedef struct {
    const tpa_walked_path *path;
    tpa_path_host host;
    const tpa_cover *own_warm; /* by leader */
} host_tally;

static name_set name_set_of(const host_tally *t, const tpa_schema *schema, name_list *list)
{
    const tpa_job *job = t->path->job;
    return (name_set){schema, tpa_sparse_new(job->arena, tpa_pool_count(job->linked->trace->strings)), list};
}

__attribute__((always_inline)) static inline void add_to_name(name_set *set, host_event event)
{
    uint64_t *position = tpa_sparse_at(&set->positions, event.span->name);
    if (!*position || !set->list->items) {
        TPA_PUSH(set->positions.arena, *set->list, (name_sums){set->schema, event});
        *position = set->list->count;
    }
    name_sums *sums = &set->list->items[*position - 1];
    tpa_warm_add(&sums->count, 1, event.time.warm > 0);
    tpa_warm_merge(&sums->time, event.time);
    if (sums->time.warm ? event.time.warm > sums->longest.time.warm : event.time.all > sums->longest.time.all)
        sums->longest = event;
}

static void tally_ops(const host_tally *t, name_set *names)
{
    TPA_EACH (op, t->host.ops) {
        int64_t warm =
            tpa_covered(&t->own_warm[t->path->schedule->leader[op->track]], op->start, op->op->span.end);
        add_to_name(names, (host_event){&op->op->span, op->track, {op->time, warm}});
    }
}

static void tally_calls(const host_tally *t, name_set *names, uint32_t track)
{
    uint32_t leader = t->path->schedule->leader[track];
    tpa_cover_reader own = tpa_read_cover(&t->host.own[leader]), warm = tpa_read_cover(&t->own_warm[leader]);
    tpa_outermost calls = tpa_outermost_of(t->path->job->linked, TPA_LANE_CALLS, track);
    for (const tpa_span *call; own.cover->count && (call = tpa_next_outermost(&calls));) {
        int64_t time = tpa_covered_next(&own, call->start, call->end);
        if (time)
            add_to_name(names,
                        (host_event){call, track, {time, tpa_covered_next(&warm, call->start, call->end)}});
    }
}

static int by_place_of_longest(const void *a, const void *b, const void *context)
{
    const host_event *x = &((const name_sums *)a)->longest, *y = &((const name_sums *)b)->longest;
    (void)context;
    return x->track != y->track ? TPA_ORDER(x->track, y->track) : TPA_ORDER(x->span->start, y->span->start);
}

static void add_row(const tpa_walked_path *path, const name_sums *sums, tpa_stacks *stacks)
{
    const tpa_linked *linked = path->job->linked;
    const char *name = tpa_text_of(linked, sums->longest.span->name);
    tpa_place place = tpa_stacks_seek(stacks, sums->longest.span->start);
    tpa_row row = tpa_job_row(path->job, sums->schema);
    if (sums->schema == &tpa_critical_ops_schema) {
        tpa_put_text(row, "class", tpa_path_class_name(TPA_PATH_HOST));
        tpa_put_text(row, "op", name);
    } else {
        const tpa_span *op = stacks->ops.open.count ? TPA_LAST(stacks->ops.open).span : NULL;
        tpa_put_text(row, "name", name);
        if (op && !tpa_has_trait(linked, TPA_OF_OP, op->name, TPA_IS_MARKER))
            tpa_put_text(row, "op", tpa_text_of(linked, op->name));
    }
    tpa_put_text(row, "module", tpa_module_path(linked, place.module, TPA_BY_TYPE));
    tpa_put_text(row, "source", tpa_source_text(path->job->arena, linked, place.source));
    TPA_PUT_WARM(row, &path->warm, "count", sums->count);
    TPA_PUT_WARM(row, &path->warm, "path_time_us", sums->time);
    tpa_row_commit(row);
}

tpa_warm_sum tpa_add_critical_host(const tpa_walked_path *path)
{
    tpa_arena *arena = path->job->arena;
    const tpa_linked *linked = path->job->linked;
    tpa_path_host host = tpa_explain_host(arena, path->schedule, path->host_legs);
    tpa_cover *own_warm = TPA_NEW(arena, tpa_cover, linked->trace->tracks.count);
    for (size_t track = 0; track < linked->trace->tracks.count; track++)
        own_warm[track] = tpa_cover_within(arena, &host.own[track], &path->warm);

    host_tally t = {path, host, own_warm};
    name_list names = {0};
    name_set ops = name_set_of(&t, &tpa_critical_ops_schema, &names),
             calls = name_set_of(&t, &tpa_critical_calls_schema, &names);
    tally_ops(&t, &ops);
    tpa_warm_sum in_ops = {0};
    TPA_EACH (sums, names)
        tpa_warm_merge(&in_ops, sums->time);
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        tally_calls(&t, &calls, track);

    TPA_SORT(names, by_place_of_longest, NULL);
    tpa_stacks stacks = {0};
    TPA_EACH (sums, names) {
        if (sums == names.items || sums->longest.track != sums[-1].longest.track)
            stacks = tpa_stacks_of(arena, linked, sums->longest.track);
        add_row(path, sums, &stacks);
    }
    return in_ops;
}
