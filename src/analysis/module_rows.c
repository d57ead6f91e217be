#include "module_rows.h"

enum { FEWEST_PEERS = 4, SMALLEST_EXCESS = 10000 };

/* Peers are calls in the same place of the type tree that ran the same ops on the same shapes. */
double *tpa_find_outliers(tpa_arena *arena, const tpa_linked *linked, const tpa_module_sums *sums)
{
    double *ratios = TPA_NEW(arena, double, linked->modules.count);
    tpa_pool *keys = tpa_pool_new(arena);
    TPA_VEC(tpa_indices) families = {0};
    for (uint32_t i = 1; i < linked->modules.count; i++) {
        if (!linked->selected.modules[i] || !sums[i].count)
            continue;
        uint64_t key[] = {linked->modules.items[i].group[TPA_BY_TYPE], sums[i].workload};
        uint32_t family = TPA_GROUP(keys, key);
        if (family >= families.count)
            TPA_PUSH(arena, families, (tpa_indices){0});
        TPA_PUSH(arena, families.items[family], i);
    }
    int64_t *values = TPA_NEW(arena, int64_t, linked->modules.count);
    TPA_EACH (peers, families) {
        if (peers->count < FEWEST_PEERS)
            continue;
        for (size_t i = 0; i < peers->count; i++)
            values[i] = tpa_module_time(linked, sums, peers->items[i]);
        int64_t median = tpa_median(values, peers->count);
        for (size_t i = 0; i < peers->count; i++)
            values[i] = tpa_max(values[i] - median, median - values[i]);
        int64_t excess = tpa_max(tpa_max(SMALLEST_EXCESS, median / 4),
                                 6 * tpa_min(tpa_median(values, peers->count), INT64_MAX / 8));
        TPA_EACH (peer, *peers)
            if (median > 0 && tpa_module_time(linked, sums, *peer) - median > excess)
                ratios[*peer] = (double)tpa_module_time(linked, sums, *peer) / (double)median;
    }
    return ratios;
}

static void add_calls(tpa_arena *arena, const tpa_linked *linked, const tpa_module_sums *sums,
                      const double *outliers, tpa_grouping grouping, tpa_module_row *rows)
{
    tpa_map seen = {.arena = arena};
    for (uint32_t i = 0; i < linked->modules.count; i++) {
        const tpa_module *module = &linked->modules.items[i];
        tpa_module_row *row = &rows[module->group[grouping]];
        if (i && !linked->selected.modules[i])
            continue;
        uint64_t instance = tpa_pair(module->group[grouping], module->group[TPA_BY_PATH]);
        row->instances += !tpa_map_get(&seen, instance);
        tpa_map_put(&seen, instance, 1);
        row->calls++;
        row->main_calls += sums[i].main_time > 0;
        row->main_time += sums[i].main_time;
        row->main_exclusive += sums[i].main_exclusive;
        row->main_backward += sums[i].main_backward;
        row->self += sums[i].self;
        row->backward += sums[i].backward;
        row->self_backward += sums[i].self_backward;
        row->count += sums[i].count;
        row->self_host += sums[i].self_host;
        row->is_inferred |= module->origin == TPA_INFERRED;
        row->has_host_time |= i && module->origin == TPA_RECORDED;
        tpa_moments_add(&row->time, sums[i].total);
        tpa_moments_add(&row->exclusive, sums[i].exclusive);
        tpa_moments_add(&row->host_time, tpa_duration(&module->span));
        row->outlier_count += outliers[i] > 0;
        if (outliers[i] > row->worst_ratio) {
            row->worst_ratio = outliers[i];
            row->worst_outlier = i;
        }
    }
}

void tpa_add_item(tpa_arena *arena, tpa_map *positions, tpa_module_row *rows, uint32_t group,
                  tpa_item_time item)
{
    uint32_t position = tpa_map_get(positions, tpa_pair(group, item.item));
    if (position && position <= rows[group].items.count) {
        rows[group].items.items[position - 1].time += item.time;
        return;
    }
    TPA_PUSH(arena, rows[group].items, item);
    tpa_map_put(positions, tpa_pair(group, item.item), (uint32_t)rows[group].items.count);
}

/* The events of a site nearly always have one share of their op's cost, and so the same floors. */
typedef struct {
    uint32_t share; /* plus one */
    tpa_rates rates;
} last_rates;

static const tpa_rates *rates_of_work(const tpa_linked *linked, last_rates *by_site, const tpa_work *work)
{
    const tpa_site *site = tpa_site_of(linked, work);
    last_rates *last = &by_site[site - linked->selected.sites.items];
    uint32_t share = tpa_claim_of(linked, work).share + 1;
    if (last->share != share)
        *last = (last_rates){share, tpa_rates_of(linked, &site->key, tpa_work_flop(linked, work),
                                                 tpa_work_bytes(linked, work), 0)};
    last->rates.modelled_time = site->key.cost ? tpa_work_time(work) : 0;
    return &last->rates;
}

tpa_module_row *tpa_module_rows(tpa_arena *arena, const tpa_linked *linked, const tpa_module_sums *sums,
                                const double *outliers, tpa_grouping grouping)
{
    const tpa_module *modules = linked->modules.items;
    tpa_module_row *rows = TPA_NEW(arena, tpa_module_row, linked->groups[grouping].count);
    tpa_map positions = {.arena = arena};
    last_rates *by_site = TPA_NEW(arena, last_rates, linked->selected.sites.count);
    add_calls(arena, linked, sums, outliers, grouping, rows);
    TPA_EACH (work, linked->work) {
        if (!tpa_is_work_selected(linked, work))
            continue;
        uint32_t group = modules[tpa_place_of(linked, work).module].group[grouping];
        tpa_rates_add(&rows[group].rates, rates_of_work(linked, by_site, work));
        tpa_add_item(arena, &positions, rows, group, (tpa_item_time){work->kernel, tpa_work_time(work)});
    }
    TPA_EACH (op, linked->selected.host_ops)
        tpa_add_item(arena, &positions, rows, modules[op->place.module].group[grouping],
                     (tpa_item_time){op->op->span.name, tpa_duration(&op->op->span)});
    for (size_t i = linked->groups[grouping].count; --i > 0;) {
        uint32_t parent = linked->groups[grouping].items[i].parent;
        if (!parent)
            continue;
        tpa_rates_add(&rows[parent].rates, &rows[i].rates);
        TPA_EACH (item, rows[i].items)
            tpa_add_item(arena, &positions, rows, parent, *item);
    }
    return rows;
}
