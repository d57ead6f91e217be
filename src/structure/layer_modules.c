/* Which module calls are layers: the outermost that have siblings of their type. One that holds
 * no other module must also be most of its parent. */
#include "model_run.h"

/* Two of a kind may be an encoder and a decoder. They are layers only where they are alike, and half of their
 * parent. */
enum { FEWEST_SURE_LAYERS = 3 };

/* The children of one call that have one type. */
typedef struct {
    uint32_t instances; /* distinct names */
    uint32_t calls;
    uint32_t size; /* the children of each, or 0 where that differs */
} family;

typedef struct {
    uint32_t children;
    uint32_t family;         /* its own, plus one */
    uint32_t largest_family; /* the calls of the largest among its children that has two instances, which hold
                                modules */
} relations;

uint32_t *tpa_find_layer_modules(tpa_arena *arena, tpa_linked *linked)
{
    tpa_arena *scratch = tpa_arena_new();
    tpa_module *modules = linked->modules.items;
    size_t count = linked->modules.count;
    relations *of = TPA_NEW(scratch, relations, count);
    tpa_map families = {.arena = scratch}, instances = {.arena = scratch};
    TPA_VEC(family) list = {0};
    for (uint32_t i = 1; i < count; i++)
        of[modules[i].parent].children++;
    for (uint32_t i = 1; i < count; i++) {

        uint32_t parent = modules[i].parent;
        of[i].family = tpa_map_get(&families, tpa_pair(parent, modules[i].type));
        if (!of[i].family || of[i].family > list.count) {
            TPA_PUSH(scratch, list, (family){.size = of[i].children});
            of[i].family = (uint32_t)list.count;
            tpa_map_put(&families, tpa_pair(parent, modules[i].type), of[i].family);
        }
        family *own = &list.items[of[i].family - 1];
        own->calls++;
        own->size = own->size == of[i].children ? own->size : 0;
        own->instances += !tpa_map_get(&instances, tpa_pair(parent, modules[i].span.name));
        tpa_map_put(&instances, tpa_pair(parent, modules[i].span.name), 1);
        if (of[i].children && own->instances > 1 && own->calls > of[parent].largest_family)
            of[parent].largest_family = own->calls;
    }
    uint32_t *layers = TPA_NEW(arena, uint32_t, count);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t parent = modules[i].parent;
        family own = of[i].family && list.items ? list.items[of[i].family - 1] : (family){0};
        bool repeats = own.instances >= FEWEST_SURE_LAYERS ||
                       (own.instances > 1 && own.size && parent && 2 * own.calls >= of[parent].children);
        if (!of[i].children)
            repeats = own.instances >= FEWEST_SURE_LAYERS && 2 * own.calls > of[parent].children;
        bool only_holds_layers = 2 * of[i].largest_family > of[i].children;
        modules[i].is_layer = !layers[parent] && repeats && !only_holds_layers;
        layers[i] = modules[i].is_layer ? i : layers[parent];
    }
    tpa_arena_free(scratch);
    return layers;
}
