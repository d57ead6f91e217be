/* Turning the variants and callers into tables. */
#include "inspect_state.h"

#include "tpa/table/fields.h"
#include <math.h>

static const char *parts_text(tpa_arena *arena, uint64_t parts)
{
    tpa_text text = {.arena = arena};
    for (tpa_part part = 1; part < TPA_PART_COUNT; part++)
        if (parts >> part & 1)
            tpa_append_item(&text, ", ", tpa_part_name(part));
    /* Part 0 is none. */
    if (text.length && (parts & 1))
        tpa_append_item(&text, ", ", "(no part)");
    return text.data;
}

static void add_variant(tpa_inspection *inspection, const tpa_schema *schema, tpa_inspected_variant *variant)
{
    tpa_found *found = &inspection->found;
    const char *name = tpa_kept_text(found, variant->key.kernel);
    tpa_row row = tpa_row_begin(tpa_report_table(found->report, schema));
    tpa_put(row, "variant", variant->number);
    tpa_put_text(row, "name", name);
    tpa_put_text(row, "short_name", tpa_short_name_of(inspection, name));
    tpa_put_text(row, "grid", tpa_kept_text(found, variant->key.grid));
    tpa_put_text(row, "block", tpa_kept_text(found, variant->key.block));
    tpa_put_text(row, "op", tpa_kept_text(found, variant->key.op));
    tpa_put_text(row, "shapes", tpa_kept_text(found, variant->key.shapes));
    tpa_put_text(row, "category", tpa_kept_text(found, variant->category));
    tpa_put_text(row, "part", parts_text(found->arena, variant->parts));
    tpa_put(row, "count", (int64_t)variant->durations.count);
    tpa_put(row, "time_us", variant->time);
    tpa_put_spread(row, &variant->durations);
    tpa_row_commit(row);
}

static void put_roofline(tpa_row row, const tpa_inspected_variant *variant)
{
    const tpa_rates *rates = &variant->rates;
    double count = (double)variant->modelled_count;
    tpa_put_rates(row, rates);
    tpa_put_text(row, "basis", variant->is_approximate ? "approximate" : "estimate");
    if (rates->ideal_unknown)
        return;
    tpa_floor of_one = {rates->compute_floor / count, rates->memory_floor / count, rates->ideal / count};
    tpa_put_text(row, "bound", tpa_bound_of(of_one, (double)rates->modelled_time / count));
    tpa_put_real(row, "ideal_us", rates->ideal);
}

static void add_efficiency(tpa_found *found, const tpa_inspected_variant *variant)
{
    if (!variant->modelled_count && !variant->occupancy_time && !(variant->registers > 0))
        return;
    tpa_row row = tpa_row_begin(tpa_report_table(found->report, &tpa_inspect_efficiency));
    tpa_put(row, "variant", variant->number);
    if (variant->modelled_count)
        put_roofline(row, variant);
    tpa_put_real(row, "occupancy_pct", 100 * variant->occupied_time / (double)variant->occupancy_time);
    tpa_put_text(row, "block", tpa_kept_text(found, variant->key.block));
    tpa_put_real(row, "registers", variant->registers);
    tpa_put_real(row, "shared_memory_bytes", variant->shared_memory);
    tpa_put_real(row, "blocks_per_sm", variant->blocks_per_sm);
    tpa_row_commit(row);
}

const char *tpa_variant_ranges(tpa_found *found, tpa_indices variants)
{
    if (found->variants.count < 2)
        return NULL;
    tpa_integers numbers = {0};
    TPA_EACH (index, variants)
        TPA_PUSH(found->arena, numbers, found->variants.items[*index].number);
    TPA_SORT(numbers, tpa_by_leading_integer, NULL);
    tpa_text text = {.arena = found->arena};
    for (size_t i = 0; i < numbers.count; i++) {
        int64_t first = numbers.items[i];
        while (i + 1 < numbers.count && numbers.items[i + 1] <= numbers.items[i] + 1)
            i++;
        tpa_append_format(&text, "%s%lld", text.length ? ", " : "", (long long)first);
        if (numbers.items[i] > first)
            tpa_append_format(&text, "-%lld", (long long)numbers.items[i]);
    }
    return text.data;
}

static void add_caller(tpa_found *found, const tpa_caller *caller)
{
    tpa_row row = tpa_row_begin(tpa_report_table(found->report, &tpa_inspect_callers));
    tpa_put_text(row, "source", tpa_kept_text(found, caller->key.source));
    tpa_put_text(row, "module", tpa_kept_text(found, caller->key.module));
    tpa_put_text(row, "op", tpa_kept_text(found, caller->key.op));
    tpa_put_text(row, "part", tpa_part_name(caller->key.part));
    if (caller->key.phase != TPA_NO_PHASE)
        tpa_put_text(row, "phase", tpa_phase_name(caller->key.phase));
    tpa_put(row, "count", caller->count);
    tpa_put(row, tpa_time_key(found), caller->time);
    tpa_put_text(row, "variants", tpa_variant_ranges(found, caller->variants));
    tpa_row_commit(row);
}

/* The sides take turns, so that the first rows show both. */
static void finish_neighbours(const tpa_inspection *inspection)
{
    tpa_table *table = tpa_report_find(inspection->found.report, tpa_inspect_neighbours.name);
    if (!table)
        return;
    tpa_table_sort(table, (size_t)tpa_column_index(table, "count"));
    int64_t seen[2] = {0};
    for (size_t i = 0; i < table->row_count; i++) {
        tpa_row row = tpa_row_at(table, i);
        bool is_after = tpa_equal(tpa_get_text(row, NEIGHBOURS_SIDE), "after");
        tpa_put(row, "order", 2 * seen[is_after]++ + is_after);
        if (tpa_known(row, NEIGHBOURS_NAME))
            tpa_put_text(row, "short_name",
                         tpa_short_name_of(inspection, tpa_get_text(row, NEIGHBOURS_NAME)));
    }
}

static void put_matching_names(const tpa_inspection *inspection)
{
    const tpa_table *table = tpa_report_find(inspection->found.report, tpa_inspect_matches.name);
    for (size_t i = 0; i < tpa_row_count(table); i++) {
        tpa_row row = tpa_row_at(table, i);
        const char *name = tpa_get_text(row, MATCHES_NAME);
        bool is_op = tpa_equal(tpa_get_text(row, MATCHES_KIND), "op");
        tpa_put_text(row, "match", is_op || !name ? name : tpa_short_name_of(inspection, name));
    }
}

void tpa_fill_inspect_tables(tpa_inspection *inspection)
{
    tpa_found *found = &inspection->found;
    const tpa_schema *schema =
        tpa_has_one_kernel(found) ? &tpa_inspect_one_kernel_variants : &tpa_inspect_variants;
    void **order = TPA_HEAVIEST_FIRST(found->arena, found->variants);
    for (uint32_t i = 0; i < found->variants.count; i++) {
        tpa_inspected_variant *variant = order[i];
        variant->number = i + 1;
        add_variant(inspection, schema, variant);
        add_efficiency(found, variant);
    }
    TPA_EACH (caller, found->callers)
        add_caller(found, caller);
    TPA_EACH (set, found->inputs)
        if (set->is_match)
            tpa_add_match(found, "op", tpa_kept_text(found, set->key.op), set->count, set->time);
    put_matching_names(inspection);
    finish_neighbours(inspection);
}
