/* Saving one rank's collectives, with its graph contracted to them and to the ends of its steps. */
#include "tpa/schedule/collective_list.h"
#include "tpa/schedule/contraction.h"

#include "tpa/base/sort.h"

typedef struct {
    tpa_arena *arena;
    const tpa_schedule *schedule;
    const tpa_linked *linked;
    tpa_contraction *contraction;
    tpa_rank_graphs graphs;
    tpa_indices *step_ends;  /* by step: the last node of each stream */
    uint32_t *period_starts; /* by step: a node */
} saver;

static uint32_t start_of(const saver *s, const tpa_listed_collective *item)
{
    return s->schedule->work_start[item->first];
}

/* Copies on several streams may end in another order than they were launched. */
static uint32_t end_of(const saver *s, const tpa_listed_collective *item)
{
    return (uint32_t)tpa_max(s->schedule->work_start[item->last], start_of(s, item)) + 1;
}

static void find_step_ends(saver *s)
{
    const tpa_linked *linked = s->linked;
    const tpa_node *nodes = s->schedule->graph.nodes.items;
    s->step_ends = TPA_NEW(s->arena, tpa_indices, linked->steps.count);
    for (uint32_t i = 0; linked->steps.count > 1 && i < linked->work.count; i++) {
        tpa_indices *ends = &s->step_ends[TPA_STEP_OF(linked, &linked->work.items[i])];
        uint32_t node = s->schedule->work_start[i] + 1;
        if (!ends->count ||
            linked->work.items[nodes[TPA_LAST(*ends)].subject].track != linked->work.items[i].track)
            TPA_PUSH(s->arena, *ends, node);
        else if (nodes[node].time >= nodes[TPA_LAST(*ends)].time)
            TPA_LAST(*ends) = node;
    }
}

static void keep_interval(const saver *s, uint32_t start, tpa_indices ends)
{
    tpa_keep_node(s->contraction, start);
    TPA_EACH (end, ends)
        tpa_keep_node(s->contraction, *end);
}

/* Adds a node for the end of the interval. */
static tpa_between add_interval(saver *s, uint32_t start, tpa_indices ends)
{
    const tpa_node *nodes = s->schedule->graph.nodes.items;
    uint32_t last = tpa_last_node(&s->schedule->graph, &(tpa_interval){start, ends});
    uint32_t end = tpa_add_moment(&s->graphs, nodes[last].time - nodes[0].time, TPA_NO_PHASE);
    TPA_EACH (node, ends)
        if (*node != last)
            tpa_add_way(&s->graphs, end,
                        (tpa_way){.from = tpa_contracted_node(s->contraction, *node),
                                  .slack = (float)(nodes[last].time - nodes[*node].time)});
    tpa_add_way(&s->graphs, end, (tpa_way){.from = tpa_contracted_node(s->contraction, last)});
    return (tpa_between){nodes[last].time - nodes[start].time, tpa_contracted_node(s->contraction, start),
                         end};
}

/* On the host a step lasts until the next one starts; the last, until its marker ends. */
static tpa_index_range host_nodes_of(const saver *s, const tpa_window *window)
{
    const tpa_interval *own = &s->schedule->steps[window->item];
    if (s->linked->steps.items[window->item].source == TPA_BY_KERNELS || !own->ends.count)
        return (tpa_index_range){0, 0};
    bool is_last = window == &TPA_LAST(s->linked->step_windows) || window[1].owner != window->owner;
    return (tpa_index_range){own->start,
                             is_last ? own->ends.items[0] : s->schedule->steps[window[1].item].start};
}

/* A period begins at the end of some GPU event, or else with its step. */
static void keep_steps(saver *s)
{
    const tpa_linked *linked = s->linked;
    tpa_map steps_by_start = {.arena = s->arena};
    s->period_starts = TPA_NEW(s->arena, uint32_t, linked->steps.count);
    for (uint32_t i = 1; i < linked->steps.count; i++) {
        s->period_starts[i] = s->schedule->steps[i].start;
        tpa_map_put(&steps_by_start, (uint64_t)linked->steps.items[i].period.start, i);
    }
    for (size_t i = 0; steps_by_start.count && i < linked->work.count; i++) {
        uint32_t step = tpa_map_get(&steps_by_start, (uint64_t)linked->work.items[i].event->span.end);
        if (step)
            s->period_starts[step] = s->schedule->work_start[i] + 1;
    }
    for (size_t i = 1; i < linked->steps.count; i++)
        keep_interval(s, s->period_starts[i], s->step_ends[i]);
    TPA_EACH (window, linked->step_windows) {
        tpa_keep_node(s->contraction, host_nodes_of(s, window).first);
        tpa_keep_node(s->contraction, host_nodes_of(s, window).end);
    }
}

/* A first step's host may have waited for work from before the recording, which is in no period. */
static void add_host_times(saver *s)
{
    const tpa_node *nodes = s->schedule->graph.nodes.items;
    TPA_EACH (window, s->linked->step_windows) {
        const tpa_step *step = &s->linked->steps.items[window->item];
        tpa_index_range host = host_nodes_of(s, window);
        int64_t time = nodes[host.end].time - nodes[host.first].time;
        int64_t waited = step->period.start - step->span.start;
        if (window == s->linked->step_windows.items && waited > 0 && waited <= time)
            time -= waited;
        s->graphs.steps.items[window->item - 1].host =
            (tpa_between){time, tpa_contracted_node(s->contraction, host.first),
                          tpa_contracted_node(s->contraction, host.end)};
    }
}

