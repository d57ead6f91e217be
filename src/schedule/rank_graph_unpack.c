/* Reading the ranks' graphs from a report, which may have been edited: every index and time is checked. */
#include "tpa/schedule/packed_numbers.h"

#include "tpa/base/map.h"
#include "tpa/base/sort.h"
#include "tpa/schedule/rank_graph.h"
#include "tpa/table/fields.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

static const int64_t latest_origin = INT64_MAX / 4;

typedef struct {
    tpa_rank_graphs *graphs;
    const tpa_table *names;
    tpa_map name_rows; /* from an id to its row plus one */
    tpa_unpacker text;
    bool is_version_1;
    int64_t time_left;                   /* keeps the sum of all durations within TPA_LONGEST_PACKED_TIME */
    tpa_index_range nodes, steps, forms; /* of the recording being read */
} unpacker;

static uint32_t take_index(unpacker *u, tpa_index_range range)
{
    return range.first + (uint32_t)tpa_unpack_within(&u->text, 0, (int64_t)range.end - range.first - 1);
}

static uint32_t take_step(unpacker *u)
{
    uint32_t step = (uint32_t)tpa_unpack_within(&u->text, 0, u->steps.end - u->steps.first);
    return step ? u->steps.first + step : 0;
}

static const char *take_name(unpacker *u)
{
    int64_t id = tpa_unpack_number(&u->text);
    uint32_t row = id ? tpa_map_get(&u->name_rows, (uint64_t)id) : 0;
    u->text.failed |= id && !row;
    return row ? tpa_get_text(tpa_row_at(u->names, row - 1), RANK_GRAPH_NAMES_TEXT) : NULL;
}

static tpa_between take_between(unpacker *u)
{
    tpa_between between = {tpa_unpack_time(&u->text)};
    between.begin = take_index(u, u->nodes);
    between.end = take_index(u, u->nodes);
    return between;
}

static void take_edges(unpacker *u, uint32_t node)
{
    for (int64_t left = tpa_unpack_count(&u->text); left > 0 && !u->text.failed; left--) {
        tpa_way edge = {node - (uint32_t)tpa_unpack_within(&u->text, 1, node - u->nodes.first)};
        edge.slack = (float)tpa_unpack_number(&u->text);
        edge.host = (float)tpa_unpack_number(&u->text);
        edge.gpu = (float)tpa_unpack_number(&u->text);
        tpa_add_way(u->graphs, node, edge);
    }
    for (int64_t left = tpa_unpack_count(&u->text); left > 0 && !u->text.failed; left--) {
        tpa_class_time part = {.path_class = (uint32_t)tpa_unpack_within(&u->text, 0, UINT8_MAX)};
        part.time = tpa_unpack_time(&u->text);
        TPA_PUSH(u->graphs->arena, u->graphs->class_times, part);
    }
}

static void take_nodes(unpacker *u)
{
    int64_t time = 0;
    u->nodes.first = (uint32_t)u->graphs->nodes.count;
    for (int64_t left = tpa_unpack_count(&u->text); left > 0 && !u->text.failed; left--) {
        time = tpa_checked(&u->text, time + tpa_unpack_time(&u->text), -TPA_LONGEST_PACKED_TIME,
                           TPA_LONGEST_PACKED_TIME);
        int64_t phase_and_flag = tpa_unpack_within(&u->text, 0, 2 * TPA_PHASE_COUNT - 1);
        uint32_t node = tpa_add_moment(u->graphs, time, (tpa_phase)(phase_and_flag / 2));
        u->graphs->nodes.items[node].is_measured = phase_and_flag % 2;
        take_edges(u, node);
    }
    u->nodes.end = (uint32_t)u->graphs->nodes.count;
}

static tpa_phase take_phase(unpacker *u)
{
    return (tpa_phase)tpa_unpack_within(&u->text, 0, TPA_PHASE_COUNT - 1);
}

static void take_rest_of_step(unpacker *u, tpa_rank_step *step)
{
    step->host_pace = tpa_unpack_time(&u->text);
    step->pause = tpa_unpack_time(&u->text);
    step->batch = tpa_unpack_number(&u->text);
    step->kind = (uint32_t)tpa_unpack_within(&u->text, 0, (int64_t)(u->graphs->steps.count - u->steps.first));
    step->phase = take_phase(u);
    step->status = (tpa_step_status)tpa_unpack_within(&u->text, 0, TPA_SLOW);
    bool *flags[] = {&step->is_loop_step, &step->is_measured, &step->is_main,    &step->is_selected,
                     &step->is_draft,     &step->is_first,    &step->is_serving, &step->is_inner};
    int64_t bits = tpa_unpack_within(&u->text, 0, UINT8_MAX);
    for (size_t i = 0; i < TPA_COUNT(flags); i++)
        *flags[i] = bits >> i & 1;
    step->name = take_name(u);
}

/* Version 1 has a step's time on the host instead of its pace. These are the nodes' shifts, from the
 * recording's first, when its GPU computes in no time. */
