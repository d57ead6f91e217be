/* Module calls, and their grouping into two trees: by name and by type. */
#include "tpa/link/stages.h"

#include <ctype.h>
#include <inttypes.h>

/* Bytes. No real model comes near it. */
enum { LONGEST_PATH = 1000 };

static void name_module(tpa_linked *linked, const char *name, tpa_module *module)
{
    size_t length = strlen(name), digits = length;
    while (digits && isdigit((unsigned char)name[digits - 1]))
        digits--;
    bool numbered = digits > 1 && digits < length && name[digits - 1] == '_';
    module->span.name = tpa_link_intern(linked, length ? name : "(unnamed)");
    module->type = numbered ? tpa_intern(linked->trace->strings, name, digits - 1) : module->span.name;
}

uint32_t tpa_add_module(tpa_linked *linked, const char *name, tpa_module module)
{
    name_module(linked, name, &module);
    TPA_PUSH(linked->arena, linked->modules, module);
    return (uint32_t)linked->modules.count - 1;
}

/* `first_calls` leads from a frame's name to a call that already has its name and type. */
static uint32_t add_recorded(tpa_linked *linked, tpa_map *first_calls, tpa_module module)
{
    uint32_t frame = module.span.name, first = tpa_map_get(first_calls, frame);
    if (first) {
        module.span.name = linked->modules.items[first].span.name;
        module.type = linked->modules.items[first].type;
    } else {
        tpa_trait_match match = tpa_trait_of(linked, TPA_OF_FRAME, frame, TPA_IS_MODULE);
        const char *name = tpa_field_text(first_calls->arena, &match, "name");
        name_module(linked, name ? name : tpa_text_of(linked, frame), &module);
        tpa_map_put(first_calls, frame, (uint32_t)linked->modules.count);
    }
    TPA_PUSH(linked->arena, linked->modules, module);
    return (uint32_t)linked->modules.count - 1;
}

void tpa_find_modules(tpa_linked *linked, const tpa_spans *notable_frames)
{
    tpa_map first_calls = {.arena = tpa_arena_new()};
    TPA_PUSH(linked->arena, linked->modules, (tpa_module){0});
    for (uint32_t track = 0; track < linked->trace->tracks.count; track++) {
        uint32_t first = linked->tracks[track].first_module = (uint32_t)linked->modules.count, open = 0;
        TPA_EACH (frame, notable_frames[track]) {
            if (!tpa_has_trait(linked, TPA_OF_FRAME, frame->name, TPA_IS_MODULE))
                continue;
            while (open && linked->modules.items[open].span.end <= frame->start)
                open = linked->modules.items[open].parent;
            open = add_recorded(linked, &first_calls,
                                (tpa_module){.span = *frame, .parent = open, .track = track});
        }
        linked->tracks[track].module_count = (uint32_t)linked->modules.count - first;
    }
    TPA_FIT(linked->arena, linked->modules);
    tpa_arena_free(first_calls.arena);
}

/* A call's structure is the multiset of its children's types, two levels deep. */
static void find_structures(tpa_linked *linked, tpa_arena *scratch)
{
    tpa_module *modules = linked->modules.items;
    uint64_t *children = TPA_NEW(scratch, uint64_t, linked->modules.count);
    for (size_t i = linked->modules.count; --i > 0;) {
        if (modules[i].origin == TPA_REPLAY)
            continue;
        children[modules[i].parent] += tpa_mix(modules[i].type, 1);
        modules[modules[i].parent].structure += tpa_mix(modules[i].type, children[i]);
    }
}

/* Very deep paths keep their end, after a hash of the rest, so that their total length stays linear. */
static const char *join_path(tpa_arena *arena, const char *parent, const char *label)
{
    if (!parent)
        return label;
    size_t length = strlen(parent);
    if (length <= LONGEST_PATH)
        return tpa_format(arena, "%s/%s", parent, label);
    return tpa_format(arena, "...%016" PRIx64 "/%s", tpa_hash(parent, length), label);
}

typedef struct {
    uint32_t parent, name, phase, unused;
    uint64_t structure;
} group_key;

