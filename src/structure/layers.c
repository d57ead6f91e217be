/* Filling the tree's layers from each source in turn. A later source takes only the events that are left. */
#include "model_run.h"
#include "tpa/graphs/replays.h"
#include <assert.h>

typedef struct {
    tpa_model_run *run;
    tpa_linked *linked;
    tpa_tree *tree;
    tpa_map by_module; /* from a layer module's call and a direction to its layer */
    tpa_map by_root;   /* from a model's call and a direction to its pass plus one */
} filler;

static uint32_t add_layer(const filler *f, tpa_layer layer)
{
    if (!f->tree->layer_of)
        f->tree->layer_of = TPA_NEW(f->linked->arena, uint32_t, f->linked->work.count);
    TPA_PUSH(f->linked->arena, f->tree->layers, layer);
    return (uint32_t)f->tree->layers.count - 1;
}

static uint32_t add_pass(const filler *f, const tpa_work *first, tpa_node_source source)
{
    TPA_PUSH(f->linked->arena, f->tree->passes,
             (tpa_pass){tpa_step_of(f->linked, first), source, (uint32_t)(first - f->linked->work.items),
                        .is_backward = first->launch && first->launch->backward,
                        .is_recomputed = first->launch && first->launch->recomputed});
    return (uint32_t)f->tree->passes.count - 1;
}

static uint32_t direction_of(const tpa_work *work)
{
    return work->launch ? 2U * work->launch->recomputed + work->launch->backward : 0;
}

/* Where a module shows a layer, it also says which events are in it. */
static void add_parsed_layers(filler *f, uint32_t pass)
{
    const tpa_model_run *run = f->run;
    const tpa_found_pass *found = &run->passes.items[pass];
    for (uint32_t number = 0; number < found->layer_count; number++) {
        uint32_t module = run->layers.items[found->first_layer + number].module;
        uint32_t layer =
            add_layer(f, (tpa_layer){pass, number, module, module ? TPA_FROM_MODULES : TPA_FROM_ROLES});
        uint32_t first = tpa_layer_start(run, found, number), end = tpa_layer_start(run, found, number + 1);
        if (module)
            tpa_map_put(&f->by_module, tpa_pair(module, direction_of(tpa_work_at(run, first))), layer);
        for (uint32_t at = first; !module && at < end; at++)
            f->tree->layer_of[run->events.items[at].work] = layer;
    }
}

/* Layers without a parent have only their step to hold them together. */
static uint32_t pass_of_module(filler *f, uint32_t module, const tpa_work *work)
{
    const tpa_module *modules = f->linked->modules.items;
    uint32_t root = module;
    while (modules[root].parent)
        root = modules[root].parent;
    uint64_t key =
        tpa_pair(root == module ? UINT32_MAX - tpa_step_of(f->linked, work) : root, direction_of(work));
    if (!tpa_map_get(&f->by_root, key))
        tpa_map_put(&f->by_root, key, add_pass(f, work, TPA_FROM_MODULES) + 1);
    return tpa_map_get(&f->by_root, key) - 1;
}

static int by_pass_and_module(const void *a, const void *b, const void *layers)
{
    const tpa_layer *x = (const tpa_layer *)layers + *(const uint32_t *)a,
                    *y = (const tpa_layer *)layers + *(const uint32_t *)b;
    return x->pass != y->pass ? TPA_ORDER(x->pass, y->pass) : TPA_ORDER(x->module, y->module);
}

static void add_module_layers(filler *f)
{
    tpa_tree *tree = f->tree;
    tpa_indices added = {0};
    TPA_EACH (work, f->linked->work) {
        size_t index = (size_t)(work - f->linked->work.items);
        uint32_t module = f->run->layer_modules[tpa_place_of(f->linked, work).module];
        if (!module || (tree->layer_of && tree->layer_of[index]))
            continue;
        uint64_t key = tpa_pair(module, direction_of(work));
        uint32_t layer = tpa_map_get(&f->by_module, key);
        if (!layer) {
            layer = add_layer(f, (tpa_layer){pass_of_module(f, module, work), 0, module, TPA_FROM_MODULES});
            tpa_map_put(&f->by_module, key, layer);
            TPA_PUSH(f->run->arena, added, layer);
        }
        assert(tree->layer_of);
        tree->layer_of[index] = layer;
    }
    /* Module calls are numbered as they ran forward. */
    TPA_SORT(added, by_pass_and_module, tree->layers.items);
    TPA_EACH (layer, added)
        tree->layers.items[*layer].number = tree->passes.items[tree->layers.items[*layer].pass].layer_count++;
}

/* The layers of the deepest pass that lie in the replay. */
static uint32_t count_layers_in(const filler *f, const tpa_replay *replay)
{
    uint32_t most = 0;
    tpa_map seen = {.arena = f->run->arena}, counts = {.arena = f->run->arena};
    for (size_t at = 0; f->tree->layer_of && at < replay->count; at++) {
        uint32_t layer = f->tree->layer_of[f->linked->replayed.items[replay->first + at]],
                 pass = f->tree->layers.items[layer].pass;
        if (!layer || tpa_map_get(&seen, layer))
            continue;
        tpa_map_put(&seen, layer, 1);
        tpa_map_put(&counts, pass, tpa_map_get(&counts, pass) + 1);
        most = (uint32_t)tpa_max(most, tpa_map_get(&counts, pass));
    }
    return most;
}

static void add_repeats(const filler *f, const tpa_replay *replay, tpa_indices starts)
{
    uint32_t pass = add_pass(f, tpa_replayed_work(f->linked, replay, 0), TPA_FROM_REPETITION);
    f->tree->passes.items[pass].layer_count = (uint32_t)starts.count - 1;
    for (uint32_t number = 0; number + 1 < starts.count; number++) {
        uint32_t layer = add_layer(f, (tpa_layer){pass, number, 0, TPA_FROM_REPETITION});
        for (uint32_t at = starts.items[number]; at < starts.items[number + 1]; at++)
            f->tree->layer_of[f->linked->replayed.items[replay->first + at]] = layer;
    }
}

static void add_graph_layers(const filler *f)
{
    tpa_linked *linked = f->linked;
    const tpa_indices *replays = tpa_replays_by_graph(f->run->arena, linked);
    TPA_EACH (graph, linked->graphs) {
        uint32_t count = count_layers_in(f, &linked->replays.items[graph->first_replay]);
        tpa_indices starts =
            count > 1 ? (tpa_indices){0}
                      : tpa_find_repeats(f->run->arena, tpa_sequence_of(f->run->arena, linked, graph));
        if (starts.count) {
            count = (uint32_t)starts.count - 1;
            TPA_EACH (replay, replays[graph - linked->graphs.items])
                add_repeats(f, &linked->replays.items[*replay], starts);
        }
        graph->layer_count = count > 1 ? count : 0;
    }
}

void tpa_fill_layers(tpa_model_run *run)
{
    filler f = {run, run->linked, &run->linked->tree, {.arena = run->arena}, {.arena = run->arena}};
    TPA_PUSH(f.linked->arena, f.tree->layers, (tpa_layer){0});
    for (uint32_t pass = 0; pass < run->passes.count; pass++)
        add_parsed_layers(&f, pass);
    add_module_layers(&f);
    add_graph_layers(&f);
}