static double *shifts_of_host_alone(const unpacker *u)
{
    const tpa_rank_graphs *graphs = u->graphs;
    double *shifts = TPA_NEW(graphs->arena, double, u->nodes.end - u->nodes.first + 1);
    for (uint32_t node = u->nodes.first; node < u->nodes.end; node++) {
        const tpa_moment *own = &graphs->nodes.items[node];
        double shift = own->first_edge ? -INFINITY : 0;
        for (uint32_t at = own->first_edge; at; at = graphs->edges.items[at].next) {
            const tpa_way *edge = &graphs->edges.items[at];
            /* A collective's edge alone has no classes. */
            tpa_index_range classes = tpa_classes_of(graphs, node);
            double gpu = classes.first == classes.end
                             ? (double)(own->time - graphs->nodes.items[edge->from].time) - edge->slack
                             : edge->gpu;
            shift = fmax(shift, shifts[edge->from - u->nodes.first] - edge->slack - gpu);
        }
        shifts[node - u->nodes.first] = shift;
    }
    return shifts;
}

static void take_step_of_version_1(unpacker *u, tpa_rank_step *step, const double *host_shifts)
{
    tpa_between host = take_between(u);
    double pace = (double)host.length + host_shifts[host.end - u->nodes.first] -
                  host_shifts[host.begin - u->nodes.first];
    step->host_pace = llround(fmax(0, fmin(pace, (double)host.length)));
    step->batch = -1;
    step->phase = take_phase(u);
    step->status = step->period.length ? TPA_STEADY : TPA_UNTIMED;
    step->is_loop_step = tpa_unpack_number(&u->text);
    step->is_selected = step->is_measured = tpa_unpack_number(&u->text);
    step->is_main = tpa_unpack_number(&u->text);
    step->is_first = u->graphs->steps.count == u->steps.first;
}

static void take_steps(unpacker *u)
{
    tpa_rank_graphs *graphs = u->graphs;
    double *host_shifts = u->is_version_1 && !u->text.failed ? shifts_of_host_alone(u) : NULL;
    u->steps.first = (uint32_t)graphs->steps.count;
    for (int64_t left = tpa_unpack_count(&u->text); left > 0 && !u->text.failed; left--) {
        tpa_rank_step step = {tpa_unpack_number(&u->text)};
        step.period = take_between(u);
        if (host_shifts)
            take_step_of_version_1(u, &step, host_shifts);
        else
            take_rest_of_step(u, &step);
        TPA_PUSH(graphs->arena, graphs->steps, step);
    }
    tpa_release(host_shifts);
    u->steps.end = (uint32_t)graphs->steps.count;
    for (int64_t left = tpa_unpack_count(&u->text); left > 0 && !u->text.failed; left--) {
        tpa_load load = {take_step(u)};
        load.phase = take_phase(u);
        load.is_lead_in = tpa_unpack_number(&u->text);
        load.time[TPA_ON_HOST] = tpa_unpack_time(&u->text);
        load.time[TPA_ON_GPU] = tpa_unpack_time(&u->text);
        TPA_PUSH(graphs->arena, graphs->loads, load);
    }
}

static void take_forms(unpacker *u)
{
    u->forms.first = (uint32_t)u->graphs->forms.count;
    for (int64_t left = tpa_unpack_count(&u->text); left > 0 && !u->text.failed; left--) {
        tpa_collective_form form;
        const char **names[] = {&form.group, &form.description, &form.role,       &form.kind,
                                &form.dtype, &form.phase,       &form.annotation, &form.module};
        for (size_t i = 0; i < TPA_COUNT(names); i++)
            *names[i] = take_name(u);
        form.group_size = tpa_unpack_within(&u->text, 0, INT32_MAX);
        TPA_PUSH(u->graphs->arena, u->graphs->forms, form);
    }
    u->forms.end = (uint32_t)u->graphs->forms.count;
}

static void take_calls(unpacker *u)
{
    int64_t start = u->nodes.first, sequence = 0;
    for (int64_t left = tpa_unpack_count(&u->text); left > 0 && !u->text.failed; left--) {
        tpa_collective_call call = {.form = take_index(u, u->forms)};
        start = tpa_checked(&u->text, start + tpa_unpack_time(&u->text), u->nodes.first,
                            (int64_t)u->nodes.end - 1);
        call.start = (uint32_t)start;
        call.end = call.start + (uint32_t)tpa_unpack_within(&u->text, 1, u->nodes.end - 1 - start);
        call.step = take_step(u);
        sequence = tpa_checked(&u->text, sequence + tpa_unpack_time(&u->text), 0, UINT32_MAX);
        call.sequence = (uint32_t)sequence;
        call.peer = (int32_t)tpa_unpack_within(&u->text, TPA_NO_PEER, INT32_MAX);
        int64_t bytes = tpa_unpack_number(&u->text);
        call.bytes = bytes < 0 ? NAN : (double)bytes;
        if (u->text.failed)
            return;
        int64_t time = tpa_checked(&u->text, tpa_call_time(u->graphs, &call), 0, u->time_left);
        u->time_left -= time;
        call.exposed = time - tpa_unpack_within(&u->text, 0, time);
        call.exposed_tail = (float)tpa_max(0, call.exposed - tpa_max(0, tpa_unpack_time(&u->text)));
        if (u->is_version_1)
            tpa_unpack_number(&u->text); /* unused */
        TPA_PUSH(u->graphs->arena, u->graphs->calls, call);
    }
}

