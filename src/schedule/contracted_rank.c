#include "tpa/schedule/contracted_rank.h"

#include "contraction.h"

#include <assert.h>

/* The steps of the program's loop, or a server's steps inside those. */
typedef struct {
    const tpa_steps *steps;
    const tpa_windows *windows;
    const tpa_interval *intervals;
    uint32_t offset; /* of its steps among the graph's */
} step_list;

typedef struct {
    tpa_contracted_rank *rank;
    tpa_arena *scratch;
    const tpa_schedule *schedule;
    const tpa_linked *linked;
    const tpa_node *nodes;
    TPA_VEC(step_list) lists;
    tpa_interval *periods; /* by step of the graph, from 1; the ends are the last of each stream */
    TPA_VEC(tpa_interval) phase_runs;
} contractor;

static bool has_inner_steps(const tpa_linked *linked)
{
    return linked->serving_steps.items != linked->steps.items && linked->serving_steps.count > 1;
}

void tpa_graph_steps_of(const tpa_linked *linked, const tpa_work *work, uint32_t steps[2])
{
    const tpa_window *window = has_inner_steps(linked) ? tpa_serving_window_of(linked, work) : NULL;
    steps[0] = tpa_step_of(linked, work);
    steps[1] = window ? (uint32_t)linked->steps.count - 1 + window->item : 0;
}

static uint32_t start_of(const contractor *c, const tpa_listed_collective *item)
{
    return c->schedule->work_start[item->first];
}

/* Copies on several streams may end in another order than they were launched. */
static uint32_t end_of(const contractor *c, const tpa_listed_collective *item)
{
    return (uint32_t)tpa_max(c->schedule->work_start[item->last], start_of(c, item)) + 1;
}

static const tpa_work *work_at(const contractor *c, uint32_t node)
{
    return &c->linked->work.items[c->nodes[node].subject];
}

/* Only the last event of a stream can end an interval. */
static void add_end(const contractor *c, tpa_indices *ends, const tpa_work *work)
{
    uint32_t node = c->schedule->work_start[work - c->linked->work.items] + 1;
    if (!ends->count || work_at(c, TPA_LAST(*ends))->track != work->track)
        TPA_PUSH(c->scratch, *ends, node);
    else if (c->nodes[node].time >= c->nodes[TPA_LAST(*ends)].time)
        TPA_LAST(*ends) = node;
}

static void keep_interval(const contractor *c, const tpa_interval *interval)
{
    tpa_keep_node(c->rank->contraction, interval->start);
    TPA_EACH (end, interval->ends)
        tpa_keep_node(c->rank->contraction, *end);
}

/* A period begins at the end of some GPU event, or else with its step. */
static void find_periods(contractor *c, size_t step_count)
{
    tpa_map nodes_by_end = {.arena = c->scratch};
    c->periods = TPA_NEW(c->scratch, tpa_interval, step_count + 1);
    TPA_EACH (list, c->lists)
        for (size_t i = 1; i < list->steps->count; i++)
            tpa_map_put(&nodes_by_end, (uint64_t)list->steps->items[i].period.start, UINT32_MAX);
    for (size_t i = 0; step_count && i < c->linked->work.count; i++) {
        const tpa_work *work = &c->linked->work.items[i];
        uint32_t steps[2];
        tpa_graph_steps_of(c->linked, work, steps);
        for (int level = 0; level < 2; level++)
            if (steps[level])
                add_end(c, &c->periods[steps[level]].ends, work);
        if (tpa_map_get(&nodes_by_end, (uint64_t)work->event->span.end))
            tpa_map_put(&nodes_by_end, (uint64_t)work->event->span.end, c->schedule->work_start[i] + 1);
    }
    TPA_EACH (list, c->lists) {
        for (size_t i = 1; i < list->steps->count; i++) {
            uint32_t node = tpa_map_get(&nodes_by_end, (uint64_t)list->steps->items[i].period.start);
            c->periods[list->offset + i].start = node == UINT32_MAX ? list->intervals[i].start : node;
            keep_interval(c, &c->periods[list->offset + i]);
        }
    }
}