/* Where one period ends and the next begins, both use the node of that whole end. */
static void add_steps(saver *s, const tpa_measured_steps *measured)
{
    const tpa_linked *linked = s->linked;
    tpa_map period_ends = {.arena = s->arena}; /* from a time to its node plus one */
    for (size_t i = 1; i < linked->steps.count; i++) {
        const tpa_step *step = &linked->steps.items[i];
        tpa_between period = add_interval(s, s->period_starts[i], s->step_ends[i]);
        uint32_t before = tpa_map_get(&period_ends, (uint64_t)step->period.start);
        period.length = step->status == TPA_UNTIMED ? 0 : tpa_period_of(step);
        period.begin = before ? before - 1 : period.begin;
        if (step->status != TPA_UNTIMED)
            tpa_map_put(&period_ends, (uint64_t)step->period.end, period.end + 1);
        TPA_PUSH(s->arena, s->graphs.steps,
                 (tpa_rank_step){step->number, period, .phase = step->phase,
                                 .is_loop_step = step->is_loop_step, .is_measured = measured->is_measured[i],
                                 .is_main = measured->is_main[i]});
    }
    add_host_times(s);
}

static void add_calls(saver *s, const tpa_collective_list *list, const tpa_rank_speedups *speedups)
{
    TPA_EACH (form, list->forms)
        TPA_PUSH(s->arena, s->graphs.forms, *form);
    TPA_EACH (item, list->items) {
        tpa_collective_call call = item->call;
        call.start = tpa_contracted_node(s->contraction, start_of(s, item));
        call.end = tpa_contracted_node(s->contraction, end_of(s, item));
        call.saved_share = speedups ? (float)(1 - 1 / speedups->work[item->first]) : 0;
        TPA_PUSH(s->arena, s->graphs.calls, call);
    }
}

/* By the kernels' names, since their ids differ from rank to rank. */
static uint64_t workload_of(tpa_arena *arena, const tpa_linked *linked)
{
    uint64_t *counts = TPA_NEW(arena, uint64_t, linked->kernels.count), workload = 0;
    TPA_EACH (site, linked->selected.sites)
        counts[site->key.kernel] += (uint64_t)site->count;
    for (size_t i = 0; i < linked->kernels.count; i++) {
        const char *name = tpa_text_of(linked, linked->kernels.items[i].name);
        if (!tpa_is_communication(&linked->kernels.items[i]))
            workload += counts[i] * tpa_hash(name, strlen(name));
    }
    return workload;
}

static int64_t named_rank(const tpa_linked *linked, tpa_origin origin)
{
    if (linked->trace->rank >= 0)
        return linked->trace->rank;
    return origin.rank_is_known ? origin.rank : -1;
}

static void save_graph(tpa_report *report, const tpa_schedule *schedule, tpa_origin origin,
                       const tpa_collective_list *list, const tpa_rank_speedups *speedups)
{
    const tpa_linked *linked = schedule->linked;
    saver s = {list->arena, schedule, linked, tpa_contraction_new(list->arena, schedule, speedups),
               tpa_rank_graphs_new(list->arena)};
    find_step_ends(&s);
    keep_steps(&s);
    keep_interval(&s, schedule->selection.start, schedule->selection.ends);
    TPA_EACH (item, list->items)
        tpa_keep_collective(s.contraction, start_of(&s, item), end_of(&s, item));
    tpa_measured_steps measured = tpa_measure_steps(s.arena, linked);
    tpa_contract(s.contraction, &measured, &s.graphs);
    add_steps(&s, &measured);
    add_calls(&s, list, speedups);
    tpa_rank_recording recording = {
        .rank = origin.rank,
        .named_rank = named_rank(linked, origin),
        .origin = schedule->graph.nodes.items[0].time + linked->trace->recording->base_time,
        .workload = workload_of(s.arena, linked),
        .selection = add_interval(&s, schedule->selection.start, schedule->selection.ends),
        .is_one_phase = linked->selected.filters.phase != TPA_NO_PHASE};
    TPA_PUSH(s.arena, s.graphs.recordings, recording);
    tpa_pack_rank_graph(report, &s.graphs);
}

void tpa_save_collectives(tpa_job *job, const tpa_schedule *schedule)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_collective_list list = tpa_list_collectives(arena, job->linked, false);
    if (list.items.count) {
        tpa_measure_exposure(&list);
        tpa_add_communication(job, &list);
        save_graph(job->report, schedule, job->origin, &list, NULL);
    }
    tpa_arena_free(arena);
}

void tpa_save_projected_graph(tpa_report *report, const tpa_schedule *schedule, tpa_origin origin,
                              tpa_rank_speedups speedups)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_collective_list list = tpa_list_collectives(arena, schedule->linked, true);
    save_graph(report, schedule, origin, &list, &speedups);
    tpa_arena_free(arena);
}
