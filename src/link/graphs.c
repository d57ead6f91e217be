/* Grouping replayed events into replays, and replays into distinct graphs. */
#include "graphs.h"

#include <math.h>

static bool is_replayed(const tpa_linked *linked, const tpa_work *work)
{
    return work->launch && (work->launch->kind == TPA_CALL_GRAPH ||
                            (work->launch->work_count > 1 &&
                             tpa_arg_number(linked->trace, &work->event->span, TPA_ARG_GRAPH) > 0));
}

static int by_launch_and_start(const void *a, const void *b, const void *context)
{
    const tpa_work *work = context, *x = &work[*(const uint32_t *)a], *y = &work[*(const uint32_t *)b];
    if (x->launch == y->launch)
        return TPA_ORDER(x->event->span.start, y->event->span.start);
    int64_t x_start = x->launch->call->span.start, y_start = y->launch->call->span.start;
    return x_start != y_start ? TPA_ORDER(x_start, y_start) : TPA_ORDER(x->launch, y->launch);
}

static void gather_replays(tpa_linked *linked)
{
    for (uint32_t i = 0; i < linked->work.count; i++)
        if (is_replayed(linked, &linked->work.items[i]))
            TPA_PUSH(linked->arena, linked->replayed, i);
    TPA_SORT(linked->replayed, by_launch_and_start, linked->work.items);
    TPA_PUSH(linked->arena, linked->replays, (tpa_replay){0});
    for (uint32_t i = 0; i < linked->replayed.count; i++) {
        tpa_work *work = &linked->work.items[linked->replayed.items[i]];
        if (work->launch != TPA_LAST(linked->replays).launch)
            TPA_PUSH(linked->arena, linked->replays, (tpa_replay){.launch = work->launch, .first = i});
        TPA_LAST(linked->replays).count++;
        work->replay = (uint32_t)linked->replays.count - 1;
        work->place.op = 0;
    }
}

static int by_kernel(const void *a, const void *b, const void *context)
{
    const tpa_work *work = context;
    return TPA_ORDER(work[*(const uint32_t *)a].kernel, work[*(const uint32_t *)b].kernel);
}

/* Branches of a graph may interleave differently each time: the nth run of a kernel is the same node. */
static void order_like(tpa_linked *linked, const tpa_replay *replay, const tpa_replay *model,
                       uint32_t *next_of_kernel)
{
    size_t same = 0;
    while (same < replay->count &&
           tpa_replayed_work(linked, replay, same)->kernel == tpa_replayed_work(linked, model, same)->kernel)
        same++;
    if (same == replay->count)
        return;
    uint32_t *order = linked->replayed.items + replay->first;
    uint32_t *sorted =
        memcpy(TPA_NEW(linked->arena, uint32_t, replay->count), order, replay->count * sizeof *order);
    tpa_sort(sorted, replay->count, sizeof *sorted, by_kernel, linked->work.items);
    for (uint32_t i = replay->count; i-- > 0;)
        next_of_kernel[linked->work.items[sorted[i]].kernel] = i;
    for (size_t i = 0; i < replay->count; i++)
        order[i] = sorted[next_of_kernel[tpa_replayed_work(linked, model, i)->kernel]++];
    tpa_release(sorted);
}

/* Returns each graph's replays. */
static tpa_indices *gather_graphs(tpa_linked *linked, tpa_arena *scratch)
{
    tpa_pool *keys = tpa_pool_new(scratch);
    tpa_indices *replays = TPA_NEW(scratch, tpa_indices, linked->replays.count);
    uint32_t *next_of_kernel = TPA_NEW(scratch, uint32_t, linked->kernels.count);
    for (uint32_t i = 1; i < linked->replays.count; i++) {
        tpa_replay *replay = &linked->replays.items[i];
        uint64_t key[3] = {replay->count};
        for (size_t position = 0; position < replay->count; position++) {
            const tpa_work *work = tpa_replayed_work(linked, replay, position);
            key[1] += tpa_mix(work->kernel, tpa_arg_id(linked->trace, &work->event->span, TPA_ARG_GRID));
            key[2] += tpa_mix(work->kernel, tpa_arg_id(linked->trace, &work->event->span, TPA_ARG_GRAPH));
        }
        replay->graph = TPA_GROUP(keys, key);
        if (replay->graph == linked->graphs.count)
            TPA_PUSH(linked->arena, linked->graphs,
                     (tpa_graph){.first_replay = i, .event_count = replay->count, .capture_match = NAN});
        order_like(linked, replay, &linked->replays.items[linked->graphs.items[replay->graph].first_replay],
                   next_of_kernel);
        TPA_PUSH(scratch, replays[replay->graph], i);
    }
    return replays;
}

