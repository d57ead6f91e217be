/* Copies from or to pageable host memory. */
#include "finders.h"

#include <math.h>

void tpa_find_pageable_copy(tpa_advisor *a)
{
    tpa_scenario fix = tpa_new_fix(a);
    if (!tpa_is_worth_pricing(a, tpa_remove_work(a, &fix, TPA_IS_PAGEABLE)))
        return;
    tpa_path_work work = tpa_work_on_path(a, TPA_IS_PAGEABLE, "gpu_memory");
    double time = fmin(work.time, tpa_sum_per_rank(a, DEVICES_EXPOSED_COPY_US));
    if (!tpa_price_fix(a, &fix, tpa_is_worth_saying(a, time)))
        return;
    const char *name = tpa_get_text(work.worst, CRITICAL_OPS_NAME);
    tpa_row copy = tpa_table_lookup(tpa_advisor_table(a, COPIES_TABLE), COPIES_NAME, name);
    tpa_text evidence = {.arena = a->arena};
    tpa_append_format(&evidence, "The host and the GPU wait for %s in %s", tpa_timed(a, time),
                      tpa_counted(a, work.count, "such transfer"));
    if (tpa_known(copy, COPIES_GB_PER_S))
        tpa_append_format(&evidence, ", at %.1f GB/s", tpa_get_real(copy, COPIES_GB_PER_S));
    tpa_append_string(&evidence, ".");
    const char *remedy = "Allocate pinned host buffers once, and copy asynchronously. To hide the rest, copy "
                         "on another stream.";
    if (name &&
        tpa_equal(tpa_match_trait(a->rank->linked->rules_of_traits, TPA_OF_GPU, name, TPA_SYMPTOM).label,
                  "read"))
        remedy =
            "Copy into a pinned host buffer that is allocated once, and wait for it only where the result is "
            "used; or read less back.";
    else if (a->rank->is_pytorch)
        remedy = "Pin the host tensors (pin_memory=True) and copy with "
                 "non_blocking=True. To hide the rest, copy on another stream.";
    tpa_add_finding(a, (tpa_finding){"Copies use pageable host memory", evidence.data,
                                     tpa_place_phrase(a, copy, tpa_get_text(copy, COPIES_OP)), remedy,
                                     "copies", name});
}
