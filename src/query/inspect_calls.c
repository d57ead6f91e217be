/* What GPU work and host ops are both grouped by: inputs, callers and matching names. */
#include "inspect_state.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static uint32_t index_of_inputs(tpa_found *found, struct tpa_inputs_key key)
{
    uint32_t index = TPA_GROUP(found->inputs_keys, key);
    if (index == found->inputs.count)
        TPA_PUSH(found->arena, found->inputs, (tpa_input_set){.key = key});
    return index;
}

uint32_t tpa_inputs_index(tpa_found *found, tpa_rank_matches *matches, uint32_t name, uint32_t args)
{
    uint32_t known = tpa_map_get(&matches->inputs_by_ids, tpa_pair(name, args));
    if (known)
        return known - 1;
    const tpa_linked *linked = matches->linked;
    const tpa_span span = {.args = args};
    struct tpa_inputs_key key = {
        .op = tpa_keep_text(found, tpa_text_of(linked, name)),
        .dims = tpa_keep_text(found, tpa_arg_text(linked->trace, &span, TPA_ARG_DIMS)),
        .types = tpa_keep_text(found, tpa_arg_text(linked->trace, &span, TPA_ARG_TYPES)),
        .strides = tpa_keep_text(found, tpa_arg_text(linked->trace, &span, TPA_ARG_STRIDES)),
        .values = tpa_keep_text(found, tpa_arg_text(linked->trace, &span, TPA_ARG_VALUES))};
    uint32_t index = index_of_inputs(found, key);
    tpa_map_put(&matches->inputs_by_ids, tpa_pair(name, args), index + 1);
    return index;
}

uint32_t tpa_part_inputs_index(tpa_found *found, tpa_rank_matches *matches, const tpa_op_call *op)
{
    const tpa_linked *linked = matches->linked;
    const tpa_cost *gemm = &linked->costs.items[op->cost].cost;
    double bits = tpa_config_cost_at(linked, op->cost)->bits;
    const char *type = gemm->dtype ? tpa_dtype_name(gemm->dtype) : "unknown";
    /* Quantized weights that are widened for the product, or are 4 bits beside 8-bit inputs. */
    bool has_wide_inputs = gemm->dtype != TPA_DTYPE_FP8 && gemm->dtype != TPA_DTYPE_INT8;
    bool is_narrower = gemm->dtype != TPA_DTYPE_FP4 && bits < (has_wide_inputs ? 16 : 8);
    char dims[96], types[64], narrow_type[16];
    snprintf(narrow_type, sizeof narrow_type, "%d-bit", (uint8_t)floor(bits));
    snprintf(types, sizeof types, "[\"%s\",\"%s\"]", type, is_narrower ? narrow_type : type);
    snprintf(dims, sizeof dims, "[[%" PRId64 ",%" PRId64 "],[%" PRId64 ",%" PRId64 "]]", gemm->m, gemm->k,
             gemm->k, gemm->n);
    return index_of_inputs(found,
                           (struct tpa_inputs_key){tpa_keep_text(found, tpa_text_of(linked, op->name)),
                                                   tpa_keep_text(found, dims), tpa_keep_text(found, types)});
}

/* In `own`, the module is a group by type. */
uint32_t tpa_caller_index(tpa_found *found, tpa_rank_matches *matches, struct tpa_caller_key own)
{
    uint32_t group = TPA_GROUP(matches->caller_keys, own);
    if (group < matches->callers.count)
        return matches->callers.items[group];
    const tpa_linked *linked = matches->linked;
    const char *source = tpa_source_text(found->arena, linked, own.source);
    struct tpa_caller_key key = {.op = tpa_keep_text(found, tpa_text_of(linked, own.op)),
                                 .module =
                                     tpa_keep_text(found, linked->groups[TPA_BY_TYPE].items[own.module].path),
                                 .source = tpa_keep_text(found, source),
                                 .part = own.part,
                                 .phase = own.phase};
    tpa_release((void *)source);
    uint32_t index = TPA_GROUP(found->caller_keys, key);
    if (index == found->callers.count)
        TPA_PUSH(found->arena, found->callers, (tpa_caller){.key = key});
    TPA_PUSH(matches->arena, matches->callers, index);
    return index;
}

void tpa_add_match(tpa_found *found, const char *kind, const char *name, int64_t count, int64_t time)
{
    tpa_row row = tpa_row_begin(tpa_report_table(found->report, &tpa_inspect_matches));
    tpa_put_text(row, "kind", kind);
    tpa_put_text(row, "name", name);
    tpa_put(row, "count", count);
    tpa_put(row, tpa_time_key(found), time);
    tpa_row_commit(row);
}

static int by_falling_time(const void *a, const void *b, const void *context)
{
    return tpa_by_leading_integer(*(void *const *)b, *(void *const *)a, context);
}

void **tpa_heaviest_first(tpa_arena *arena, void *items, size_t count, size_t size)
{
    void **order = TPA_NEW(arena, void *, count);
    for (size_t i = 0; i < count; i++)
        order[i] = (char *)items + i * size;
    tpa_sort((void *)order, count, sizeof *order, by_falling_time, NULL);
    return order;
}
