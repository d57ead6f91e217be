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

/* Joins a thread's neighbouring host legs. Inlined, as passing a leg through memory costs more than this. */
__attribute__((always_inline)) static inline void prepend(walker *w, tpa_leg leg)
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
static void prepend_launch(walker *w, uint32_t work, int64_t start, int64_t end)
{
    const tpa_linked_call *launch = w->schedule->linked->work.items[work].launch;
    int64_t returned = tpa_min(end, tpa_max(start, launch->call->span.end));
    tpa_edge_kind delay = end - returned > TPA_SHORTEST_STALL ? TPA_EDGE_WAIT : TPA_EDGE_LAUNCH;
    prepend(w, (tpa_leg){returned, end, delay, work, true});
    if (!tpa_host_part_of_launch(launch, start, end))
        prepend(w, (tpa_leg){start, returned, TPA_EDGE_WAIT, work, true});
    else
        prepend(w, (tpa_leg){start, returned, TPA_EDGE_HOST, w->schedule->leader[launch->track], false});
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
    if (node->kind == TPA_EDGE_LAUNCH)
        prepend_launch(w, subject, start, end);
    else
        prepend(w, (tpa_leg){start, end, node->kind, subject, node->on_gpu});
}

void tpa_walk_critical_path(const tpa_schedule *schedule, tpa_leg_visitor *visit, void *context)
{
    const tpa_node *nodes = schedule->graph.nodes.items,
                   *node = &nodes[tpa_last_node(&schedule->graph, &schedule->selection)];
    int64_t first = nodes[schedule->selection.start].time;
    walker w = {schedule, visit, context, {.kind = TPA_EDGE_WAIT}};
    for (int64_t reached = node->time; node > nodes && reached > first; node = &nodes[node->from]) {
        int64_t start = tpa_max(nodes[node->from].time, first);
        if (start < reached && is_in_phase(schedule->linked, node))
            prepend_edge(&w, node, start, reached);
        reached = tpa_min(reached, start);
    }
    flush(&w);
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
    TPA_REVERSE(list.legs);
    return list.legs;
}
