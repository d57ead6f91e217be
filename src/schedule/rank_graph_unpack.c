/* Reading the ranks' graphs from a report, which may have been edited: every index and time is checked. */
#include "rank_graph_text.h"

#include "tpa/base/map.h"
#include "tpa/base/sort.h"
#include "tpa/schedule/rank_graph.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* Nanoseconds: 18 years. Sums of a few such times, and of an origin, stay within 64 bits. */
static const int64_t longest_time = INT64_C(1) << 59;
static const int64_t latest_origin = INT64_MAX / 4;

typedef struct {
    tpa_rank_graphs *graphs;
    const tpa_table *names;
    tpa_map name_rows;                   /* from an id to its row plus one */
    unsigned char values[UCHAR_MAX + 1]; /* of digits, plus one */
    const char *at, *end;
    bool failed;
    int64_t time_left;                   /* keeps the sum of all durations within longest_time */
    tpa_index_range nodes, steps, forms; /* of the recording being read */
} unpacker;

/* After a failure every number is 0. */
static int64_t take(unpacker *u)
{
    uint64_t bits = 0;
    for (int shift = 0; !u->failed; shift += TPA_DIGIT_BITS) {
        unsigned value = u->values[(unsigned char)*u->at];
        u->failed = !value || shift >= 64;
        if (u->failed)
            break;
        u->at++;
        bits |= (uint64_t)((value - 1) % TPA_MORE_DIGITS) << shift;
        if (value - 1 < TPA_MORE_DIGITS)
            return bits & 1 ? ~(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
    }
    return 0;
}

static int64_t checked(unpacker *u, int64_t value, int64_t least, int64_t most)
{
    u->failed |= value < least || value > most;
    return u->failed ? 0 : value;
}

static int64_t take_within(unpacker *u, int64_t least, int64_t most)
{
    return checked(u, take(u), least, most);
}

static int64_t take_time(unpacker *u)
{
    return take_within(u, -longest_time, longest_time);
}

/* Each item takes at least a digit. */
static int64_t take_count(unpacker *u)
{
    return take_within(u, 0, u->end - u->at);
}

static uint32_t take_index(unpacker *u, tpa_index_range range)
{
    return range.first + (uint32_t)take_within(u, 0, (int64_t)range.end - range.first - 1);
}

static uint32_t take_step(unpacker *u)
{
    uint32_t step = (uint32_t)take_within(u, 0, u->steps.end - u->steps.first);
    return step ? u->steps.first + step : 0;
}

static const char *take_name(unpacker *u)
{
    int64_t id = take(u);
    uint32_t row = id ? tpa_map_get(&u->name_rows, (uint64_t)id) : 0;
    u->failed |= id && !row;
    return row ? tpa_get_text(tpa_row_at(u->names, row - 1), "text") : NULL;
}

static tpa_between take_between(unpacker *u)
{
    tpa_between between = {take_time(u)};
    between.begin = take_index(u, u->nodes);
    between.end = take_index(u, u->nodes);
    return between;
}

static void take_edges(unpacker *u, uint32_t node)
{
    for (int64_t left = take_count(u); left > 0 && !u->failed; left--) {
        tpa_way edge = {node - (uint32_t)take_within(u, 1, node - u->nodes.first)};
        edge.slack = (float)take(u);
        edge.host = (float)take(u);
        edge.gpu = (float)take(u);
        tpa_add_way(u->graphs, node, edge);
    }
    for (int64_t left = take_count(u); left > 0 && !u->failed; left--) {
        tpa_class_time part = {.path_class = (uint32_t)take_within(u, 0, UINT8_MAX)};
        part.time = take_time(u);
        TPA_PUSH(u->graphs->arena, u->graphs->class_times, part);
    }
}

static void take_nodes(unpacker *u)
{
    int64_t time = 0;
    u->nodes.first = (uint32_t)u->graphs->nodes.count;
    for (int64_t left = take_count(u); left > 0 && !u->failed; left--) {
        time = checked(u, time + take_time(u), -longest_time, longest_time);
        int64_t phase_and_flag = take_within(u, 0, 2 * TPA_PHASE_COUNT - 1);
        uint32_t node = tpa_add_moment(u->graphs, time, (tpa_phase)(phase_and_flag / 2));
        u->graphs->nodes.items[node].is_measured = phase_and_flag % 2;
        take_edges(u, node);
    }
    u->nodes.end = (uint32_t)u->graphs->nodes.count;
}

static void take_steps(unpacker *u)
{
    tpa_rank_graphs *graphs = u->graphs;
    u->steps.first = (uint32_t)graphs->steps.count;
    for (int64_t left = take_count(u); left > 0 && !u->failed; left--) {
        tpa_rank_step step = {take(u)};
        step.period = take_between(u);
        step.host = take_between(u);
        step.phase = (tpa_phase)take_within(u, 0, TPA_PHASE_COUNT - 1);
        step.is_loop_step = take(u);
        step.is_measured = take(u);
        step.is_main = take(u);
        TPA_PUSH(graphs->arena, graphs->steps, step);
    }
    u->steps.end = (uint32_t)graphs->steps.count;
    for (int64_t left = take_count(u); left > 0 && !u->failed; left--) {
        tpa_load load = {take_step(u)};
        load.phase = (tpa_phase)take_within(u, 0, TPA_PHASE_COUNT - 1);
        load.is_lead_in = take(u);
        load.time[TPA_ON_HOST] = take_time(u);
        load.time[TPA_ON_GPU] = take_time(u);
        TPA_PUSH(graphs->arena, graphs->loads, load);
    }
}

static void take_forms(unpacker *u)
{
    u->forms.first = (uint32_t)u->graphs->forms.count;
    for (int64_t left = take_count(u); left > 0 && !u->failed; left--) {
        tpa_collective_form form;
        const char **names[] = {&form.group, &form.description, &form.role,       &form.kind,
                                &form.dtype, &form.phase,       &form.annotation, &form.module};
        for (size_t i = 0; i < TPA_COUNT(names); i++)
            *names[i] = take_name(u);
        form.group_size = take_within(u, 0, INT32_MAX);
        TPA_PUSH(u->graphs->arena, u->graphs->forms, form);
    }
    u->forms.end = (uint32_t)u->graphs->forms.count;
}

static void take_calls(unpacker *u)
{
    int64_t start = u->nodes.first, sequence = 0;
    for (int64_t left = take_count(u); left > 0 && !u->failed; left--) {
        tpa_collective_call call = {.form = take_index(u, u->forms)};
        start = checked(u, start + take_time(u), u->nodes.first, (int64_t)u->nodes.end - 1);
        call.start = (uint32_t)start;
        call.end = call.start + (uint32_t)take_within(u, 1, u->nodes.end - 1 - start);
        call.step = take_step(u);
        sequence = checked(u, sequence + take_time(u), 0, UINT32_MAX);
        call.sequence = (uint32_t)sequence;
        call.peer = (int32_t)take_within(u, TPA_NO_PEER, INT32_MAX);
        int64_t bytes = take(u);
        call.bytes = bytes < 0 ? NAN : (double)bytes;
        if (u->failed)
            return;
        int64_t time = checked(u, tpa_call_time(u->graphs, &call), 0, u->time_left);
        u->time_left -= time;
        call.exposed = time - take_within(u, 0, time);
        call.exposed_tail = (float)tpa_max(0, call.exposed - tpa_max(0, take_time(u)));
        call.saved_share = (float)take_time(u) / TPA_SHARE_UNITS;
        TPA_PUSH(u->graphs->arena, u->graphs->calls, call);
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
}

static bool take_recording(unpacker *u, tpa_row row)
{
    tpa_rank_graphs *graphs = u->graphs, before = *graphs;
    const char *text = tpa_get_text(row, "graph");
    u->at = text ? text : "";
    u->end = u->at + strlen(u->at);
    u->failed = false;
    tpa_rank_recording recording = {checked(u, tpa_get(row, "rank"), 0, longest_time), .has_edges = true};
    recording.origin = tpa_read_origin(row);
    take_within(u, TPA_GRAPH_VERSION, TPA_GRAPH_VERSION);
    recording.named_rank = take_time(u);
    recording.workload = (uint64_t)take(u);
    recording.is_one_phase = take(u);
    take_nodes(u);
    recording.selection = take_between(u);
    take_steps(u);
    take_forms(u);
    take_calls(u);
    if (u->failed || u->at != u->end) {
        drop_additions(graphs, &before);
        return false;
    }
    recording.calls = (tpa_index_range){(uint32_t)before.calls.count, (uint32_t)graphs->calls.count};
    recording.loads = (tpa_index_range){(uint32_t)before.loads.count, (uint32_t)graphs->loads.count};
    recording.steps = u->steps;
    TPA_EACH_IN(step, graphs->steps, recording.steps)
    recording.has_measured_steps |= step->is_measured;
    TPA_PUSH(graphs->arena, graphs->recordings, recording);
    return true;
}

int64_t tpa_read_origin(tpa_row row)
{
    const char *text = tpa_get_text(row, "origin_ns");
    return text ? tpa_max(0, tpa_min(strtoll(text, NULL, 10), latest_origin)) : 0;
}

void tpa_unpack_rank_graphs(tpa_report *report, tpa_rank_graphs *graphs)
{
    const tpa_table *table = tpa_report_find(report, tpa_rank_graphs_schema.name);
    unpacker u = {graphs,
                  tpa_report_find(report, tpa_graph_names_schema.name),
                  {.arena = graphs->arena},
                  .time_left = longest_time};
    for (size_t i = 0; i < strlen(TPA_GRAPH_DIGITS); i++)
        u.values[(unsigned char)TPA_GRAPH_DIGITS[i]] = (unsigned char)(i + 1);
    for (uint32_t i = 0; i < tpa_row_count(u.names); i++)
        tpa_map_put(&u.name_rows, (uint64_t)tpa_get(tpa_row_at(u.names, i), "id"), i + 1);
    for (size_t i = 0; i < tpa_row_count(table); i++)
        if (!take_recording(&u, tpa_row_at(table, i)))
            tpa_report_warn(report, "damaged_state", 1,
                            "the saved collectives of rank %" PRId64
                            " are damaged, or from a newer tpa, and were left out; analyze its trace again",
                            tpa_get(tpa_row_at(table, i), "rank"));
}
