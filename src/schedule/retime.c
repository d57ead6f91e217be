#include "tpa/schedule/retime.h"

#include <assert.h>

/* The times of this many of the latest nodes are at hand. They fit the processor's second cache. */
enum { RECENT_NODES = 1 << 13 };

static bool is_far(uint32_t from, uint32_t to)
{
    return to - from >= RECENT_NODES;
}

tpa_landmarks tpa_choose_landmarks(tpa_arena *arena, const tpa_dependencies *graph, tpa_indices wanted)
{
    tpa_landmarks all = {0};
    TPA_PUSH(arena, all, (tpa_landmark){0});
    TPA_EACH (node, wanted)
        TPA_PUSH(arena, all, (tpa_landmark){*node});
    for (uint32_t i = 1; i < graph->nodes.count; i++)
        if (is_far(graph->nodes.items[i].from, i))
            TPA_PUSH(arena, all, (tpa_landmark){graph->nodes.items[i].from});
    TPA_EACH (edge, graph->slack_edges)
        if (is_far(edge->from, edge->to))
            TPA_PUSH(arena, all, (tpa_landmark){edge->from});
    TPA_SORT(all, tpa_by_leading_integer, NULL);
    size_t distinct = 1;
    TPA_EACH (landmark, all)
        if (landmark->node != all.items[distinct - 1].node)
            all.items[distinct++] = *landmark;
    all.count = distinct;
    return all;
}

const tpa_landmark *tpa_landmark_at(tpa_landmarks landmarks, uint32_t node)
{
    const tpa_landmark *found = &landmarks.items[TPA_FIRST_ABOVE(landmarks, node) - 1];
    assert(found->node == node);
    return found;
}

/* What is read for each of millions of edges. */
typedef struct {
    const tpa_scenario *scenario;
    const tpa_node *nodes;
    const float *kept;
    bool changes_host_time;
    tpa_cover_reader removed; /* of the thread that was asked about last */
    uint32_t track;
} edge_changer;

static edge_changer changer_of(const tpa_scenario *scenario)
{
    return (edge_changer){scenario, scenario->schedule->graph.nodes.items, scenario->kept,
                          tpa_changes_host_work(scenario), .track = UINT32_MAX};
}

static int64_t host_saving(edge_changer *c, uint32_t track, int64_t start, int64_t length)
{
    const tpa_scenario *scenario = c->scenario;
    const tpa_linked *linked = scenario->schedule->linked;
    tpa_phase only = linked->selected.filters.phase;
    if (length <= 0 || (only && tpa_phase_at(linked, track, start + length - 1) != only))
        return 0;
    if (scenario->removed && track != c->track) {
        c->removed = tpa_read_cover(&scenario->removed[scenario->schedule->leader[track]]);
        c->track = track;
    }
    int64_t removed = scenario->removed ? tpa_covered_next(&c->removed, start, start + length) : 0;
    int64_t loading = scenario->loading ? tpa_covered(&scenario->loading[track], start, start + length) : 0;
    int64_t added = loading ? tpa_scaled_time(loading, scenario->loading_growth) - loading : 0;
    return length - tpa_scaled_time(length - removed + added, scenario->host_kept);
}

static int64_t launch_saving(edge_changer *c, const tpa_node *start, const tpa_node *end)
{
    const tpa_linked_call *launch = c->scenario->schedule->linked->work.items[end->subject].launch;
    return host_saving(c, launch->track, start->time,
                       tpa_host_part_of_launch(launch, start->time, end->time));
}

__attribute__((always_inline)) static inline int64_t new_delay(edge_changer *c, uint32_t from, uint32_t to,
                                                               int64_t delay, bool is_binding)
{
    const tpa_node *start = &c->nodes[from], *end = &c->nodes[to];
    if (c->kept && tpa_is_gpu_time(start, end, delay))
        delay = tpa_scaled_time(delay, c->kept[start->subject]);
    if (end->on_gpu)
        return is_binding && c->changes_host_time && end->kind == TPA_EDGE_LAUNCH
                   ? delay - launch_saving(c, start, end)
                   : delay;
    if (start->on_gpu && tpa_is_unblocked(c->scenario, to))
        return TPA_NO_DEPENDENCY;
    bool is_host_work = end->kind == TPA_EDGE_HOST && (is_binding || !start->on_gpu);
    return c->changes_host_time && is_host_work ? delay - host_saving(c, end->subject, start->time, delay)
                                                : delay;
}