static tpa_sequence sequence_of(const tpa_linked *linked, const tpa_graph *graph, tpa_arena *arena)
{
    tpa_sequence sequence = {graph->event_count, TPA_NEW(arena, const tpa_kernel *, graph->event_count),
                             TPA_NEW(arena, uint32_t, graph->event_count)};
    for (size_t i = 0; i < sequence.count; i++) {
        sequence.ids[i] = tpa_replayed_work(linked, &linked->replays.items[graph->first_replay], i)->kernel;
        sequence.kernels[i] = &linked->kernels.items[sequence.ids[i]];
    }
    return sequence;
}

/* The head, a layer or the tail. */
typedef struct {
    uint32_t first, end;
    const char *kind, *module; /* module is NULL when the graph has no layers */
    uint64_t structure;
} part;

typedef TPA_VEC(part) parts;

static parts parts_of(tpa_sequence sequence, tpa_indices starts, tpa_arena *arena)
{
    parts all = {0};
    TPA_PUSH(arena, all,
             (part){0, starts.count ? starts.items[0] : (uint32_t)sequence.count,
                    starts.count ? "head" : "graph", starts.count ? "InferredHead" : NULL, 0});
    for (size_t i = 0; i + 1 < starts.count; i++) {
        part layer = {starts.items[i], starts.items[i + 1], "layer",
                      tpa_format(arena, "InferredLayer_%zu", i), 0};
        /* Layers are of one variant when the same kernels do their heavy work. */
        for (size_t at = layer.first; at < layer.end; at++) {
            tpa_family family = sequence.kernels[at]->family;
            if (family == TPA_FAMILY_ATTENTION || family == TPA_FAMILY_MOE || family == TPA_FAMILY_GEMM ||
                family == TPA_FAMILY_CONV)
                layer.structure += tpa_mix(sequence.ids[at], 0);
        }
        TPA_PUSH(arena, all, layer);
    }
    if (starts.count)
        TPA_PUSH(arena, all, (part){TPA_LAST(starts), (uint32_t)sequence.count, "tail", "InferredTail", 0});
    return all;
}

/* Names that hold across vendors: the second run of GEMMs in a layer is "layer/gemm#2". */
static uint32_t *name_slots(tpa_linked *linked, tpa_sequence sequence, parts all, tpa_arena *arena)
{
    uint32_t *slots = TPA_NEW(arena, uint32_t, sequence.count),
             *runs = TPA_NEW(arena, uint32_t, linked->categories.count);
    tpa_text name = {.arena = arena};
    TPA_EACH (p, all) {
        memset(runs, 0, linked->categories.count * sizeof *runs);
        for (size_t at = p->first; at < p->end; at++) {
            uint32_t category = sequence.kernels[at]->category;
            runs[category] += at == p->first || category != sequence.kernels[at - 1]->category;
            tpa_text_clear(&name);
            tpa_append_format(&name, "%s/%s#%u", p->kind, linked->categories.items[category], runs[category]);
            slots[at] = tpa_link_intern(linked, name.data);
        }
    }
    return slots;
}

