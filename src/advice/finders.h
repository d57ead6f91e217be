/* The functions in the list of finders. */
#ifndef TPA_ADVICE_FINDERS_H
#define TPA_ADVICE_FINDERS_H

#include "advisor.h"

tpa_find tpa_find_excuses, tpa_find_allocator_calls, tpa_find_below_roofline, tpa_find_blocking_sync,
    tpa_find_data_loading, tpa_find_exposed_communication, tpa_find_fusable_kernels,
    tpa_find_host_between_steps, tpa_find_host_bound, tpa_find_late_ranks, tpa_find_launch_bound,
    tpa_find_layout_conversions, tpa_find_out_of_memory, tpa_find_pageable_copy, tpa_find_part_above_floor,
    tpa_find_pipeline_bubble, tpa_find_pipeline_imbalance, tpa_find_reserved_memory,
    tpa_find_small_collectives, tpa_find_staging_copies, tpa_find_straggler, tpa_find_unaligned_gemm,
    tpa_find_unfused_attention, tpa_find_wide_weights, tpa_list_host_bound, tpa_list_launch_bound;
/* Those that know their kernels by name or by grid. */
tpa_find tpa_find_buffer_broadcast, tpa_find_exposed_copies, tpa_find_full_precision, tpa_find_narrow_gemm,
    tpa_find_small_calls, tpa_find_unaligned_kernels, tpa_find_vocabulary_sort, tpa_find_zeroed_gradients;
tpa_find tpa_find_hang, tpa_find_host_straggler, tpa_find_memory_leak;
tpa_find tpa_find_graph_breaks, tpa_find_host_graph_breaks, tpa_find_recompilation,
    tpa_find_unpriced_recompilation;

bool tpa_lacks_gpu_events(const tpa_report *report);
bool tpa_has_recompile_storm(const tpa_advisor *a);

#endif
