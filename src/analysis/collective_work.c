#include "tpa/analysis/collective_work.h"

#include "tpa/base/text.h"
#include "tpa/cost/attainable.h"
#include "tpa/schedule/collective_list.h"

#include <math.h>

/* TPA_CURVE_FAMILY_COUNT for a kind that has no curve. */
static tpa_curve_family family_named(const char *kind)
{
    static const char *const kinds[TPA_CURVE_FAMILY_COUNT] = {[TPA_CURVE_ALL_REDUCE] = "allreduce",
                                                              [TPA_CURVE_ALL_GATHER] = "allgather",
                                                              [TPA_CURVE_REDUCE_SCATTER] = "reduce_scatter",
                                                              [TPA_CURVE_ALL_TO_ALL] = "all_to_all"};
    tpa_curve_family family = TPA_CURVE_ALL_REDUCE;
    while (family < TPA_CURVE_FAMILY_COUNT && !tpa_equal(kind, kinds[family]))
        family++;
    return family;
}

/* The activations that tensor parallelism sums in the event's layer; NAN where the config does not say. */
static double layer_bytes(const tpa_linked *linked, const tpa_work *work)
{
    const tpa_layer *layer = tpa_layer_of(linked, work);
    if (!linked->tree.first_cost || linked->tree.tp < 2 || layer == linked->tree.layers.items ||
        !linked->tree.passes.items[layer->pass].is_modelled)
        return NAN;
    const tpa_config *config = linked->options->model.config;
    return linked->tree.passes.items[layer->pass].load.tokens * config->hidden * config->plain.bits / 8;
}

static tpa_collective_work size_of(const tpa_collective_list *list, const tpa_listed_collective *item)
{
    const tpa_linked *linked = list->linked;
    const tpa_collective_form *form = &list->forms.items[item->call.form];
    const tpa_work *work = &linked->work.items[item->first];
    tpa_collective_work size = {family_named(form->kind), item->call.bytes, (double)form->group_size};
    double summed = layer_bytes(linked, work);
    /* RCCL gives all collectives one name. In a server's layers they sum. */
    bool may_sum = size.family == TPA_CURVE_ALL_REDUCE ||
                   (size.family == TPA_CURVE_FAMILY_COUNT && !linked->tree.is_training &&
                    linked->tree.expert_ways == linked->tree.tp);
    /* In training, gradients are summed among the layers too. */
    bool is_other = linked->tree.is_training && !isnan(size.bytes) && size.bytes != summed;
    if (may_sum && !isnan(summed) && !is_other)
        size = (tpa_collective_work){TPA_CURVE_ALL_REDUCE, summed, (double)linked->tree.tp, true};
    const char *name = tpa_text_of(linked, work->event->span.name);
    if (size.family == TPA_CURVE_ALL_REDUCE && !TPA_CONTAINS(name, "nccl", "rccl", "msccl"))
        size.family = TPA_CURVE_ENGINE_ALL_REDUCE;
    return size;
}

tpa_collective_works tpa_size_collectives(tpa_arena *arena, const tpa_linked *linked)
{
    tpa_collective_works all = {linked, .by_work.arena = arena};
    if (!tpa_may_have_collectives(linked))
        return all;
    tpa_collective_list list = tpa_list_collectives(arena, linked);
    TPA_EACH (item, list.items) {
        if (!tpa_is_communication(tpa_kernel_of(linked, &linked->work.items[item->first])))
            continue;
        tpa_collective_work size = size_of(&list, item);
        if (size.family == TPA_CURVE_FAMILY_COUNT || isnan(size.bytes) || size.ranks < 2)
            continue;
        TPA_PUSH(arena, all.items, size);
        tpa_map_put(&all.by_work, item->first, (uint32_t)all.items.count);
    }
    return all;
}

const tpa_collective_work *tpa_collective_work_of(const tpa_collective_works *all, const tpa_work *work)
{
    uint32_t number =
        all->items.count ? tpa_map_get(&all->by_work, (uint64_t)(work - all->linked->work.items)) : 0;
    return number ? &all->items.items[number - 1] : NULL;
}

double tpa_event_attainable(const tpa_collective_works *all, const tpa_work *work)
{
    const tpa_linked *linked = all->linked;
    if (!tpa_is_communication(tpa_kernel_of(linked, work)))
        return tpa_work_attainable(linked, work);
    const tpa_collective_work *size = tpa_collective_work_of(all, work);
    if (!size || size->ranks > TPA_GPUS_IN_A_NODE)
        return NAN;
    return tpa_attainable_collective(linked->devices.items[linked->tracks[work->track].device].gpu,
                                     size->family, size->bytes, size->ranks);
}
