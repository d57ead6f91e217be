/* Grouping replayed events into replays, and replays into distinct graphs. */
#include "tpa/graphs/replays.h"

#include "tpa/base/parallel_sort.h"
#include "tpa/base/search.h"

#include <math.h>

enum { NODE_KINDS = TPA_MEMSET + 1 };

static bool is_replayed(const tpa_linked *linked, const tpa_work *work)
{
    return work->launch && (work->launch->kind == TPA_CALL_GRAPH ||
                            (work->launch->has_several &&
                             tpa_arg_number(linked->trace, &work->event->span, TPA_ARG_GRAPH) > 0));
}

static int by_launch_and_start(const void *a, const void *b, const void *context)
{
    const tpa_work *work = context, *x = &work[*(const uint32_t *)a], *y = &work[*(const uint32_t *)b];
    if (x->launch == y->launch)
        return TPA_ORDER(x->event->span.start, y->event->span.start);
    int order = TPA_ORDER(x->launch->call->span.start, y->launch->call->span.start);
    return order ? order : TPA_ORDER(x->launch, y->launch);
}

static void gather_replays(tpa_linked *linked)
{
    for (uint32_t i = 0; i < linked->work.count; i++)
        if (is_replayed(linked, &linked->work.items[i]))
            TPA_PUSH(linked->arena, linked->replayed, i);
    TPA_PARALLEL_SORT(linked->options->threads, linked->replayed, by_launch_and_start, linked->work.items);
    TPA_PUSH(linked->arena, linked->replays, (tpa_replay){0});
    if (linked->replayed.count)
        linked->replay_of = TPA_NEW(linked->arena, uint32_t, linked->work.count);
    for (uint32_t i = 0; i < linked->replayed.count; i++) {
        tpa_work *work = &linked->work.items[linked->replayed.items[i]];
        if (work->launch != TPA_LAST(linked->replays).launch)
            TPA_PUSH(linked->arena, linked->replays, (tpa_replay){.launch = work->launch, .first = i});
        TPA_LAST(linked->replays).count++;
        linked->replay_of[linked->replayed.items[i]] = (uint32_t)linked->replays.count - 1;
    }
}

static size_t file_order(const tpa_linked *linked, uint32_t index)
{
    uint32_t track = linked->work.items[index].track;
    return tpa_gpu_file_order(&linked->trace->tracks.items[track], index - linked->tracks[track].first_work);
}

static int by_file_order(const void *a, const void *b, const void *linked)
{
    return TPA_ORDER(file_order(linked, *(const uint32_t *)a), file_order(linked, *(const uint32_t *)b));
}

/* How often a kernel follows another that it has not followed before. Layers make few such pairs. */
static size_t distinct_pairs(const tpa_linked *linked, const uint32_t *order, size_t count)
{
    tpa_map pairs = {.arena = tpa_arena_new()};
    for (size_t at = 1; at < count; at++)
        tpa_map_put(&pairs,
                    tpa_pair(linked->work.items[order[at - 1]].kernel, linked->work.items[order[at]].kernel),
                    1);
    tpa_arena_free(pairs.arena);
    return pairs.count;
}

/* ROCm's recorder can write a stream's kernels in the right order but with one another's times. A file that a
 * tool has shuffled is the other way round, so the order that repeats better is taken. */
static void mend_order(const tpa_linked *linked, const tpa_replay *replay)
{
    uint32_t *order = linked->replayed.items + replay->first;
    bool goes_back = false;
    for (size_t at = 1; at < replay->count; at++) {
        if (linked->work.items[order[at]].track != linked->work.items[order[0]].track)
            return;
        goes_back |= by_file_order(&order[at - 1], &order[at], linked) > 0;
    }
    if (!goes_back)
        return;
    size_t size = replay->count * sizeof *order;
    tpa_arena *scratch = tpa_arena_new();
    uint32_t *as_written = memcpy(TPA_NEW(scratch, uint32_t, replay->count), order, size);
    tpa_sort(as_written, replay->count, sizeof *order, by_file_order, linked);
    if (distinct_pairs(linked, as_written, replay->count) < distinct_pairs(linked, order, replay->count))
        memcpy(order, as_written, size);
    tpa_arena_free(scratch);
}

