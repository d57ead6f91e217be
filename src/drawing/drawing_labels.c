/* What the spans stand for. Labels and texts are numbered as they are first drawn, so their order does not
 * depend on string ids. */
#include "drawing.h"

#include "tpa/cost/parts.h"
#include "tpa/report/page.h"

#include <inttypes.h>

void tpa_draw_text(tpa_drawing *drawing, tpa_text *json, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    size_t length = strnlen(text, TPA_LONGEST_PAGE_TEXT);
    bool is_new = !tpa_pool_find(drawing->text_ids, text, length);
    tpa_append_format(json, ",\"%s\":%" PRIu32, key, tpa_intern(drawing->text_ids, text, length) - 1);
    if (!is_new)
        return;
    tpa_text valid = {.arena = drawing->arena};
    tpa_append_utf8(&valid, text, length);
    tpa_append_item(&drawing->texts, ",", "");
    tpa_append_json(&drawing->texts, valid.data);
    tpa_release(valid.data);
}

static uint32_t instance_of(const tpa_linked *linked, uint32_t module)
{
    return linked->modules.items[module].group[TPA_BY_PATH];
}

/* -1 outside any layer. */
static int64_t layer_number_of(const tpa_linked *linked, const tpa_work *work)
{
    const tpa_layer *layer = tpa_layer_of(linked, work);
    return layer == linked->tree.layers.items ? -1 : (int64_t)layer->number;
}

/* By selected site: a number that those share which differ only in what the page does not show. */
static const uint32_t *shown_sites(tpa_arena *arena, const tpa_linked *linked)
{
    uint32_t *numbers = TPA_NEW(arena, uint32_t, linked->selected.sites.count);
    tpa_pool *keys = tpa_pool_new(arena);
    for (size_t i = 0; i < linked->selected.sites.count; i++) {
        tpa_site_key key = linked->selected.sites.items[i].key;
        key.device = key.event_args = key.cost = key.position = key.backward = key.recomputed = 0;
        numbers[i] = TPA_GROUP(keys, key);
    }
    return numbers;
}

void tpa_find_places(tpa_arena *arena, tpa_drawing *drawing)
{
    const tpa_linked *linked = drawing->linked;
    const uint32_t *sites = shown_sites(arena, linked);
    tpa_pool *keys = tpa_pool_new(arena);
    drawing->place_of = TPA_NEW(arena, uint32_t, linked->work.count);
    for (size_t i = 0; i < linked->work.count; i++) {
        const tpa_work *work = &linked->work.items[i];
        if (!tpa_is_work_selected(linked, work))
            continue;
        uint32_t site = sites[linked->selected.site_of[i] - 1];
        uint32_t key[] = {site, (uint32_t)layer_number_of(linked, work),
                          instance_of(linked, tpa_place_of(linked, work).module)};
        uint32_t place = drawing->place_of[i] = TPA_GROUP(keys, key);
        if (place == drawing->places.count)
            TPA_PUSH(arena, drawing->places, (tpa_drawn_place){work, site});
        drawing->places.items[place].count++;
        drawing->places.items[place].time += tpa_work_time(work);
        drawing->work_count++;
    }
}

/* The keys are those of the table `places`, where that has them. */
static void describe_site(tpa_drawing *drawing, tpa_text *label, const tpa_work *work)
{
    const tpa_linked *linked = drawing->linked;
    const tpa_site_key *site = &tpa_site_of(linked, work)->key;
    const tpa_kernel *kernel = &linked->kernels.items[site->kernel];
    const tpa_setting texts[] = {
        {"short_name", kernel->short_name},
        {"kernel", tpa_text_of(linked, kernel->name)},
        {"category", linked->categories.items[kernel->category]},
        {"part", tpa_part_name(site->part)},
        {"phase", tpa_phase_name(site->phase)},
        {"op", tpa_text_of(linked, site->owner_name)},
        {"inner_op", tpa_text_of(linked, site->op_name)},
        {"shapes", tpa_shapes_of(drawing->arena, linked, site->owner_args)},
        {"module", linked->groups[TPA_BY_TYPE].items[site->module_group].path},
        {"source", tpa_source_text(drawing->arena, linked, site->source)},
    };
    for (size_t i = 0; i < TPA_COUNT(texts); i++)
        tpa_draw_text(drawing, label, texts[i].key, texts[i].value);
}

static void describe_module(tpa_drawing *drawing, tpa_text *label, uint32_t instance)
{
    const tpa_module_group *group = &drawing->linked->groups[TPA_BY_PATH].items[instance];
    tpa_draw_text(drawing, label, "name", group->label);
    tpa_draw_text(drawing, label, "instance", group->path);
}