int64_t tpa_retimed_delay(const tpa_retiming *change, uint32_t from, uint32_t to, int64_t delay,
                          bool is_binding)
{
    edge_changer changer = changer_of(change->scenario);
    return to < change->first_node ? delay : new_delay(&changer, from, to, delay, is_binding);
}

typedef struct {
    int64_t time, host_time;
} moment;

typedef struct {
    edge_changer changer;
    tpa_landmarks landmarks;
    moment *recent;
    const tpa_slack_edge *slack, *slack_end; /* those that are left */
    uint32_t next_node;
} retimer;

__attribute__((always_inline)) static inline moment arrival(retimer *r, uint32_t from, uint32_t to,
                                                            int64_t delay, bool is_binding)
{
    moment start = r->recent[from % RECENT_NODES];
    if (is_far(from, to)) {
        const tpa_landmark *landmark = tpa_landmark_at(r->landmarks, from);
        start = (moment){landmark->time, landmark->host_time};
    }
    bool is_gpu_time = tpa_is_gpu_time(&r->changer.nodes[from], &r->changer.nodes[to], delay);
    delay = new_delay(&r->changer, from, to, delay, is_binding);
    return (moment){start.time + delay, start.host_time + (is_gpu_time ? 0 : delay)};
}

/* Goes on up to that node, and a GPU event's start takes its end along. */
static void retime_until(retimer *r, uint32_t last)
{
    const tpa_node *nodes = r->changer.nodes;
    const tpa_slack_edge *slack = r->slack;
    uint32_t node = r->next_node;
    for (; node <= last; node++) {
        uint32_t from = nodes[node].from;
        moment latest = arrival(r, from, node, nodes[node].time - nodes[from].time, true);
        for (; slack < r->slack_end && slack->to == node; slack++) {
            moment other = arrival(r, slack->from, node, slack->delay, false);
            latest = (moment){tpa_max(latest.time, other.time), tpa_max(latest.host_time, other.host_time)};
        }
        r->recent[node % RECENT_NODES] = latest;
        if (!nodes[node].on_gpu)
            continue;
        node++;
        latest.time += tpa_scaled_time(nodes[node].time - nodes[node - 1].time,
                                       r->changer.kept ? r->changer.kept[nodes[node].subject] : 1);
        r->recent[node % RECENT_NODES] = latest;
    }
    assert(slack == r->slack_end || slack->to >= node);
    r->next_node = node;
    r->slack = slack;
}

void tpa_retime(const tpa_retiming *change, tpa_landmarks landmarks)
{
    const tpa_schedule *schedule = change->scenario->schedule;
    const tpa_slack_edge *slack = schedule->graph.slack_edges.items;
    tpa_arena *scratch = tpa_arena_new();
    tpa_scenario as_recorded = tpa_scenario_new(scratch, schedule);
    retimer r = {changer_of(&as_recorded),
                 landmarks,
                 TPA_NEW(scratch, moment, RECENT_NODES),
                 slack,
                 slack ? slack + schedule->graph.slack_edges.count : NULL,
                 1};
    TPA_EACH (landmark, landmarks) {
        if (landmark->node >= change->first_node && r.changer.scenario == &as_recorded) {
            retime_until(&r, change->first_node ? change->first_node - 1 : 0);
            r.changer = changer_of(change->scenario);
        }
        retime_until(&r, (uint32_t)landmark->node);
        moment reached = r.recent[landmark->node % RECENT_NODES];
        *landmark = (tpa_landmark){landmark->node, reached.time, reached.host_time};
    }
    tpa_arena_free(scratch);
}