static void find_phase_runs(contractor *c)
{
    tpa_work_list chosen = {0};
    TPA_EACH (work, c->linked->work)
        if (tpa_is_event_chosen(c->linked, &work->event->span, work->launch))
            TPA_PUSH(c->scratch, chosen, work);
    TPA_SORT(chosen, tpa_by_work_start, NULL);
    for (size_t first = 0, end = 0; first < chosen.count; first = end) {
        while (end < chosen.count &&
               tpa_phase_of_work(chosen.items[end]) == tpa_phase_of_work(chosen.items[first]))
            end++;
        tpa_interval run = {0};
        tpa_map seen = {.arena = c->scratch};
        for (size_t i = end; i-- > first;) {
            uint32_t node = c->schedule->work_start[chosen.items[i] - c->linked->work.items] + 1;
            uint32_t last = tpa_map_get(&seen, chosen.items[i]->track);
            if (last && c->nodes[last].time >= c->nodes[node].time)
                continue;
            tpa_map_put(&seen, chosen.items[i]->track, node);
            TPA_PUSH(c->scratch, run.ends, node);
        }
        assert(run.ends.count);
        run.start = run.ends.items[0];
        keep_interval(c, &run);
        TPA_PUSH(c->scratch, c->phase_runs, run);
    }
}

static void add_way_from(const contractor *c, uint32_t from, int64_t slack, uint32_t to)
{
    tpa_add_way(&c->rank->graphs, to, (tpa_way){.from = from, .slack = (float)slack});
}

/* Adds a node for the end of the interval, which never comes before `begin`. */
static tpa_between add_interval(const contractor *c, uint32_t begin, const tpa_interval *interval)
{
    const tpa_contraction *contraction = c->rank->contraction;
    uint32_t last = tpa_last_node(&c->schedule->graph, interval);
    int64_t time = c->nodes[last].time, length = time - c->nodes[interval->start].time;
    uint32_t end = tpa_add_moment(&c->rank->graphs, time - c->nodes[0].time, TPA_NO_PHASE);
    add_way_from(c, begin, length, end);
    TPA_EACH (node, interval->ends)
        if (*node != last)
            add_way_from(c, tpa_contracted_node(contraction, *node), time - c->nodes[*node].time, end);
    add_way_from(c, tpa_contracted_node(contraction, last), 0, end);
    return (tpa_between){length, begin, end};
}

static tpa_between add_lone_interval(const contractor *c, const tpa_interval *interval)
{
    return add_interval(c, tpa_contracted_node(c->rank->contraction, interval->start), interval);
}

/* Where one period ends and the next begins, both use the node of that whole end. */
static void add_steps(const contractor *c, step_list list, const tpa_measured_steps *measured)
{
    const tpa_linked *linked = c->linked;
    tpa_map period_ends = {.arena = c->scratch}; /* from a time to its node */
    bool is_inner = list.steps != &linked->steps;
    for (size_t i = 1; i < list.steps->count; i++) {
        const tpa_step *step = &list.steps->items[i];
        const tpa_interval *nodes = &c->periods[list.offset + i];
        uint32_t before = tpa_map_get(&period_ends, (uint64_t)step->period.start);
        tpa_between period = before ? add_interval(c, before, nodes) : add_lone_interval(c, nodes);
        period.length = step->status == TPA_UNTIMED ? 0 : tpa_period_of(step);
        if (step->event_count)
            tpa_map_put(&period_ends, (uint64_t)step->period.end, period.end);
        TPA_PUSH(c->rank->arena, c->rank->graphs.steps,
                 (tpa_rank_step){
                     step->number, period,
                     .pause = step->event_count ? tpa_max(0, step->span.start - step->period.start) : 0,
                     .batch = step->batch, .name = tpa_text_of(linked, step->span.name),
                     .kind = list.offset + step->kind - 1, .phase = step->phase, .status = step->status,
                     .is_loop_step = step->is_loop_step, .is_measured = !is_inner && measured->is_measured[i],
                     .is_main = !is_inner && measured->is_main[i],
                     .is_selected = is_inner ? tpa_is_chosen(linked, step->track, step->span.start)
                                             : measured->is_selected[i],
                     .is_draft = step->is_draft,
                     .is_serving = list.steps->items == linked->serving_steps.items, .is_inner = is_inner});
    }
}

