#include "finders.h"

const tpa_finder tpa_finders[] = {
    {"excuses", tpa_find_excuses, NULL, .is_not_about_time = true},
    {"straggler", NULL, tpa_find_straggler, .is_of_collectives = true},
    {"pipeline_bubble", NULL, tpa_find_pipeline_bubble, .is_of_collectives = true},
    {"pipeline_imbalance", NULL, tpa_find_pipeline_imbalance, {"straggler"}, .is_of_collectives = true},
    {"small_collectives", tpa_find_small_calls, tpa_find_small_collectives, .is_of_collectives = true},
    {"buffer_broadcast", tpa_find_buffer_broadcast},
    {"exposed_communication",
     tpa_find_staging_copies,
     tpa_find_exposed_communication,
     {"small_collectives"},
     .is_of_collectives = true},
    {"late_ranks", NULL, tpa_find_late_ranks, {"straggler"}, .is_of_collectives = true},
    {"recompilation", tpa_find_recompilation},
    {"data_loading", tpa_find_data_loading},
    {"host_between_steps", tpa_find_host_between_steps},
    {"allocator_calls", tpa_find_allocator_calls},
    {"pageable_copy", tpa_find_pageable_copy},
    {"exposed_copies", tpa_find_exposed_copies},
    {"zeroed_gradients", tpa_find_zeroed_gradients},
    {"graph_breaks", tpa_find_graph_breaks},
    {"blocking_sync",
     tpa_find_blocking_sync,
     NULL,
     {"host_between_steps", "allocator_calls", "pageable_copy"}},
    {"host_bound", tpa_find_host_bound, tpa_list_host_bound, {"allocator_calls", "straggler"}},
    {"launch_bound", tpa_find_launch_bound, tpa_list_launch_bound, {"straggler"}},
    {"layout_conversions", tpa_find_layout_conversions},
    {"vocabulary_sort", tpa_find_vocabulary_sort},
    {"unfused_attention", tpa_find_unfused_attention},
    {"fusable_kernels", tpa_find_fusable_kernels},
    {"narrow_gemm", tpa_find_narrow_gemm},
    {"full_precision", tpa_find_full_precision, .changes_precision = true},
    {"wide_weights", tpa_find_wide_weights, .changes_precision = true},
    {"part_above_floor", tpa_find_part_above_floor},
    {"unaligned_gemm", tpa_find_unaligned_kernels},
    {"below_roofline", tpa_find_below_roofline},
    {"recompilation", NULL, tpa_find_unpriced_recompilation, {"recompilation"}, .is_not_about_time = true},
    {"graph_breaks", NULL, tpa_find_host_graph_breaks, .is_not_about_time = true},
    {"out_of_memory", NULL, tpa_find_out_of_memory, .is_not_about_time = true},
    {"reserved_memory", NULL, tpa_find_reserved_memory, {"out_of_memory"}, .is_not_about_time = true},
    {"memory_leak", NULL, tpa_find_memory_leak, .is_not_about_time = true},
    {"straggler", NULL, tpa_find_host_straggler, .is_not_about_time = true},
    /* Last, as it may withdraw others. */
    {"hang", NULL, tpa_find_hang, .is_not_about_time = true},
    {NULL},
};

const tpa_finder *tpa_finder_of(const char *kind)
{
    for (const tpa_finder *finder = tpa_finders; finder->kind; finder++)
        if (tpa_equal(finder->kind, kind))
            return finder;
    return NULL;
}

bool tpa_check_fix(const char *kind, tpa_error *error)
{
    const tpa_finder *named = tpa_finder_of(kind);
    if (tpa_equal(kind, TPA_ALL_FIXES) || (named && !named->is_not_about_time))
        return true;
    tpa_text kinds = {.arena = tpa_arena_new()};
    for (const tpa_finder *finder = tpa_finders; finder->kind; finder++)
        if (!finder->is_not_about_time)
            tpa_append_format(&kinds, "%s, ", finder->kind);
    tpa_fail(error, "--fix %.80s: it takes %sor " TPA_ALL_FIXES, kind, kinds.data);
    tpa_arena_free(kinds.arena);
    return false;
}