static void describe_layer(tpa_drawing *drawing, tpa_text *label, const tpa_layer *layer)
{
    tpa_append_format(label, ",\"layer\":%" PRIu32, layer->number);
    describe_module(drawing, label, instance_of(drawing->linked, layer->module));
}

/* Steps may be renumbered when recordings are joined, so the page finds a step's row by its start. */
static void describe_step(tpa_drawing *drawing, tpa_text *label, uint32_t index)
{
    const tpa_step *step = &drawing->linked->steps.items[index];
    tpa_append_format(label, ",\"step\":%" PRId64 ",\"start\":%" PRId64 ",\"count\":%" PRId64, step->number,
                      step->span.start - drawing->origin, drawing->step_extents[index].count);
    tpa_draw_text(drawing, label, "phase", tpa_phase_name(step->phase));
}

/* Places are many, so each is only a list: its site's label, its layer, its module's label, and the count and
 * time of all its events, drawn alone or not. */
static void describe_place(tpa_drawing *drawing, uint32_t index)
{
    const tpa_linked *linked = drawing->linked;
    const tpa_drawn_place *place = &drawing->places.items[index];
    uint32_t site = tpa_label_of(drawing, TPA_DRAWS_SITE, index);
    uint32_t module = tpa_label_of(drawing, TPA_DRAWS_MODULE,
                                   instance_of(linked, tpa_place_of(linked, place->first).module));
    tpa_append_item(&drawing->labels, ",", "[");
    tpa_append_format(&drawing->labels, "%" PRIu32 ",%" PRId64 ",%" PRIu32 ",%" PRId64 ",%" PRId64 "]", site,
                      layer_number_of(linked, place->first), module, place->count, place->time);
}

static void describe(tpa_drawing *drawing, tpa_drawn_subject subject, uint32_t key)
{
    static const char *const kinds[] = {[TPA_DRAWS_SITE] = "site",
                                        [TPA_DRAWS_MODULE] = "layers",
                                        [TPA_DRAWS_LAYER] = "layers",
                                        [TPA_DRAWS_STEP] = "steps",
                                        [TPA_DRAWS_PATH] = "path",
                                        [TPA_DRAWS_IDLE] = "idle",
                                        [TPA_DRAWS_ANNOTATION] = "annotations",
                                        [TPA_DRAWS_OP] = "ops",
                                        [TPA_DRAWS_CALL] = "calls",
                                        [TPA_DRAWS_FRAME] = "frames"};
    const tpa_linked *linked = drawing->linked;
    tpa_text *label = &drawing->labels;
    tpa_append_item(label, ",", "{");
    tpa_append_format(label, "\"kind\":\"%s\"", kinds[subject]);
    switch (subject) {
    case TPA_DRAWS_SITE:
        describe_site(drawing, label, drawing->places.items[key].first);
        break;
    case TPA_DRAWS_MODULE:
        describe_module(drawing, label, key);
        break;
    case TPA_DRAWS_LAYER:
        describe_layer(drawing, label, &linked->tree.layers.items[key]);
        break;
    case TPA_DRAWS_STEP:
        describe_step(drawing, label, key);
        break;
    case TPA_DRAWS_PATH:
        tpa_draw_text(drawing, label, "name", tpa_path_class_name(key));
        break;
    case TPA_DRAWS_IDLE:
        tpa_draw_text(drawing, label, "name", tpa_idle_cause_name(key));
        break;
    default:
        tpa_draw_text(drawing, label, "name", tpa_text_of(linked, key));
    }
    tpa_append_string(label, "}");
}

static uint64_t identity_of(const tpa_drawing *drawing, tpa_drawn_subject subject, uint32_t key)
{
    enum { SUBJECT_BITS = 4 };
    _Static_assert(TPA_DRAWS_FRAME < 1 << SUBJECT_BITS, "a layer's number stands above the subject");
    if (subject == TPA_DRAWS_SITE)
        return tpa_pair(subject, drawing->places.items[key].site);
    if (subject != TPA_DRAWS_LAYER)
        return tpa_pair(subject, key);
    const tpa_layer *layer = &drawing->linked->tree.layers.items[key];
    return tpa_pair(layer->number << SUBJECT_BITS | subject, instance_of(drawing->linked, layer->module));
}

uint32_t tpa_label_of(tpa_drawing *drawing, tpa_drawn_subject subject, uint32_t key)
{
    uint64_t identity = identity_of(drawing, subject, key);
    uint32_t known = tpa_map_get(&drawing->label_ids, identity);
    if (known)
        return known - 1;
    if (subject == TPA_DRAWS_PLACE)
        describe_place(drawing, key);
    else
        describe(drawing, subject, key);
    TPA_PUSH(drawing->arena, drawing->histories, (tpa_label_history){0});
    tpa_map_put(&drawing->label_ids, identity, (uint32_t)drawing->histories.count);
    return (uint32_t)drawing->histories.count - 1;
}
