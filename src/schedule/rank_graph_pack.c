/* Writing a rank's graph into its report. rank_graph_unpack.c reads the same numbers in the same order. */
#include "tpa/schedule/packed_numbers.h"

#include "tpa/schedule/rank_graph.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

static const tpa_column graph_columns[] = {
    TPA_RANK_COLUMN,
    {"origin_ns", TPA_TEXT, TPA_KEY, 0, "What its times count from; text, because a double would round it"},
    {"digest", TPA_INTEGER, TPA_KEY, 0, "A hash of the graph"},
    {"graph", TPA_TEXT, TPA_SAME, 0, "Packed numbers"},
};

const tpa_schema tpa_rank_graphs_schema = {
    "rank_graphs", "Rank graphs", "Each recording's collectives, and what ran between them",
    TPA_COLUMNS(graph_columns), TPA_STATE | TPA_PER_RANK | TPA_ASCENDING};

static const tpa_column name_columns[] = {
    {"id", TPA_INTEGER, TPA_KEY, 0, "A hash of the text"},
    {"text", TPA_TEXT, TPA_SAME, 0, "A name"},
};

const tpa_schema tpa_graph_names_schema = {"rank_graph_names", "Names in rank graphs",
                                           "The text of rank_graphs, once for all ranks",
                                           TPA_COLUMNS(name_columns), TPA_STATE | TPA_ASCENDING};

/* Few enough for any reader of JSON to keep them. */
enum { NAME_ID_BITS = 48 };

typedef struct {
    tpa_report *report;
    const tpa_rank_graphs *graphs;
    tpa_text text;
} packer;

static void put(packer *p, int64_t value)
{
    tpa_pack_number(&p->text, value);
}

/* What is unknown, or too large to be true, is written as -1. */
static void put_real(packer *p, double value)
{
    put(p, fabs(value) < 0x1p62 ? llround(value) : -1);
}

static void put_name(packer *p, const char *name)
{
    if (!name || !*name) {
        put(p, 0);
        return;
    }
    int64_t id = (int64_t)(tpa_hash(name, strlen(name)) >> (64 - NAME_ID_BITS)) + 1;
    tpa_row row = tpa_row_begin(tpa_report_table(p->report, &tpa_graph_names_schema));
    tpa_put(row, "id", id);
    tpa_put_text(row, "text", name);
    tpa_row_commit(row);
    put(p, id);
}

static void put_between(packer *p, tpa_between between)
{
    put(p, between.length);
    put(p, between.begin);
    put(p, between.end);
}

/* Edges are written last first, as the reader puts each one in front. */
static void put_edges(packer *p, uint32_t node, tpa_indices *edges)
{
    const tpa_rank_graphs *graphs = p->graphs;
    edges->count = 0;
    for (uint32_t at = graphs->nodes.items[node].first_edge; at; at = graphs->edges.items[at].next)
        TPA_PUSH(graphs->arena, *edges, at);
    put(p, (int64_t)edges->count);
    while (edges->count) {
        const tpa_way *edge = &graphs->edges.items[edges->items[--edges->count]];
        put(p, node - edge->from);
        put_real(p, edge->slack);
        put_real(p, edge->host);
        put_real(p, edge->gpu);
    }
}

static void put_nodes(packer *p)
{
    const tpa_rank_graphs *graphs = p->graphs;
    tpa_indices edges = {0};
    int64_t time = 0;
    put(p, (int64_t)graphs->nodes.count);
    for (uint32_t node = 0; node < graphs->nodes.count; node++) {
        put(p, graphs->nodes.items[node].time - time);
        time = graphs->nodes.items[node].time;
        put(p, graphs->nodes.items[node].phase * 2 + graphs->nodes.items[node].is_measured);
        put_edges(p, node, &edges);
        tpa_index_range classes = tpa_classes_of(graphs, node);
        put(p, classes.end - classes.first);
        TPA_EACH_IN (part, graphs->class_times, classes) {
            put(p, part->path_class);
            put(p, part->time);
        }
    }
}

