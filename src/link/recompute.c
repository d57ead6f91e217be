/* Two signs show recomputation: a module is called inside the backward pass, or ops there record new nodes
 * for autograd, which a node's own ops never do. */
#include "tpa/link/recompute.h"

#include "tpa/link/compiling.h"
#include "tpa/link/stages.h"

typedef struct {
    tpa_linked *linked;
    tpa_arena *scratch;
    tpa_windows windows; /* by track */
} finder;

static void add_window(finder *f, uint32_t track, int64_t start, int64_t end)
{
    TPA_PUSH(f->scratch, f->windows, (tpa_window){start, end, track, track, 0});
}

/* A second derivative records nodes in the backward pass too. But those run in a later pass, whereas the
 * nodes of a recomputation run at once or never. */
static bool takes_second_derivatives(const finder *f, uint32_t index, const tpa_spans *roots)
{
    const tpa_track *track = &f->linked->trace->tracks.items[index];
    tpa_cursor open_roots = TPA_CURSOR(f->scratch, *roots);
    tpa_map recorded_in = {.arena = f->scratch}; /* from a flow to its root plus one */
    TPA_EACH (flow, track->forward_starts) {
        const tpa_span *root = tpa_cursor_seek(&open_roots, flow->time);
        if (root)
            tpa_map_put(&recorded_in, flow->id, (uint32_t)(root - roots->items) + 1);
    }
    TPA_EACH (flow, track->backward_ends) {
        uint32_t root = tpa_map_get(&recorded_in, flow->id);
        if (root && flow->time >= roots->items[root - 1].end)
            return true;
    }
    return false;
}

/* The ops with a sequence number directly inside one root. */
typedef struct {
    const tpa_span *root;
    int64_t start, end; /* to the end of the last that recorded a node; empty while there is none */
} numbered_ops;

static void close_ops(finder *f, uint32_t track, const numbered_ops *ops)
{
    if (ops->root && ops->end > ops->start)
        add_window(f, track, ops->start, ops->end);
}

/* A root is named after its node, which can have any name: C++ extensions' are CppNode<...>. */
static bool is_node_of(const tpa_linked *linked, const tpa_span *op, const tpa_span *root)
{
    const char *node = root ? strstr(tpa_text_of(linked, root->name), ": ") : NULL;
    return node && tpa_equal(node + strlen(": "), tpa_text_of(linked, op->name));
}

/* An op has recorded a node when the thread's next op has a higher number. Old versions of PyTorch number a
 * node's own ops too, all alike. */
static void find_recording_ops(finder *f, uint32_t index, const tpa_spans *roots)
{
    const tpa_track *track = &f->linked->trace->tracks.items[index];
    tpa_trait_set of_nodes = TPA_TRAIT(TPA_IS_BACKWARD_ROOT) | TPA_TRAIT(TPA_IS_BACKWARD_NODE);
    tpa_cursor open_roots = TPA_CURSOR(f->scratch, *roots);
    numbered_ops ops = {0};
    uint32_t last_sequence = 0;
    int64_t last_end = 0;
    for (size_t i = 0; i < track->ops.count; i++) {
        const tpa_span *op = &track->ops.items[i].span;
        uint32_t sequence = tpa_op_sequence(track, i);
        if (!sequence || (tpa_sparse_get(&f->linked->traits[TPA_OF_OP], op->name) & of_nodes) ||
            tpa_is_fake_op(f->linked, index, op))
            continue;
        const tpa_span *root = tpa_cursor_seek(&open_roots, op->start);
        if (is_node_of(f->linked, op, root))
            continue;
        if (sequence > last_sequence)
            ops.end = tpa_max(ops.end, last_end);
        if (root != ops.root) {
            close_ops(f, index, &ops);
            ops = (numbered_ops){root, op->start, op->start};
        }
        last_sequence = sequence;
        last_end = op->end;
    }
    if (ops.end > ops.start)
        ops.end = tpa_max(ops.end, last_end);
    close_ops(f, index, &ops);
}

static bool runs_again(const tpa_linked *linked, const tpa_module *module)
{
    return tpa_window_at(&linked->backward_windows, module->track, module->span.start) != NULL;
}

typedef struct {
    int64_t start;
    uint32_t module;
} module_start;

