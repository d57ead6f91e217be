/* The critical path: from the end, back along what held each moment up. */
#include "tpa/base/sort.h"
#include "tpa/schedule/schedule.h"

typedef struct {
    const tpa_schedule *schedule;
    tpa_leg_visitor *visit;
    void *context;
    tpa_leg held; /* the earliest so far, which may still grow; empty at first */
} walker;

static void flush(walker *w)
{
    if (w->held.start < w->held.end)
        w->visit(w->context, &w->held);
}

/* Joins a thread's neighbouring host legs. */
static void prepend(walker *w, tpa_leg leg)
{
    if (leg.start >= leg.end)
        return;
    if (leg.kind == TPA_EDGE_HOST && w->held.kind == TPA_EDGE_HOST && w->held.subject == leg.subject &&
        w->held.start == leg.end) {
        w->held.start = leg.start;
        return;
    }
    flush(w);
    w->held = leg;
}

/* No launch takes long to reach an idle GPU: then it waits for work that the trace does not show. */
static void prepend_launch(walker *w, tpa_leg leg)
{
    const tpa_linked_call *launch = w->schedule->linked->work.items[leg.subject].launch;
    int64_t returned = tpa_min(leg.end, tpa_max(leg.start, launch->call->span.end));
    tpa_edge_kind delay = leg.end - returned > TPA_SHORTEST_STALL ? TPA_EDGE_WAIT : TPA_EDGE_LAUNCH;
    prepend(w, (tpa_leg){returned, leg.end, delay, leg.subject, true});
    if (!tpa_host_part_of_launch(launch, leg.start, leg.end))
        prepend(w, (tpa_leg){leg.start, returned, TPA_EDGE_WAIT, leg.subject, true});
    else
        prepend(w, (tpa_leg){leg.start, returned, TPA_EDGE_HOST, w->schedule->leader[launch->track], false});
}

static bool is_in_phase(const tpa_linked *linked, const tpa_node *node)
{
    tpa_phase wanted = linked->selected.filters.phase;
    if (!wanted)
        return true;
    if (!node->on_gpu)
        return tpa_phase_at(linked, node->subject, node->time - 1) == wanted;
    const tpa_linked_call *launch = linked->work.items[node->subject].launch;
    return launch && launch->phase == wanted;
}

/* The part of the node's binding edge between those times. */
static void prepend_edge(walker *w, const tpa_node *node, int64_t start, int64_t end)
{
    uint32_t subject = node->on_gpu ? node->subject : w->schedule->leader[node->subject];
    tpa_leg leg = {start, end, node->kind, subject, node->on_gpu};
    if (leg.kind == TPA_EDGE_LAUNCH)
        prepend_launch(w, leg);
    else
        prepend(w, leg);
}

static tpa_path_section whole_path(const tpa_schedule *schedule)
{
    uint32_t last = tpa_last_node(&schedule->graph, &schedule->selection);
    const tpa_node *nodes = schedule->graph.nodes.items;
    return (tpa_path_section){
        .start = nodes[schedule->selection.start].time, .end = nodes[last].time, .last_node = last};
}

void tpa_walk_path_section(const tpa_schedule *schedule, tpa_path_section section, tpa_leg_visitor *visit,
                           void *context)
{
    const tpa_node *nodes = schedule->graph.nodes.items, *node = &nodes[section.last_node];
    walker w = {schedule, visit, context, {.kind = TPA_EDGE_WAIT}};
    for (int64_t reached = section.end; node > nodes && reached > section.start; node = &nodes[node->from]) {
        int64_t start = tpa_max(nodes[node->from].time, section.start);
        if (start < reached && is_in_phase(schedule->linked, node))
            prepend_edge(&w, node, start, reached);
        reached = tpa_min(reached, start);
    }
    flush(&w);
}

void tpa_walk_critical_path(const tpa_schedule *schedule, tpa_leg_visitor *visit, void *context)
{
    tpa_walk_path_section(schedule, whole_path(schedule), visit, context);
}

size_t tpa_divide_critical_path(const tpa_schedule *schedule, tpa_path_section sections[TPA_MOST_PORTIONS])
{
    const tpa_node *nodes = schedule->graph.nodes.items;
    tpa_path_section rest = whole_path(schedule);
    size_t length = (size_t)tpa_max(rest.last_node / TPA_MOST_PORTIONS + 1, TPA_SMALLEST_PORTION), count = 0;
    int64_t reached = rest.end;
    for (uint32_t at = rest.last_node; at && reached > rest.start; at = nodes[at].from) {
        int64_t start = nodes[nodes[at].from].time;
        if (at + length <= rest.last_node && nodes[at].kind == TPA_EDGE_RUN && start < reached &&
            is_in_phase(schedule->linked, &nodes[at])) {
            sections[count++] = (tpa_path_section){reached, rest.end, rest.last_node};
            rest = (tpa_path_section){rest.start, reached, at};
        }
        reached = tpa_min(reached, start);
    }
    sections[count++] = rest;
    return count;
}

typedef struct {
    const tpa_schedule *schedule;
    int64_t *by_class;
} class_sums;

static void add_classes(void *context, const tpa_leg *leg)
{
    const class_sums *sums = context;
    tpa_add_leg_classes(sums->schedule, leg, sums->by_class);
}

void tpa_add_edge_classes(const tpa_schedule *schedule, uint32_t node, int64_t by_class[TPA_PATH_CLASS_COUNT])
{
    const tpa_node *to = &schedule->graph.nodes.items[node], *from = &schedule->graph.nodes.items[to->from];
    class_sums sums = {.schedule = schedule};
    sums.by_class = by_class;
    walker w = {schedule, add_classes, &sums, {.kind = TPA_EDGE_WAIT}};
    if (from->time < to->time)
        prepend_edge(&w, to, from->time, to->time);
    flush(&w);
}

static void reverse(tpa_path path)
{
    for (size_t i = 0; i < path.count / 2; i++) {
        tpa_leg held = path.items[i];
        path.items[i] = path.items[path.count - 1 - i];
        path.items[path.count - 1 - i] = held;
    }
}

typedef struct {
    tpa_arena *arena;
    tpa_path legs;
} leg_list;

static void keep_leg(void *context, const tpa_leg *leg)
{
    leg_list *list = context;
    TPA_PUSH(list->arena, list->legs, *leg);
}

tpa_path tpa_critical_path(tpa_arena *arena, const tpa_schedule *schedule)
{
    leg_list list = {arena};
    tpa_walk_critical_path(schedule, keep_leg, &list);
    reverse(list.legs);
    return list.legs;
}