/* On the host a step lasts until the next one starts; the last, until its marker ends. */
static void find_host_spans(const contractor *c, step_list list)
{
    const tpa_window *previous = NULL;
    TPA_EACH (window, *list.windows) {
        const tpa_step *step = &list.steps->items[window->item];
        const tpa_interval *own = &list.intervals[window->item];
        if (!step->event_count)
            continue;
        uint32_t index = list.offset + window->item - 1;
        bool is_first = c->rank->graphs.steps.items[index].is_first =
            !previous || previous->owner != window->owner;
        bool is_last = window == &TPA_LAST(*list.windows) || window[1].owner != window->owner;
        previous = window;
        uint32_t start = c->periods[index + 1].start;
        if (step->source != TPA_BY_KERNELS && own->ends.count)
            c->rank->host_spans[index] = (tpa_host_span){
                own->start, is_last ? own->ends.items[0] : list.intervals[window[1].item].start,
                is_first ? tpa_max(0, step->period.start - step->span.start) : 0,
                is_first && c->nodes[start].on_gpu ? start : 0};
    }
}

static int64_t host_pace(tpa_host_span span, tpa_landmarks retimed)
{
    int64_t first = tpa_landmark_at(retimed, span.first)->host_time, waited = span.waited;
    int64_t pace = tpa_landmark_at(retimed, span.last)->host_time - first;
    /* The host's time already lacks the wait for kernels that were recorded. */
    if (span.backlog)
        waited = tpa_min(waited, tpa_max(0, tpa_landmark_at(retimed, span.backlog)->host_time - first));
    return pace - (span.waited <= pace ? waited : 0);
}

void tpa_change_rank(const tpa_contracted_rank *rank, const tpa_retiming *change, double *saved,
                     int64_t *paces)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_landmarks retimed = {0};
    TPA_APPEND(scratch, retimed, rank->landmarks);
    if ((paces && rank->graphs.steps.count) || tpa_nodes_to_retime(rank->contraction).count)
        tpa_retime(change, retimed);
    tpa_contract_change(rank->contraction, change, retimed, saved);
    for (size_t i = 0; paces && i < rank->graphs.steps.count; i++)
        paces[i] = host_pace(rank->host_spans[i], retimed);
    tpa_arena_free(scratch);
}

static void add_paces(const contractor *c)
{
    tpa_rank_graphs *graphs = &c->rank->graphs;
    c->rank->host_spans = TPA_NEW(c->rank->arena, tpa_host_span, graphs->steps.count);
    TPA_EACH (list, c->lists)
        find_host_spans(c, *list);
    tpa_indices wanted = {0}, named = tpa_nodes_to_retime(c->rank->contraction);
    TPA_APPEND(c->scratch, wanted, named);
    for (size_t i = 0; i < graphs->steps.count; i++) {
        TPA_PUSH(c->scratch, wanted, c->rank->host_spans[i].first);
        TPA_PUSH(c->scratch, wanted, c->rank->host_spans[i].last);
        TPA_PUSH(c->scratch, wanted, c->rank->host_spans[i].backlog);
    }
    c->rank->landmarks = tpa_choose_landmarks(c->rank->arena, &c->schedule->graph, wanted);
    tpa_scenario as_recorded = tpa_scenario_new(c->scratch, c->schedule);
    if (graphs->steps.count)
        tpa_retime(&(tpa_retiming){&as_recorded}, c->rank->landmarks);
    for (size_t i = 0; i < graphs->steps.count; i++)
        graphs->steps.items[i].host_pace = host_pace(c->rank->host_spans[i], c->rank->landmarks);
}

