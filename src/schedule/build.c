/* The stages of building the graph. Only adding the nodes is serial. */
#include "builder.h"

#include "tpa/base/portions.h"

/* An autograd thread follows the thread of its process that has most ops. */
static void choose_leaders(tpa_builder *b)
{
    const tpa_linked *linked = b->linked;
    const tpa_track *tracks = linked->trace->tracks.items;
    size_t count = linked->trace->tracks.count;
    uint32_t *busiest = TPA_NEW(b->scratch, uint32_t, count); /* by process: a track plus one */
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *best = &busiest[linked->tracks[i].process];
        size_t most_ops = *best ? tracks[*best - 1].ops.count : 0;
        if (!linked->tracks[i].is_autograd && tracks[i].ops.count > most_ops)
            *best = i + 1;
    }
    b->schedule->leader = TPA_NEW(b->arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t best = busiest[linked->tracks[i].process];
        b->schedule->leader[i] = linked->tracks[i].is_autograd && best ? best - 1 : i;
    }
}

/* What the stages hand on. Of those that run side by side, only one uses the builder's two arenas. */
typedef struct {
    tpa_builder *builder;
    tpa_arena *group_arena, *end_arena, *idle_arena, *interval_arena;
    tpa_host_list host;
    uint32_t *launched;   /* work, grouped by call */
    uint32_t *group_ends; /* by call */
    tpa_launched_work interval_work;
} stages;

static void list_host(void *context)
{
    stages *s = context;
    tpa_list_host(s->builder, &s->host);
}

static void order_work(void *context)
{
    const stages *s = context;
    tpa_order_by_end(s->end_arena, s->builder);
}

static uint32_t *work_of_call(const stages *s, size_t call)
{
    return s->launched + s->group_ends[call] - s->builder->linked->calls.items[call].work_count;
}

static void group_by_call(void *context)
{
    stages *s = context;
    const tpa_linked *linked = s->builder->linked;
    uint32_t *launched = s->launched = TPA_NEW(s->group_arena, uint32_t, linked->work.count);
    uint32_t *ends = s->group_ends = TPA_NEW(s->group_arena, uint32_t, linked->calls.count);
    for (size_t i = 1; i < linked->calls.count; i++)
        ends[i] = ends[i - 1] + linked->calls.items[i - 1].work_count;
    for (uint32_t i = 0; i < linked->work.count; i++)
        if (linked->work.items[i].launch)
            launched[ends[linked->work.items[i].launch - linked->calls.items]++] = i;
    for (size_t i = 0; i < linked->calls.count; i++)
        tpa_sort(work_of_call(s, i), linked->calls.items[i].work_count, sizeof(uint32_t), tpa_by_event_start,
                 s->builder);
}

static void index_idle(void *context)
{
    const stages *s = context;
    s->builder->schedule->idle = tpa_index_idle(s->idle_arena, s->builder->linked);
}

static void prepare_streams(void *context)
{
    tpa_builder *b = ((stages *)context)->builder;
    tpa_prepare_streams(b);
    tpa_index_records(b);
}

/* Reserves the most that there can be, as pages that stay unused cost nothing, and faults in the usual. */
static void make_room(tpa_builder *b, size_t item_count)
{
    tpa_dependencies *graph = &b->graph;
    tpa_threads *threads = b->linked->options->threads;
    size_t work_count = b->linked->work.count;
    TPA_RESERVE(b->arena, graph->nodes, 1 + 2 * (item_count + work_count));
    tpa_fault_in(threads, graph->nodes.items, (item_count + 2 * work_count) * sizeof(tpa_node));
    if (!b->keeps_slack)
        return;
    TPA_RESERVE(b->arena, graph->slack_edges, item_count + work_count);
    size_t launch_count = (size_t)tpa_min((int64_t)item_count, (int64_t)work_count);
    tpa_fault_in(threads, graph->slack_edges.items, launch_count * sizeof(tpa_slack_edge));
}

static void add_item(tpa_builder *b, const stages *s, tpa_host_item item)
{
    if (item.kind == TPA_ITEM_MARK) {
        const tpa_mark *mark = &s->host.marks.items[item.index];
        *mark->node = tpa_add_mark(b, mark->track, mark->time);
        return;
    }
    const tpa_linked_call *call = &b->linked->calls.items[item.index];
    if (item.kind == TPA_ITEM_CALL)
        tpa_add_call(b, call, work_of_call(s, item.index));
    else if (item.kind == TPA_ITEM_SYNC_END)
        tpa_note_helper_sync(b, call);
    else
        tpa_add_busy_wait(b, call);
}

static void add_nodes(void *context)
{
    const stages *s = context;
    tpa_builder *b = s->builder;
    tpa_add_node_after(b, 0, TPA_EDGE_HOST, s->host.origin, 0, false);
    tpa_prepare_threads(b);
    tpa_issue_earliest(b);
    TPA_EACH (item, s->host.items)
        add_item(b, s, *item);
    tpa_issue_remaining(b);
}

static void find_interval_work(void *context)
{
    stages *s = context;
    s->interval_work = tpa_find_launched_work(s->interval_arena, s->builder->linked, s->builder->keeps_slack);
}

/* Without windows the selection starts with the trace. */
static void span_selection(tpa_builder *b, const tpa_host_list *host)
{
    tpa_interval *selection = &b->schedule->selection;
    for (const tpa_interval *span = host->spans; span < host->spans + host->span_count; span++) {
        bool is_first =
            span == host->spans || tpa_node_time(b, span->start) < tpa_node_time(b, selection->start);
        if (b->linked->selected.windows.count && is_first)
            selection->start = span->start;
        TPA_PUSH(b->arena, selection->ends, span->ends.items[0]);
    }
}

static tpa_schedule *build(tpa_arena *arena, const tpa_linked *linked, bool keeps_slack)
{
    tpa_schedule *schedule = TPA_NEW(arena, tpa_schedule, 1);
    tpa_builder b = {.arena = arena,
                     .scratch = tpa_arena_new(),
                     .linked = linked,
                     .schedule = schedule,
                     .keeps_slack = keeps_slack};
    schedule->linked = linked;
    choose_leaders(&b);
    stages s = {.builder = &b,
                .group_arena = tpa_arena_branch(b.scratch),
                .end_arena = tpa_arena_branch(b.scratch),
                .idle_arena = tpa_arena_branch(arena),
                .interval_arena = tpa_arena_branch(b.scratch),
                .host = {tpa_arena_branch(b.scratch), tpa_arena_branch(arena)}};
    tpa_threads *threads = linked->options->threads;
    TPA_SIDE_BY_SIDE(threads, &s, list_host, order_work, group_by_call, index_idle, prepare_streams);
    make_room(&b, s.host.items.count);
    TPA_SIDE_BY_SIDE(threads, &s, add_nodes, find_interval_work);
    span_selection(&b, &s.host);
    tpa_add_launched_work(&b, &s.interval_work);
    schedule->graph = b.graph;
    tpa_release_large(threads, b.scratch);
    tpa_arena_free(b.scratch);
    return schedule;
}

tpa_schedule *tpa_schedule_build(tpa_arena *arena, const tpa_linked *linked)
{
    return build(arena, linked, true);
}

tpa_schedule *tpa_schedule_build_for_path(tpa_arena *arena, const tpa_linked *linked)
{
    return build(arena, linked, false);
}