static void label_groups(tpa_linked *linked, tpa_grouping grouping, const tpa_pool *keys, tpa_arena *scratch)
{
    size_t count = linked->groups[grouping].count;
    tpa_pool *families = tpa_pool_new(scratch);
    uint32_t *family = TPA_NEW(scratch, uint32_t, count), *variants = TPA_NEW(scratch, uint32_t, count);
    uint32_t *variant = TPA_NEW(scratch, uint32_t, count);
    for (uint32_t i = 1; i < count; i++) {
        group_key key = *(const group_key *)tpa_pool_get(keys, i);
        key.structure = 0;
        family[i] = TPA_GROUP(families, key);
        variant[i] = variants[family[i]]++;
    }
    for (uint32_t i = 1; i < count; i++) {
        tpa_module_group *group = &linked->groups[grouping].items[i];
        group->label = tpa_text_of(linked, ((const group_key *)tpa_pool_get(keys, i))->name);
        if (variants[family[i]] > 1)
            group->label = variant[i] < 26
                               ? tpa_format(linked->arena, "%s [%c]", group->label, 'A' + variant[i])
                               : tpa_format(linked->arena, "%s [%u]", group->label, variant[i] + 1);
        group->path =
            join_path(linked->arena, linked->groups[grouping].items[group->parent].path, group->label);
    }
}

static void group_calls(tpa_linked *linked, tpa_grouping grouping, tpa_arena *scratch)
{
    tpa_pool *keys = tpa_pool_new(scratch);
    TPA_PUSH(linked->arena, linked->groups[grouping], (tpa_module_group){0});
    for (uint32_t i = 1; i < linked->modules.count; i++) {
        tpa_module *module = &linked->modules.items[i];
        uint32_t parent = linked->modules.items[module->parent].group[grouping];
        tpa_module_group outer = linked->groups[grouping].items[parent];
        tpa_phase phase = parent ? outer.phase : tpa_phase_at(linked, module->track, module->span.start);
        phase = tpa_is_serving(phase) ? phase : TPA_NO_PHASE;
        group_key key = grouping == TPA_BY_PATH
                            ? (group_key){parent, module->span.name, phase, 0, 0}
                            : (group_key){parent, module->type, phase, 0, module->structure};
        module->group[grouping] = tpa_intern(keys, &key, sizeof key);
        if (module->group[grouping] == linked->groups[grouping].count)
            TPA_PUSH(linked->arena, linked->groups[grouping],
                     (tpa_module_group){parent, parent ? outer.depth + 1 : 0, i, phase});
        linked->groups[grouping].items[module->group[grouping]].is_layer |= module->is_layer;
    }
    label_groups(linked, grouping, keys, scratch);
}

typedef struct {
    bool is_outside_steps;
    int64_t time; /* from its step's start, where it has one */
    uint32_t group;
} first_run;

static int in_running_order(const void *a, const void *b, const void *context)
{
    const first_run *x = a, *y = b;
    (void)context;
    if (x->is_outside_steps != y->is_outside_steps)
        return x->is_outside_steps - y->is_outside_steps;
    return TPA_ORDER(x->time, y->time);
}

/* A recording may begin in the middle of a step, so a group goes by its first call that is inside one. */
static void order_groups(tpa_linked *linked, tpa_grouping grouping, tpa_arena *scratch)
{
    size_t count = linked->groups[grouping].count;
    first_run *runs = TPA_NEW(scratch, first_run, count);
    for (uint32_t i = 1; i < linked->modules.count; i++) {
        const tpa_module *module = &linked->modules.items[i];
        first_run *known = &runs[module->group[grouping]];
        if (known->group && !known->is_outside_steps)
            continue;
        const tpa_window *step =
            tpa_window_at(&linked->step_windows, linked->tracks[module->track].process, module->span.start);
        if (step || !known->group)
            *known =
                (first_run){!step, module->span.start - (step ? step->start : 0), module->group[grouping]};
    }
    tpa_sort(runs + 1, count - 1, sizeof *runs, in_running_order, NULL);
    for (uint32_t i = 1; i < count; i++)
        linked->groups[grouping].items[runs[i].group].order = i;
}

void tpa_group_modules(tpa_linked *linked)
{
    tpa_arena *scratch = tpa_arena_new();
    find_structures(linked, scratch);
    for (tpa_grouping grouping = 0; grouping < TPA_GROUPING_COUNT; grouping++) {
        group_calls(linked, grouping, scratch);
        order_groups(linked, grouping, scratch);
    }
    tpa_arena_free(scratch);
}

const char *tpa_module_path(const tpa_linked *linked, uint32_t module, tpa_grouping grouping)
{
    return linked->groups[grouping].items[linked->modules.items[module].group[grouping]].path;
}