static void add_calls(const contractor *c, const tpa_collective_list *list)
{
    tpa_contracted_rank *rank = c->rank;
    TPA_APPEND(rank->arena, rank->graphs.forms, list->forms);
    TPA_EACH (item, list->items) {
        tpa_collective_call call = item->call;
        call.start = tpa_contracted_node(rank->contraction, start_of(c, item));
        call.end = tpa_contracted_node(rank->contraction, end_of(c, item));
        TPA_PUSH(rank->arena, rank->graphs.calls, call);
        TPA_PUSH(rank->arena, rank->call_work, item->first);
    }
    for (uint32_t i = 0; list->owners.count && i < c->linked->work.count; i++) {
        uint32_t item = c->linked->work.items[i].kind == TPA_KERNEL ? 0 : tpa_map_get(&list->owners, i);
        if (item && list->items.items[item - 1].kernel_time)
            TPA_PUSH(rank->arena, rank->staging_copies, i);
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

static void add_recording(const contractor *c, tpa_origin origin)
{
    const tpa_linked *linked = c->linked;
    tpa_rank_graphs *graphs = &c->rank->graphs;
    TPA_EACH (run, c->phase_runs)
        TPA_PUSH(graphs->arena, graphs->phase_ends,
                 (tpa_phase_end){add_lone_interval(c, run).end, tpa_phase_of_work(work_at(c, run->start))});
    tpa_rank_recording recording = {.rank = origin.rank,
                                    .named_rank = named_rank(linked, origin),
                                    .origin = c->nodes[0].time + linked->trace->recording->base_time,
                                    .workload = workload_of(c->scratch, linked),
                                    .selection = add_lone_interval(c, &c->schedule->selection),
                                    .chosen_phase = linked->selected.filters.phase};
    TPA_PUSH(graphs->arena, graphs->recordings, recording);
}

tpa_contracted_rank tpa_contract_rank(tpa_arena *arena, const tpa_schedule *schedule, tpa_origin origin,
                                      const tpa_collective_list *collectives, bool with_phases)
{
    const tpa_linked *linked = schedule->linked;
    tpa_contracted_rank rank = {arena, schedule, tpa_contraction_new(arena, schedule),
                                tpa_rank_graphs_new(arena)};
    contractor c = {&rank, tpa_arena_new(), schedule, linked, schedule->graph.nodes.items};
    TPA_PUSH(c.scratch, c.lists, (step_list){&linked->steps, &linked->step_windows, schedule->steps});
    if (has_inner_steps(linked))
        TPA_PUSH(c.scratch, c.lists,
                 (step_list){&linked->serving_steps, &linked->serving_windows, schedule->serving_steps,
                             (uint32_t)linked->steps.count - 1});
    find_periods(&c, TPA_LAST(c.lists).offset + TPA_LAST(c.lists).steps->count - 1);
    if (with_phases || linked->selected.filters.phase)
        find_phase_runs(&c);
    keep_interval(&c, &schedule->selection);
    TPA_EACH (item, collectives->items)
        tpa_keep_collective(rank.contraction, start_of(&c, item), end_of(&c, item));

    tpa_measured_steps measured = linked->selected.steps;
    tpa_contract(rank.contraction, &measured, &rank.graphs);
    TPA_EACH (list, c.lists)
        add_steps(&c, *list, &measured);
    add_paces(&c);
    add_calls(&c, collectives);
    add_recording(&c, origin);
    tpa_arena_free(c.scratch);
    return rank;
}