/* By module: the forward call that it repeats, or 0. That is the latest of its name, under the same parent if
 * there is one, since a model may use one instance in several places. */
static uint32_t *find_forward_calls(finder *f)
{
    const tpa_linked *linked = f->linked;
    TPA_VEC(module_start) starts = {0};
    for (uint32_t i = 1; i < linked->modules.count; i++)
        TPA_PUSH(f->scratch, starts, (module_start){linked->modules.items[i].span.start, i});
    TPA_SORT(starts, tpa_by_leading_integer, NULL);
    uint32_t *forward = TPA_NEW(f->scratch, uint32_t, linked->modules.count);
    tpa_map by_name = {.arena = f->scratch}, by_parent = {.arena = f->scratch};
    TPA_EACH (item, starts) {
        const tpa_module *module = &linked->modules.items[item->module];
        uint64_t name = tpa_pair(linked->tracks[module->track].process, module->span.name);
        if (!runs_again(linked, module)) {
            tpa_map_put(&by_name, name, item->module);
            tpa_map_put(&by_parent, tpa_pair(module->parent, module->span.name), item->module);
            continue;
        }
        uint32_t parent = forward[module->parent];
        uint32_t call = parent ? tpa_map_get(&by_parent, tpa_pair(parent, module->span.name))
                               : tpa_map_get(&by_name, name);
        forward[item->module] = call ? call : parent;
    }
    return forward;
}

/* Returns each module's new index; for one that was dropped, its forward call's. */
static uint32_t *drop_repeated_modules(finder *f, const uint32_t *forward)
{
    tpa_linked *linked = f->linked;
    size_t count = linked->modules.count;
    uint32_t *moved = TPA_NEW(f->scratch, uint32_t, count), kept = 1;
    for (size_t index = 0; index < linked->trace->tracks.count; index++) {
        tpa_linked_track *track = &linked->tracks[index];
        uint32_t first = track->first_module, end = first + track->module_count;
        track->first_module = kept;
        for (uint32_t i = first; i < end; i++) {
            if (forward[i])
                continue;
            tpa_module module = linked->modules.items[i];
            module.parent = moved[module.parent];
            moved[i] = kept;
            linked->modules.items[kept++] = module;
        }
        track->module_count = kept - track->first_module;
    }
    linked->modules.count = kept;
    for (size_t i = 1; i < count; i++)
        if (forward[i])
            moved[i] = moved[forward[i]];
    return moved;
}

static void fold_modules(finder *f)
{
    tpa_linked *linked = f->linked;
    size_t earlier_windows = f->windows.count;
    TPA_EACH (module, linked->modules)
        if (module != linked->modules.items && runs_again(linked, module))
            add_window(f, module->track, module->span.start, module->span.end);
    if (f->windows.count == earlier_windows)
        return;
    const uint32_t *moved = drop_repeated_modules(f, find_forward_calls(f));
    for (size_t i = 0; linked->call_places && i < linked->calls.count; i++)
        linked->call_places[i].module = moved[linked->call_places[i].module];
    for (size_t i = 0; linked->work_places && i < linked->work.count; i++)
        linked->work_places[i].module = moved[linked->work_places[i].module];
    TPA_EACH (op, linked->host_ops)
        op->place.module = moved[op->place.module];
}

void tpa_find_recomputing_ops(tpa_linked *linked, const tpa_spans *backward_roots, tpa_recomputation *found)
{
    finder f = {linked, found->arena};
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++)
        if (backward_roots[track].count && !takes_second_derivatives(&f, track, &backward_roots[track]))
            find_recording_ops(&f, track, &backward_roots[track]);
    found->windows = f.windows;
}

void tpa_mark_recomputation(tpa_linked *linked, const tpa_recomputation *found)
{
    if (!linked->backward_windows.count)
        return;
    finder f = {linked, found->arena, found->windows};
    fold_modules(&f);
    tpa_windows_settle(&f.windows);
    if (f.windows.count)
        TPA_EACH (call, linked->calls)
            call->recomputed = tpa_window_at(&f.windows, call->track, call->call->span.start) != NULL;
    TPA_EACH (moved, linked->moved_calls)
        linked->calls.items[moved->call].recomputed =
            tpa_window_at(&f.windows, moved->track, moved->time) != NULL;
}