static void put_steps(packer *p)
{
    put(p, (int64_t)p->graphs->steps.count);
    TPA_EACH (step, p->graphs->steps) {
        put(p, step->number);
        put_between(p, step->period);
        const int64_t numbers[] = {step->host_pace, step->pause, step->batch,
                                   step->kind,      step->phase, step->status};
        for (size_t i = 0; i < TPA_COUNT(numbers); i++)
            put(p, numbers[i]);
        const bool flags[] = {step->is_loop_step, step->is_measured, step->is_main,    step->is_selected,
                              step->is_draft,     step->is_first,    step->is_serving, step->is_inner};
        int64_t bits = 0;
        for (size_t i = 0; i < TPA_COUNT(flags); i++)
            bits |= (int64_t)flags[i] << i;
        put(p, bits);
        put_name(p, step->name);
    }
    put(p, (int64_t)p->graphs->loads.count);
    TPA_EACH (load, p->graphs->loads) {
        put(p, load->step);
        put(p, load->phase);
        put(p, load->is_lead_in);
        put(p, load->time[TPA_ON_HOST]);
        put(p, load->time[TPA_ON_GPU]);
    }
}

static void put_forms(packer *p)
{
    put(p, (int64_t)p->graphs->forms.count);
    TPA_EACH (form, p->graphs->forms) {
        const char *names[] = {form->group, form->description, form->role,       form->kind,
                               form->dtype, form->phase,       form->annotation, form->module};
        for (size_t i = 0; i < TPA_COUNT(names); i++)
            put_name(p, names[i]);
        put(p, form->group_size);
    }
}

static void put_calls(packer *p)
{
    tpa_collective_call last = {0};
    put(p, (int64_t)p->graphs->calls.count);
    TPA_EACH (call, p->graphs->calls) {
        put(p, call->form);
        put(p, (int64_t)call->start - last.start);
        put(p, call->end - call->start);
        put(p, call->step);
        put(p, (int64_t)call->sequence - last.sequence);
        put(p, call->peer);
        put_real(p, call->bytes);
        put(p, tpa_call_time(p->graphs, call) - call->exposed);
        put_real(p, (double)call->exposed - call->exposed_tail);
        last = *call;
    }
}

tpa_row tpa_recording_draft(tpa_report *report, const tpa_schema *schema, const tpa_rank_recording *recording)
{
    tpa_row row = tpa_row_begin(tpa_report_table(report, schema));
    tpa_put(row, "rank", recording->rank);
    tpa_put_text(row, "origin_ns", tpa_format(report->arena, "%" PRId64, recording->origin));
    tpa_put(row, "digest", recording->digest);
    return row;
}

void tpa_pack_rank_graph(tpa_report *report, tpa_rank_graphs *graphs)
{
    assert(graphs->recordings.count == 1);
    tpa_rank_recording *recording = graphs->recordings.items;
    packer p = {report, graphs, {.arena = graphs->arena}};
    put(&p, TPA_GRAPH_VERSION);
    put(&p, recording->named_rank);
    put(&p, (int64_t)(recording->workload >> (64 - NAME_ID_BITS)));
    put(&p, recording->chosen_phase);
    put_nodes(&p);
    put_between(&p, recording->selection);
    put_steps(&p);
    put_forms(&p);
    put_calls(&p);
    put(&p, (int64_t)graphs->phase_ends.count);
    TPA_EACH (end, graphs->phase_ends) {
        put(&p, end->node);
        put(&p, end->phase);
    }
    recording->digest = (int64_t)(tpa_hash(p.text.data, p.text.length) >> (64 - NAME_ID_BITS));
    tpa_row row = tpa_recording_draft(report, &tpa_rank_graphs_schema, recording);
    tpa_put_text(row, "graph", p.text.data);
    tpa_row_commit(row);
}
