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

static void chain_followers(tpa_builder *b)
{
    size_t count = b->linked->trace->tracks.count;
    uint32_t *leader = b->schedule->leader,
             *follower = b->schedule->follower = TPA_NEW(b->arena, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        follower[i] = TPA_NO_FOLLOWER;
    for (uint32_t i = 0; i < count; i++) {
        if (leader[i] != i) {
            follower[i] = follower[leader[i]];
            follower[leader[i]] = i;
        }
    }
}

/* What the stages hand on. Of those that run side by side, only one uses the builder's two arenas. */
typedef struct {
    tpa_builder *builder;
    tpa_arena *group_arena, *end_arena, *idle_arena, *interval_arena;
    tpa_host_list host;
    uint32_t *launched; /* by call: its only GPU event, or the place of its several in `groups` */
    uint32_t *groups;   /* each is a count and that much work */
    tpa_launched_work interval_work;
    tpa_node *nodes;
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

static tpa_call_work work_of_call(const stages *s, size_t index)
{
    const tpa_linked_call *call = &s->builder->linked->calls.items[index];
    if (!call->has_several)
        return (tpa_call_work){&s->launched[index], call->has_work};
    uint32_t *group = &s->groups[s->launched[index]];
    return (tpa_call_work){group + 1, *group};
}

static void group_by_call(void *context)
{
    stages *s = context;
    const tpa_linked *linked = s->builder->linked;
    uint32_t *launched = s->launched = TPA_NEW(s->group_arena, uint32_t, linked->calls.count);
    tpa_indices grouped_calls = {0};
    for (uint32_t i = 0; i < linked->work.count; i++) {
        const tpa_linked_call *launch = linked->work.items[i].launch;
        if (launch && !launch->has_several)
            launched[launch - linked->calls.items] = i;
        else if (launch && !launched[launch - linked->calls.items]++)
            TPA_PUSH(s->group_arena, grouped_calls, (uint32_t)(launch - linked->calls.items));
    }
    uint32_t size = 0;
    TPA_EACH (call, grouped_calls) {
        uint32_t count = launched[*call];
        launched[*call] = size;
        size += 1 + count;
    }
    s->groups = TPA_NEW(s->group_arena, uint32_t, size);
    for (uint32_t i = 0; size && i < linked->work.count; i++) {
        const tpa_linked_call *launch = linked->work.items[i].launch;
        if (!launch || !launch->has_several)
            continue;
        uint32_t *group = &s->groups[launched[launch - linked->calls.items]];
        group[++*group] = i;
    }
    TPA_EACH (call, grouped_calls) {
        tpa_call_work work = work_of_call(s, *call);
        tpa_sort(work.items, work.count, sizeof *work.items, tpa_by_event_start, s->builder);
    }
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

/* Reserves the most nodes that there can be, as pages that stay unused cost nothing. */
static void make_room(stages *s)
{
    tpa_builder *b = s->builder;
    size_t work_count = b->linked->work.count, item_count = s->host.items.count;
    TPA_RESERVE(b->arena, b->graph.nodes, 1 + 2 * (item_count + work_count));
    if (b->keeps_slack)
        TPA_RESERVE(b->arena, b->graph.slack_edges, item_count + work_count);
    s->nodes = b->graph.nodes.items;
}

/* The nodes that nearly every graph has. Not the slack edges, whose array may move meanwhile. */
static void fault_in_nodes(void *context)
{
    const stages *s = context;
    tpa_fault_in(s->nodes, (s->host.items.count + 2 * s->builder->linked->work.count) * sizeof(tpa_node));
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
    tpa_set_lives(b);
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
    chain_followers(&b);
    stages s = {.builder = &b,
                .group_arena = tpa_arena_branch(b.scratch),
                .end_arena = tpa_arena_branch(b.scratch),
                .idle_arena = tpa_arena_branch(arena),
                .interval_arena = tpa_arena_branch(b.scratch),
                .host = {tpa_arena_branch(b.scratch), tpa_arena_branch(arena)}};
    tpa_threads *threads = linked->options->threads;
    TPA_SIDE_BY_SIDE(threads, &s, list_host, order_work, group_by_call, index_idle, prepare_streams);
    make_room(&s);
    TPA_SIDE_BY_SIDE(threads, &s, add_nodes, find_interval_work, fault_in_nodes);
    span_selection(&b, &s.host);
    tpa_add_launched_work(&b, &s.interval_work);
    TPA_FIT(arena, b.graph.nodes);
    TPA_FIT(arena, b.graph.slack_edges);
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