static void take_phase_ends(unpacker *u)
{
    for (int64_t left = tpa_unpack_count(&u->text); left > 0 && !u->text.failed; left--) {
        tpa_phase_end end = {take_index(u, u->nodes)};
        end.phase = take_phase(u);
        TPA_PUSH(u->graphs->arena, u->graphs->phase_ends, end);
    }
}

static void drop_additions(tpa_rank_graphs *graphs, const tpa_rank_graphs *before)
{
    graphs->forms.count = before->forms.count;
    graphs->calls.count = before->calls.count;
    graphs->nodes.count = before->nodes.count;
    graphs->edges.count = before->edges.count;
    graphs->class_times.count = before->class_times.count;
    graphs->steps.count = before->steps.count;
    graphs->loads.count = before->loads.count;
    graphs->phase_ends.count = before->phase_ends.count;
}

static bool take_recording(unpacker *u, tpa_row row)
{
    tpa_rank_graphs *graphs = u->graphs, before = *graphs;
    u->text = tpa_unpacker_of(tpa_get_text(row, RANK_GRAPHS_GRAPH));
    tpa_rank_recording recording = {
        tpa_checked(&u->text, tpa_get(row, RANK_GRAPHS_RANK), 0, TPA_LONGEST_PACKED_TIME), .has_edges = true};
    recording.origin = tpa_read_origin(row);
    recording.digest = tpa_get(row, RANK_GRAPHS_DIGEST);
    u->is_version_1 = tpa_unpack_within(&u->text, 1, TPA_GRAPH_VERSION) == 1;
    recording.named_rank = tpa_unpack_time(&u->text);
    recording.workload = (uint64_t)tpa_unpack_number(&u->text);
    tpa_phase chosen = take_phase(u); /* in version 1, a flag */
    recording.is_one_phase = chosen != TPA_NO_PHASE;
    recording.chosen_phase = u->is_version_1 ? TPA_NO_PHASE : chosen;
    take_nodes(u);
    recording.selection = take_between(u);
    take_steps(u);
    take_forms(u);
    take_calls(u);
    if (!u->is_version_1)
        take_phase_ends(u);
    if (u->text.failed || u->text.at != u->text.end) {
        drop_additions(graphs, &before);
        return false;
    }
    recording.calls = (tpa_index_range){(uint32_t)before.calls.count, (uint32_t)graphs->calls.count};
    recording.loads = (tpa_index_range){(uint32_t)before.loads.count, (uint32_t)graphs->loads.count};
    recording.edges = (tpa_index_range){(uint32_t)before.edges.count, (uint32_t)graphs->edges.count};
    recording.phase_ends =
        (tpa_index_range){(uint32_t)before.phase_ends.count, (uint32_t)graphs->phase_ends.count};
    recording.steps = u->steps;
    TPA_EACH_IN (step, graphs->steps, recording.steps)
        recording.has_measured_steps |= step->is_measured;
    TPA_PUSH(graphs->arena, graphs->recordings, recording);
    return true;
}

int64_t tpa_read_origin(tpa_row row)
{
    const char *text = tpa_get_text(row, RANK_GRAPHS_ORIGIN_NS);
    return text ? tpa_max(0, tpa_min(strtoll(text, NULL, 10), latest_origin)) : 0;
}

void tpa_unpack_rank_graphs(const tpa_report *report, tpa_rank_graphs *graphs, tpa_report *warned)
{
    const tpa_table *table = tpa_report_find(report, tpa_rank_graphs_schema.name);
    unpacker u = {graphs,
                  tpa_report_find(report, tpa_graph_names_schema.name),
                  {.arena = graphs->arena},
                  .time_left = TPA_LONGEST_PACKED_TIME};
    for (uint32_t i = 0; i < tpa_row_count(u.names); i++)
        tpa_map_put(&u.name_rows, (uint64_t)tpa_get(tpa_row_at(u.names, i), RANK_GRAPH_NAMES_ID), i + 1);
    for (size_t i = 0; i < tpa_row_count(table); i++)
        if (!take_recording(&u, tpa_row_at(table, i)) && warned)
            tpa_report_warn(warned, "damaged_state", 1,
                            "the saved graph of rank %" PRId64
                            " is damaged, or from a newer tpa, and was left out; analyze its trace again",
                            tpa_get(tpa_row_at(table, i), RANK_GRAPHS_RANK));
}