/* Events that a capture gave no module go under one that stands for the replay, by inferred part. */
static void add_inferred_modules(tpa_linked *linked, const tpa_replay *replay, parts all,
                                 const char *graph_name)
{
    const tpa_linked_call *launch = replay->launch;
    tpa_module module = {.span = {launch->call->span.start, launch->call->span.start},
                         .track = launch->track};
    uint32_t root = 0;
    TPA_EACH (p, all) {
        uint32_t holder = 0;
        for (size_t at = p->first; at < p->end; at++) {
            tpa_work *work = tpa_replayed_work(linked, replay, at);
            if (work->place.module != launch->place.module)
                continue;
            if (!root) {
                module.parent = launch->place.module;
                module.origin = TPA_REPLAY;
                root = tpa_add_module(linked, graph_name, module);
                linked->modules.items[root].type = tpa_link_intern(linked, "(graph replay)");
            }
            if (!holder && p->module) {
                module.parent = root;
                module.origin = TPA_INFERRED;
                module.structure = p->structure;
                holder = tpa_add_module(linked, p->module, module);
            }
            work->place.module = holder ? holder : root;
        }
    }
}

static bool has_family(tpa_sequence sequence, tpa_family family)
{
    for (size_t i = 0; i < sequence.count; i++)
        if (sequence.kernels[i]->family == family)
            return true;
    return false;
}

/* Returns whether the graph could be a model's whole forward pass. */
static bool look_inside(tpa_linked *linked, uint32_t index, tpa_indices replays, tpa_matcher *matcher)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_graph *graph = &linked->graphs.items[index];
    tpa_sequence sequence = sequence_of(linked, graph, scratch);
    tpa_indices starts = tpa_infer_layers(scratch, sequence, linked->kernels.count);
    graph->layer_count = starts.count ? (uint32_t)starts.count - 1 : 0;
    parts all = parts_of(sequence, starts, scratch);
    const uint32_t *slots = name_slots(linked, sequence, all, scratch);
    const char *name = tpa_format(scratch, "(graph %u)", index);
    bool matched = matcher && tpa_match_graph(matcher, graph, sequence);
    bool with_modules = matched && (!starts.count || tpa_match_has_modules(matcher));
    for (size_t nth = 0; nth < replays.count; nth++) {
        const tpa_replay *replay = &linked->replays.items[replays.items[nth]];
        for (size_t at = 0; at < replay->count; at++)
            tpa_replayed_work(linked, replay, at)->slot = slots[at];
        if (matched)
            tpa_lend_owners(matcher, replay, nth, with_modules);
        add_inferred_modules(linked, replay, all, name);
    }
    bool is_model = has_family(sequence, TPA_FAMILY_ATTENTION) || graph->layer_count;
    tpa_arena_free(scratch);
    return is_model;
}

/* In speculative decoding, a shallow draft model's graph is replayed between the target's. */
static void tell_drafts(tpa_linked *linked, const bool *is_model)
{
    uint32_t deepest = 0;
    bool has_draft = false;
    TPA_EACH (graph, linked->graphs)
        deepest = graph->layer_count > deepest ? graph->layer_count : deepest;
    for (size_t i = 0; i < linked->graphs.count; i++)
        has_draft |= is_model[i] && deepest >= 4 && linked->graphs.items[i].layer_count * 2 < deepest;
    for (size_t i = 0; has_draft && i < linked->graphs.count; i++)
        if (is_model[i])
            linked->graphs.items[i].role =
                linked->graphs.items[i].layer_count * 2 < deepest ? TPA_GRAPH_DRAFT : TPA_GRAPH_TARGET;
}

void tpa_find_graphs(tpa_linked *linked)
{
    gather_replays(linked);
    if (!linked->replayed.count)
        return;
    tpa_arena *scratch = tpa_arena_new();
    const tpa_indices *replays = gather_graphs(linked, scratch);
    tpa_matcher *matcher = tpa_matcher_new(scratch, linked);
    bool *is_model = TPA_NEW(scratch, bool, linked->graphs.count);
    for (uint32_t graph = 0; graph < linked->graphs.count; graph++)
        is_model[graph] = look_inside(linked, graph, replays[graph], matcher);
    tell_drafts(linked, is_model);
    tpa_arena_free(scratch);
}