/* What tells a graph's nodes apart. A copy or memset goes by its kind, as its name holds the kind of memory,
 * which the profiler may not know yet in the first replay. */
static uint32_t node_of(const tpa_linked *linked, uint32_t index)
{
    const tpa_work *work = &linked->work.items[index];
    return work->kind == TPA_KERNEL ? NODE_KINDS + work->kernel : work->kind;
}

static int by_node(const void *a, const void *b, const void *linked)
{
    return TPA_ORDER(node_of(linked, *(const uint32_t *)a), node_of(linked, *(const uint32_t *)b));
}

/* Branches of a graph may interleave differently each time: the nth run of a kernel is the same node. */
static void order_like(tpa_arena *scratch, const tpa_linked *linked, const tpa_replay *replay,
                       const tpa_replay *first, uint32_t *next_of_node)
{
    uint32_t *order = linked->replayed.items + replay->first;
    const uint32_t *model = linked->replayed.items + first->first;
    size_t same = 0;
    while (same < replay->count && node_of(linked, order[same]) == node_of(linked, model[same]))
        same++;
    if (same == replay->count)
        return;
    uint32_t *sorted =
        memcpy(TPA_NEW(scratch, uint32_t, replay->count), order, replay->count * sizeof *order);
    tpa_sort(sorted, replay->count, sizeof *sorted, by_node, linked);
    for (uint32_t i = replay->count; i-- > 0;)
        next_of_node[node_of(linked, sorted[i])] = i;
    for (size_t i = 0; i < replay->count; i++)
        order[i] = sorted[next_of_node[node_of(linked, model[i])]++];
    tpa_release(sorted);
}

/* Replays with the same key are of one graph. */
typedef struct {
    uint64_t event_count, grids, graph_ids;
} graph_key;

static graph_key key_of(const tpa_linked *linked, const tpa_replay *replay)
{
    graph_key key = {replay->count};
    for (size_t at = 0; at < replay->count; at++) {
        uint32_t index = linked->replayed.items[replay->first + at];
        const tpa_span *event = &linked->work.items[index].event->span;
        key.grids += tpa_mix(node_of(linked, index), tpa_arg_id(linked->trace, event, TPA_ARG_GRID));
        key.graph_ids += tpa_mix(node_of(linked, index), tpa_arg_id(linked->trace, event, TPA_ARG_GRAPH));
    }
    return key;
}

void tpa_gather_graphs(tpa_linked *linked)
{
    gather_replays(linked);
    tpa_arena *scratch = tpa_arena_new();
    tpa_pool *keys = tpa_pool_new(scratch);
    uint32_t *next_of_node = TPA_NEW(scratch, uint32_t, NODE_KINDS + linked->kernels.count);
    for (uint32_t i = 1; i < linked->replays.count; i++) {
        tpa_replay *replay = &linked->replays.items[i];
        mend_order(linked, replay);
        graph_key key = key_of(linked, replay);
        replay->graph = TPA_GROUP(keys, key);
        if (replay->graph == linked->graphs.count)
            TPA_PUSH(linked->arena, linked->graphs,
                     (tpa_graph){.first_replay = i, .event_count = replay->count, .capture_match = NAN});
        order_like(scratch, linked, replay,
                   &linked->replays.items[linked->graphs.items[replay->graph].first_replay], next_of_node);
    }
    tpa_arena_free(scratch);
}

const tpa_indices *tpa_replays_by_graph(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_indices *replays = TPA_NEW(arena, tpa_indices, linked->graphs.count);
    for (uint32_t i = 1; i < linked->replays.count; i++)
        TPA_PUSH(arena, replays[linked->replays.items[i].graph], i);
    return replays;
}

tpa_sequence tpa_sequence_of(tpa_arena *arena, const tpa_linked *linked, const tpa_graph *graph)
{
    tpa_sequence sequence = {graph->event_count, TPA_NEW(arena, const tpa_kernel *, graph->event_count),
                             TPA_NEW(arena, uint32_t, graph->event_count)};
    for (size_t i = 0; i < sequence.count; i++) {
        sequence.ids[i] = tpa_replayed_work(linked, &linked->replays.items[graph->first_replay], i)->kernel;
        sequence.kernels[i] = &linked->kernels.items[sequence.ids[i]];
    }
    return sequence;
}
